"""Branch and bound for a few ranked places, such as slots, under any linear rules.

Within one action the better item belongs in the better slot. So items are tried in order of weight, and the
n-th one taken gets the n-th best slot: no order is ever searched for. The search starts on a narrow window of
the best items, and widens it only if that proves nothing. If a short search is not enough, bounds come from
pricing the rules (Lagrangian relaxation), which leaves a problem that one pass of dynamic programming solves.
"""

import numpy as np

from combandit.solvers.native.jit import entry, in_place, inlined, inner
from combandit.solvers.native.rules import Rules
from combandit.solvers.native.window import WILDCARD, Offer, Window, window_of
from combandit.solvers.query import Floats, Indices, Mask

NOTHING, UNPROVEN, BEST = range(3)
"""What a search has found."""

_FIRST_WIDTH_PER_SLOT = 6
_WIDENING = 6
# Each round of a search improves the prices by so many subgradient steps, and then branches for a while.
_SUBGRADIENT_STEPS = (0, 6, 8, 26)
_FIRST_STEPS = 1_200
# Values closer than this share of the range of the weights count as equal.
_TOLERANCE = 1e-12


@entry
def best_ranked(
    starts: Indices,
    row: Indices,
    value: Floats,
    lower: Floats,
    upper: Floats,
    demanding: Indices,
    least: Floats,
    most: Floats,
    weights: Floats,
    items: Indices,
    allowed: Mask,
    ceilings: Floats,
    floors: Floats,
    banded_row: int,
    pinned: Indices,
    needed: Indices,
    effects: Floats,
    steps: int,
    widest: int,
    chosen: Indices,
    found: Indices,
) -> None:
    """For each row of `weights`, choose a place for each of the falling `effects`, and say what was `found`.

    The arguments are the fields of `Rules` and `Offer`, which Numba takes much faster one by one.
    """
    rules = Rules(starts, row, value, lower, upper, demanding, least, most)
    for n in range(len(weights)):
        offer = Offer(weights[n], items, allowed, ceilings, floors, banded_row, pinned, needed)
        found[n] = _best_of(rules, offer, effects, steps, widest, chosen[n])


