"""A real `combandit serve` process on loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx

COMMAND = [sys.executable, "-m", "combandit.service.cli"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(check, seconds=30):
    """Wait until `check` gives something true, and give that."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.02)
    return result


def children(process):
    """The ids of a process's children, on Linux."""
    found = []
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if f"\nPPid:\t{process}\n" in status.read_text():
                found.append(int(status.parent.name))
    return found


class Server:
    def __init__(self, folder, *options, database=None, environment=None):
        self.folder, self.port = folder, free_port()
        self.database = database or f"sqlite:///{folder}/combandit.db"
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = folder / f"server-{self.port}.log"
        self.client = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        self.command = [*COMMAND, "serve", "--port", str(self.port), "--database", self.database, *options]
        self.environment = os.environ | (environment or {})

    def start(self):
        return self.launch().wait_until_up()

    def launch(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, env=self.environment, stdout=log, stderr=log
            )
        return self

    def wait_until_up(self):
        try:
            eventually(self._is_up, seconds=300)  # A first start compiles the solvers.
        except BaseException:
            self.kill()
            raise
        return self

    def _is_up(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(httpx.TransportError):
            return self.client.get("/healthz").is_success

    def cpu_seconds(self):
        """What all of the process's threads have used, on Linux."""
        return time.clock_gettime(~self.process.pid << 3 | 2)  # The id that `clock_getcpuclockid` gives.

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.client.close()
        self.stop()
