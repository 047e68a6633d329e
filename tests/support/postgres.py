"""A throwaway PostgreSQL server on loopback."""

import os
import shutil
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import psycopg

from tests.support.server import free_port


def programs():
    """The folder of PostgreSQL's server programs, or None. Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class Postgres:
    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="combandit-postgres-"))
        self._names = count()
        self._user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run(
            "initdb", "--username=combandit", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"
        )
        self.start()

    def _run(self, program, *arguments):
        command = [programs() / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder}"
        self._run("pg_ctl", "start", "--wait", "-o", options, "-l", self.folder / "log")

    def crash(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def url(self, database="postgres"):
        return f"postgresql://combandit@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"test_{next(self._names)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if (self.folder / "data" / "postmaster.pid").exists():
            self.crash()
        shutil.rmtree(self.folder)
