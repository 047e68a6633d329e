"""The assignment problem: two groupings of the items, with at most one item, or exactly one, per group."""

import numpy as np

from combandit.solvers import libraries
from combandit.solvers.methods.method import Method
from combandit.solvers.model.structure import Structure
from combandit.solvers.model.task import Result, Task
from combandit.solvers.query import Floats, Indices, Mask

FAST_CELLS = 15_000
# SciPy's method is dense and cannot be interrupted. This much takes it up to about half a second.
MOST_CELLS = 4_000_000


class Assignment(Method):
    """Items are cells of a table, with one grouping as its rows and the larger one as its columns."""

    name = "assignment"

    @classmethod
    def of(cls, structure: Structure, usable: Mask) -> "Assignment | None":
        rows = structure.rows
        at_most_one = (np.minimum(rows.upper, np.diff(rows.starts)) == 1).all() and (rows.lower <= 1).all()
        groupings = structure.groupings(len(usable)) if at_most_one else None
        if groupings is None:
            return None
        method = cls(structure, np.flatnonzero(usable), groupings)
        return method if method._height * method._width <= MOST_CELLS else None

    def __init__(self, structure: Structure, items: Indices, groupings: tuple[Indices, Indices]) -> None:
        self._structure, self._items = structure, items
        self._assign = libraries.linear_sum_assignment
        lower = np.append(structure.rows.lower, np.zeros(len(items)))
        # An item that is in no group of a grouping gets a group of its own.
        own = len(structure.rows) + np.arange(len(items))
        sides = [np.unique(np.where(of[items] < 0, own, of[items]), return_inverse=True) for of in groupings]
        (rows, self._row), (columns, self._column) = sorted(sides, key=lambda side: len(side[0]))
        self._needed_rows, self._needed_columns = lower[rows] > 0, lower[columns] > 0
        self._height, self._width = len(rows), len(columns)
        self._cell = self._row * self._width + self._column
        self._parallel = len(np.unique(self._cell)) < len(items)
        self.fast = max(self._height * self._width, len(items)) <= FAST_CELLS

    def attempt(self, task: Task) -> Result:
        fewest, most = self._structure.sizes(task)
        most = min(most, self._height)
        weights = np.where(task.allowed, task.weights, -np.inf)[self._items]
        needed = self._needed_rows
        if len(task.pinned):
            pins = self._items.searchsorted(task.pinned)
            needed = needed.copy()
            needed[self._row[pins]] = True
            weights[np.isin(self._row, self._row[pins])] = -np.inf
            weights[pins] = 0
            if len(np.unique(self._row[pins])) < len(pins):
                return Result(None, proven=True)
        if fewest > most:
            return Result(None, proven=True)
        # Of parallel items, the best is written last.
        order = weights.argsort() if self._parallel else slice(None)
        gains, holder = (
            np.full((self._height, self._width), -np.inf),
            np.empty(self._height * self._width, int),
        )
        gains.ravel()[self._cell[order]] = weights[order]
        holder[self._cell[order]] = self._items[order]

        cells = self._match(gains, needed, most if fewest == most else None)
        if cells is not None and not fewest <= len(cells) <= most:
            # The best value is concave in the size, so the nearest size that is allowed is the best.
            cells = self._match(gains, needed, min(max(len(cells), fewest), most))
        return Result(None if cells is None else holder[cells], proven=True)

    def _match(self, gains: Floats, needed_rows: Mask, size: int | None) -> Indices | None:
        """The cells of the best matching. Spare columns take the rows that stay unmatched."""
        # A reward that forces a column to be used. No weight is above 1, so no two matchings differ by more.
        big_m = 2.0 * self._height + 1
        must_cover = np.count_nonzero(self._needed_columns)
        if must_cover:
            gains = gains + big_m * self._needed_columns
        if size != self._height:
            spare = np.full((self._height, self._height - (size or 0)), 0.0 if size is None else big_m)
            spare[needed_rows] = -np.inf
            gains = np.hstack([gains, spare])
        try:
            row, column = self._assign(gains, maximize=True)
        except ValueError:  # No assignment avoids the infinite cells.
            return None
        cells: Indices = (row * self._width + column)[column < self._width]
        if must_cover and self._needed_columns[cells % self._width].sum() < must_cover:
            return None
        return cells if size in (None, len(cells)) else None
