"""A session's revisions, and for each the patch that takes it back."""

from collections.abc import Iterable

from pydantic import TypeAdapter

from combandit.service.messages.revisions import Revision
from combandit.service.store.interface import Connection, Row
from combandit.service.store.tables import TABLES

_REVISION = TypeAdapter(Revision)
_PATCHES = TABLES["revision_patches"]


def add(db: Connection, key: str, revision: Revision, patch: Iterable[str] = ()) -> None:
    TABLES["revisions"].insert(db, key, [(revision.number, _REVISION.dump_json(revision).decode())])
    _PATCHES.insert(db, key, patch_rows(revision.number, patch))


def patch_rows(number: int, patch: Iterable[str]) -> list[Row]:
    """Rows of `revision_patches`. They may be written ahead of their revision."""
    return [(number, part, content) for part, content in enumerate(patch)]


def delete_unused_patches(db: Connection, key: str) -> bool:
    """Delete some of the rows that are ahead of the last revision. True if there were any."""
    return _PATCHES.delete_some(db, key, "number > ?", last_number(db, key))


def last_number(db: Connection, key: str) -> int:
    """0 if none is stored."""
    return int(db.query("SELECT COALESCE(MAX(number), 0) FROM revisions WHERE session = ?", (key,))[0][0])


def newest(db: Connection, key: str, below: int, limit: int) -> list[Revision]:
    sql = "SELECT body FROM revisions WHERE session = ? AND number < ? ORDER BY number DESC LIMIT ?"
    return [_REVISION.validate_json(body) for (body,) in db.query(sql, (key, below, limit))]


def patch(db: Connection, key: str, number: int) -> str:
    sql = "SELECT content FROM revision_patches WHERE session = ? AND number = ? ORDER BY part"
    return "".join(content for (content,) in db.query(sql, (key, number)))
