"""Copies of arrays in which a few items' entries are replaced. The originals never change."""

from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from combandit.solvers.query import Indices

Array = TypeVar("Array", bound=NDArray[Any])

_with_room: WeakValueDictionary[int, NDArray[Any]] = WeakValueDictionary()
"""By id, the arrays from `appended` whose `base` nobody has used beyond their end."""


def appended(array: Array, entries: NDArray[Any]) -> Array:
    """A longer array. It shares the memory of the shorter if it can, so neither may be written to."""
    length = len(array) + len(entries)
    memory = array.base if _with_room.pop(id(array), None) is array else None
    if memory is None or len(memory) < length:
        memory = padded(array, length + length // 64)
    memory[len(array) : length] = entries
    longer = memory[:length]
    _with_room[id(longer)] = longer
    return cast(Array, longer)


def padded(array: Array, length: int, filler: Any = 0) -> Array:
    """A copy whose last axis has this length."""
    longer: Array = np.empty_like(array, shape=(*array.shape[:-1], length))
    longer[..., : array.shape[-1]], longer[..., array.shape[-1] :] = array, filler
    return longer


def stretches(starts: Indices, counts: Indices) -> Indices:
    """So many consecutive numbers from each start."""
    shifts: Indices = np.repeat(starts - (counts.cumsum() - counts), counts)
    return np.arange(len(shifts)) + shifts


class Splice:
    """Replaces some rising stretches of an array by new ones, of the given lengths."""

    def __init__(self, starts: Indices, ends: Indices, lengths: Indices) -> None:
        self._places = stretches(starts, lengths) if np.array_equal(ends - starts, lengths) else None
        self._kept = list(zip([0, *ends.tolist()], [*starts.tolist(), None], strict=True))
        self._cuts, self._first = lengths.cumsum(), starts[0] if len(starts) else 0

    @classmethod
    def of_items(cls, owners: Indices, changed: Indices, new_owners: Indices) -> "Splice":
        """For entries that are sorted by item. Those of the `changed` items give way to new ones."""
        lengths = new_owners.searchsorted(changed, "right") - new_owners.searchsorted(changed)
        return cls(owners.searchsorted(changed), owners.searchsorted(changed, "right"), lengths)

    def __call__(self, array: Array, entries: NDArray[Any]) -> Array:
        """The same array if it already holds these entries."""
        if self._places is None and self._first == len(array):
            return appended(array, entries)
        if self._places is None:
            pairs = zip(self._kept, np.split(entries, self._cuts), strict=True)
            parts = [part for (start, end), new in pairs for part in (array[start:end], new)]
            return np.concatenate(parts, dtype=array.dtype)  # type: ignore[return-value]
        if not np.array_equal(array[self._places], entries):
            array = array.copy()
            array[self._places] = entries
        return array
