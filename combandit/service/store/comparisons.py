"""The sums behind the lift. Whatever writes here must hold the session's lock.

A commit only queues its changes, so a select reads nothing here. `add_queued` adds them up in batches.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from combandit.service.domain.visits import NO_VISITS, ArmSums, Visits
from combandit.service.store.decisions import unit_key
from combandit.service.store.interface import Connection, Row, replacing
from combandit.service.store.tables import TABLES

CHANGES_AT_ONCE = 200

_QUEUE = ("session", "version", "unit", "experiment", "holdout", "sums")
_REPLACE_UNIT = replacing("id", ["sums"])
_REPLACE_ARM = replacing("session, experiment, holdout", ["sums"])


class Change(NamedTuple):
    unit_id: str
    experiment: int
    holdout: int
    sums: Visits


def unit_id(key: str, experiment: int, unit: str) -> str:
    return unit_key(key, f"{experiment} {unit}")


def _text(numbers: Iterable[int]) -> str:
    return " ".join(map(hex, numbers))


def _numbers(text: str) -> list[int]:
    return [int(number, 16) for number in text.split()]


def queued_row(key: str, version: int, change: Change) -> Row:
    return (key, version, *change[:3], _text(change.sums))


def queue(db: Connection, rows: Sequence[Row]) -> None:
    db.insert("visit_changes", _QUEUE, rows)


def sessions_with_queue(db: Connection) -> list[str]:
    queued = "SELECT 1 FROM visit_changes WHERE session = key LIMIT 1"
    return [key for (key,) in db.query(f"SELECT key FROM sessions WHERE id IS NOT NULL AND ({queued}) = 1")]


def is_queued(db: Connection, key: str, version: int) -> bool:
    """Whether a change from this commit or an earlier one has yet to be added."""
    return bool(
        db.query("SELECT 1 FROM visit_changes WHERE session = ? AND version <= ? LIMIT 1", (key, version))
    )


def add_queued(db: Connection, key: str) -> bool:
    """Add some of a session's queued changes, oldest first. True while there may be more."""
    rows = db.query(
        f"SELECT {', '.join(_QUEUE[1:])} FROM visit_changes WHERE session = ? ORDER BY version, unit LIMIT ?",
        (key, CHANGES_AT_ONCE),
    )
    if rows:
        add(
            db,
            key,
            [Change(unit, number, arm, Visits(*_numbers(sums))) for _, unit, number, arm, sums in rows],
        )
        db.execute(
            "DELETE FROM visit_changes WHERE session = ? AND (version, unit) <= (?, ?)", (key, *rows[-1][:2])
        )
    return len(rows) == CHANGES_AT_ONCE


def add(db: Connection, key: str, changes: Sequence[Change]) -> None:
    """Change these units' sums, and their arms'. A unit that is left with no visit loses its row."""
    before = units(db, {change.unit_id for change in changes})
    after = dict(before)
    for change in changes:
        after[change.unit_id] = after.get(change.unit_id, NO_VISITS).plus(change.sums)
    both = {number: arms(db, key, number) for number in {change.experiment for change in changes}}
    changed = {change[:3] for change in changes}
    for unit, experiment, holdout in changed:
        both[experiment][holdout].add(before.get(unit, NO_VISITS), -1)
        both[experiment][holdout].add(after[unit])
    kept = [(unit, holdout, _text(after[unit])) for unit, _, holdout in changed if after[unit] != NO_VISITS]
    db.insert("unit_sums", ("id", "holdout", "sums"), kept, _REPLACE_UNIT)
    if emptied := [unit for unit, sums in after.items() if sums == NO_VISITS]:
        among, listed = db.among(emptied)
        db.execute(f"DELETE FROM unit_sums WHERE id {among}", (listed,))
    rows = [(key, number, arm, _text(both[number][arm].numbers())) for number in both for arm in (0, 1)]
    db.insert("arm_sums", ("session", "experiment", "holdout", "sums"), rows, _REPLACE_ARM)


def units(db: Connection, ids: Collection[str]) -> dict[str, Visits]:
    among, listed = db.among(ids)
    rows = db.query(f"SELECT id, sums FROM unit_sums WHERE id {among}", (listed,))
    return {unit: Visits(*_numbers(sums)) for unit, sums in rows}


def arms(db: Connection, key: str, experiment: int) -> tuple[ArmSums, ArmSums]:
    """The policy's and the holdout's, without what is still queued."""
    rows = db.query(
        "SELECT holdout, sums FROM arm_sums WHERE session = ? AND experiment = ?", (key, experiment)
    )
    found = {holdout: ArmSums.of_numbers(_numbers(sums)) for holdout, sums in rows}
    return found.get(0, ArmSums()), found.get(1, ArmSums())


def rename_unit(db: Connection, key: str, unit: str, alias: str) -> None:
    """Move all of a unit's sums to an alias, so that no digest of the unit remains and the totals stay."""
    while add_queued(db, key):
        pass
    experiments = """SELECT experiment FROM arm_sums WHERE session = ?
                     UNION SELECT experiment FROM arms WHERE session = ?"""
    for (experiment,) in db.query(experiments, (key, key)):
        old, new = unit_id(key, experiment, unit), unit_id(key, experiment, alias)
        db.execute("UPDATE visitors SET id = ? WHERE id = ?", (new, old))
        for holdout, text in db.query("SELECT holdout, sums FROM unit_sums WHERE id = ?", (old,)):
            sums = Visits(*_numbers(text))
            taken = NO_VISITS.plus(sums, -1)
            add(db, key, [Change(old, experiment, holdout, taken), Change(new, experiment, holdout, sums)])


def sessions_of_schema_2(db: Connection) -> list[str]:
    """Those whose `visitors` have yet to be counted."""
    sql = "SELECT DISTINCT key FROM arms JOIN sessions ON key = session WHERE id IS NOT NULL"
    return [key for (key,) in db.query(sql)]


def is_of_schema_2(db: Connection, key: str) -> bool:
    return bool(TABLES["arms"].page(db, key, None))
