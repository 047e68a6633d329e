"""The time from `kill -9` to the next select, beside release 0.1.0. Needs git and Linux.

Both run from compiled bytecode and a filled Numba cache, as an installed package does.
"""

import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.load.wrk import carousel, top_ten
from benchmarks.scale import megabytes
from tests.support.server import Server

RELEASE = "0154f92"
ROOT = Path(__file__).parent.parent
KEPT = ROOT / ".benchmark-release"
"""The release's sources and compiled code stay here, since compiling them takes a minute."""
TURNS = 5
CASES = {"top 10 of 100": top_ten(100, "plain"), "10 of 200 under 51 rules": carousel() | {"id": "rules"}}


def released_server(folder, environment):
    if not KEPT.exists():
        command = ["git", "archive", "--prefix=combandit/", RELEASE, "service", "solvers"]
        archive = subprocess.check_output(command, cwd=ROOT)
        KEPT.mkdir()
        subprocess.run(["tar", "x"], input=archive, cwd=KEPT, check=True)
        (KEPT / "combandit" / "__init__.py").touch()
    return Server(folder, environment=environment | {"PYTHONPATH": str(KEPT)})


def restart(server, session):
    """Seconds on the clock, and the seconds of CPU that the new process has used by then."""
    server.kill()
    started = time.perf_counter()
    server.start()
    assert server.client.post("/select", json={"session": session}).is_success, server.log.read_text()
    return time.perf_counter() - started, server.cpu_seconds()


def waits_after_restart(server, session):
    """Milliseconds for each select of the next three seconds, in which the rest of the code is loaded."""
    restart(server, session)
    waits, end = [], time.perf_counter() + 3
    while (asked := time.perf_counter()) < end:
        server.client.post("/select", json={"session": session}).raise_for_status()
        waits.append(1000 * (time.perf_counter() - asked))
        time.sleep(0.005)
    return waits


def main():
    print("| `kill -9` to the next select | 0.1.0, s | now, s | ratio | ratio of CPU time |")
    print("| --- | ---: | ---: | ---: | ---: |")
    with ExitStack() as stack:
        old, new, bytecode = (Path(stack.enter_context(TemporaryDirectory())) for _ in range(3))
        environment = {
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": str(bytecode),
            "PYTHONPATH": str(ROOT),
        }
        servers = [released_server(old, environment), Server(new, environment=environment)]
        for server in servers:
            stack.enter_context(server)
            for document in CASES.values():
                server.client.post("/sessions", json=document).raise_for_status()
                requests = [{"session": document["id"]}] * 1_000
                server.client.post("/select/batch", json={"requests": requests}).raise_for_status()
        for name, document in CASES.items():
            turns = [[restart(server, document["id"]) for server in servers] for _ in range(TURNS)]
            (before, cpu_before), (now, cpu_now) = (
                map(median, zip(*each, strict=True)) for each in zip(*turns, strict=True)
            )
            print(f"| {name} | {before:.2f} | {now:.2f} | {now / before:.2f} | {cpu_now / cpu_before:.2f} |")
        waits = waits_after_restart(servers[1], "rules")
        print(f"\nThe selects of the next 3 s: median {median(waits):.1f} ms, worst {max(waits):.0f} ms.")
        print(f"The process has then had at most {megabytes(servers[1]):.0f} MiB.")


if __name__ == "__main__":
    main()
