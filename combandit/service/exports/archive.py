"""The export format: gzipped JSON Lines. A header, then pages of each table's rows, then an end mark.

gzip's own checksum and length show a file that is damaged or cut short.
"""

import gzip
import zlib
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import chain
from typing import IO, Any, Literal

import numpy as np
from numpy.random import Generator
from pydantic import BaseModel, Field, TypeAdapter
from pydantic_core import from_json, to_json

from combandit.service.domain.decision import Decision
from combandit.service.domain.features import Context, check_context
from combandit.service.domain.ids import KEY_LENGTH, numbered_id
from combandit.service.domain.problems import Problem
from combandit.service.domain.state import Definition, SessionState
from combandit.service.learning.memory import actions, checkpoint, lessons
from combandit.service.messages.encoding import items_in_pieces
from combandit.service.messages.parsing import parse_any_size
from combandit.service.runtime.upgrade import read_layer
from combandit.service.store import comparisons, decisions, imported_rows, retractions
from combandit.service.store.imports import IMPORT
from combandit.service.store.interface import Row
from combandit.service.store.released_imports import parse_released_part
from combandit.service.store.tables import EXPORTED, Table

FORMAT = "combandit-session"
VERSION = 2
"""Raise it with any change to the header, to `EXPORTED`, or to a record that they hold."""
LONGEST_LINE = 256 * 2**20

_END = b'["end"]\n'
_CONTEXT = TypeAdapter(Context)
_BODIES: dict[str, TypeAdapter[Any]] = {
    "imports": IMPORT,
    "retractions": retractions.RETRACTION,
    "retraction_parts": retractions.PART,
}


class GeneratorState(BaseModel):
    """PCG64's, in hexadecimal, since most JSON readers would round 128 bits."""

    state: str = Field(pattern="^[0-9a-f]{1,32}$")
    inc: str = Field(pattern="^[0-9a-f]{1,32}$")
    has_uint32: Literal[0, 1]
    uinteger: int = Field(ge=0, lt=2**32)

    @classmethod
    def of(cls, rng: Generator) -> "GeneratorState":
        whole = rng.bit_generator.state
        return cls.model_validate({**whole, **{name: f"{n:x}" for name, n in whole["state"].items()}})

    def generator(self) -> Generator:
        bits = np.random.PCG64()
        bits.state = {
            "bit_generator": "PCG64",
            "state": {"state": int(self.state, 16), "inc": int(self.inc, 16)},
            "has_uint32": self.has_uint32,
            "uinteger": self.uinteger,
        }
        return Generator(bits)


class Header(BaseModel):
    state: SessionState = Field(alias="head")
    definition: Definition
    generator: GeneratorState | None
    """Only a seeded session's: two copies of any other must not draw alike."""


class Writer:
    def __init__(self, file: IO[bytes]) -> None:
        self._stream = gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0)

    def begin(self, header: Header) -> None:
        self._line({"format": FORMAT, "version": VERSION})
        fields = header.model_dump_json(by_alias=True, exclude={"definition": {"document": {"items"}}})
        before, opening, after = fields.encode().partition(b'"document":{')
        items = items_in_pieces(header.definition.document.listed)
        for piece in chain([before, opening, b'"items":'], items, [b",", after, b"\n"]):
            self._stream.write(piece)

    def page(self, table: Table, rows: list[Row]) -> None:
        self._line([table.name, rows])

    def end(self) -> None:
        self._stream.write(_END)
        self._stream.close()

    def _line(self, value: object) -> None:
        self._stream.write(to_json(value, by_alias=True) + b"\n")


class Reader:
    """Reads from the file's start. Raises a Problem at the first thing that no export would hold."""

    def __init__(self, file: IO[bytes]) -> None:
        file.seek(0)
        self._stream = gzip.GzipFile("", "rb", fileobj=file)
        try:
            first = from_json(self._line())
        except ValueError:
            first = None
        if not isinstance(first, dict) or first.get("format") != FORMAT:
            raise _damaged("it does not begin as one")
        if first.get("version") not in range(1, VERSION + 1):
            found = str(first.get("version"))[:20]
            raise Problem(
                "invalid_file", f"the export is of version {found}; this release reads up to {VERSION}"
            )
        self._version: int = first["version"]
        self._header = self._line()

    def header(self) -> Header:
        """Slow for a large catalogue."""
        try:
            header = parse_any_size(TypeAdapter(Header), self._header)
        except Problem as problem:
            raise _damaged(problem) from None
        key, definition = header.state.key, header.definition
        if len(key) != KEY_LENGTH or key.strip("0123456789abcdef"):
            raise _damaged("its key is not valid")
        if not (definition.layouts and definition.document.items and definition.document.id):
            raise _damaged("its session is not complete")
        return header

    def pages(self) -> Iterator[tuple[Table, list[Row]]]:
        while (line := self._line()) != _END:
            try:
                name, rows = from_json(line)
                if (name, self._version) == ("timeline", 1):
                    rows = [[*row, 0] for row in rows]
                table, checked = EXPORTED[name], EXPORTED[name].rows.validate_python(rows)
            except (ValueError, TypeError, KeyError):
                raise _damaged("a line is not a page of rows") from None
            yield table, checked
        if self._line():  # This also has gzip compare its checksum.
            raise _damaged("something follows its end")

    def _line(self) -> bytes:
        try:
            return self._stream.readline(LONGEST_LINE)
        except (OSError, EOFError, zlib.error) as error:
            raise _damaged(error) from None


