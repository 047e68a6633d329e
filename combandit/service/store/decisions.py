"""The log of decisions."""

from collections.abc import Collection, Sequence
from functools import cache
from hashlib import blake2b
from operator import attrgetter

import msgspec

from combandit.service.domain.decision import Decision
from combandit.service.domain.ids import KEY_LENGTH, first_id
from combandit.service.store.encoding import to_text
from combandit.service.store.interface import Connection, replacing
from combandit.service.store.sessions import due_ids
from combandit.service.store.tables import AFTER_ALL_IDS

MOST_PER_UNIT = 100


parse = msgspec.json.Decoder(Decision, strict=False).decode
_REPLACE = replacing("id", ["due", "body"])


def unit_key(key: str, unit: str) -> str:
    """A unit's short, fixed-length name in the indexes."""
    return key + blake2b(unit.encode(), digest_size=12).hexdigest()


def save(db: Connection, decisions: Collection[Decision]) -> None:
    rows = [
        (
            decision.id,
            None if decision.unit is None else unit_key(decision.id[:KEY_LENGTH], decision.unit),
            None if decision.closed else decision.expires,
            to_text(decision),
        )
        for decision in decisions
    ]
    db.insert("decisions", ("id", "unit", "due", "body"), rows, _REPLACE)


def _where(db: Connection, condition: str, *parameters: object) -> list[Decision]:
    return [parse(body) for (body,) in db.query(f"SELECT body FROM decisions WHERE {condition}", parameters)]


def fetch(db: Connection, ids: Collection[str], *, lock: bool = False) -> list[Decision]:
    among, listed = db.among(ids)
    return _where(db, f"id {among} ORDER BY id {db.for_update}" if lock else f"id {among}", listed)


def open_for_units(db: Connection, key: str, units: Collection[str], since: float) -> list[Decision]:
    """`since` keeps a unit's long history from being scanned."""
    among, keys = db.among([unit_key(key, unit) for unit in units])
    # The sum hides `due` from the planner, which must not walk the index of all open decisions.
    return _where(db, f"unit {among} AND id >= ? AND due + 0 IS NOT NULL", keys, first_id(key, since))


def reusable(
    db: Connection, key: str, units: Collection[str], since: float, *, sticky: bool
) -> list[Decision]:
    """These units' open decisions since a time. Where they are `sticky`, their latest closed ones too."""
    if not sticky:
        return open_for_units(db, key, units, since)
    among, keys = db.among([unit_key(key, unit) for unit in units])
    most = 2 * len(units) + MOST_PER_UNIT
    found = _where(db, f"unit {among} AND id >= ? LIMIT ?", keys, first_id(key, since), most)
    # A unit with a long history may have crowded out its own latest decision, or another unit's.
    return found if len(found) < most else [each for unit in units for each in latest_for_unit(db, key, unit)]


def latest_for_unit(db: Connection, key: str, unit: str) -> list[Decision]:
    return _latest_before(db, unit_key(key, unit), key + AFTER_ALL_IDS)


def _latest_before(db: Connection, unit: str, end: str) -> list[Decision]:
    found = _where(db, "unit = ? AND id < ? ORDER BY id DESC LIMIT ?", unit, end, MOST_PER_UNIT)
    return sorted(found, key=attrgetter("order"), reverse=True)


def latest_shown(
    db: Connection,
    key: str,
    units: Sequence[str],
    items: Sequence[int | None],
    times: Sequence[float | None],
    now: float,
) -> list[Decision | None]:
    """For each unit, item and instant: its last decision by then that holds the item and is not void."""
    wanted = list(zip(units, times, strict=True))
    bounds = {
        (unit, by): (unit_key(key, unit), key + AFTER_ALL_IDS if by is None else first_id(key, by))
        for unit, by in set(wanted)
    }
    last = _last_before(db, bounds.values())
    found = list(map(last.get, map(bounds.__getitem__, wanted)))

    @cache
    def earlier(bound: tuple[str, str]) -> list[Decision]:
        return _latest_before(db, *bound)

    def holds(decision: Decision, item: int | None) -> bool:
        return not decision.void and (item is None or item in decision.items)

    for place, (decision, item) in enumerate(zip(found, items, strict=True)):
        # It is nearly always the one with the last id, unless that was made while the clock was ahead.
        if decision is not None and (decision.created > now or not holds(decision, item)):
            found[place] = next((each for each in earlier(bounds[wanted[place]]) if holds(each, item)), None)
    return found


def _last_before(db: Connection, bounds: Collection[tuple[str, str]]) -> dict[tuple[str, str], Decision]:
    """For each unit's key and id, the unit's last decision before that id, if it has one."""
    if not bounds:
        return {}
    # Both databases name the columns of VALUES so. Padding keeps the number of distinct statements small.
    padded = [*bounds, *[("", "")] * (-len(bounds) % 8)]
    last = "SELECT body FROM decisions WHERE unit = column1 AND id < column2 ORDER BY id DESC LIMIT 1"
    sql = f"SELECT column1, column2, ({last}) FROM (VALUES {', '.join(['(?, ?)'] * len(padded))}) AS wanted"
    rows = db.query(sql, [text for bound in padded for text in bound])
    return {(unit, end): parse(body) for unit, end, body in rows if body}


def page(db: Connection, key: str, after_id: str, limit: int) -> list[Decision]:
    """A session's decisions, oldest first."""
    return _where(db, "id > ? AND id < ? ORDER BY id LIMIT ?", max(key, after_id), key + AFTER_ALL_IDS, limit)


def end_of_log(db: Connection, key: str) -> str:
    """Sorts just after the last of a session's decisions."""
    sql = "SELECT id FROM decisions WHERE id > ? AND id < ? ORDER BY id DESC LIMIT 1"
    return next((last + AFTER_ALL_IDS for (last,) in db.query(sql, (key, key + AFTER_ALL_IDS))), key)


def ids_between(db: Connection, key: str, unit: str | None, after: str, end: str, limit: int) -> list[str]:
    """The first ids in a range of the log, of one unit's decisions or of all."""
    condition, units = ("", ()) if unit is None else ("unit = ? AND", (unit_key(key, unit),))
    sql = f"SELECT id FROM decisions WHERE {condition} id > ? AND id < ? ORDER BY id LIMIT ?"
    return [found for (found,) in db.query(sql, (*units, after, end, limit))]


def postpone(db: Connection, ids: Collection[str], until: float) -> None:
    """Put off the next attempt to close those of these decisions that are open. Their windows stay."""
    among, listed = db.among(ids)
    db.execute(f"UPDATE decisions SET due = ? WHERE id {among} AND due + 0 IS NOT NULL", (until, listed))


def due(db: Connection, now: float, limit: int, but: Collection[str]) -> list[str]:
    """Open decisions whose window has passed, of any session `but` those with these keys."""
    return due_ids(db, "decisions", now, limit, but)
