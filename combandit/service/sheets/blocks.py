"""A large sheet as blocks of columns. Run it in a thread: Polars works without the GIL.

Polars splits the plain lines, which need nothing else done to them. It cannot say what is wrong with a line,
or whether a cell was quoted, so all other lines are read by the `Sheet`.
"""

from collections.abc import Container, Iterator, Mapping
from itertools import chain, islice
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from combandit.service.sheets.sheet import Sheet, SheetRow

MOST_LINES = 32_768
MOST_CHARACTERS = 2**22
_LINES_AT_ONCE = 256
_WIDEST_PLAIN_LINE = 300
"""Cells. The pattern for a much wider line is too large for Polars."""


def cell_column(place: int) -> str:
    return f"cell {place}"


def id_column(place: int) -> str:
    return f"id {place}"


def blocks(sheet: Sheet, ids: Mapping[int, Container[str]]) -> Iterator[pl.DataFrame]:
    """The rows that `Sheet.rows` gives, each with its `line`, and a `cell_column` for each of its cells.

    Each place in `ids` also has an `id_column`, which is read by `Sheet.identifier` with those known ids.
    """
    names, first = [cell_column(place) for place in range(len(sheet.header))], sheet.first_line
    schema = {"line": pl.Int64} | dict.fromkeys([*names, *map(id_column, ids)], pl.String)
    while lines := _next_lines(sheet):
        texts = pl.concat([pl.Series(lines[at : at + 4096]) for at in range(0, len(lines), 4096)])
        texts = texts.str.strip_chars_end("\r\n")
        is_plain, frames, end = _are_plain(sheet, texts), [], first + len(lines)
        records: list[tuple[Any, ...]] = []
        for row in _other_rows(sheet, lines, first, is_plain):
            end = max(end, row.next_line)
            if sheet.accepts(row):
                exact = [sheet.identifier(row, place, known) for place, known in ids.items()]
                records.append((row.line, *row.cells[: len(names)], *exact))
            if len(records) == 2 * _LINES_AT_ONCE:
                frames.append(pl.DataFrame(records, schema, orient="row"))
                records.clear()
        frames.append(pl.DataFrame(records, schema, orient="row"))
        if is_plain.any():
            plain = _split(texts.filter(is_plain), sheet.separator, names).with_columns(
                *(pl.col(names[place]).alias(id_column(place)) for place in ids),
                line=first + np.flatnonzero(is_plain),
            )
            frames.append(plain.select(*schema))
        block = pl.concat(frames, rechunk=True)
        yield block if is_plain.all() else block.sort("line")
        first = end


def _next_lines(sheet: Sheet) -> list[str]:
    lines: list[str] = []
    size = 0
    while size < MOST_CHARACTERS and len(lines) < MOST_LINES:
        if not (some := list(islice(sheet.lines, _LINES_AT_ONCE))):
            break
        lines += some
        size += len("".join(some))
    return lines


def _are_plain(sheet: Sheet, lines: pl.Series) -> NDArray[np.bool_]:
    """Whether each line is a whole row of the header's width, with no space or apostrophe to take off."""
    if not 0 < len(sheet.header) <= _WIDEST_PLAIN_LINE:
        return np.zeros(len(lines), bool)
    separator, edge = f"\\x{ord(sheet.separator):02x}", r'\s\x1c-\x1f\x{feff}"'
    bare = rf"""[^{edge}'`{separator}](?:[^"{separator}]*[^{edge}{separator}])?"""
    in_quotes = rf""""(?:[^{edge}'`](?:(?:[^"]|"")*(?:[^{edge}]|""))?)?\""""
    cell = f"(?:{bare}|{in_quotes})?"
    whole = f"^{cell}(?:{separator}{cell}){{{len(sheet.header) - 1}}}{separator}*$"
    title = pl.escape_regex(sheet.header[0].replace('"', '""'))
    skipped = f'^(?:[{separator}"]*$|"?{title}"?(?:{separator}|$))'
    line = pl.first().str
    is_plain = line.contains(whole) & ~line.contains(skipped) & ~line.contains(";'", literal=True)
    return lines.to_frame().select(is_plain).to_series().to_numpy(writable=True)


def _other_rows(
    sheet: Sheet, lines: list[str], first: int, is_plain: NDArray[np.bool_]
) -> Iterator[SheetRow]:
    """A line inside a quoted cell may look plain, so this unmarks it. The last row may end beyond `lines`."""
    done = 0
    for start in np.flatnonzero(~is_plain).tolist():
        if start < done:
            continue
        rest = map(lines.__getitem__, range(start, len(lines)))
        for row in sheet.read(chain(rest, sheet.lines), first + start):
            done = row.next_line - first
            is_plain[row.line - first : done] = False
            yield row
            if done >= len(lines) or is_plain[done]:
                break


def _split(lines: pl.Series, separator: str, names: list[str]) -> pl.DataFrame:
    text = lines.str.strip_chars_end(separator).str.join("\n").cast(pl.Binary).item()
    # Without the separators at their ends, lines may be short. The first one says how wide the table is.
    header = (separator.join(names) + "\n").encode()
    return pl.read_csv(header + text, separator=separator, infer_schema=False).fill_null("")
