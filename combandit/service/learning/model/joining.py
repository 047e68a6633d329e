"""Which periods may be joined to the one before, so that their number grows with the logarithm of age."""

import numpy as np

from combandit.service.learning.arrays import Floats, Indices, Mask
from combandit.service.learning.model.dynamics import History
from combandit.solvers.native.jit import entry, inner

AGE_OVER_LENGTH = 3.0
"""A period is at least so many times as old as it is long."""
TOLERATED_BIAS = 3.0
"""Where the level and the items shown both change, a join biases those items. This bounds it, as a χ²."""
MOST_PER_DOUBLING = 12
"""With more periods than this for each doubling of age, the bias is tolerated whatever it is."""


def periods_that_stay(history: History, earned: Floats, expected: Floats, items: int) -> Mask:
    crowding = len(history.durations) / (MOST_PER_DOUBLING * np.log2(2 + history.durations.sum()))
    # The bound rises steeply before the limit is reached, so the least harmful joins are made first.
    bound = np.inf if crowding >= 1 else TOLERATED_BIAS * max(1.5 * crowding, 1) ** 20
    starts, item, exposure, _, durations, *_ = history
    return _opens(starts, item, exposure, durations, earned, expected, items, bound)


@entry
def _opens(
    starts: Indices,
    item: Indices,
    exposure: Floats,
    durations: Floats,
    earned: Floats,
    expected: Floats,
    items: int,
    bound: float,
) -> Mask:
    opens, age, first = np.ones(len(durations), np.bool_), durations.sum(), 0
    earlier, later = np.zeros(items), np.zeros(items)
    for period, duration in enumerate(durations):
        age -= duration
        later[:] = 0
        for cell in range(starts[period], starts[period + 1]):
            later[item[cell]] = exposure[cell]
        joined = slice(first, period)
        if period and AGE_OVER_LENGTH * (durations[joined].sum() + duration) <= age:
            events = (earned[joined].sum(), earned[period])
            bias = _bias(earlier, later, events, (expected[joined].sum(), expected[period]))
            opens[period] = bias > bound
        if opens[period]:
            first, earlier[:] = period, 0
        for i in range(items):
            earlier[i] += later[i]
    return opens


@inner
def _bias(
    earlier: Floats, later: Floats, earned: tuple[float, float], expected: tuple[float, float]
) -> float:
    """The χ² of the two levels' difference, times how unlike the items shown were, from 0 to 1."""
    if min(expected[0], expected[1], earned[0] + earned[1]) <= 0:
        return 0.0
    level = (earned[0] + earned[1]) / (expected[0] + expected[1])
    difference = (earned[0] - level * expected[0]) ** 2 / level * (1 / expected[0] + 1 / expected[1])
    first, second, unlike = earlier.sum(), later.sum(), 0.0
    for i in range(len(later)):
        unlike += (earlier[i] / first - later[i] / second) ** 2 / (earlier[i] + later[i] + 1e-300)
    return float(difference * unlike * first * second)
