"""The default store: one SQLite file, served by one process."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, suppress
from functools import cache
from itertools import chain
from pathlib import Path
from time import perf_counter
from typing import ClassVar

from filelock import FileLock, Timeout

from combandit.service.priority import be_patient
from combandit.service.store.interface import (
    LONGEST_WAIT,
    Connection,
    Read,
    Rejected,
    Row,
    Store,
    StoreError,
    T,
    TimedOut,
)
from combandit.service.store.write_back import AWAITED_PAUSE, LONG_LOG, PAUSE, WriteBack

QUICK_COMMIT = 0.001
"""Seconds. While commits take less, handing them to a thread and back would cost more than it frees."""
ROWS_PER_WRITE_BACK = 2_000
ROWS_PER_STATEMENT = 32
FEW_ROWS = 7
"""A commit of more comes from a busy service, which has other requests to work on while the disk writes."""


class _StoreErrors:
    """Turns sqlite3's exceptions into the store's. A class, since a generator would slow every call."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, sqlite3.Error):
            rejected = isinstance(
                error, sqlite3.IntegrityError | sqlite3.DataError | sqlite3.ProgrammingError
            )
            raise (Rejected if rejected else StoreError)(str(error)) from error


store_errors = _StoreErrors()


@cache
def _insertion(table: str, columns: Sequence[str], on_conflict: str, rows: int) -> str:
    values = ", ".join([f"({', '.join('?' * len(columns))})"] * rows)
    # A refusal rolls back the whole transaction, so SQLite need keep no journal to undo this statement alone.
    return f"INSERT OR FAIL INTO {table} ({', '.join(columns)}) VALUES {values} {on_conflict}"


class SqliteConnection(Connection):
    for_update = ""  # BEGIN IMMEDIATE has locked the whole file.
    deleting_time = 0.001
    in_json_array = "IN (SELECT value FROM json_each(?))"
    schema_words: ClassVar = {"key": "TEXT", "clustered": "WITHOUT ROWID", "if_shared": "--"}

    def __init__(self, path: Path | str) -> None:
        self.raw = sqlite3.connect(path, isolation_level=None, check_same_thread=False, cached_statements=256)

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        return self.raw.execute(sql, parameters).fetchall()

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> int:
        return self.raw.execute(sql, parameters).rowcount

    def insert(self, table: str, columns: Sequence[str], rows: Sequence[Row], on_conflict: str = "") -> None:
        start = 0
        while left := len(rows) - start:
            # Statements of a few sizes all stay in the connection's cache.
            count = min(1 << left.bit_length() - 1, ROWS_PER_STATEMENT)
            values = [*chain.from_iterable(rows[start : start + count])]
            self.raw.execute(_insertion(table, columns, on_conflict, count), values)
            start += count

    def empty_cache(self) -> None:
        self.execute("PRAGMA shrink_memory")

    def lock_schema(self) -> None:
        """The lock on the file already keeps other processes out."""

    def columns_of(self, table: str) -> list[str]:
        return [name for (name,) in self.query("SELECT name FROM pragma_table_info(?)", (table,))]

    def missing_privileges(self, tables: Collection[str]) -> list[str]:
        return []

    def close(self) -> None:
        self.raw.close()


