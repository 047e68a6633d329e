"""The price of a quota, by dual mirror descent (Balseiro, Lu and Mirrokni, 2020).

The gradient of the dual is a decision's use less its planned use, so the gradients add up to the count less
the plan. A price is therefore a function of the stored count, and all replicas agree on it:

    pressure = (count − plan) / step + LEAD,    step = STEP × √plan
    price = scale × (e^pressure − 1)

A goal to reach has the same pressure with the sign reversed. The exponential mirror map lets a price find
its level within a few steps, however far that is from the `scale` of the weights.
"""

import math

import numpy as np

from combandit.service.learning.arrays import Floats, Indices, Mask
from combandit.solvers.native.jit import entry, inlined

START, USED, BASE, FORGIVEN, SIZE, VERSION, HELD = range(7)
"""The columns of a count. The first five are stored, and store/migrations explains them."""
STORED, COLUMNS = 5, 7
WHOLE = -1
"""The row of counts that sums all chosen items, for a share to be taken of."""

STEP = 0.5
SMALLEST_STEP, LARGEST_STEP = 0.25, 200.0
"""In typical uses. A longer step would hardly steady the price, and would make it slow to move."""
LEAD = 1.5
"""A price starts so many steps before its bound, so that the count settles on the bound and not past it."""
MOST_PRESSURE = 7.0
"""The price is then about 1,000 times the scale, which outweighs any difference between weights."""
FINISH = 0.98
"""A `min` is planned to be met when this share of its time has passed."""
MOST_OWED_AT_FIRST = 10.0
"""Typical uses, for a group of `per` when it is first counted. It may have only just joined the catalogue."""
ROUNDING = 1 + 1e-12
"""Lets three uses of 0.1 fit a `max` of 0.3."""

Terms = tuple[float, float, float, float, float, float, float, float, float]
"""A quota at one instant: when its period and its plan began, how far through their time its `max` and its
`min` are, then `min`, `min_share`, `max_share`, a typical use, and the most uses that a group is owed when
it is first counted. What does not apply is NaN."""


@inlined
def _count(counts: Floats, row: int, terms: Terms) -> tuple[float, float, float]:
    """The use in this period, the part of it from before this plan, and what this plan has forgiven."""
    start, held = counts[row, START], counts[row, HELD]
    if start < terms[0]:
        return held, 0.0, 0.0
    if start < terms[1]:
        return counts[row, USED] + held, counts[row, USED], 0.0
    return counts[row, USED] + held, counts[row, BASE], counts[row, FORGIVEN]


@inlined
def _push(excess: float, plan: float, size: float) -> float:
    step = size * min(max(STEP * math.sqrt(max(plan, 0.0) / size), SMALLEST_STEP), LARGEST_STEP)
    return max(excess / step + LEAD, 0.0)


@inlined
def _pressures(counts: Floats, group: int, limit: float, terms: Terms) -> tuple[float, float]:
    """How hard a group's use is pushed down, and how hard up."""
    _, _, max_progress, min_progress, least, min_share, max_share, typical, owed_at_first = terms
    used, base, forgiven = _count(counts, group, terms)
    size = counts[group, SIZE] or counts[WHOLE, SIZE] or typical
    whole, whole_base, _ = _count(counts, WHOLE, terms)
    whole, own = whole - whole_base, used - base + forgiven
    if own == counts[group, HELD] > 0 and min_share > 0 and owed_at_first > 0:
        # The commit of these first drafts will forgive the rest, and later drafts must not pay it meanwhile.
        own += max(min_share * (whole - counts[WHOLE, HELD]) - owed_at_first * size, 0.0)
    down = up = 0.0
    # A plan's step shrinks towards its end, so that the count ends where it should.
    if max_progress >= 0:
        plan = (limit - base) * max_progress
        down = _push(used - base - plan, min(plan, limit - base - plan), size)
    if max_share < 1:
        down = max(down, _push(own - max_share * whole, min(max_share, 1 - max_share) * whole, size))
    if used < least:
        plan = (least - base) * min_progress / FINISH
        behind = plan - used + base
        up = MOST_PRESSURE if min_progress >= FINISH else _push(behind, min(plan, least - base - plan), size)
    if min_share > 0:
        up = max(up, _push(min_share * whole - own, min(min_share, 1 - min_share) * whole, size))
    # The push down has no cap, so a paced `max` wins over a goal of the same quota.
    return down, min(up, MOST_PRESSURE)


