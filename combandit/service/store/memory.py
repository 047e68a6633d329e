"""A store that keeps nothing: SQLite in memory, with no threads and no files."""

from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, closing

from combandit.service.store.interface import Connection, Read, Row, Store, T
from combandit.service.store.sqlite import SqliteConnection, store_errors

MOST_DEFERRED = 200
"""The most transactions whose inserts wait. Running them together takes about a millisecond."""

_Insertion = tuple[str, Sequence[str], str]
"""A table, its columns, and what to do on a conflict."""


class _MemoryConnection(SqliteConnection):
    """Runs the inserts of many transactions together, which takes a third of the time of one by one."""

    def __init__(self) -> None:
        super().__init__(":memory:")
        self.raw.execute("PRAGMA temp_store = MEMORY")
        self._in_transaction = False
        self._uncommitted: list[tuple[_Insertion, Sequence[Row]]] | None = None
        """The inserts of the transaction under way, while it defers them."""
        self._committed: defaultdict[_Insertion, list[Row]] = defaultdict(list)
        self._deferred_transactions = 0

    def transact(self, work: Callable[[Connection], T]) -> T:
        if self._deferred_transactions >= MOST_DEFERRED:
            self.catch_up()
        self._in_transaction = True
        try:
            with self.raw:
                result = work(self)
            if self._uncommitted:
                for insertion, rows in self._uncommitted:
                    self._committed[insertion] += rows
                self._deferred_transactions += 1
        finally:
            self._in_transaction, self._uncommitted = False, None
        return result

    def defer_inserts(self) -> None:
        if not self.raw.in_transaction:
            self._uncommitted = self._uncommitted or []

    def insert(self, table: str, columns: Sequence[str], rows: Sequence[Row], on_conflict: str = "") -> None:
        if rows and self._uncommitted is not None:
            self._uncommitted.append(((table, columns, on_conflict), rows))
        elif rows:
            self.catch_up()
            super().insert(table, columns, rows, on_conflict)

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        self.catch_up()
        return super().query(sql, parameters)

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> int:
        self.catch_up()
        return super().execute(sql, parameters)

    def catch_up(self) -> None:
        """Run all that was put off, including the start of a transaction that is under way."""
        if self._committed:
            with self.raw:
                self._begin_with(self._committed.items())
            self._committed.clear()
            self._deferred_transactions = 0
        if self._in_transaction and not self.raw.in_transaction:
            uncommitted, self._uncommitted = self._uncommitted, None
            self._begin_with(uncommitted or ())

    def _begin_with(self, inserts: Iterable[tuple[_Insertion, Sequence[Row]]]) -> None:
        self.raw.execute("BEGIN")
        for (table, columns, on_conflict), rows in inserts:
            super().insert(table, columns, rows, on_conflict)


class MemoryStore(Store):
    """No call ever yields to the event loop, so one connection serves readers and the writer alike."""

    shared = False
    never_waits = True

    def __init__(self) -> None:
        self._db = _MemoryConnection()

    async def write(self, work: Callable[[Connection], T], *, brief: bool = True) -> T:
        with store_errors:
            return self._db.transact(work)

    async def read(self, work: Callable[[Connection], T], *, brief: bool = True) -> T:
        with store_errors:
            return work(self._db)

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[Read]:
        copied = False

        async def read(work: Callable[[Connection], T]) -> T:
            nonlocal copied
            if not copied:
                self._db.catch_up()
                self._db.raw.backup(copy.raw)
                copied = True
            return work(copy)

        with store_errors, closing(SqliteConnection(":memory:")) as copy:
            yield read

    def close(self) -> None:
        self._db.close()
