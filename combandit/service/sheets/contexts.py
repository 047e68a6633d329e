"""Who a row is about: its unit, and the values of a session's features."""

import re
from collections.abc import Collection, Mapping, Sequence

from combandit.service.domain.bad_files import BadFile
from combandit.service.domain.features import Context, FeatureKind, check_context
from combandit.service.sheets import cells
from combandit.service.sheets.faults import quoted
from combandit.service.sheets.sheet import Sheet, folded_title
from combandit.solvers.model.spelling import folded

_UNIT_NAMES = (
    "unit",
    "unit_id",
    "email",
    *(person + suffix for person in ("recipient", "visitor", "user") for suffix in ("", "_id")),
)
_RARER_UNIT_NAMES = (
    "email_address",
    *(
        person + suffix
        for person in ("recipient", "user", "subscriber", "contact", "customer", "member")
        for suffix in ("", "_id", "_key", "_email", "_address")
        if person + suffix not in _UNIT_NAMES
    ),
)
UNIT_NAMES = (*_UNIT_NAMES, *_RARER_UNIT_NAMES)

_SPELLINGS_KEPT = 10_000
_TRUTHS = {"t": "true", "true": "true", "f": "false", "false": "false"}
_WHOLE_AS_FLOAT = re.compile(r"(0|-?[1-9]\d*)[.,]00?", re.ASCII)
_DECIMAL_OR_VERSION = re.compile(r"-?\d+(?:[.,]\d+)+", re.ASCII)


def unit_names(sheet: Sheet, features: Collection[str]) -> Sequence[str]:
    """The titles under which to look for units. A rarer one counts only if the file has no usual one."""
    if any(sheet.named(name) is not None for name in _UNIT_NAMES):
        return _UNIT_NAMES
    taken = set(map(folded_title, features))
    return [name for name in UNIT_NAMES if folded_title(name) not in taken]


class ContextReader:
    """Reads contexts in two steps, since only its whole column shows what a cell such as `f` stands for.

    Call `read` on every row, or `value` on every cell, then `check`, and then `normalized` or `category`.
    """

    def __init__(
        self,
        sheet: Sheet,
        features: Mapping[str, FeatureKind],
        titles: Mapping[str, str],
        text_columns: Collection[str],
    ) -> None:
        """`titles` gives the column of a feature that is not under its own name."""
        self._features, self._decimal = features, sheet.decimal
        self.places = {
            name: place
            for name in features
            if (place := sheet.column("context_column", titles.get(name), (f"context.{name}", name)))
            is not None
        }
        verbatim = {sheet.required("text_columns", title, [title]) for title in text_columns}
        self._categories = {
            name: _CategoryColumn(sheet.header[place])
            for name, place in self.places.items()
            if features[name] == "categorical" and place not in verbatim
        }

    @property
    def missing(self) -> list[str]:
        """The features that no column holds."""
        return [name for name in self._features if name not in self.places]

    def read(self, row: Sequence[str]) -> Context | None:
        """An empty cell is a missing value. Raises ValueError."""
        return {
            name: self.value(name, row[place]) for name, place in self.places.items() if row[place]
        } or None

    def value(self, name: str, cell: str) -> str | float:
        """One feature's value, from a cell that is not empty. Raises ValueError."""
        if self._features[name] == "numeric":
            return cells.number(cell, self._decimal)
        text = self._categories[name].read(cell) if name in self._categories else cell
        check_context(self._features, {name: text})
        return text

    def check(self) -> None:
        for column in self._categories.values():
            column.check()

    def normalized(self, context: Context | None) -> Context | None:
        return context and {
            name: self.category(name, value) if isinstance(value, str) else value
            for name, value in context.items()
        }

    def category(self, name: str, text: str) -> str:
        """A value as a select's JSON spells it: `7.0` as 7, `t` as true."""
        return self._categories[name].normalized(text) if name in self._categories else text


class _CategoryColumn:
    def __init__(self, title: str) -> None:
        self._title = title
        self._read: dict[str, str] = {}
        self._spellings: dict[str, str] = {}
        self._only_truths, self._has_fractions = True, False

    def read(self, cell: str) -> str:
        if (text := self._read.get(cell)) is not None:
            return text
        text = cell.lower() if cell.lower() in ("true", "false") else cells.plain(cell)
        key = folded(text)
        if self._spellings.get(key, text) != text:
            raise ValueError(
                f"{quoted(self._title)} has both {quoted(self._spellings[key])} and {quoted(text)}; "
                "spell them alike, or name the column in `text_columns` if they differ"
            )
        if len(self._read) < _SPELLINGS_KEPT:
            self._read[cell] = self._spellings[key] = text
        self._only_truths &= text.lower() in _TRUTHS
        self._has_fractions |= bool(
            _DECIMAL_OR_VERSION.fullmatch(text) and not _WHOLE_AS_FLOAT.fullmatch(text)
        )
        return text

    def check(self) -> None:
        if self._spellings.keys() == {"f"}:
            raise BadFile(
                f"{quoted(self._title)} holds only {self._spellings['f']!r}; write `false` if it means that, "
                "or name the column in `text_columns` if it is a category"
            )

    def normalized(self, text: str) -> str:
        if self._only_truths:
            return _TRUTHS[text.lower()]
        # Beside 17.1, the cell 17.0 is a version and not a whole number.
        whole = None if self._has_fractions else _WHOLE_AS_FLOAT.fullmatch(text)
        return whole[1] if whole else text