@inlined
def _price(down: float, up: float) -> float:
    return math.copysign(math.expm1(min(abs(down - up), MOST_PRESSURE)), down - up)


@inlined
def _first_entry(item: Indices, wanted: int, low: int) -> int:
    """The first entry from `low` on whose item is not before the wanted one."""
    if 0 < wanted < len(item) and item[wanted - 1] < wanted == item[wanted]:
        return wanted  # As it mostly is where each item has one entry.
    high, step = low, 1
    while high < len(item) and item[high] < wanted:
        low, high, step = high + 1, high + step, 2 * step
    high = min(high, len(item))
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if item[middle] < wanted else (low, middle)
    return low


@entry
def add_costs(
    costs: Floats,
    closed: Mask,
    in_play: Indices,
    item: Indices,
    group: Indices,
    amount: Floats,
    limits: Floats,
    counts: Floats,
    terms: Terms,
    priced: bool,
    of_rewards: bool,
) -> int:
    """For each item in play, add its cost in units of the scale, and mark it if it has no room.

    An empty `in_play` stands for the whole catalogue. Gives the number of marks.
    """
    marks, at, last, price = 0, 0, -1, 0.0
    for turn in range(len(in_play) or len(item)):
        if len(in_play):
            place = turn
            at = end = _first_entry(item, in_play[turn], at)
            while end < len(item) and item[end] == in_play[turn]:
                end += 1
        else:
            place, end = item[turn], turn + 1
        while at < end:
            own, limit = group[at], limits[group[at]]
            used = _count(counts, own, terms)[0]
            if used >= limit / ROUNDING if of_rewards else used + amount[at] > limit * ROUNDING:
                closed[place], marks = True, marks + 1
            elif priced:
                if own != last:
                    down, up = _pressures(counts, own, limit, terms)
                    last, price = own, _price(down, up) / terms[7]
                costs[place] += price * amount[at]
            at += 1
    return marks


@entry
def standings(limits: Floats, counts: Floats, terms: Terms) -> Floats:
    """Five rows, with a column for each row of `counts`: use, base, the two pressures, and the price."""
    table = np.zeros((5, len(counts)))
    for group in range(len(counts)):
        table[0, group], table[1, group], _ = _count(counts, group, terms)
        if group < len(limits):
            down, up = _pressures(counts, group, limits[group], terms)
            table[2, group], table[3, group], table[4, group] = down, up, _price(down, up) / terms[7]
    return table


@entry
def spread_of(weights: Floats, allowed: Mask, with_level: bool) -> float:
    """The standard deviation of the allowed weights, or their size if all are alike.

    Where actions differ in size, a price must also outweigh their level. It is then their root mean square.
    An empty mask allows all.
    """
    count, first, total, squares = 0, 0.0, 0.0, 0.0
    for place in range(len(weights)):
        if not len(allowed) or allowed[place]:
            first = first if count or with_level else weights[place]
            difference = weights[place] - first
            count, total, squares = count + 1, total + difference, squares + difference**2
    squares -= 0.0 if with_level else total**2 / max(count, 1)
    deviation = math.sqrt(max(squares, 0.0) / max(count, 1))
    # A smaller deviation is only the noise that breaks ties.
    return deviation if deviation > 1e-8 * abs(first) else abs(first)


def warm_up() -> None:
    """Compile these functions, or load them from Numba's disk cache."""
    numbers, places, marks, counts = (
        np.ones(1),
        np.zeros(1, np.intp),
        np.ones(1, bool),
        np.zeros((2, COLUMNS)),
    )
    terms: Terms = (0.0, 0.0, 0.5, 0.5, 1.0, 0.1, 0.9, 1.0, 10.0)
    add_costs(numbers, marks, places, places, places, numbers, numbers, counts, terms, True, False)
    standings(numbers, counts, terms)
    spread_of(numbers, marks, False)
