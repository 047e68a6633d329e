"""The layers' statistics in memory: one cell for each layer and item that has had a reward."""

from array import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from combandit.service.learning.arrays import Floats, Indices
from combandit.service.learning.context.layers import Layers
from combandit.service.learning.variance import NEGLIGIBLE

MOST_CELLS = 250_000
"""Past this the lightest fifth is dropped. Their rewards still count overall, as if without context."""


class Table(NamedTuple):
    """The cells that hold anything, ordered by audience, item and slot.

    A run of cells with one audience and item is a stratum.
    """

    audience: Indices
    item: Indices
    slot: Indices
    shows: Floats
    """The count of rewards."""
    total: Floats
    squares: Floats
    starts: Indices
    """Where each stratum begins."""


class Cells:
    def __init__(self, layers: Layers, items: int) -> None:
        self._layers = layers
        self._items = items
        self._clear()

    def _clear(self) -> None:
        self.audiences: dict[str, int] = {}
        self._known: dict[str, tuple[int, str, int]] = {}
        self._places = array("q")  # audience and slot, for each known layer
        self._cell_of: dict[int, int] = {}  # by layer number × items + item
        self._keys = array("q")
        self._sums = array("d")  # count, total and squares, for each cell

    def __len__(self) -> int:
        return len(self._keys)

    def locate(self, layer: str) -> tuple[int, str, int]:
        """A layer's number, audience and slot. Numbers last until `make_room` drops cells."""
        known = self._known.get(layer)
        if known is None:
            audience, slot = self._layers.split(layer)
            known = self._known[layer] = (len(self._known), audience, slot)
            self._places.extend((self.audiences.setdefault(audience, len(self.audiences)), slot))
        return known

    def write(
        self, layer: int, item: int, row: Sequence[float], weight: float, replace: bool
    ) -> tuple[float, float]:
        """Add a row's first three numbers to a cell's sums, or replace them. Returns the change in two."""
        key, sums = layer * self._items + item, self._sums
        cell = self._cell_of.get(key)
        if cell is None:
            cell = self._cell_of[key] = len(sums)
            self._keys.append(key)
            sums.fromlist([0.0, 0.0, 0.0])
        count, total, squares = weight * row[0], weight * row[1], weight * row[2]
        if replace:
            change = count - sums[cell], total - sums[cell + 1]
            sums[cell], sums[cell + 1], sums[cell + 2] = count, total, squares
            return change
        sums[cell] += count
        sums[cell + 1] += total
        sums[cell + 2] += squares
        return count, total

    def fade(self, factor: float) -> None:
        np.frombuffer(self._sums)[:] *= factor

    def make_room(self) -> None:
        if len(self._keys) <= MOST_CELLS:
            return
        names, keys, sums = list(self._known), self._keys, np.array(self._sums).reshape(-1, 3)
        heaviest = np.argsort(sums[:, 0], kind="stable")[-(MOST_CELLS * 4 // 5) :]
        self._clear()
        for cell, row in zip(heaviest.tolist(), sums[heaviest].tolist(), strict=True):
            layer, item = divmod(keys[cell], self._items)
            self.write(self.locate(names[layer])[0], item, row, 1.0, replace=False)

    def table(self) -> Table:
        sums = np.frombuffer(self._sums).reshape(-1, 3)
        held = np.flatnonzero(sums[:, 0] > NEGLIGIBLE)
        layer, item = np.divmod(np.frombuffer(self._keys, dtype=np.int64)[held], self._items)
        audience, slot = np.frombuffer(self._places, dtype=np.int64).reshape(-1, 2).take(layer, axis=0).T
        stratum = audience * self._items + item
        order = np.argsort(stratum * (slot.max(initial=0) + 2) + slot)
        starts = np.flatnonzero(np.diff(stratum[order], prepend=-1))
        count, total, squares = sums.take(held[order], axis=0).T.copy()
        return Table(audience[order], item[order], slot[order], count, total, squares, starts)
