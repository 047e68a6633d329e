"""Delete what is past its retention, and what deleted sessions left, a few rows at a time."""

from combandit.service.domain.ids import KEY_LENGTH, first_id
from combandit.service.store.interface import Connection, delete_some
from combandit.service.store.sessions import lock_whole
from combandit.service.store.tables import TABLES


def deleted_sessions(db: Connection) -> list[str]:
    return [key for (key,) in db.query("SELECT key FROM sessions WHERE id IS NULL")]


def purge_deleted(db: Connection, key: str) -> bool:
    """Delete some of a deleted session's rows. True while there may be more."""
    lock_whole(db, [key])
    if not db.query("SELECT 1 FROM sessions WHERE key = ? AND id IS NULL", (key,)):
        return False
    # Stored answers go first, since a retry could still fetch them.
    if any(table.delete_some(db, key) for table in (TABLES["replays"], *TABLES.values())):
        return True
    db.execute("DELETE FROM sessions WHERE key = ?", (key,))
    return False


def sessions_with_old_rows(db: Connection, before: float) -> list[str]:
    old_decision = (
        "SELECT 1 FROM decisions WHERE decisions.id > key AND decisions.id < key || ? AND due IS NULL"
    )
    old_point = "SELECT 1 FROM timeline WHERE session = key AND instant < ?"
    sql = f"SELECT key FROM sessions WHERE ({old_decision} LIMIT 1) = 1 OR ({old_point} LIMIT 1) = 1"
    return [key for (key,) in db.query(sql, (first_id("", before), int(before)))]


def purge_log(db: Connection, key: str, before: float) -> bool:
    """Delete some of a session's closed decisions and timeline. True while there may be more."""
    lock_whole(db, [key])
    closed_and_old = "id > ? AND id < ? AND due IS NULL"
    if delete_some(db, "decisions", ["id"], closed_and_old, key, first_id(key, before)):
        return True
    return TABLES["timeline"].delete_some(db, key, "instant < ?", int(before))


def purge_replays(db: Connection, before: float) -> bool:
    return delete_some(db, "replays", ["key"], "created < ?", before)


def delete_orphans(db: Connection, ids: list[str]) -> None:
    """Delete decisions that fell due in a deleted session before its turn to be purged."""
    key = f"SUBSTR(decisions.id, 1, {KEY_LENGTH})"
    alive = f"SELECT 1 FROM sessions WHERE key = {key} AND sessions.id IS NOT NULL"
    # Since the ids were found, an import may have begun to bring the same session back.
    arriving = f"SELECT 1 FROM arrivals WHERE session = {key}"
    among, listed = db.among(ids)
    db.execute(
        f"DELETE FROM decisions WHERE id {among} AND NOT EXISTS ({alive}) AND NOT EXISTS ({arriving})",
        (listed,),
    )
