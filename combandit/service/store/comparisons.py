"""The sums behind the lift.

A commit only queues its changes, so a select reads nothing here. `add_queued` adds them up in batches.
Whatever changes the sums must have locked the whole session, or its part named `SUMS`.
"""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from combandit.service.domain.visits import NO_VISITS, ArmSums, Visits
from combandit.service.store.decisions import unit_key
from combandit.service.store.interface import Connection, replacing
from combandit.service.store.tables import AFTER_ALL_IDS, TABLES

CHANGES_AT_ONCE = 200
SUMS = "visits"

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


@lru_cache(maxsize=256)
def _visits_text(sums: Visits) -> str:
    """Most units have one of a few sums, such as one visit that earned nothing."""
    return _text(sums)


@lru_cache(maxsize=256)
def _visits(text: str) -> Visits:
    reward, known, made, voided = text.split()
    return Visits(int(reward, 16), int(known, 16), int(made, 16), int(voided, 16))


def first_queued_id(key: str, version: int) -> str:
    return f"{key}{version:016x}"


def queue(db: Connection, key: str, version: int, changes: Sequence[Change]) -> None:
    """Commits that run side by side may give the same `version`."""
    lines = [
        f"{unit} {experiment} {holdout} {_visits_text(sums)}\n" for unit, experiment, holdout, sums in changes
    ]
    row = (first_queued_id(key, version) + secrets.token_hex(8), len(lines), "".join(lines))
    db.insert("visit_changes", ("id", "units", "body"), [row])


def sessions_with_queue(db: Connection) -> list[str]:
    queued = "SELECT 1 FROM visit_changes AS queued WHERE queued.id > key AND queued.id < key || ? LIMIT 1"
    sql = f"SELECT key FROM sessions WHERE id IS NOT NULL AND ({queued}) = 1"
    return [key for (key,) in db.query(sql, (AFTER_ALL_IDS,))]


def is_queued(db: Connection, key: str, version: int) -> bool:
    """Whether a change from this commit or an earlier one has yet to be added."""
    sql = "SELECT 1 FROM visit_changes WHERE id > ? AND id < ? LIMIT 1"
    return bool(db.query(sql, (key, first_queued_id(key, version + 1))))


def add_queued(db: Connection, key: str) -> bool:
    """Add some of a session's queued changes, oldest first. True while there may be more."""
    sql = "SELECT id, units FROM visit_changes WHERE id > ? AND id < ? ORDER BY id LIMIT ?"
    ids, size = [], 0
    for row_id, count in db.query(sql, (key, key + AFTER_ALL_IDS, CHANGES_AT_ONCE)):
        if size < CHANGES_AT_ONCE:
            ids.append(row_id)
            size += count
    if ids:
        among, listed = db.among(ids)
        bodies = db.query(f"SELECT body FROM visit_changes WHERE id {among}", (listed,))
        lines = [line.split(" ", 3) for (body,) in bodies for line in body.splitlines()]
        add(
            db, key, [Change(unit, int(number), int(arm), _visits(sums)) for unit, number, arm, sums in lines]
        )
        db.execute(f"DELETE FROM visit_changes WHERE id {among}", (listed,))
    return size >= CHANGES_AT_ONCE


def add(db: Connection, key: str, changes: Sequence[Change]) -> None:
    """Change these units' sums, and their arms'. A unit that is left with no visit loses its row."""
    by_arm: defaultdict[tuple[int, int], set[str]] = defaultdict(set)
    before = units(db, {change.unit_id for change in changes})
    after = dict(before)
    for unit, experiment, holdout, sums in changes:
        after[unit] = after[unit].plus(sums) if unit in after else sums
        by_arm[experiment, holdout].add(unit)
    both = {number: arms(db, key, number) for number in {experiment for experiment, _ in by_arm}}
    kept = []
    for (experiment, holdout), changed in by_arm.items():
        both[experiment][holdout].add(*[before[unit] for unit in changed if unit in before], sign=-1)
        both[experiment][holdout].add(*[after[unit] for unit in changed])
        kept += [(unit, holdout, _visits_text(after[unit])) for unit in changed if after[unit] != NO_VISITS]
    db.insert("unit_sums", ("id", "holdout", "sums"), kept, _REPLACE_UNIT)
    if emptied := [unit for unit, sums in after.items() if sums == NO_VISITS]:
        among, listed = db.among(emptied)
        db.execute(f"DELETE FROM unit_sums WHERE id {among}", (listed,))
    rows = [(key, number, arm, _text(both[number][arm].numbers())) for number in both for arm in (0, 1)]
    db.insert("arm_sums", ("session", "experiment", "holdout", "sums"), rows, _REPLACE_ARM)


def units(db: Connection, ids: Collection[str]) -> dict[str, Visits]:
    among, listed = db.among(ids)
    rows = db.query(f"SELECT id, sums FROM unit_sums WHERE id {among}", (listed,))
    return {unit: _visits(sums) for unit, sums in rows}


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
            sums = _visits(text)
            taken = NO_VISITS.plus(sums, -1)
            add(db, key, [Change(old, experiment, holdout, taken), Change(new, experiment, holdout, sums)])


def sessions_of_schema_2(db: Connection) -> list[str]:
    """Those whose `visitors` have yet to be counted."""
    sql = "SELECT DISTINCT key FROM arms JOIN sessions ON key = session WHERE id IS NOT NULL"
    return [key for (key,) in db.query(sql)]


def is_of_schema_2(db: Connection, key: str) -> bool:
    return bool(TABLES["arms"].page(db, key, None))
