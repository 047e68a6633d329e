"""Copies SQLite's write-ahead log to the database file in a thread, while commits go on.

The commit that fills the log blocks all other writes while it copies, and then has little left to do.
"""

import asyncio
import sqlite3
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from time import perf_counter

from combandit.service.priority import be_patient

PAUSE, AWAITED_PAUSE = 0.03, 0.008
"""Seconds. The log starts again only once a commit has copied its end, which the thread would prevent."""


class WriteBack:
    def __init__(self, path: Path) -> None:
        self._reader, self._copier = (
            sqlite3.connect(path, isolation_level=None, check_same_thread=False) for _ in range(2)
        )
        self._copier.execute("PRAGMA fullfsync = ON")
        self._thread = ThreadPoolExecutor(1, "write-back", be_patient)
        self._copying = Future[float]()
        self._copying.set_result(0.0)

    def start(self, pause: float) -> bool:
        """False if a copy is under way, or ended less than `pause` ago."""
        if is_due := self._copying.done() and perf_counter() > self._copying.result() + pause:
            self._copying = self._thread.submit(self._copy)
        return is_due

    async def wait(self) -> None:
        if not self._copying.done():
            await asyncio.shield(asyncio.wrap_future(self._copying))

    def _copy(self) -> float:
        """Gives the time at which it ended.

        Before 3.51.3, SQLite can lose a commit that starts the log again while a checkpoint is beginning
        (sqlite.org/wal.html#the_wal_reset_bug). An open read rules that out: if it uses the log, the log
        cannot start again, and if it does not, the checkpoint cannot copy.
        """
        with suppress(sqlite3.Error), self._reader:
            self._reader.execute("BEGIN")
            self._reader.execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchall()
            self._copier.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        return perf_counter()

    def close(self) -> None:
        self._thread.shutdown()
        self._reader.close()
        self._copier.close()
