"""What has been learned: a checkpoint of the sums, and a journal of each commit's lessons since.

The journal is trimmed only up to the checkpoint before the last, so that a replica that is a little behind
can still follow it.
"""

from collections.abc import Sequence

from combandit.service.store.interface import DELETED_AT_ONCE, Connection, Row
from combandit.service.store.tables import TABLES

_STEP = 16
_LENGTH_AT_ONCE = 2**19


def append(db: Connection, rows: Sequence[Row]) -> None:
    """Each row is a session's key, a commit's version, and its time, age and lessons as JSON."""
    db.insert("journal", ("session", "version", "body"), rows)


def renumber(db: Connection, key: str, placeholder: int) -> None:
    """Give the commit that was appended under a placeholder the version that its session has now."""
    version = "SELECT version FROM sessions WHERE key = ?"
    sql = f"UPDATE journal SET version = ({version}) WHERE session = ? AND version = ?"
    db.execute(sql, (key, key, placeholder))


def page(db: Connection, key: str, after: int, last: int, limit: int) -> list[tuple[int, str]] | None:
    """The commits from after one version up to another. None if some of them are no longer there."""
    sql = "SELECT version, body FROM journal WHERE session = ? AND version > ? AND version <= ?"
    rows = db.query(f"{sql} ORDER BY version LIMIT ?", (key, after, last, limit))
    # This is asked second, so it also notices a trim made while the rows were read.
    trimmed = db.query("SELECT 1 FROM checkpoints WHERE session = ? AND trimmed > ?", (key, after))
    return None if trimmed else rows


def checkpoint(db: Connection, key: str) -> tuple[int, str] | None:
    return next(iter(db.query("SELECT version, body FROM checkpoints WHERE session = ?", (key,))), None)


def save_checkpoint(db: Connection, key: str, version: int, body: str) -> bool:
    """Call it under a lock on the session or its checkpoint. False if a newer one is there."""
    stored = db.query("SELECT version FROM checkpoints WHERE session = ?", (key,))
    if stored and stored[0][0] > version:
        return False
    columns = ("session", "version", "trimmed", "body")
    row = (key, version, stored[0][0] if stored else -1, body)
    db.execute("DELETE FROM checkpoints WHERE session = ?", (key,))
    db.insert("checkpoints", columns, [row])
    return True


def trim(db: Connection, key: str) -> bool:
    """Delete some of what the checkpoints have replaced. True while there may be more."""
    stored = db.query("SELECT trimmed FROM checkpoints WHERE session = ?", (key,))
    return bool(stored) and (
        _delete_oldest(db, key, stored[0][0]) or TABLES["statistics"].delete_some(db, key)
    )


def _delete_oldest(db: Connection, key: str, last: int) -> bool:
    """A commit of imported history is far longer than most, so the length deleted is bounded too."""
    sql = "SELECT version, LENGTH(body) FROM journal WHERE session = ? AND version > ? AND version <= ?"
    reached, count, length = -1, 0, 0
    while count < DELETED_AT_ONCE and length < _LENGTH_AT_ONCE:
        if not (rows := db.query(f"{sql} ORDER BY version LIMIT {_STEP}", (key, reached, last))):
            break
        reached, count, length = rows[-1][0], count + len(rows), length + sum(row[1] for row in rows)
    return count > 0 and TABLES["journal"].delete_some(db, key, "version <= ?", reached)