@inner
def _best_of(rules: Rules, offer: Offer, effects: Floats, steps: int, widest: int, chosen: Indices) -> int:
    weights, size, finite = offer.weights, len(effects), True
    for weight in weights:
        finite &= abs(weight) < np.inf
    if not finite or size < len(offer.needed):
        return NOTHING
    if size == 0:
        return BEST
    found, width, taken = NOTHING, _FIRST_WIDTH_PER_SLOT * size, np.empty(size, np.intp)
    while True:
        window = window_of(rules, offer, width, size)
        is_last = width >= widest or window.is_widest
        value_taken, complete = _search(window, effects, steps if is_last else steps // 4, is_last, taken)
        real = value_taken >= 0 and not _has_wildcard(window, taken)
        if real:
            for slot, e in enumerate(taken):
                chosen[slot] = window.places[e]
            found = BEST if complete else UNPROVEN
        if is_last or (complete and (real or value_taken < 0)):
            return found
        width = min(width * _WIDENING if 2 * width * _WIDENING < len(weights) else len(weights), widest)


@inner
def _search(window: Window, effects: Floats, steps: int, is_last: bool, best: Indices) -> tuple[float, bool]:
    """Write the best entries found. Returns their value, or -1, and whether the search was complete."""
    count, size = len(window.places), len(effects)
    if size > count:
        return -1.0, True
    rows = len(window.limit)
    prices, best_prices, totals = np.zeros(rows), np.zeros(rows), np.empty(rows)
    costs, best_rest = np.empty(count), np.empty((count + 1, size + 1))
    sums, taken, value = np.empty((size + 1, 2)), np.empty(size, np.intp), -1.0
    target_gap = 0.1 * effects[0] * size
    for number, pricing in enumerate(_SUBGRADIENT_STEPS):
        target_gap = _price(
            window, effects, value, pricing, target_gap, prices, best_prices, totals, costs, best_rest
        )
        sums[0, 0], sums[0, 1] = 0.0, _relax(window, effects, best_prices, costs, best_rest)
        last = number == len(_SUBGRADIENT_STEPS) - 1
        limit = steps if last else min(steps, _FIRST_STEPS + pricing * count * size // 4)
        value, complete = _descend(window, effects, costs, best_rest, limit, value, totals, sums, taken, best)
        # Once a wildcard is in the lead, a wider window is the better use of time.
        if complete or (not is_last and number and value >= 0 and _has_wildcard(window, best)):
            return value, complete
    return value, False


@in_place
def _has_wildcard(window: Window, entries: Indices) -> bool:
    found = False
    for e in entries:
        found |= window.places[e] <= WILDCARD
    return found


@in_place
def _descend(
    window: Window,
    effects: Floats,
    costs: Floats,
    best_rest: Floats,
    steps: int,
    best_value: float,
    totals: Floats,
    sums: Floats,
    taken: Indices,
    best: Indices,
) -> tuple[float, bool]:
    """Search depth first. Row d of `sums` holds the plain and the priced value of the first d taken."""
    weights, needed, size = window.weights, window.needed, len(effects)
    for r in range(len(totals)):
        totals[r] = 0.0
    depth = at = 0
    tolerance = _TOLERANCE * effects[0]
    for _ in range(steps):
        left = size - depth
        skipped_a_pin = at > 0 and needed[at - 1] and (depth == 0 or taken[depth - 1] != at - 1)
        promising = not skipped_a_pin and sums[depth, 1] + best_rest[at, depth] > best_value + tolerance
        if promising:
            plain = sums[depth, 0]
            for ahead in range(left):
                plain += effects[depth + ahead] * weights[at + ahead]
            promising = plain > best_value + tolerance
        if not promising:
            if depth == 0:
                return best_value, True
            depth -= 1
            _add(window, totals, taken[depth], -1.0)
            at = taken[depth] + 1
            continue
        gain = effects[depth] * weights[at]
        priced = sums[depth, 1] + gain - costs[at]
        if priced + best_rest[at + 1, depth + 1] > best_value + tolerance and _take(
            window, totals, at, left - 1
        ):
            taken[depth] = at
            if left > 1:
                sums[depth + 1, 0], sums[depth + 1, 1] = sums[depth, 0] + gain, priced
                depth += 1
            else:
                if sums[depth, 0] + gain > best_value:
                    best_value = sums[depth, 0] + gain
                    for slot in range(size):
                        best[slot] = taken[slot]
                _add(window, totals, at, -1.0)
        at += 1
    return best_value, False


@inlined
def _add(window: Window, totals: Floats, e: int, sign: float) -> None:
    for k in range(window.starts[e], window.starts[e + 1]):
        totals[window.row[k]] += sign * window.value[k]


@inlined
def _take(window: Window, totals: Floats, e: int, left: int) -> bool:
    """Add the entry to `totals`, unless some row could then not be met with so many `left` to come."""
    for k in range(window.starts[e], window.starts[e + 1]):
        r = window.row[k]
        if totals[r] + window.value[k] + left * window.least[r] > window.limit[r]:
            return False
    _add(window, totals, e, 1.0)
    for r in window.breakable:
        if totals[r] + left * window.least[r] > window.limit[r]:
            _add(window, totals, e, -1.0)
            return False
    return True


@in_place
def _price(
    window: Window,
    effects: Floats,
    known: float,
    steps: int,
    target_gap: float,
    prices: Floats,
    best_prices: Floats,
    excess: Floats,
    costs: Floats,
    best_rest: Floats,
) -> float:
    """Move `best_prices` for the rows towards those that make the bound tight, by subgradient steps.

    Some action has the value `known`, so no bound is lower. Each step aims `target_gap` below the lowest
    bound so far, and the gap to go on with is returned.
    """
    lowest = np.inf
    for r in range(len(prices)):
        prices[r] = best_prices[r]
    for _ in range(steps):
        bound = _relax(window, effects, prices, costs, best_rest) + best_rest[0, 0]
        if bound < lowest:
            lowest = bound
            for r in range(len(prices)):
                best_prices[r] = prices[r]
        else:
            target_gap *= 0.6
        for r in range(len(prices)):
            excess[r] = -window.limit[r]
        depth, norm = 0, 0.0
        for at in range(len(costs)):
            if depth < len(effects) and (
                window.needed[at] or best_rest[at, depth] > best_rest[at + 1, depth]
            ):
                _add(window, excess, at, 1.0)
                depth += 1
        for r in range(len(prices)):
            excess[r] = excess[r] if prices[r] > 0 else max(excess[r], 0.0)
            norm += excess[r] ** 2
        if norm < 1e-12 or lowest <= known:
            break
        step = (bound - max(lowest - target_gap, known)) / norm
        for r in range(len(prices)):
            prices[r] = max(prices[r] + step * excess[r], 0.0)
    return target_gap


@in_place
def _relax(window: Window, effects: Floats, prices: Floats, costs: Floats, best_rest: Floats) -> float:
    """Return what the rows' limits are worth at these prices.

    Also fill in `costs`, and `best_rest[e, d]`: the most that entries from e on bring slots from d on.
    """
    count, size = len(costs), len(effects)
    for depth in range(size):
        best_rest[count, depth] = -np.inf
    best_rest[count, size] = 0.0
    for at in range(count - 1, -1, -1):
        cost, weight, own, later = 0.0, window.weights[at], best_rest[at], best_rest[at + 1]
        for k in range(np.uintp(window.starts[at]), np.uintp(window.starts[at + 1])):
            cost += prices[np.uintp(window.row[k])] * window.value[k]
        costs[at], skipping = cost, -np.inf if window.needed[at] else 0.0
        own[size] = later[size] + skipping
        for depth in range(size):
            own[depth] = max(effects[depth] * weight - cost + later[depth + 1], later[depth] + skipping)
    worth = 0.0
    for r in range(len(prices)):
        if prices[r]:
            worth += prices[r] * window.limit[r]
    return worth
