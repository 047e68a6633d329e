"""The best few items and their rules, as a small problem that is a relaxation of the whole one.

Wildcards stand in for all items outside the window. A wildcard weighs as much as the best of those, and adds
to each row whatever suits that row most. So a best action that holds no wildcard is the best of all.
A band of items that weigh more, but take more of a budget, has wildcards of its own.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from combandit.solvers.native.jit import entry, in_place, inner
from combandit.solvers.native.rules import Rules
from combandit.solvers.query import Floats, Indices, Mask

WILDCARD = -1
"""As a place. The wildcards of band b have the place WILDCARD - b."""
# Lenient, so that no action is missed. The caller checks the one that is found.
_ROW_TOLERANCE = 1e-9


class Offer(NamedTuple):
    """The items to choose from. A place is a position in `weights`."""

    weights: Floats
    items: Indices
    """The item in each place. Empty if places are items."""
    allowed: Mask
    """By place. Empty if all are."""
    ceilings: Floats
    floors: Floats
    banded_row: int
    """As in `Ceilings`, for the allowed items without a place. If there is none, the one ceiling is -inf."""
    pinned: Indices
    """The places that already have their slots."""
    needed: Indices
    """The other places that must be chosen."""


class Window(NamedTuple):
    """Entries by falling weight. Entry e adds `value[k]` to `row[k]`, for starts[e] ≤ k < starts[e + 1]."""

    places: Indices
    weights: Floats
    """Scaled to lie between 0 and 1."""
    needed: Mask
    starts: Indices
    row: Indices
    value: Floats
    limit: Floats
    """Each row has only an upper bound, of about 1 in size before the pinned items were taken off."""
    least: Floats
    """The least that one entry adds to each row."""
    breakable: Indices
    """The rows that may be broken whether or not an entry adds to them."""
    is_widest: bool
    """Whether it holds every offered item that can matter."""


@inner
def window_of(rules: Rules, offer: Offer, width: int, size: int) -> Window:
    """The needed items, the best `width` of the others, and wildcards enough for an action of `size`."""
    places, weights, needed, is_widest = _entries(offer, width, size)
    count = len(places)
    # The rows that these items add to, and those that must be added to, are numbered from 0.
    items = np.empty(count + len(offer.pinned), np.intp)
    for e in range(len(items)):
        place = places[e] if e < count else offer.pinned[e - count]
        items[e] = offer.items[place] if len(offer.items) and place > WILDCARD else place
    number, rows, cells = _numbered_rows(rules, items)

    # Row 2n is the upper bound of rule n, and row 2n + 1 its lower bound with the signs turned.
    limit, scale, wild = np.empty(2 * len(rows)), np.empty(2 * len(rows)), np.empty(2 * len(rows))
    for n, r in enumerate(rows):
        limit[2 * n], limit[2 * n + 1] = rules.upper[r], -rules.lower[r]
        wild[2 * n], wild[2 * n + 1] = rules.least[r], -rules.most[r]
    for r in range(len(limit)):
        largest = max(abs(limit[r]), -wild[r])
        scale[r] = 1 / largest if largest > 0 else 1.0  # It is 0 for a side that has no bound.
        limit[r] = limit[r] * scale[r] + _ROW_TOLERANCE if scale[r] else np.inf

    starts = np.zeros(len(items) + 1, np.intp)
    # Wildcards add only to the rows that no item can leave alone, and to the banded one.
    room = 2
    for r in range(len(limit)):
        room += wild[r] * scale[r] != 0
    row, value = np.empty(2 * cells + count * room, np.intp), np.empty(2 * cells + count * room)
    for e, item in enumerate(items):
        end = starts[e]
        if item <= WILDCARD:
            for r in range(len(limit)):
                banded = r % 2 == 0 and rows[r // 2] == offer.banded_row
                adds = max(wild[r], offer.floors[WILDCARD - item]) if banded else wild[r]
                row[end], value[end] = r, adds * scale[r]
                end += value[end] != 0
        else:
            for k in range(rules.starts[item], rules.starts[item + 1]):
                for side in range(2):
                    r = 2 * number[rules.row[k]] + side
                    row[end], value[end] = r, (1 - 2 * side) * rules.value[k] * scale[r]
                    end += value[end] != 0
        starts[e + 1] = end
    for k in range(starts[count], starts[len(items)]):
        limit[row[k]] -= value[k]
    least, breakable = _row_bounds(row[: starts[count]], value, limit, count)
    return Window(places, weights, needed, starts, row, value, limit, least, breakable, is_widest)


@inner
def _entries(offer: Offer, width: int, size: int) -> tuple[Indices, Floats, Mask, bool]:
    room = min(width, len(offer.weights)) + len(offer.needed) + size * len(offer.ceilings) + 1
    places, weights, needed = np.empty(room, np.intp), np.empty(room), np.zeros(room, np.bool_)
    count, rest = _best_places(offer, width, places, weights)
    count = _add_wildcards(offer.ceilings, rest, size - len(offer.needed), places, weights, count)
    for place in offer.needed:
        at = count
        while at and weights[at - 1] < offer.weights[place]:
            places[at], weights[at], needed[at] = places[at - 1], weights[at - 1], needed[at - 1]
            at -= 1
        places[at], weights[at], needed[at] = place, offer.weights[place], True
        count += 1
    if count:
        low, span = weights[count - 1], max(weights[0] - weights[count - 1], 1e-300)
        for e in range(count):
            weights[e] = (weights[e] - low) / span
    return places[:count], weights[:count], needed[:count], rest <= offer.ceilings[0]


@in_place
def _add_wildcards(
    ceilings: Floats, rest: float, copies: int, places: Indices, weights: Floats, count: int
) -> int:
    """Merge them into the `count` entries, and return how many there are then.

    A band needs none if a cheaper band's wildcards weigh as much. The first band's weigh `rest`.
    """
    total, highest = count, -np.inf
    for ceiling in ceilings:
        total += copies * (max(ceiling, rest) > highest)
        highest = max(ceiling, rest)
    end, highest = total, -np.inf
    for band, ceiling in enumerate(ceilings):
        weight = max(ceiling, rest)
        while count and weights[count - 1] < weight:
            count, end = count - 1, end - 1
            places[end], weights[end] = places[count], weights[count]
        for _ in range(copies * (weight > highest)):
            end -= 1
            places[end], weights[end] = WILDCARD - band, weight
        highest = weight
    return total


@in_place
def _best_places(offer: Offer, width: int, places: Indices, weights: Floats) -> tuple[int, float]:
    """Write the best free places, best first. Returns how many, and a bound on the weights of all others."""
    count, rest = 0, offer.ceilings[0]
    # A heap keeps the best so far, with the worst of them on top.
    for place, weight in enumerate(offer.weights):
        if weight <= rest or (len(offer.allowed) and not offer.allowed[place]):
            continue
        if _is_among(place, offer.pinned) or _is_among(place, offer.needed):
            continue
        if count < width:
            at, count = count, count + 1
            while at and weights[(at - 1) // 2] > weight:
                places[at], weights[at] = places[(at - 1) // 2], weights[(at - 1) // 2]
                at = (at - 1) // 2
            places[at], weights[at] = place, weight
        elif weight > weights[0]:
            rest = weights[0]
            _replace_top(places, weights, count, place, weight)
        else:
            rest = weight
    for last in range(count - 1, 0, -1):
        worst, lowest = places[0], weights[0]
        _replace_top(places, weights, last, places[last], weights[last])
        places[last], weights[last] = worst, lowest
    return count, rest


@entry
def nth_largest(weights: Floats, allowed: Mask, band: NDArray[np.uint8], bands: int, n: int) -> Floats:
    """Of the allowed items in each band, or -inf where they are fewer."""
    heaps, places = np.full((bands, n), -np.inf), np.zeros(n, np.intp)
    for item, weight in enumerate(weights):
        if weight > heaps[band[item], 0] and allowed[item]:
            _replace_top(places, heaps[band[item]], n, item, weight)
    return heaps[:, 0].copy()


@in_place
def _replace_top(places: Indices, weights: Floats, count: int, place: int, weight: float) -> None:
    at, child = 0, 1
    while child < count:
        child += child + 1 < count and weights[child + 1] < weights[child]
        if weights[child] >= weight:
            break
        places[at], weights[at] = places[child], weights[child]
        at, child = child, 2 * child + 1
    places[at], weights[at] = place, weight


@in_place
def _is_among(place: int, places: Indices) -> bool:
    found = False
    for each in places:
        found |= each == place
    return found


@inner
def _numbered_rows(rules: Rules, items: Indices) -> tuple[Indices, Indices, int]:
    """The new number of each row that matters, those rows, and how many cells these items have."""
    number, cells = np.empty(len(rules.lower), np.intp), 0
    for item in items:
        if item > WILDCARD:
            for k in range(rules.starts[item], rules.starts[item + 1]):
                number[rules.row[k]] = -1
                cells += 1
    rows, count = np.empty(cells + len(rules.demanding), np.intp), 0
    for r in rules.demanding:
        number[r], rows[count] = count, r
        count += 1
    for item in items:
        if item > WILDCARD:
            for k in range(rules.starts[item], rules.starts[item + 1]):
                if number[rules.row[k]] < 0:
                    number[rules.row[k]], rows[count] = count, rules.row[k]
                    count += 1
    return number, rows[:count], cells


@inner
def _row_bounds(row: Indices, value: Floats, limit: Floats, count: int) -> tuple[Floats, Indices]:
    """`Window.least` and `Window.breakable`."""
    least, adding = np.empty(len(limit)), np.zeros(len(limit), np.intp)
    for k, r in enumerate(row):
        least[r] = min(least[r], value[k]) if adding[r] else value[k]
        adding[r] += 1
    breakable, found = np.empty(len(limit), np.intp), 0
    for r in range(len(limit)):
        if adding[r] < count:
            least[r] = min(least[r], 0.0) if adding[r] else 0.0
        breakable[found] = r
        found += least[r] < 0 or limit[r] < 0
    return least, breakable[:found]
