"""Checks actions against rows. This is the one definition of obeying a rule."""

import numpy as np

from combandit.solvers.native.jit import entry, inlined
from combandit.solvers.query import Floats, Indices, Mask

EPSILON = float(np.finfo(float).eps)


@inlined
def within(total: float, magnitude: float, terms: float, lower: float, upper: float) -> bool:
    """Allow for what rounding decimals to binary, and adding them, can have done to a sum."""
    slack = (terms + 1) * EPSILON * magnitude
    return lower - slack <= total <= upper + slack


@entry
def check_rows(
    table: Indices,
    starts: Indices,
    row: Indices,
    value: Floats,
    lower: Floats,
    upper: Floats,
    demanding: Indices,
) -> Mask:
    """Whether each action in `table` obeys the rows, given as in `ByItem`. Only its own rows are visited."""
    # For each row: the total of its terms, the total of their sizes, and their number.
    sums, passed = np.empty((len(lower), 3)), np.empty(len(table), np.bool_)
    for number, action in enumerate(table):
        for item in action:
            for k in _entries(starts, item):
                sums[row[k], 0] = sums[row[k], 1] = sums[row[k], 2] = 0
        for item in action:
            for k in _entries(starts, item):
                sums[row[k], 0] += value[k]
                sums[row[k], 1] += abs(value[k])
                sums[row[k], 2] += 1
        met, holds = 0, True
        for item in action:
            for k in _entries(starts, item):
                r = row[k]
                if sums[r, 2]:
                    holds &= within(sums[r, 0], sums[r, 1], sums[r, 2], lower[r], upper[r])
                    met += not lower[r] <= 0 <= upper[r]
                    sums[r, 2] = 0
        passed[number] = holds and met == len(demanding)
    return passed


@inlined
def _entries(starts: Indices, item: int) -> range:
    """Padding has none."""
    return range(starts[item], starts[item + 1]) if item >= 0 else range(starts[0], starts[0])
