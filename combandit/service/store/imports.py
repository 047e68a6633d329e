"""The record of each imported file, and the units that a file may name."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from pydantic import TypeAdapter
from pydantic_core import from_json

from combandit.service.domain.ids import numbered_id
from combandit.service.messages.imports import Kind
from combandit.service.store.decisions import unit_key
from combandit.service.store.interface import Connection, replacing
from combandit.service.store.sessions import AFTER_ALL_IDS


@dataclass(slots=True)
class Import:
    """One file. Its counts are those of `ImportView`."""

    number: int
    name: str
    label: str
    digest: str
    kind: Kind
    created: float
    state: Literal["applying", "done", "undoing", "undone"] = "applying"
    rows: int = 0
    blank: int = 0
    refused: int = 0
    pending: int = 0
    imported: int = 0
    reward: float = 0.0
    reading: str = ""
    """A digest of what the rows were taken to say. Empty for an import that release 0.1.0 made."""
    handed_over: int = 0
    expired: int = 0

    @property
    def stands(self) -> bool:
        return self.state in ("applying", "done")


IMPORT = TypeAdapter(Import)


def _where(db: Connection, key: str, condition: str, *parameters: object) -> list[Import]:
    sql = f"SELECT body FROM imports WHERE id > ? AND id < ? {condition}"
    return [IMPORT.validate_json(body) for (body,) in db.query(sql, (key, key + AFTER_ALL_IDS, *parameters))]


def fetch(db: Connection, key: str, number: int) -> Import | None:
    return next(iter(_where(db, key, "AND id = ?", numbered_id(key, number))), None)


def newest(db: Connection, key: str, limit: int, below: int = 16**8 - 1) -> list[Import]:
    return _where(db, key, "AND id < ? ORDER BY id DESC LIMIT ?", numbered_id(key, below), limit)


def later_than(db: Connection, key: str, number: int) -> list[Import]:
    return _where(db, key, "AND id > ? ORDER BY id", numbered_id(key, number))


def last_of_file(db: Connection, key: str, digest: str) -> Import | None:
    return next(iter(_where(db, key, "AND digest = ? ORDER BY id DESC LIMIT 1", digest)), None)


def save(db: Connection, key: str, record: Import) -> None:
    row = (numbered_id(key, record.number), record.digest, IMPORT.dump_json(record).decode())
    db.insert("imports", ("id", "digest", "body"), [row], replacing("id", ["body"]))


def known_units(db: Connection, key: str, units: Collection[str]) -> set[str]:
    """Those of these units that have a decision."""
    by_key = {unit_key(key, unit): unit for unit in units}
    among, listed = db.among(by_key)
    return {
        by_key[found]
        for (found,) in db.query(f"SELECT DISTINCT unit FROM decisions WHERE unit {among}", (listed,))
    }


def recent_units(db: Connection, key: str, decisions: int) -> set[str]:
    """The units of so many of the latest decisions."""
    sql = "SELECT body FROM decisions WHERE id > ? AND id < ? ORDER BY id DESC LIMIT ?"
    bodies = db.query(sql, (key, key + AFTER_ALL_IDS, decisions))
    return {unit for (body,) in bodies if (unit := from_json(body).get("unit"))}