class Inspector:
    """Checks that rows belong to the header's session, so that an edited export cannot harm another."""

    def __init__(self, header: Header) -> None:
        self._key, self._layouts = header.state.key, header.definition.layouts
        self._items = range(len(header.definition.document.items or ()))
        self._version = header.state.version
        self._last: dict[str, Row] = {}
        # A layer's rows come together.
        self._read_layer = lru_cache(1)(partial(read_layer, definition=header.definition))

    def check(self, table: Table, rows: list[Row]) -> None:
        for row in rows:
            if table.position(row) <= self._last.get(table.name, ()):
                raise _damaged(f"its {table.name} are out of order")
            self._last[table.name] = table.position(row)
            try:
                fits = self._fits(table, row)
            except ValueError:
                fits = False
            if not fits:
                raise _damaged(f"one of its {table.name} does not fit the session")

    def _fits(self, table: Table, row: Row) -> bool:
        if table.by_id and not row[0].startswith(self._key):
            return False
        body = _BODIES[table.name].validate_json(row[-1]) if table.name in _BODIES else None
        if table.name == "decisions":
            body = decisions.parse(row[-1])
            _CONTEXT.validate_python(body.context or {})
        if table.name == "import_parts":
            part = parse_released_part(row[-1])
            return self._effects_fit(imported_rows.Effects(part.history(0), part.changes))
        if table.name == "imported_rows":
            effects = imported_rows.parse_effects(row[-1])
            is_own = row[1].startswith(self._key)
            return is_own and imported_rows.is_whole(row, effects) and self._effects_fit(effects)
        if isinstance(body, retractions.Retraction):
            # A cursor or a part that named another session's decisions would have them changed.
            is_own = (body.after or self._key).startswith(self._key)
            return is_own and row[:2] == (numbered_id(self._key, body.number), body.is_unfinished)
        if table.name == "import_marks":
            return bool((row[1] or self._key).startswith(self._key))
        if table.name == "quota_counts":
            return bool(0 <= row[1] <= self._version)
        if table.name == "erased_contexts":
            return bool(row[0] <= self._version)
        if table.name == "retraction_parts":
            return all(decision_id.startswith(self._key) for decision_id in body or ())
        if table.name == "visit_changes":
            is_own = all(line.startswith(self._key) for line in row[-1].splitlines())
            return is_own and row[0] < comparisons.first_queued_id(self._key, self._version + 1)
        if table.name == "checkpoints":
            cells, slots = checkpoint.decode(row[-1], len(self._items))
            return row[0] <= self._version and actions.cells_name_actions(cells, slots, len(self._items))
        if table.name == "journal":
            checks = (lessons.are_valid, actions.lessons_name_actions)
            return row[0] <= self._version and all(check(row[-1], len(self._items)) for check in checks)
        if not isinstance(body, Decision):
            return table.name != "statistics" or (row[1] in self._items and bool(self._read_layer(row[0])))
        return (
            body.id == row[0]
            and (row[1] or self._key).startswith(self._key)
            and body.closed == (row[2] is None)
            and 0 <= body.unit_group <= lessons.LAST_GROUP
            and len(body.slots or body.items) == len(body.items)
            and 0 <= body.layout < len(self._layouts)
            and all(item in self._items for item in body.items)
        )

    def _effects_fit(self, effects: imported_rows.Effects) -> bool:
        if history := effects.history:
            if not 0 <= history.layout < len(self._layouts):
                return False
            layout = self._layouts[history.layout]
            for name, values in history.features:
                for value in [0.5] if values is None else values:
                    check_context(layout.features, {name: value})
            return history.fits(len(self._items), len(layout.slots or ()))
        return all((change.decision or self._key).startswith(self._key) for change in effects.changes or ())


def _damaged(cause: object) -> Problem:
    return Problem("invalid_file", f"this is not a whole, undamaged export of a session: {cause}")
