"""The counts of quotas: a row for each counter of a session, and one for all the counters of a unit."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from pydantic_core import from_json, to_json

from combandit.service.domain.ids import KEY_LENGTH
from combandit.service.store.decisions import unit_key
from combandit.service.store.interface import Connection, Row, delete_some, replacing
from combandit.service.store.sessions import lock_whole

_COUNT = ("start", "used", "base", "forgiven", "size")
_SELECTED = ", ".join(_COUNT)
_COLUMNS = ("session", "counter", "version", *_COUNT)
_REPLACE = replacing("session, counter", _COLUMNS[2:])
_REPLACE_UNIT = replacing("id", ("expires", "body"))


Tallies = dict[str, tuple[float, dict[str, float]]]
"""A unit's counts. By a quota's number: when their period began, and the use under each counter's key."""


@dataclass(slots=True)
class UnitCounts:
    tallies: Tallies
    expires: float = 0.0
    """Soon after the last of their periods ends. It is infinite if one of them is for good."""


@dataclass(slots=True)
class StoredCounts:
    """One session's."""

    db: Connection
    key: str

    def shared(self, keys: Collection[str]) -> dict[str, list[float]]:
        among, listed = self.db.among(keys)
        sql = f"SELECT {_SELECTED}, counter FROM quota_counts WHERE session = ? AND counter {among}"
        return {row[-1]: list(row[:-1]) for row in self.db.query(sql, (self.key, listed))}

    def of_units(self, units: Collection[str]) -> dict[str, UnitCounts]:
        names = {unit_key(self.key, unit): unit for unit in units}
        among, listed = self.db.among(names)
        rows = self.db.query(f"SELECT id, expires, body FROM quota_units WHERE id {among}", (listed,))
        return {names[id_]: UnitCounts(from_json(body), expires or math.inf) for id_, expires, body in rows}

    def since(self, version: int) -> list[Row]:
        """The counters that later commits changed: each one's key, version and count."""
        sql = f"SELECT counter, version, {_SELECTED} FROM quota_counts WHERE session = ? AND version > ?"
        return self.db.query(sql, (self.key, version))

    def save(self, version: int, shared: dict[str, list[float]], units: dict[str, UnitCounts]) -> None:
        rows = [(self.key, counter, version, *count) for counter, count in shared.items()]
        self.db.insert("quota_counts", _COLUMNS, rows, _REPLACE)
        unit_rows = [
            (
                unit_key(self.key, unit),
                None if held.expires == math.inf else held.expires,
                to_json(held.tallies).decode(),
            )
            for unit, held in units.items()
        ]
        self.db.insert("quota_units", ("id", "expires", "body"), unit_rows, _REPLACE_UNIT)


def erase_units(db: Connection, key: str, units: Collection[str]) -> None:
    among, listed = db.among([unit_key(key, unit) for unit in units])
    db.execute(f"DELETE FROM quota_units WHERE id {among}", (listed,))


def sessions_with_expired_units(db: Connection, now: float) -> list[str]:
    sql = f"SELECT DISTINCT SUBSTR(id, 1, {KEY_LENGTH}) FROM quota_units WHERE expires < ?"
    return [key for (key,) in db.query(sql, (now,))]


def purge_units(db: Connection, key: str, now: float) -> bool:
    """Delete some units' counts whose periods have all ended. True while there may be more."""
    # Without the session's lock, a row could be deleted just after a select had renewed it.
    lock_whole(db, [key])
    expired = f"expires < ? AND SUBSTR(id, 1, {KEY_LENGTH}) = ?"
    return delete_some(db, "quota_units", ["id"], expired, now, key)
