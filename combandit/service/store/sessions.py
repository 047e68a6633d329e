"""Sessions: the small state that every commit rewrites."""

from collections.abc import Collection
from dataclasses import fields
from operator import attrgetter

from combandit.service.domain.ids import KEY_LENGTH
from combandit.service.domain.state import SessionState
from combandit.service.store.interface import Connection, Row, replacing
from combandit.service.store.tables import AFTER_ALL_IDS as AFTER_ALL_IDS

SessionPart = tuple[str, str]
"""A session's key, and the name of something in it that can be locked alone."""


def due_ids(db: Connection, table: str, now: float, limit: int, but: Collection[str]) -> list[str]:
    """Leaves out the sessions with these keys, and any that is still being copied in."""
    key, (among, listed) = f"SUBSTR(id, 1, {KEY_LENGTH})", db.among(but)
    wanted = f"{key} NOT IN (SELECT session FROM arrivals) AND NOT ({key} {among})"
    sql = f"SELECT id FROM {table} WHERE due <= ? AND {wanted} ORDER BY due LIMIT ?"
    return [found for (found,) in db.query(sql, (now, listed, limit))]


STATE_COLUMNS = tuple(field.name for field in fields(SessionState))
_SELECT = f"SELECT {', '.join(STATE_COLUMNS)} FROM sessions"
_row = attrgetter(*STATE_COLUMNS)
_COUNTERS = {field.name for field in fields(SessionState) if field.type is int}
_REPLACE_COUNTS = replacing("key", STATE_COLUMNS[3:])


def states(db: Connection, keys: Collection[str], *, lock: bool = False) -> dict[str, SessionState]:
    """With `lock`, no other transaction works on these sessions until this one ends."""
    if lock:
        lock_whole(db, keys)
    among, listed = db.among(keys)
    sql = f"{_SELECT} WHERE key {among} ORDER BY key {db.for_update if lock else ''}"
    return {row[0]: SessionState(*row) for row in db.query(sql, (listed,)) if row[1] is not None}


def lock_whole(db: Connection, keys: Collection[str]) -> None:
    # Locks are always taken in sorted order, sessions before their parts, so that replicas cannot deadlock.
    db.lock(sorted(keys))


def lock_parts(db: Connection, keys: Collection[str], parts: Collection[SessionPart]) -> None:
    """Keep out whoever wants one of these sessions whole, or one of the same parts."""
    db.lock([*sorted(keys), *sorted(f"{key} {name}" for key, name in parts)], shared=keys)


def state_named(db: Connection, session_id: str) -> SessionState | None:
    rows = db.query(f"{_SELECT} WHERE id = ?", (session_id,))
    return SessionState(*rows[0]) if rows else None


def page(db: Connection, after_id: str, limit: int) -> list[SessionState]:
    return [
        SessionState(*row)
        for row in db.query(f"{_SELECT} WHERE id > ? ORDER BY id LIMIT ?", (after_id, limit))
    ]


def claim(db: Connection, state: SessionState) -> bool:
    """Add a session, unless its id or key is taken."""
    marks = ", ".join("?" * len(STATE_COLUMNS))
    sql = f"INSERT INTO sessions ({', '.join(STATE_COLUMNS)}) VALUES ({marks}) ON CONFLICT DO NOTHING"
    return db.execute(sql, _row(state)) == 1


def save_states(db: Connection, changed: Collection[SessionState]) -> None:
    db.insert("sessions", STATE_COLUMNS, [_row(state) for state in changed], _REPLACE_COUNTS)


def add_to_state(db: Connection, before: SessionState, after: SessionState) -> list[Row]:
    """Save a change beside any that others have made since `before`. Gives the row as it then is."""
    settings: dict[str, object] = {}
    for name, old, new in zip(STATE_COLUMNS, _row(before), _row(after), strict=True):
        if name in _COUNTERS:
            settings[f"{name} = {name} + ?"] = new - old
        elif new != old:
            settings[f"{name} = ?"] = new
    sql = f"UPDATE sessions SET {', '.join(settings)} WHERE key = ? RETURNING {', '.join(STATE_COLUMNS)}"
    return db.query(sql, (*settings.values(), after.key))


def next_start(db: Connection, key: str) -> int:
    db.execute("UPDATE sessions SET starts = starts + 1 WHERE key = ?", (key,))
    return int(db.query("SELECT COALESCE(MAX(starts), 0) FROM sessions WHERE key = ?", (key,))[0][0])


def mark_deleted(db: Connection, key: str) -> None:
    db.execute("UPDATE sessions SET id = NULL WHERE key = ?", (key,))


def totals(db: Connection) -> tuple[int, int, int]:
    """How many sessions, open decisions and decisions with a late reward there are."""
    sums = "COUNT(*), COALESCE(SUM(open_decisions), 0), COALESCE(SUM(late_decisions), 0)"
    sessions, still_open, late = db.query(f"SELECT {sums} FROM sessions WHERE id IS NOT NULL")[0]
    return int(sessions), int(still_open), int(late)
