"""Reads the parts and marks in which release 0.1.0 kept imported rows, and moves them to `imported_rows`."""

import numpy as np
from msgspec import Struct, field, json, structs

from combandit.service.domain.features import FeatureValue
from combandit.service.domain.history import Feature, History
from combandit.service.domain.ids import KEY_LENGTH
from combandit.service.store import decisions, imported_rows, imports
from combandit.service.store.imported_rows import (
    ANY_ORDER,
    KEY,
    NO_ITEM,
    Basis,
    Change,
    Effects,
    Keys,
    Part,
    space_of,
)
from combandit.service.store.imports import Import
from combandit.service.store.interface import Connection, Row
from combandit.service.store.tables import AFTER_ALL_IDS


class _ReleasedChange(Change, array_like=False):
    """Release 0.1.0 wrote it as an object."""


class ReleasedPart(Struct):
    layout: int
    marks: list[str] = field(default_factory=list)
    observations: list[tuple[int, float, float, int | None, dict[str, FeatureValue] | None]] = field(
        default_factory=list
    )
    """Each has an item, a reward, an age, a slot and a context."""
    written_changes: list[_ReleasedChange] = field(default_factory=list, name="changes")

    @property
    def changes(self) -> list[Change]:
        return [Change(*structs.astuple(each)) for each in self.written_changes]

    def history(self, created: float) -> History | None:
        """The rows have no times, so they count as of when the session was `created`."""
        contexts = [observation[-1] or {} for observation in self.observations]
        names = sorted({name for context in contexts for name in context})
        features = [Feature(name, [context.get(name) for context in contexts]) for name in names]
        rows = [
            (item, reward, created, age, 0 if slot is None else slot + 1, *[place] * len(names))
            for place, (item, reward, age, slot, _) in enumerate(self.observations)
        ]
        return History.of(self.layout, np.array(rows, float).T, features) if rows else None


parse_released_part = json.Decoder(ReleasedPart).decode


def first_part(db: Connection, key: str) -> Row | None:
    sql = "SELECT id, body FROM import_parts WHERE id > ? AND id < ? ORDER BY id LIMIT 1"
    return next(iter(db.query(sql, (key, key + AFTER_ALL_IDS))), None)


def move_first_part(db: Connection, key: str, created: float) -> None:
    """Call it under the session's lock, once the session has a checkpoint."""
    if (found := first_part(db, key)) is None:
        return
    part_id, old = found[0], parse_released_part(found[1])
    if record := imports.fetch(db, key, int(part_id[KEY_LENGTH:-8], 16)):
        history = old.history(created)
        for part in (
            [_of_history(key, record, old, history)] if history else _of_rewards(db, key, record, old)
        ):
            imported_rows.add(db, key, record.number, part)
    among, listed = db.among(old.marks)
    db.execute(f"DELETE FROM import_marks WHERE id {among}", (listed,))
    db.execute("DELETE FROM import_parts WHERE id = ?", (part_id,))
    imported_rows.raise_version(db, key)


def _fields(mark: str) -> tuple[int, int, int]:
    """After the session's key, a mark has an `x` or its second, 24 digits of digest, and its count."""
    text = mark[KEY_LENGTH:]
    start = 1 if text.startswith("x") else 9 if len(text) >= 9 + 24 + 1 else 0
    digest = int.from_bytes(bytes.fromhex(text[start : start + 16]), "little", signed=True)
    return int(text[:9], 16) if start == 9 else 0, digest, int(text[start + 24 :], 16)


def _keys(marks: list[str]) -> Keys:
    """Their orders are those of history with times."""
    seconds, digests, nth = np.array(list(map(_fields, marks)), np.int64).reshape(-1, 3).T
    return imported_rows.keys_of(imported_rows.order_of_time(seconds, digests), digests, nth)


def _of_history(key: str, record: Import, old: ReleasedPart, history: History) -> Part:
    basis: Basis = "event" if "x" in old.marks[0] else "time"
    if old.marks[0].startswith(key + record.digest[:20]):
        numbers = [int(mark[-8:], 16) + 1 for mark in old.marks]
        keys = np.array(list(zip(numbers, numbers, strict=True)), KEY)
        return Part(space_of(key, "file", record.digest), keys, Effects(history))
    keys = _keys(old.marks)
    if basis == "event":
        keys["order"] = keys["digest"] & imported_rows.LAST_ORDER
    return Part(space_of(key, basis, record.label), keys, Effects(history))


def _of_rewards(db: Connection, key: str, record: Import, old: ReleasedPart) -> list[Part]:
    among, listed = db.among(old.marks)
    sql = f"SELECT id, decision FROM import_marks WHERE id {among} AND decision IS NOT NULL"
    credited: dict[str, str] = dict(db.query(sql, (listed,)))
    units = {each.id: each.unit for each in decisions.fetch(db, set(credited.values()))}
    keys = _keys(old.marks)
    keys["order"] = [
        imported_rows.order_of_unit(unit) if (unit := units.get(credited.get(mark, ""))) else ANY_ORDER
        for mark in old.marks
    ]
    space = space_of(key, "unit" if credited else "decision", record.label)
    if len(old.changes) == len(old.marks):
        return [Part(space, keys, Effects(changes=old.changes))] if old.marks else []
    # Rows that changed nothing were left out of the changes, so no mark can be matched with its change.
    unknown = [Change(credited.get(mark, ""), NO_ITEM, 0.0, counted=False) for mark in old.marks]
    marks = Part(space, keys, Effects(changes=unknown))
    changes = Part(space_of(key, "file", ""), np.ones(len(old.changes), KEY), Effects(changes=old.changes))
    return [part for part in (marks, changes) if len(part.keys)]
