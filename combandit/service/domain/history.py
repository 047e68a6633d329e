"""Rows of imported history, as columns."""

from binascii import a2b_base64, b2a_base64
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from combandit.service.domain.features import Context, FeatureValue
from combandit.solvers.fields import LARGEST_NUMBER

Table = NDArray[np.float64]
"""Shape (columns, rows). Each row is one showing of one item."""

ITEM, REWARD, TIME, AGE, SLOT = range(FEATURES := 5)
"""The age is the session's, in half-lives. Slots count from 1, and 0 is none. The features follow."""
EMPTY_SLOT = -1
MOST_ROWS = 4_096
"""In one packed table."""

_TYPES = {"B": "<u1", "H": "<u2", "I": "<u4", "d": "<f8"}


class Feature(NamedTuple):
    name: str
    values: list[FeatureValue] | None
    """Its column holds places in this list. Without one it holds the numbers themselves, or NaN for none."""


def packed(columns: Sequence[Table] | Table) -> str:
    return " ".join([str(len(columns[0])), *map(_packed, columns)])


def _packed(column: Table) -> str:
    """In the narrowest type that holds it exactly. A constant is written once."""
    low, high = column.min(), column.max()
    column = column[:1] if low == high else column
    is_whole = low >= 0 and high < 2**32 and (column == np.floor(column)).all()
    code = "d" if not is_whole else "B" if high < 2**8 else "H" if high < 2**16 else "I"
    return code + b2a_base64(column.astype(_TYPES[code]).tobytes(), newline=False).decode()


def unpacked(text: str, only: slice = slice(None)) -> Table:
    """Raises ValueError."""
    size, *columns = text.split(" ")
    is_typed = len(columns) >= FEATURES and all(column[:1] in _TYPES for column in columns)
    if not (is_typed and 0 < int(size) <= MOST_ROWS):
        raise ValueError("this is not a packed table")
    table = np.empty((len(columns[only]), int(size)))
    for values, column in zip(table, columns[only], strict=True):
        values[:] = np.frombuffer(a2b_base64(column[1:]), _TYPES[column[0]])
    return table


def is_safe(table: Table, items: int, slots: int, features: Sequence[Feature]) -> bool:
    """Whether compiled code, which checks no bounds, may read the table."""
    if len(table) != FEATURES + len(features):
        return False
    ends = {ITEM: items, SLOT: slots + 1} | {
        column: len(values) for column, (_, values) in enumerate(features, FEATURES) if values is not None
    }
    return (
        all(((table[column] >= 0) & (table[column] < end)).all() for column, end in ends.items())
        and all(
            len({isinstance(each, str) for each in values or () if each is not None}) < 2
            for _, values in features
        )
        and bool(np.isfinite(table[:FEATURES]).all())
        and not (abs(table[[REWARD, *range(FEATURES, len(table))]]) > LARGEST_NUMBER).any()
    )


class History(NamedTuple):
    """Some rows as they are stored."""

    layout: int
    table: str
    """Packed."""
    features: list[Feature]
    actions: list[list[int]] | None = None
    """Where a reward is for a whole action, the column `ITEM` holds places in this list.

    With slots, each action has an item or `EMPTY_SLOT` for each.
    """

    @classmethod
    def of(
        cls, layout: int, table: Table, features: Iterable[Feature], actions: list[list[int]] | None = None
    ) -> "History":
        """It keeps only the values and the actions that these rows have."""
        columns, kept = list(table), []
        for column, (name, values) in enumerate(features, FEATURES):
            if values is not None:
                values, columns[column] = _used(values, table[column])
            kept.append(Feature(name, values))
        if actions:
            actions, columns[ITEM] = _used(actions, table[ITEM])
        return cls(layout, packed(columns), kept, actions)

    def take(self, rows: NDArray[np.intp]) -> "History":
        return self.of(self.layout, unpacked(self.table)[:, rows], self.features, self.actions)

    def rewards(self) -> Table:
        rewards: Table = unpacked(self.table, slice(REWARD, REWARD + 1))[0]
        return rewards

    def context(self, row: Sequence[float]) -> Context:
        return {
            name: values[int(number)] if values else None if np.isnan(number) else number
            for (name, values), number in zip(self.features, row[FEATURES:], strict=True)
        }

    def fits(self, items: int, slots: int) -> bool:
        listed = len(self.actions) if self.actions else items
        return is_safe(unpacked(self.table), listed, slots, self.features) and all(
            len(action) == (slots or len(action)) and all(EMPTY_SLOT <= item < items for item in action)
            for action in self.actions or ()
        )


def _used(values: list[Any], column: Table) -> tuple[list[Any], NDArray[np.intp]]:
    places = column.astype(np.intp)
    is_used = np.bincount(places) > 0
    return [values[place] for place in np.flatnonzero(is_used).tolist()], (np.cumsum(is_used) - 1)[places]
