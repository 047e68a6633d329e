"""Copies SQLite's write-ahead log to the database file in a thread, while commits go on.

Only the writer can copy the very end of a busy log. That blocks other writes, so little is left for it.
"""

import asyncio
import sqlite3
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from time import perf_counter

from combandit.service.priority import be_patient

PAUSE, AWAITED_PAUSE = 0.03, 0.008
"""Seconds. The writer cannot copy the end of the log while the thread is at work."""
LONG_LOG = 6_000
"""Pages. In a longer log, a page that many commits change is copied less often."""
SHORT_CHECKPOINTS = 4


class WriteBack:
    def __init__(self, path: Path) -> None:
        self._reader, self._copier = (
            sqlite3.connect(path, isolation_level=None, check_same_thread=False) for _ in range(2)
        )
        self._copier.execute("PRAGMA fullfsync = ON")
        self._thread = ThreadPoolExecutor(1, "write-back", be_patient)
        self._copying = Future[float]()
        self._copying.set_result(0.0)
        self.awaits_end = False
        """Whether the log is long, and all but its end is in the file."""

    def start(self, pause: float) -> bool:
        """False if a copy is under way, or ended less than `pause` ago."""
        if is_due := self._copying.done() and perf_counter() > self._copying.result() + pause:
            self._copying = self._thread.submit(self._copy)
        return is_due

    async def wait(self) -> None:
        if not self._copying.done():
            await asyncio.shield(asyncio.wrap_future(self._copying))

    def _copy(self) -> float:
        """Gives the time at which it ended."""
        with suppress(sqlite3.Error):
            if self._checkpoint() >= LONG_LOG:
                # SQLite syncs the file only in a checkpoint that no commit overtakes, as a short one may be.
                for _ in range(SHORT_CHECKPOINTS):
                    self._checkpoint()
                self.awaits_end = True
        return perf_counter()

    def _checkpoint(self) -> int:
        """Gives the number of pages in the log.

        Before 3.51.3, SQLite can lose a commit that starts the log again while a checkpoint is beginning
        (sqlite.org/wal.html#the_wal_reset_bug). An open read rules that out: if it uses the log, the log
        cannot start again, and if it does not, the checkpoint cannot copy.
        """
        with self._reader:
            self._reader.execute("BEGIN")
            self._reader.execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchall()
            ((_, pages, _),) = self._copier.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        return int(pages)

    def copy_end(self, writer: sqlite3.Connection) -> None:
        """Call it between two commits. The next one then starts the log again."""
        self.awaits_end = False
        with suppress(sqlite3.Error):
            writer.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def close(self) -> None:
        self._thread.shutdown()
        self._reader.close()
        self._copier.close()
