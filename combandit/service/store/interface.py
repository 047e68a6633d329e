"""What a database must offer. The queries themselves are written once, in the modules beside this one."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from time import perf_counter
from typing import Any, ClassVar, Protocol, TypeVar

from pydantic_core import to_json

T = TypeVar("T")
Row = tuple[Any, ...]

DELETED_AT_ONCE = 500
_FIRST_DELETED = 8
LONGEST_WAIT = 3
"""Seconds that a call waits for a lock, or for a database that does not answer."""


class StoreError(Exception):
    """The database cannot be opened, read or written. The message holds no password."""


class Rejected(StoreError):
    """The database refused one statement of a transaction, so none of it was written."""


class TimedOut(StoreError):
    """The database is out of reach, or locked. Other queued work would only wait as long again."""


class Connection(ABC):
    """Runs SQL whose parameters are marked `?`. Used by one thread at a time."""

    for_update: ClassVar[str]
    """Ends a SELECT whose rows no other transaction may change until this one ends."""
    in_json_array: ClassVar[str]
    """Follows a column, to test it against the strings in one JSON parameter."""
    schema_words: ClassVar[dict[str, str]]
    """What the `$names` in a migration stand for."""
    deleting_time: ClassVar[float]
    """Seconds after which a commit that purges rows starts no further statement."""

    def among(self, values: Collection[str]) -> tuple[str, str]:
        """What follows a column to test it against these values, and that test's one parameter."""
        if len(values) == 1:
            return "= ?", next(iter(values))
        return self.in_json_array, to_json(list(values)).decode()

    @abstractmethod
    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]: ...

    @abstractmethod
    def execute(self, sql: str, parameters: Sequence[object] = ()) -> int:
        """Run a statement and count the rows that it changed."""

    @abstractmethod
    def insert(self, table: str, columns: Sequence[str], rows: Sequence[Row], on_conflict: str = "") -> None:
        """Write many rows at once. No two of them may share a key."""

    def lock(self, names: Sequence[str], shared: Collection[str] = ()) -> None:  # noqa: B027
        """Lock these names in their order, until the transaction ends. Others may hold the `shared` ones too.

        This does nothing where a transaction has the whole database to itself.
        """

    def defer_inserts(self) -> None:  # noqa: B027
        """Promise that this transaction's inserts cannot be refused.

        A store that keeps nothing on disk may then put them off until another statement needs them.
        """

    def send_rest_with_commit(self) -> None:  # noqa: B027
        """Let further statements wait, and travel in one message with the commit.

        A lock that they take then never waits for this process. A query's list is filled by the commit, and
        `execute` counts no rows. The server may log their parameters, so these must hold no user's data.
        """

    def empty_cache(self) -> None:  # noqa: B027
        """Call it after a bulk write, whose rows would otherwise stay in this process's memory."""

    @abstractmethod
    def lock_schema(self) -> None:
        """Keep other processes from migrating until this transaction ends."""

    @abstractmethod
    def columns_of(self, table: str) -> list[str]:
        """Empty if there is no such table."""

    @abstractmethod
    def missing_privileges(self, tables: Collection[str]) -> list[str]:
        """What this connection may not do to the rows of these tables, such as "DELETE on sessions"."""


class Read(Protocol):
    def __call__(self, work: Callable[[Connection], T], /) -> Awaitable[T]: ...


class Store(ABC):
    """Runs work against a database for one event loop. Every failure of the database is a StoreError.

    Work is `brief` when it touches a bounded number of rows, and may then run on the event loop.
    """

    shared: ClassVar[bool]
    """Whether other processes may write to the same database."""
    never_waits: ClassVar[bool] = False
    """Whether `write` always ends without yielding to the event loop."""
    on_new_server: Callable[[], None] = staticmethod(lambda: None)
    """Called on the event loop before any work reaches a server that may lack commits which were seen."""

    @abstractmethod
    async def write(self, work: Callable[[Connection], T], *, brief: bool = True) -> T:
        """Run `work` in a transaction, which is on disk when this returns. One call at a time.

        After any StoreError but Rejected, the transaction may or may not have been committed.
        """

    @abstractmethod
    async def read(self, work: Callable[[Connection], T], *, brief: bool = True) -> T:
        """Run `work` on committed data. Each query may see a later commit. Calls may overlap."""

    @abstractmethod
    def snapshot(self) -> AbstractAsyncContextManager[Read]:
        """Runs brief work, one call at a time, on the data as it was at the first query. Writers go on."""

    def write_back(self) -> None:  # noqa: B027
        """Call it between the commits of a bulk write, so that no later commit has to finish their work."""

    async def wait_for_write_back(self) -> None:  # noqa: B027
        """As `write_back`, for a bulk write that could otherwise outrun it. Other commits go on meanwhile."""

    async def overwrite_old_pages(self) -> bool:
        """Leave no copy of deleted data in files that this process keeps. No write may be under way.

        False if a reader still needs them.
        """
        return True

    @abstractmethod
    def close(self) -> None: ...


def sqlite_path(url: str) -> Path | None:
    """The file that a `sqlite:///` URL names, or None for any other URL."""
    path = url.removeprefix("sqlite:///")
    return None if path == url else Path(path)


def delete_some(
    db: Connection,
    table: str,
    key: Sequence[str],
    condition: str,
    *parameters: object,
    most: int | None = None,
) -> bool:
    """Delete few enough matching rows that other writes hardly wait. True if there were any.

    Rows differ a thousandfold in size, so it deletes twice as many each time until its time is up.
    """
    columns, deadline, deleted = ", ".join(key), perf_counter() + db.deleting_time, 0
    most = most or DELETED_AT_ONCE
    chosen = f"SELECT {columns} FROM {table} WHERE {condition} LIMIT ?"
    while True:
        wanted = min(max(deleted, _FIRST_DELETED), most - deleted)
        count = db.execute(f"DELETE FROM {table} WHERE ({columns}) IN ({chosen})", (*parameters, wanted))
        deleted += count
        if count < wanted or deleted == most or perf_counter() > deadline:
            return deleted > 0


def replacing(key: str, columns: Sequence[str]) -> str:
    """An `on_conflict` clause that overwrites these columns."""
    return f"ON CONFLICT ({key}) DO UPDATE SET " + ", ".join(f"{name} = excluded.{name}" for name in columns)


def adding(table: str, key: str, columns: Sequence[str]) -> str:
    """An `on_conflict` clause that adds to these columns."""
    sums = (f"{name} = {table}.{name} + excluded.{name}" for name in columns)
    return f"ON CONFLICT ({key}) DO UPDATE SET " + ", ".join(sums)
