"""One connection to PostgreSQL. Its methods block, so they run in a thread."""

import re
import socket
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from time import monotonic
from typing import ClassVar, NamedTuple

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.errors import Diagnostic, LockNotAvailable, ReadOnlySqlTransaction
from psycopg.pq import TransactionStatus
from pydantic_core import to_json

from combandit.service.store.interface import Connection, Rejected, Row, StoreError, T, TimedOut

SCHEMA_LOCK = 0x636F6D62  # Any number, as long as every release uses the same.

# The URL may override these.
CONNECTION_DEFAULTS: dict[str, str | int | None] = {
    "target_session_attrs": "read-write",
    "connect_timeout": 2,  # For each host. psycopg allows no less.
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 10,
    "application_name": "combandit",
}

# The idle timeout frees the locks of a replica that stops in the middle of a transaction.
# Without `enable_seqscan`, a plan prepared while a table was empty goes on scanning it as it grows.
# Under `off` and `local`, a commit does not wait for the disk or for a synchronous standby.
_SESSION_SETTINGS = """
    SET lock_timeout = '3s';
    SET idle_in_transaction_session_timeout = '5s';
    SET default_transaction_isolation = 'read committed';
    SET client_min_messages = warning;
    SET jit = off;
    SET enable_seqscan = off;
    SELECT set_config('synchronous_commit', CASE WHEN mode IN ('off', 'local') THEN 'on' ELSE mode END, false)
    FROM current_setting('synchronous_commit') AS mode
"""
_LONG_TRANSACTION = "SET LOCAL idle_in_transaction_session_timeout = '60s'"
_IDENTITY = """SELECT extract(epoch FROM pg_postmaster_start_time()), oid
               FROM pg_database WHERE datname = current_database()"""
_LOCK = """SELECT CASE WHEN shared THEN pg_advisory_xact_lock_shared(id) ELSE pg_advisory_xact_lock(id) END
           FROM json_to_recordset(?::json) AS (name text, shared bool), hashtextextended(name, 0) AS id"""
_REJECTIONS = (psycopg.IntegrityError, psycopg.DataError, psycopg.ProgrammingError)


def connection_string(url: str) -> str:
    """The URL with our defaults. No message quotes the URL, since it may hold a password."""
    authority, _, rest = url.partition("://")[2].partition("/")
    # libpq would take all that comes before this `@` for the user's name.
    if re.search(r"\?(.*&)?(user|password|application_name)=.*@", authority):
        raise StoreError("the database URL has an `@` in its query; write it as %40")
    # A stray `@` or `/` moves part of a password into the host or the name, which libpq's errors quote.
    if authority.count("@") > 1 or "@" in rest.partition("?")[0]:
        raise StoreError("the database URL has a stray `@`; percent-encode its user name and password")
    try:
        return make_conninfo("", **(CONNECTION_DEFAULTS | conninfo_to_dict(url)))
    except psycopg.Error:
        advice = "percent-encode its password, and check the names in its query"
        raise StoreError(f"the database URL is malformed; {advice}") from None


class Disconnected(StoreError):
    """The connection broke, or its server no longer takes writes."""


class _Deferred(NamedTuple):
    """A statement that waits for the commit."""

    sql: str
    parameters: Sequence[object]
    rows: list[Row]


