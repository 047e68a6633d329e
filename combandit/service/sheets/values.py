"""What the cells of a whole column stand for.

The readers in `cells` have the last word, and see each distinct cell once. Where nearly every cell differs,
as with prices and times, Polars first reads the forms that leave no doubt.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import polars as pl

from combandit.service.messages.imports import DecimalMark
from combandit.service.sheets.cells import Times

DataType = type[pl.DataType]

_UNIX_TIME = r"^[0-9]{9,10}(?:\.[0-9]+)?$"
_FINE_UNIX_TIME = r"^[0-9]{10}(?:[0-9]{3}){1,3}$"
_ISO_TIME = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-2][0-9]:[0-5][0-9]:[0-5][0-9](?:\.[0-9]{1,9})?(?:[Z +-].*)?$"
_CELL = pl.col("cell")


class Values(NamedTuple):
    values: pl.Series
    """Null where the cell is null or bad."""
    faults: pl.Series | None
    """What is wrong with each bad cell. None if all are good."""


def each_distinct(cells: pl.Series, read: Callable[[Any], Any], dtype: DataType) -> Values:
    """`read` raises ValueError for a bad cell."""
    distinct = cells.drop_nulls().unique(maintain_order=True)
    values, faults = [], {}
    for cell in distinct:
        try:
            values.append(read(cell))
        except ValueError as error:
            values.append(None)
            faults[cell] = str(error)
    return Values(
        cells.replace_strict(distinct, pl.Series(values, dtype=dtype), default=None, return_dtype=dtype),
        cells.replace_strict(faults, default=None, return_dtype=pl.String) if faults else None,
    )


def _or_each_distinct(known: pl.Series, cells: pl.Series, read: Callable[[str], object]) -> Values:
    """Fills in the values that are not `known`."""
    if known.null_count() == cells.null_count():
        return Values(known, None)
    rest = each_distinct(cells.set(known.is_not_null(), None), read, pl.Float64)
    return Values(known.fill_null(rest.values), rest.faults)


def numbers(cells: pl.Series, read: Callable[[str], object], decimal: DecimalMark | None) -> Values:
    """`read` must take a plain number for what it is."""
    three_places = f"|[{decimal}][0-9]{{3}}" if decimal else ""
    is_plain = _CELL.str.contains(f"^-?[0-9]{{1,14}}(?:[.,](?:[0-9]{{1,2}}|[0-9]{{4,}}){three_places})?$")
    number = _CELL.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return _or_each_distinct(_select(cells, pl.when(is_plain).then(number)), cells, read)


def _select(cells: pl.Series, value: pl.Expr) -> pl.Series:
    return cells.to_frame("cell").select(value).to_series()


class TimeColumn:
    """`Times` for a column."""

    def __init__(self, times: Times) -> None:
        self._times = times
        self._read = lru_cache(2**15)(times.read)

    def starts(self, cells: pl.Series) -> Values:
        """The first instant that each cell can mean."""
        return _or_each_distinct(self._plain_starts(cells), cells, lambda cell: self._read(cell)[0])

    def ends(self, cells: pl.Series) -> pl.Series:
        """The last instant that each cell can mean."""
        # Only a time on the full minute may stand for more than a second.
        end = pl.when(_CELL % 1 > 0).then(_CELL + 0.001).when(_CELL % 60 > 0).then(_CELL + 1)
        known = _select(self._plain_starts(cells), end)
        return _or_each_distinct(known, cells, lambda cell: self._read(cell)[1]).values

    def _plain_starts(self, cells: pl.Series) -> pl.Series:
        if self._times.pattern is not None:
            return cells.clear(len(cells)).cast(pl.Float64)
        starts = self._iso_starts(cells)
        if starts.null_count() == cells.null_count():
            return starts
        in_seconds = pl.concat_str(_CELL.str.head(10), _CELL.str.slice(10), separator=".")
        unix = pl.when(_CELL.str.contains(_UNIX_TIME)).then(_CELL)
        finer = unix.when(_CELL.str.contains(_FINE_UNIX_TIME)).then(in_seconds)
        return starts.fill_null(_select(cells, finer.cast(pl.Float64)))

    def _iso_starts(self, cells: pl.Series) -> pl.Series:
        """`Times` reads each distinct hour with its zone, and the minutes and seconds are added to that."""
        text = _select(cells, pl.when(_CELL.str.contains(_ISO_TIME)).then(_CELL)).str
        tails = text.slice(19)
        zones = tails.str.strip_chars_start(".0123456789")
        hours = each_distinct(text.head(13) + zones, self._start_of_hour, pl.Int64).values
        seconds = hours + 60 * text.slice(14, 2).cast(pl.Int64) + text.slice(17, 2).cast(pl.Int64)
        fractions = tails.str.strip_suffix(zones).str.slice(1, 6).str.pad_end(6, "0").cast(pl.Int64)
        # NumPy divides as Python does, and Polars may multiply by the inverse.
        return pl.Series((seconds * 10**6 + fractions).to_numpy() / 1e6, nan_to_null=True)

    def _start_of_hour(self, hour_and_zone: str) -> int | None:
        """None if the clocks changed within that hour."""
        hour, zone = hour_and_zone[:13], hour_and_zone[13:]
        first, last = self._read(f"{hour}:00:00{zone}")[0], self._read(f"{hour}:59:59{zone}")[0]
        return int(first) if last - first == 3599 and first.is_integer() else None
