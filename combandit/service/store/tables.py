"""Every table that holds a session's rows. Exporting, importing and purging all follow this one list."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any

from pydantic import AfterValidator, Field, FiniteFloat, TypeAdapter

from combandit.service.domain.visits import NO_VISITS, ArmSums
from combandit.service.messages.revisions import Revision, RevisionNumber
from combandit.service.store.interface import Connection, Row, delete_some

AFTER_ALL_IDS = "~"
"""Sorts after every hexadecimal digit, so it ends the range of ids that start with a session's key."""

Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]
Integer = Annotated[int, Field(ge=0, lt=2**31)]
BigInteger = Annotated[int, Field(ge=-(2**63), lt=2**63)]
Flag = Annotated[int, Field(ge=0, le=1)]
Real = FiniteFloat


class Table:
    """A table whose rows belong to sessions.

    Either its primary key is an `id` that starts with the session's key, or it has a `session` column.
    That column is left out of `key` and `columns`, so that rows can move to another database as they are.
    """

    def __init__(
        self,
        name: str,
        key: dict[str, Any],
        values: dict[str, Any],
        *,
        exported: bool = True,
        page_size: int = 250,
        deleted_at_once: int | None = None,
        in_force: str = "TRUE",
    ) -> None:
        """`key` and `values` map each column to the type that an imported row is checked against.

        An export has only the rows that meet the condition `in_force`.
        """
        self.name, self.exported, self.page_size, self._in_force = name, exported, page_size, in_force
        self._deleted_at_once = deleted_at_once
        self.key, self.columns = tuple(key), (*key, *values)
        self.by_id = self.key == ("id",)
        self._types = (*key.values(), *values.values())

    @cached_property
    def rows(self) -> TypeAdapter[list[Row]]:
        return TypeAdapter(list[tuple[self._types]])  # type: ignore[name-defined]

    def position(self, row: Row) -> Row:
        """What orders a row among its session's."""
        return row[: len(self.key)]

    def page(self, db: Connection, session: str, last: Row | None) -> list[Row]:
        """A session's next rows after `last`, in the order of their key."""
        order = ", ".join(self.key)
        condition, parameters = self._rows_after(session, () if last is None else self.position(last))
        condition += f" AND {self._in_force}"
        sql = f"SELECT {', '.join(self.columns)} FROM {self.name} WHERE {condition} ORDER BY {order} LIMIT ?"
        return db.query(sql, (*parameters, self.page_size))

    def insert(self, db: Connection, session: str, rows: Sequence[Row]) -> None:
        if self.by_id:
            db.insert(self.name, self.columns, rows)
        else:
            db.insert(self.name, ("session", *self.columns), [(session, *row) for row in rows])

    def delete_some(self, db: Connection, session: str, only: str = "TRUE", *parameters: object) -> bool:
        """Delete a few of a session's rows that meet the condition `only`. True if there were any."""
        condition, bounds = self._rows_after(session, ())
        primary_key = self.key if self.by_id else ("session", *self.key)
        return delete_some(
            db,
            self.name,
            primary_key,
            f"{condition} AND {only}",
            *bounds,
            *parameters,
            most=self._deleted_at_once,
        )

    def _rows_after(self, session: str, position: Row) -> tuple[str, Row]:
        if self.by_id:
            return "id > ? AND id < ?", (*(position or [session]), session + AFTER_ALL_IDS)
        beyond = f" AND ({', '.join(self.key)}) > ({', '.join('?' * len(position))})" if position else ""
        return f"session = ?{beyond}", (session, *position)


def _json_of(record: type[Any]) -> Any:
    """The type of a column that holds such a record as JSON."""
    adapter = TypeAdapter(record)
    return Annotated[
        str, AfterValidator(lambda text: adapter.dump_json(adapter.validate_json(text)).decode())
    ]


def _whole_numbers(count: int) -> Any:
    """The type of a column that holds so many in hexadecimal."""
    return Annotated[str, Field(pattern=f"^{_NUMBER}( {_NUMBER}){{{count - 1}}}$")]