class PostgresConnection(Connection):
    for_update = "FOR UPDATE"
    deleting_time = 0.005  # Each statement is a round trip.
    in_json_array = "= ANY (ARRAY(SELECT json_array_elements_text(?::json)))"
    # Ids are compared byte by byte, as in SQLite, whatever the database's locale.
    schema_words: ClassVar = {"key": 'TEXT COLLATE "C"', "clustered": "", "if_shared": ""}

    def __init__(self, settings: str) -> None:
        try:
            self._raw = psycopg.connect(settings, autocommit=True, client_encoding="utf8")
        except psycopg.Error as error:
            raise StoreError(" ".join(str(error).split())) from None
        # A duplicate stays valid after libpq has closed its own, so `interrupt` cannot hit another socket.
        self._socket = socket.fromfd(self._raw.fileno(), socket.AF_INET, socket.SOCK_STREAM)
        self._warnings: list[str] = []
        self._raw.add_notice_handler(self._note)
        self.backend = 0
        """The process that serves this connection."""
        self.server: Row = ()
        """Differs after a restart, a failover, or a restore into a new database."""
        self.usable = True
        self.waiting_since: float | None = None
        """When the statement that is under way was sent."""
        self.answered = 0
        """Counts the statements that have succeeded."""
        self.committing = False
        self._deferred: list[_Deferred] | None = None

    def set_up(self) -> None:
        encoding = self._raw.info.parameter_status("server_encoding")
        if encoding not in ("UTF8", "SQL_ASCII"):  # The second stores any bytes unchanged.
            advice = "use one that was created with ENCODING 'UTF8'"
            raise StoreError(f"the database's encoding is {encoding}, which cannot hold all text; {advice}")
        self._send(_SESSION_SETTINGS)
        self.backend = self.query("SELECT pg_backend_pid()")[0][0]
        self.server = self.query(_IDENTITY)[0]

    def host_first(self, settings: str) -> str:
        """The same settings with this connection's host at the head of their list."""
        given = conninfo_to_dict(settings)
        lists = {name: str(given[name]).split(",") for name in ("host", "hostaddr", "port") if name in given}
        lists = {name: values for name, values in lists.items() if len(values) > 1}
        for at, entry in enumerate(zip(*lists.values(), strict=True)):
            # An empty entry stands for the default.
            if all(
                value in ("", str(getattr(self._raw.info, name)))
                for name, value in zip(lists, entry, strict=True)
            ):
                rotated = {name: ",".join(values[at:] + values[:at]) for name, values in lists.items()}
                return make_conninfo(settings, **rotated)
        return settings

    @property
    def reusable(self) -> bool:
        return self.usable and self._raw.info.transaction_status == TransactionStatus.IDLE

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        if self._deferred is not None:
            self._deferred.append(_Deferred(sql, parameters, []))
            return self._deferred[-1].rows
        return self._send(sql.replace("?", "%s"), parameters).fetchall()

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> int:
        if self._deferred is not None:
            return len(self.query(sql, parameters))
        return self._send(sql.replace("?", "%s"), parameters).rowcount

    def insert(self, table: str, columns: Sequence[str], rows: Sequence[Row], on_conflict: str = "") -> None:
        if not rows:
            return
        # One statement and one parameter, however many rows.
        names = ", ".join(columns)
        source = f"SELECT {names} FROM json_populate_recordset(NULL::{table}, ?::json)"
        records = to_json([dict(zip(columns, row, strict=True)) for row in rows]).decode()
        self.execute(f"INSERT INTO {table} ({names}) {source} {on_conflict}", (records,))

    def lock(self, names: Sequence[str], shared: Collection[str] = ()) -> None:
        # Advisory locks are granted in turn. A wait for a row could be overtaken for ever by shared holders.
        wanted = [{"name": name, "shared": name in shared} for name in names]
        self.execute(_LOCK, (to_json(wanted).decode(),))

    def send_rest_with_commit(self) -> None:
        self._deferred = []

    def lock_schema(self) -> None:
        self._send("SET LOCAL lock_timeout = 0")  # Another replica's migration may take long.
        self.query("SELECT pg_advisory_xact_lock(?)", (SCHEMA_LOCK,))

    def columns_of(self, table: str) -> list[str]:
        sql = """SELECT attname FROM pg_attribute
                 WHERE attrelid = to_regclass(?) AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
        return [name for (name,) in self.query(sql, (table,))]

    def missing_privileges(self, tables: Collection[str]) -> list[str]:
        sql = """SELECT privilege || ' on ' || name
                 FROM unnest(?::text[]) AS name, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) AS privilege
                 WHERE NOT has_table_privilege(to_regclass(name), privilege)"""
        return [each for (each,) in self.query(sql, (list(tables),))]

    def transact(self, work: Callable[[Connection], T], brief: bool) -> T:
        self._send("BEGIN" if brief else f"BEGIN; {_LONG_TRANSACTION}")
        try:
            result = work(self)
            self._commit(self._deferred or [])
        except BaseException:
            if self._raw.info.transaction_status != TransactionStatus.IDLE:
                with suppress(StoreError):
                    self._send("ROLLBACK")
            raise
        finally:
            self._deferred = None
        return result

    def _commit(self, deferred: list[_Deferred]) -> None:
        # Several statements share a message only if their parameters are written into them.
        sql = "".join(f"{each.sql}; " for each in deferred).replace("?", "%s") + "COMMIT"
        parameters = [value for each in deferred for value in each.parameters]
        message = psycopg.ClientCursor(self._raw).mogrify(sql, parameters) if parameters else sql
        self._warnings.clear()
        self.committing = True
        try:
            results = self._send(message)
        finally:
            self.committing = False
        for each in deferred:
            each.rows.extend(results.fetchall() if results.rownumber is not None else ())
            results.nextset()
        if results.statusmessage != "COMMIT":
            raise StoreError("the transaction was rolled back, since one of its statements had failed")
        # When its wait for a synchronous standby is cancelled, COMMIT succeeds with only a warning.
        if self._warnings:
            raise StoreError(f"the commit was not confirmed: {self._warnings[0]}")

    def begin_snapshot(self) -> None:
        self._send(f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_LONG_TRANSACTION}")

    def _send(self, sql: str, parameters: Sequence[object] | None = None) -> psycopg.Cursor[Row]:
        self.waiting_since = monotonic()
        try:
            cursor = self._raw.execute(sql, parameters, prepare=False if parameters is None else None)
        except psycopg.Error as error:
            raise self._translated(error) from None
        finally:
            self.waiting_since = None
        self.answered += 1
        return cursor

    def _translated(self, error: psycopg.Error) -> StoreError:
        cause = str(error).partition("\n")[0]  # Later lines quote the rows at fault, which hold users' data.
        if self._raw.closed or isinstance(error, ReadOnlySqlTransaction):
            self.usable = False
            return Disconnected(cause)
        if isinstance(error, LockNotAvailable):
            return TimedOut(cause)
        return Rejected(cause) if isinstance(error, _REJECTIONS) else StoreError(cause)

    def _note(self, notice: Diagnostic) -> None:
        if self.committing and notice.severity_nonlocalized == "WARNING":
            self._warnings.append(str(notice.message_primary))

    def interrupt(self) -> None:
        """From any thread, make the statement under way fail, and all later ones.

        A cancel request would need a server that answers. It would also end a commit's wait for a
        synchronous standby, and so show other replicas rows that a failover could lose.
        """
        self.usable = False
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._raw.close()
        self._socket.close()
