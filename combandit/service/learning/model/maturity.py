"""What share of a period's rewards has arrived. Delays and ages are counted in decisions."""

import numpy as np

from combandit.service.learning.arrays import Floats
from combandit.service.learning.memory.lessons import LATE, REPORTED
from combandit.service.learning.model.rows import Rows

DELAY_FACTORS = np.array([1e-9, 0.5, 1, 2, 4])
"""The mean delay so far misses the rewards still to come, and one late file says nothing of the next. So
these multiples of it are tried as exponential delays, beside a fixed one, and the periods' totals decide."""
LEAST = 1e-6


def maturity(rows: Rows, expected: Floats, ages: Floats) -> Floats:
    """A share for each period. `expected` is each cell's total if all had arrived."""
    waiting, late, size = rows.status >= REPORTED, rows.status == LATE, np.abs(rows.total)
    if not (waiting.any() or late.any()):
        return np.ones(len(ages))
    in_all, still_open, earned = (
        np.bincount(rows.period, each, len(ages)).astype(float)
        for each in (expected, expected * waiting, size)
    )
    open_share = still_open / (in_all + 1e-300)
    if not size.any():
        closed_share: Floats = np.maximum(1 - open_share, LEAST)
        return closed_share

    def to_come(delay: float) -> Floats:
        return np.vstack([np.exp(-ages / (DELAY_FACTORS[:, None] * delay + 1e-9)), ages < delay])

    if_open = to_come(rows.delay.sum() / size.sum())
    if_closed = size[late].sum() / size.sum() * to_come(rows.delay[late].sum() / (size[late].sum() + 1e-300))
    arrived = np.maximum(1 - open_share * if_open - (1 - open_share) * if_closed, LEAST)
    return likeliest(arrived, in_all, earned)


def likeliest(arrived: Floats, expected: Floats, earned: Floats) -> Floats:
    """Of these rows of each period's share that has arrived, the one that best explains what was earned."""
    due = expected * arrived + 1e-300
    best: Floats = arrived[np.argmax(np.log(due / due.sum(axis=1, keepdims=True)) @ earned)]
    return best
