"""Rows sorted by item, for work whose cost must follow a few items and not the catalogue."""

from collections.abc import Callable
from functools import cache

import numpy as np

from combandit.solvers.model.rows import Rows
from combandit.solvers.native.rules import Rules
from combandit.solvers.query import Floats, Indices, Mask

_MARGIN = 1e-12
"""Far more than rounding can move a sum, as a share of its terms."""


class ByItem(Rules):
    __slots__ = ()

    @classmethod
    def of(cls, rows: Rows, usable: Mask) -> "ByItem":
        """The rows must have entries for usable items only."""
        order = rows.column.argsort(kind="stable")
        starts = rows.column[order].searchsorted(np.arange(len(usable) + 1))
        holds_all = np.bincount(rows.row, minlength=len(rows)) == max(np.count_nonzero(usable), 1)
        least, most = np.where(holds_all, np.inf, 0.0), np.where(holds_all, -np.inf, 0.0)
        np.minimum.at(least, rows.row, rows.value)
        np.maximum.at(most, rows.row, rows.value)
        demanding = np.flatnonzero((rows.lower > 0) | (rows.upper < 0))
        return cls(starts, rows.row[order], rows.value[order], rows.lower, rows.upper, demanding, least, most)

    def rows_among(self, items: Indices) -> Rows:
        """The rows that can bind these items, with each item named by its place among them."""
        first, counts = self.starts[items], self.starts[items + 1] - self.starts[items]
        cells = np.arange(counts.sum()) + np.repeat(first - (counts.cumsum() - counts), counts)
        kept = np.union1d(self.row[cells], self.demanding)
        term = kept.searchsorted(self.row[cells]), np.arange(len(items)).repeat(counts), self.value[cells]
        return Rows.of(len(kept), [term], self.lower[kept], self.upper[kept], "rules")

    def rule_out(self, table: Indices, room: int) -> Mask:
        """True for a row of `table` whose items break a rule whatever `room` more items join them."""
        least, most = room * self.least, room * self.most
        margin = _MARGIN * (np.abs(least) + np.abs(most))
        lower, upper = self.lower - most - margin, self.upper - least + margin
        eased = self._replace(lower=lower, upper=upper, demanding=np.flatnonzero((lower > 0) | (upper < 0)))
        return ~eased.obeyed_by(table)

    def loads(self) -> Floats:
        """For each item, what it adds to rows with an upper bound, less what it adds to the others."""
        sizes = np.maximum(np.maximum(np.abs(self.least), np.abs(self.most)), 1e-300)
        price = (np.isfinite(self.upper).astype(float) - np.isfinite(self.lower)) / sizes
        items = np.arange(len(self.starts) - 1).repeat(np.diff(self.starts))
        return np.bincount(items, self.value * price[self.row], len(self.starts) - 1).astype(float)

    def obeyed_by(self, table: Indices) -> Mask:
        """One verdict for each row of `table`, which holds an action padded with -1."""
        if not len(self.lower):
            return np.ones(len(table), bool)
        return _check_rows()(np.ascontiguousarray(table, np.intp), *self[:6])


@cache
def _check_rows() -> Callable[..., Mask]:
    """Imported late, because it loads Numba and `import combandit.solvers` must not."""
    from combandit.solvers.native.check import check_rows

    return check_rows
