"""Puts chosen items in their slots by the weights that they had before prices."""

import numpy as np

from combandit.service.learning.arrays import Floats, Indices
from combandit.solvers.native.jit import entry, inlined


@inlined
def _rank(values: Floats, place: int) -> int:
    """How many values come before this one, from the largest down. Equal ones keep their order."""
    rank = 0
    for other in range(len(values)):
        rank += values[other] > values[place] or (values[other] == values[place] and other < place)
    return rank


@entry
def order_by_effect(
    ordered: Indices,
    items: Indices,
    slots: Indices,
    effects: Floats,
    pinned: Indices,
    weights: Floats,
    in_play: Indices,
) -> bool:
    """In a copy of the items, give heavier ones the slots of larger effect. True if any has moved.

    The `pinned` stay. The `weights` are of the items `in_play`, or of all if that is empty.
    """
    free, count = np.empty(len(items), np.intp), 0
    weight, effect = np.empty(len(items)), np.empty(len(items))
    for place, item in enumerate(items):
        if item not in pinned:
            free[count], effect[count] = place, effects[slots[place]]
            weight[count] = weights[np.searchsorted(in_play, item) if len(in_play) else item]
            count += 1
    by_effect, has_moved = free.copy(), False
    for each in range(count):
        by_effect[_rank(effect[:count], each)] = free[each]
    for each in range(count):
        place = by_effect[_rank(weight[:count], each)]
        ordered[place] = items[free[each]]
        has_moved |= place != free[each]
    return has_moved


def warm_up() -> None:
    """Compile this function, or load it from Numba's disk cache."""
    numbers, places = np.ones(1), np.zeros(1, np.intp)
    order_by_effect(places, places, places, numbers, places, numbers, places)