_NUMBER = "-?0x[0-9a-f]{1,120}"
_VISIT_CHANGES = Annotated[
    str, Field(pattern=f"^([0-9a-f]+ [0-9]{{1,9}} [01]( {_NUMBER}){{{len(NO_VISITS)}}}\n)+$")
]
_ID = {"id": Text}
_COUNTER = Annotated[str, Field(pattern=r"^[0-9]+:(#[0-9]{1,9}|([^#\x00][^\x00]*)?)$")]
_UNIT_COUNTS = dict[Text, tuple[Real, dict[_COUNTER, Real]]]
_SUMS = dict.fromkeys(("count", "total", "squares", "observed", "selected", "pending"), Real)

TABLES = {
    table.name: table
    for table in (
        # It is purged first, so that its holder writes no more rows.
        Table("leases", {}, {"token": Text, "renewals": BigInteger}, exported=False),
        Table("checkpoints", {"version": BigInteger}, {"trimmed": BigInteger, "body": Text}),
        Table("journal", {"version": BigInteger}, {"body": Text}, page_size=50),
        # Only schema 2 and export format 1 filled this one.
        Table("statistics", {"layer": Text, "item": Integer}, {"version": BigInteger, **_SUMS}),
        Table(
            "timeline",
            {"instant": BigInteger, "holdout": Integer},
            {"decisions": BigInteger, "reward": Real, "large_reward": Real},
        ),
        Table("visit_changes", _ID, {"units": Integer, "body": _VISIT_CHANGES}, page_size=20),
        Table("unit_sums", _ID, {"holdout": Flag, "sums": _whole_numbers(len(NO_VISITS))}),
        Table(
            "arm_sums",
            {"experiment": Integer, "holdout": Flag},
            {"sums": _whole_numbers(len(ArmSums().numbers()))},
        ),
        # Only schema 2 and export format 1 filled this one, and `visitors`.
        Table(
            "arms",
            {"experiment": Integer, "holdout": Integer},
            {"waiting": BigInteger, "units": BigInteger, "total": Real, "squares": Real},
        ),
        Table("imports", _ID, {"digest": Text, "body": Text}),
        Table(
            "imported_rows",
            _ID,
            {
                "space": Text,
                "low": BigInteger,
                "high": BigInteger,
                "size": Integer,
                "counted": Flag,
                "keys": Text,
                "body": Text,
            },
            page_size=2,
            deleted_at_once=8,
        ),
        Table("import_versions", {}, {"version": BigInteger}, exported=False),
        # Only schema 2 and export format 1 filled these two.
        Table("import_parts", _ID, {"body": Text}, page_size=2),
        Table("import_marks", _ID, {"decision": Text | None}),
        Table("visitors", _ID, {"experiment": Integer, "holdout": Flag, "due": Real | None, "total": Real}),
        Table("decisions", _ID, {"unit": Text | None, "due": Real | None, "body": Text}),
        Table("retractions", _ID, {"unfinished": Integer, "body": Text}, page_size=50),
        Table("retraction_parts", _ID, {"body": Text}, page_size=10),
        Table("revisions", {"number": RevisionNumber}, {"body": _json_of(Revision)}, page_size=50),
        Table(
            "revision_patches",
            {"number": RevisionNumber, "part": Integer},
            {"content": Text},
            page_size=8,
            deleted_at_once=8,
            in_force="number <= (SELECT MAX(number) FROM revisions WHERE session = revision_patches.session)",
        ),
        Table(
            "quota_counts",
            {"counter": _COUNTER},
            {"version": BigInteger, **dict.fromkeys(("start", "used", "base", "forgiven", "size"), Real)},
        ),
        Table("quota_units", _ID, {"expires": Real | None, "body": _json_of(_UNIT_COUNTS)}),
        Table("erased_contexts", {"version": BigInteger}, {}),
        # An export carries the definition and the document in its header.
        Table("definitions", {}, {"body": Text}, exported=False),
        Table(
            "document_parts",
            {"part": BigInteger, "revision": BigInteger},
            {"body": Text},
            exported=False,
            deleted_at_once=32,
        ),
        # An idempotency key holds only in the database that it was sent to.
        Table(
            "replays",
            {"key": Text},
            {"created": Real, "fingerprint": Text, "answer": Text, "quotes_unit": Integer},
            exported=False,
        ),
    )
}

EXPORTED = {name: table for name, table in TABLES.items() if table.exported}
