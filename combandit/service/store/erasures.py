"""Finds and removes what is stored about units. Every look-up goes by an index."""

from collections.abc import Collection

from combandit.service.store import journal
from combandit.service.store.decisions import unit_key
from combandit.service.store.interface import Connection


def decision_ids(db: Connection, key: str, units: Collection[str], limit: int) -> list[str]:
    among, listed = db.among([unit_key(key, unit) for unit in units])
    return [
        found
        for (found,) in db.query(f"SELECT id FROM decisions WHERE unit {among} LIMIT ?", (listed, limit))
    ]


def unindex(db: Connection, ids: Collection[str]) -> None:
    """Saving a decision leaves its `unit` column alone, since nothing else ever changes it."""
    among, listed = db.among(ids)
    db.execute(f"UPDATE decisions SET unit = NULL WHERE id {among}", (listed,))


def note_erased_context(db: Connection, key: str, version: int) -> None:
    db.insert("erased_contexts", ("session", "version"), [(key, version)], "ON CONFLICT DO NOTHING")


def last_erased_context(db: Connection, key: str) -> int | None:
    """The last commit that erased a context which the journal or the checkpoint may still hold."""
    version: int | None = db.query("SELECT MAX(version) FROM erased_contexts WHERE session = ?", (key,))[0][0]
    return version


def drop_journal(db: Connection, key: str, version: int) -> bool:
    """Delete some of the journal up to a commit that the checkpoint includes. True while there may be more.

    A replica that has yet to read that far loads the checkpoint.
    """
    db.execute(
        "UPDATE checkpoints SET trimmed = ? WHERE session = ? AND trimmed < ?", (version, key, version)
    )
    if journal.trim(db, key):
        return True
    db.execute("DELETE FROM erased_contexts WHERE session = ? AND version <= ?", (key, version))
    return False
