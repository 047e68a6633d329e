"""The table in a CSV file: its separator, its header, and its rows with their line numbers."""

import csv
import re
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, tee
from typing import NamedTuple

from combandit.service.domain.bad_files import BadFile
from combandit.service.messages.imports import DecimalMark
from combandit.service.sheets.cells import decimal_marks, from_text, plain
from combandit.service.sheets.faults import Faults, quoted

SEPARATORS = ",;\t|"
HEADER_WITHIN = 30
"""Lines. Titles and notes may stand above the header."""
SAMPLE = 200
"""Rows that are read ahead, to find the decimal mark and what the columns hold."""

_CODE_FENCE = "```"  # It ends a table that was copied from a chat or a README.
_TOTALS = ("total", "totals", "grand total", "subtotal", "sum")


def folded_title(name: str) -> str:
    """`Item ID`, `itemId` and `item_id` are one name."""
    return re.sub(r"[\s_-]+", "", plain(name)).casefold()


class SheetRow(NamedTuple):
    line: int
    cells: list[str]
    """Without the spaces around them."""
    source: str
    """The row as the file spells it."""
    next_line: int

    @property
    def is_empty(self) -> bool:
        return not any(self.cells) or self.cells == [_CODE_FENCE]


class Sheet:
    """A CSV file that is read once. Its header is the first row that holds most of the `expected` names."""

    def __init__(
        self, lines: Iterable[str], expected: Collection[str], decimal: DecimalMark | None = None
    ) -> None:
        lines = iter(lines)
        top = list(islice(lines, HEADER_WITHIN))
        if not "".join(top).strip():
            raise BadFile("the file is empty")
        start, self.separator = _find_header(top, {folded_title(name) for name in expected})
        ahead, lines = tee(chain(top[start:], lines))
        rows = (row for row in self.read(ahead, start + 1) if not row.is_empty)
        header = next(rows, SheetRow(0, [], "", start + 1))
        self.header = header.cells
        while self.header and not self.header[-1]:
            self.header.pop()
        self.sample = list(islice(rows, SAMPLE))
        self.decimal = decimal or _decimal_mark(self.sample, self.separator)
        self.faults = Faults()
        self.first_line = header.next_line
        self.lines = islice(lines, header.next_line - start - 1, None)
        """Those below the header."""

    def rows(self) -> Iterator[SheetRow]:
        return filter(self.accepts, self.read(self.lines, self.first_line))

    def read(self, lines: Iterable[str], line: int) -> Iterator[SheetRow]:
        """Every row of these lines, of which the first has the number `line`. It never reads ahead."""
        source: list[str] = []

        def recorded() -> Iterator[str]:
            for text in lines:
                source.append(text)
                yield text

        try:
            for row in csv.reader(recorded(), delimiter=self.separator, skipinitialspace=True, strict=True):
                cells = [from_text(cell.strip()) if "'" in cell else cell.strip() for cell in row]
                yield SheetRow(line, cells, "".join(source), line + len(source))
                line += len(source)
                source.clear()
        except csv.Error as error:
            raise BadFile(f"line {line} is not CSV ({error}); look for a quote that is not closed") from None

    def accepts(self, row: SheetRow) -> bool:
        """A row that does not fit the header goes to `faults`. Files that were joined repeat the header."""
        width = len(self.header)
        if row.is_empty:
            return False
        if len(row.cells) < width or any(row.cells[width:]):
            self.faults.add(row.line, f"the row has {len(row.cells)} cells and the header has {width}")
            return False
        return [row.cells[0].lstrip("\ufeff"), *row.cells[1:width]] != self.header

    def identifier(self, row: SheetRow, place: int, known: Container[str] = ()) -> str:
        """A cell that holds an id. It keeps the spaces around it if it is quoted, or is `known` with them."""
        cell = row.cells[place]
        if f" {cell}" not in row.source and f"{cell} " not in row.source and '"' not in row.source:
            return cell
        for skip in (False, True):
            whole = next(csv.reader([row.source], delimiter=self.separator, skipinitialspace=skip))
            if len(whole) == len(row.cells) and from_text(whole[place].strip()) == cell:
                text = from_text(whole[place])
                in_quotes = '"' + whole[place].replace('"', '""') + '"' in row.source
                return text if text in known or (in_quotes and cell) else cell
        return cell

    def named(self, name: str) -> int | None:
        found = [place for place, title in enumerate(self.header) if title == name] or [
            place for place, title in enumerate(self.header) if folded_title(title) == folded_title(name)
        ]
        if len(found) > 1:
            raise BadFile(f"{len(found)} columns are called {quoted(name)}; rename all but one")
        return found[0] if found else None

    def column(self, option: str, given: str | None, usual: Sequence[str]) -> int | None:
        """The place of the column that `option` has `given`, where "" means none.

        Without one, the first of the `usual` names wins. Among the others there must be only one.
        """
        if given is not None:
            place = self.named(given) if given else None
            if given and place is None:
                raise BadFile(f"`{option}`: there is no column {quoted(given)}; {self._listed()}")
            return place
        found = [place for name in usual if (place := self.named(name)) is not None]
        if len(found) > 1 and self.named(usual[0]) is None:
            rivals = " or ".join(quoted(self.header[place]) for place in found)
            raise BadFile(f"set `{option}` to say which column is meant: {rivals}")
        return found[0] if found else None

    def required(self, option: str, given: str | None, usual: Sequence[str]) -> int:
        place = self.column(option, given, usual)
        if place is None:
            raise BadFile(f"no column is called {usual[0]!r}, so set `{option}`; {self._listed()}")
        return place

    def _listed(self) -> str:
        return "the header has " + (", ".join(map(quoted, filter(None, self.header[:30]))) or "no names")


def empty_cell(role: str) -> ValueError:
    return ValueError(
        f"the {role} is empty; fill it in, or delete the row if it holds totals, units or notes"
    )


def check_not_total(cell: str) -> None:
    """Raise ValueError for a row of totals, which a column of new ids would take for one more."""
    if cell.casefold().rstrip(":") in _TOTALS:
        raise ValueError(f"{quoted(cell)} looks like a row of totals; delete it")


def _find_header(top: list[str], expected: set[str]) -> tuple[int, str]:
    """The number of lines above the header, and its separator."""
    best, best_fit = (0, SEPARATORS[0]), (0, 0, 0)
    for separator in SEPARATORS:
        reader, start = csv.reader(top, delimiter=separator, skipinitialspace=True), 0
        with suppress(csv.Error):
            for row in reader:
                names = list(map(folded_title, row))
                fit = len(expected.intersection(names)), sum(map(bool, names)), -start
                if fit > best_fit:
                    best, best_fit = (start, separator), fit
                start = reader.line_num
    return best


def _decimal_mark(sample: list[SheetRow], separator: str) -> DecimalMark | None:
    cells = [cell for row in sample for cell in row.cells]
    marks = decimal_marks(cells)
    if not marks and separator == "," and not any(re.fullmatch(r"-?\d+,\d+", cell) for cell in cells):
        return "."
    return marks.pop() if len(marks) == 1 else None
