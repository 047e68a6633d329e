"""Linear constraints, as plain arrays."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from combandit.solvers.query import Floats, Indices, Mask

# Beside a coefficient this many times larger, a term is below the solvers' feasibility tolerances.
WIDEST_RANGE = 1e6


@dataclass(frozen=True, eq=False)
class Rows:
    """lower ≤ A x ≤ upper, where A[row[k], column[k]] = value[k]. Entries are sorted by row."""

    row: Indices
    column: Indices
    value: Floats
    lower: Floats
    upper: Floats
    names: NDArray[np.object_]
    """The rule that each row comes from, or "" for a row that defines the kind of action."""

    @classmethod
    def of(
        cls,
        count: int,
        terms: Sequence[tuple[ArrayLike, ArrayLike, ArrayLike]],
        lower: ArrayLike = -np.inf,
        upper: ArrayLike = np.inf,
        names: str | Sequence[str] = "",
    ) -> "Rows":
        """Build from (rows, columns, values) triples, in which scalars are broadcast. No cell may repeat."""
        triples = [np.broadcast_arrays(*map(np.atleast_1d, term)) for term in terms] or [(np.empty(0),) * 3]
        row, column, value = (np.concatenate(parts) for parts in zip(*triples, strict=True))
        order = np.argsort(row, kind="stable")
        order = order[value[order] != 0]
        return cls(
            row[order].astype(np.intp),
            column[order].astype(np.intp),
            value[order].astype(float),
            np.full(count, lower, float),
            np.full(count, upper, float),
            np.full(count, np.array(names, object), object),
        )

    @classmethod
    def stack(cls, blocks: Sequence["Rows"]) -> "Rows":
        if len(blocks) < 2:
            return blocks[0] if blocks else NO_ROWS
        offsets = np.cumsum([0, *map(len, blocks[:-1])])
        row = np.concatenate([block.row + offset for block, offset in zip(blocks, offsets, strict=True)])
        fields = ("column", "value", "lower", "upper", "names")
        return cls(row, *(np.concatenate([getattr(block, field) for block in blocks]) for field in fields))

    def __len__(self) -> int:
        return len(self.lower)

    @cached_property
    def starts(self) -> Indices:
        """Row r has the entries from starts[r] up to starts[r + 1]."""
        return np.searchsorted(self.row, np.arange(len(self) + 1))

    def totals(self, entries: NDArray[Any]) -> Floats:
        """Add up one number per entry, row by row."""
        return np.bincount(self.row, entries, len(self)).astype(float)

    def maxima(self, entries: Floats) -> Floats:
        """The largest of one number per entry, row by row, or 0 if that is more."""
        largest = np.zeros(len(self))
        np.maximum.at(largest, self.row, entries)
        return largest

    def rounding(self, terms: Floats) -> Floats:
        """For each row, the most that rounding decimals to binary can have moved the sum of these terms."""
        return (self.totals(terms != 0) + 1) * np.finfo(float).eps * self.totals(np.abs(terms))

    def select(self, keep: Mask) -> "Rows":
        entries = keep[self.row]
        row = (np.cumsum(keep) - 1)[self.row[entries]]
        return Rows(
            row,
            self.column[entries],
            self.value[entries],
            self.lower[keep],
            self.upper[keep],
            self.names[keep],
        )

    def without(self, names: Collection[str]) -> "Rows":
        return self.select(np.array([name not in names for name in self.names], bool)) if names else self

    def over(self, columns: Mask) -> "Rows":
        """The same rows when all other variables are 0."""
        return self.with_entries(columns[self.column])

    def with_entries(self, keep: Mask) -> "Rows":
        return Rows(self.row[keep], self.column[keep], self.value[keep], self.lower, self.upper, self.names)

    @cached_property
    def counting(self) -> Mask:
        """The rows whose coefficients are all 1."""
        return ~self.totals(self.value != 1).astype(bool)

    def scaled(self, sizes: Floats | None = None) -> "Rows":
        """The same constraints with each row's largest coefficient, or its given size, between 1 and 2.

        Solvers' tolerances are absolute, so they suit only such rows. Powers of two scale without rounding.
        """
        largest = self.maxima(np.abs(self.value)) if sizes is None else sizes
        shift = np.where(largest > 0, 1 - np.frexp(largest)[1], 0)
        with np.errstate(over="ignore"):
            lower, upper = np.ldexp(self.lower, shift), np.ldexp(self.upper, shift)
        return Rows(self.row, self.column, np.ldexp(self.value, shift[self.row]), lower, upper, self.names)

    def tightened(self) -> "Rows":
        """For 0/1 variables: the same constraints, with tight numbers and no row that always holds."""
        whole = self.totals(self.value != np.rint(self.value)) == 0
        lower = np.where(whole, np.ceil(self.lower), self.lower)
        upper = np.where(whole, np.floor(self.upper), self.upper)
        least, most = self.totals(np.minimum(self.value, 0)), self.totals(np.maximum(self.value, 0))
        # A term that alone is far past the bounds would push the others below solvers' tolerances.
        farthest = np.where(np.isfinite(upper), upper, lower)
        value = np.minimum(
            self.value, np.where((least == 0) & (farthest > 0), 2 * farthest, np.inf)[self.row]
        )
        # No whole number fits. Solvers reject crossed bounds as malformed, so ask for too much instead.
        crossed = lower > upper
        lower[crossed], upper[crossed] = 2 * most[crossed] + 1, np.inf
        lower[lower <= least], upper[upper >= most] = -np.inf, np.inf
        rows = Rows(self.row, self.column, value, lower, upper, self.names)
        return rows.select(np.isfinite(lower) | np.isfinite(upper))._without_big_m()

    def _without_big_m(self) -> "Rows":
        """Shrink each coefficient that is larger than it takes to switch its row off, where that is exact."""
        sign = np.where(np.isfinite(self.upper), 1, -1)
        value, limit = self.value * sign[self.row], np.minimum(self.upper, -self.lower)
        exact = (self.totals(value != np.rint(value)) == 0) & (self.totals(np.abs(value)) < 2.0**52)
        shrinks = exact & (np.isinf(self.lower) | np.isinf(self.upper))
        excess = np.where(shrinks, self.totals(np.maximum(value, 0)) - limit, np.inf)[self.row]
        shrunk = value.clip(-excess, excess)
        shift = sign * self.totals(np.where(value > 0, shrunk - value, 0))
        return replace(
            self, value=shrunk * sign[self.row], lower=self.lower + shift, upper=self.upper + shift
        )


NO_ROWS = Rows.of(0, [])
