"""A session's definition and document. The document is in parts, and a change rewrites only its own.

Each row carries the revision that wrote it. So one query brings any earlier copy up to date, however many
changes it has missed. A part's row in force is its latest that is not ahead of the session's revision.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from pydantic_core import from_json

from combandit.service.domain.items import NO_ITEMS
from combandit.service.domain.session import SessionDocument
from combandit.service.domain.state import Definition, SessionState
from combandit.service.store.interface import Connection, Row, replacing
from combandit.service.store.sessions import STATE_COLUMNS
from combandit.service.store.tables import TABLES

# The other parts are the pages of items, from 0.
_DEFINITION, _SETTINGS = -2, -1

_IS_IN_FORCE = """document_parts.revision = (
    SELECT COALESCE(MAX(other.revision), -1) FROM document_parts AS other
    WHERE other.session = document_parts.session AND other.part = document_parts.part
        AND other.revision <= (SELECT revision FROM sessions WHERE key = document_parts.session))"""

Parts = dict[int, str]


class Stored(NamedTuple):
    state: SessionState
    parts: Parts

    def definition(self, earlier: Definition | None = None) -> Definition:
        """`earlier` has the parts that were not read. Slow if many were."""
        fields = from_json(self.parts[_DEFINITION])
        if "document" in fields:  # Schema 2 kept it here. It stays here until its first change.
            return Definition.model_validate(fields | {"is_in_parts": False})
        if earlier is not None and earlier.first_revision != fields["first_revision"]:
            earlier = None  # The session was deleted and imported again, which wrote every part.
        items = NO_ITEMS if earlier is None else earlier.document.listed
        items = items.with_pages({part: body.encode() for part, body in self.parts.items() if part >= 0})
        if earlier is None or _SETTINGS in self.parts:
            settings = SessionDocument.model_validate_json(self.parts[_SETTINGS])
        else:
            settings = earlier.document
        return Definition.model_validate(fields | {"document": settings}).with_items(items)


def parts_of(definition: Definition, earlier: Definition | None = None) -> Parts:
    """What must be written, where the store has the `earlier` one."""
    document, known = definition.document, earlier.document if earlier and earlier.is_in_parts else None
    parts = {_DEFINITION: definition.model_dump_json(exclude={"document"})}
    if known is None or not document.has_settings_of(known):
        parts[_SETTINGS] = document.settings_json()
    pages = document.listed.pages_since(NO_ITEMS if known is None else known.listed)
    return parts | {number: page.decode() for number, page in pages.items()}


def page_rows(parts: Parts, revision: int) -> Iterator[Row]:
    """The pages of items as rows of `document_parts`, to be written ahead of their revision."""
    return ((part, revision, body) for part, body in parts.items() if part >= 0)


def without_pages(parts: Parts) -> Parts:
    return {part: body for part, body in parts.items() if part < 0}


def save(db: Connection, key: str, revision: int, parts: Parts) -> None:
    db.insert("definitions", ("session", "body"), [(key, parts[_DEFINITION])], replacing("session", ["body"]))
    if rows := [(part, revision, body) for part, body in parts.items() if part != _DEFINITION]:
        _delete(db, key, [row[0] for row in rows])
        TABLES["document_parts"].insert(db, key, rows)


def with_unused_rows(db: Connection, key: str) -> list[int]:
    """The parts that have a row which is not in force."""
    sql = f"SELECT part FROM document_parts WHERE session = ? AND NOT {_IS_IN_FORCE}"
    return [part for (part,) in db.query(sql, (key,))]


def delete_unused(db: Connection, key: str, parts: Collection[int]) -> None:
    _delete(db, key, parts, f"NOT {_IS_IN_FORCE}")


def _delete(db: Connection, key: str, parts: Collection[int], condition: str = "TRUE") -> None:
    marks = ", ".join("?" * len(parts))
    sql = f"DELETE FROM document_parts WHERE session = ? AND part IN ({marks}) AND {condition}"
    db.execute(sql, (key, *parts))


def read(db: Connection, key: str, since: int = -1, limit: int = 2**31) -> Stored | None:
    """The parts written after a revision. One statement reads all, so they are of the state's revision."""
    return _read(db, key, "revision >= 0 AND revision > ?", since, limit)


def read_settings(db: Connection, key: str) -> SessionDocument | None:
    """The document, perhaps without its items."""
    stored = _read(db, key, "part = ?", _SETTINGS, 2)
    return stored and stored.definition().document


def _read(db: Connection, key: str, condition: str, parameter: int, limit: int) -> Stored | None:
    parts = (
        f"SELECT {_DEFINITION} AS part, body FROM definitions WHERE session = ? UNION ALL "
        f"SELECT part, body FROM document_parts WHERE session = ? AND {condition} AND {_IS_IN_FORCE}"
    )
    rows = db.query(
        f"SELECT part, body, {', '.join(STATE_COLUMNS)} FROM sessions, ({parts}) AS parts "
        "WHERE key = ? AND id IS NOT NULL LIMIT ?",
        (key, key, parameter, key, limit),
    )
    return Stored(SessionState(*rows[0][2:]), {row[0]: row[1] for row in rows}) if rows else None