class SqliteStore(Store):
    """Brief work runs on the event loop and only the wait for a slow disk goes to a thread.

    `sqlite3` gives up the GIL at every row, so a thread would queue behind a busy event loop once per row.
    """

    shared = False

    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        self._lock = FileLock(f"{self._path}.lock", blocking=False, thread_local=False)
        try:
            self._lock.acquire()
            self._path.touch(mode=0o600)  # The log names visitors. SQLite gives its side files the same mode.
            self._writer = SqliteConnection(self._path)
            for pragma in (
                "journal_mode = WAL",
                "synchronous = FULL",
                "fullfsync = ON",
                "secure_delete = ON",  # Otherwise an erased unit would stay in the file's free space.
                f"wal_autocheckpoint = {2 * LONG_LOG}",  # Only commits that outrun `WriteBack` get here.
                "cache_size = -65536",
                "temp_store = MEMORY",
                "busy_timeout = 0",  # SQLite would wait on the event loop, so `_begin` does the waiting.
            ):
                self._writer.query(f"PRAGMA {pragma}")
            self._reader = SqliteConnection(self._path)
            self._write_back = WriteBack(self._path)
        except Timeout:
            raise StoreError(
                f"another process is serving {path}; use PostgreSQL to run several on one database"
            ) from None
        except (OSError, sqlite3.Error) as error:
            self._lock.release()
            raise StoreError(f"cannot open {path}: {error}") from error
        self._thread = ThreadPoolExecutor(1, "long-write", be_patient)
        # Requests wait for a commit, which needs the GIL only for a moment, so its thread stays urgent.
        self._syncer = ThreadPoolExecutor(1, "commit")
        self._disk_is_quick = False
        self._rows_written_back = 0

    async def write(self, work: Callable[[Connection], T], *, brief: bool = True) -> T:
        in_thread = asyncio.get_running_loop().run_in_executor
        with store_errors:
            await self._begin()
            changes = self._writer.raw.total_changes
            try:
                result = work(self._writer) if brief else await in_thread(self._thread, work, self._writer)
                if brief and self._disk_is_quick and self._writer.raw.total_changes - changes <= FEW_ROWS:
                    self._commit()
                else:
                    await in_thread(self._syncer, self._commit)
            except Exception:
                with suppress(sqlite3.Error):
                    self._writer.raw.rollback()
                raise
        if changes > self._rows_written_back + ROWS_PER_WRITE_BACK:
            self.write_back()
        return result

    async def _begin(self) -> None:
        """Take the write lock, which another program, such as the `sqlite3` shell, may be holding."""
        deadline = perf_counter() + LONGEST_WAIT
        while True:
            try:
                self._writer.raw.execute("BEGIN IMMEDIATE")
                return
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                    raise
            if perf_counter() > deadline:
                raise TimedOut(f"another program has held the database's write lock for {LONGEST_WAIT} s")
            await asyncio.sleep(0.01)

    def _commit(self) -> None:
        started = perf_counter()
        self._disk_is_quick = False
        self._writer.raw.commit()
        if self._write_back.awaits_end:
            self._write_back.copy_end(self._writer.raw)
        self._disk_is_quick = perf_counter() - started < QUICK_COMMIT

    async def read(self, work: Callable[[Connection], T], *, brief: bool = True) -> T:
        with store_errors:
            return (
                work(self._reader) if brief else await asyncio.to_thread(self._read_on_new_connection, work)
            )

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[Read]:
        async def read(work: Callable[[Connection], T]) -> T:
            return work(connection)

        with store_errors, closing(SqliteConnection(self._path)) as connection:
            connection.execute("BEGIN")
            yield read

    def write_back(self) -> None:
        self._disk_is_quick = False
        self._start_write_back(PAUSE)

    async def wait_for_write_back(self) -> None:
        self._start_write_back(AWAITED_PAUSE)
        await self._write_back.wait()

    def _start_write_back(self, pause: float) -> None:
        if self._write_back.start(pause):
            self._rows_written_back = self._writer.raw.total_changes

    async def overwrite_old_pages(self) -> bool:
        """Old pages stay in the file until a checkpoint, and in the write-ahead log until it is truncated."""
        with store_errors:
            ((is_blocked, _, _),) = await asyncio.get_running_loop().run_in_executor(
                self._thread, self._writer.query, "PRAGMA wal_checkpoint(TRUNCATE)"
            )
        return not is_blocked

    def _read_on_new_connection(self, work: Callable[[Connection], T]) -> T:
        with closing(SqliteConnection(self._path)) as connection:
            return work(connection)

    def close(self) -> None:
        self._thread.shutdown()
        self._syncer.shutdown()
        self._write_back.close()
        self._reader.close()
        self._writer.close()
        self._lock.release()
