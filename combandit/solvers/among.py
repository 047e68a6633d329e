"""The best action among a few items of a catalogue, at a cost that does not grow with the catalogue.

These are `auto`'s methods for a query that has `items`.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from combandit.solvers.model.action_set import ActionSet, Candidates
from combandit.solvers.oracle import Oracle
from combandit.solvers.placing.ranked_search import ALL_ALLOWED, search
from combandit.solvers.placing.slot_query import Placed, SlotQuery
from combandit.solvers.query import NO_ITEMS, Floats, Indices, Query, Restriction
from combandit.solvers.slots import SlotOracle
from combandit.solvers.spec import SubsetActions

LARGEST_SEARCHED = 32
"""The ranked search suits actions of up to so many items."""
_SMALL_CATALOGUE = 4_000
_SMALL_SHARE = 1 / 8
_ANY_SUBSET = SubsetActions(kind="subset")
_EQUAL_EFFECTS = np.ones(LARGEST_SEARCHED)


def is_searchable(actions: ActionSet) -> bool:
    """Whether `quick` may have an answer."""
    return actions.shape.only_rows and 0 < (actions.size or 0) <= LARGEST_SEARCHED


def quick(actions: ActionSet, query: Query, effects: Floats | None, pins: Mapping[int, int]) -> Placed | None:
    """The answer, if about a millisecond is enough to prove it. Without slots, there are no `effects`."""
    items, restriction, size = query.items, query.restriction, actions.size or 0
    if items is None or query.bonus is not None or not is_searchable(actions):
        return None
    if isinstance(restriction, Candidates) and restriction.has_own_rules:
        actions, positions = restriction.part, NO_ITEMS
    else:
        actions, positions = actions.under(restriction), items
    own = Query(query.weights, ceiling=query.ceiling)
    if restriction is not None and len(restriction.pinned):
        own.restriction = Restriction(ALL_ALLOWED, items.searchsorted(restriction.pinned))
    request = SlotQuery(own, _EQUAL_EFFECTS[:size] if effects is None else effects, _by_place(pins, items))
    placed = search(actions.by_item, request, size, items=positions)
    if placed is None or not placed[0].optimal:
        return None
    places, placed[0].items = placed[0].items, items[placed[0].items]
    return placed if actions.keeps_apart(placed[0].items if len(positions) else places, placed[1]) else None


def pays(actions: ActionSet, query: Query) -> bool:
    """Whether `solve`, which builds an oracle for the candidates, beats the whole catalogue's oracle."""
    candidates, count = query.restriction, len(actions.ids)
    if query.items is None or not isinstance(candidates, Candidates) or not actions.shape.only_rows:
        return False
    return candidates.has_own_rules or (count > _SMALL_CATALOGUE and len(query.items) < _SMALL_SHARE * count)


def solve(query: Query, effects: Floats | None, pins: Mapping[int, int]) -> Placed:
    """The best action among a request's candidates that was found within the time limit."""
    candidates, bonus = query.restriction, query.bonus is not None
    assert isinstance(candidates, Candidates)
    part = candidates.part
    oracle = Oracle(replace(part, rows=part.rows.tightened(), apart=part.apart.tightened()), bonus=bonus)
    own = Query(query.weights, query.bonus, candidates.by_place(), query.time_limit)
    if effects is None:
        answer, slots = oracle.solve(own), NO_ITEMS
    else:
        slotted = SlotOracle(None, _ANY_SUBSET, oracle, "auto", bonus)
        answer, slots = slotted.solve(own, effects, _by_place(pins, candidates.items))
    return replace(answer, items=candidates.items[answer.items]), slots


def _by_place(pins: Mapping[int, int], items: Indices) -> Mapping[int, int]:
    return {int(items.searchsorted(item)): slot for item, slot in pins.items()} if pins else pins
