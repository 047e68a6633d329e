"""The best action among a few items of a catalogue, at a cost that does not grow with the catalogue.

These are `auto`'s methods for a query that has `items`, and its search for those few in a large catalogue.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from combandit.solvers.model.action_set import ActionSet, AmongCandidates
from combandit.solvers.model.by_item import ByItem
from combandit.solvers.oracle import Oracle
from combandit.solvers.placing.ranked_search import pins_by_place, search_all, search_among
from combandit.solvers.placing.slot_query import Placed, SlotQuery
from combandit.solvers.query import NO_ITEMS, Ceilings, Floats, Query
from combandit.solvers.slots import SlotOracle
from combandit.solvers.spec import SubsetActions

LARGEST_SEARCHED = 32
"""The ranked search suits actions of up to so many items."""
SMALL_CATALOGUE = 20_000
"""Up to so many items, the oracle that a session has is quicker than building one for the candidates."""
_FEWEST_SEARCHED, _LARGEST_SEARCHED_FIRST = 2_500, 16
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
    by_place = isinstance(restriction, AmongCandidates) and restriction.has_own_rules
    ruled = (
        restriction.part
        if isinstance(restriction, AmongCandidates) and by_place
        else actions.under(restriction)
    )
    if (ceilings := query.ceilings) and not (ruled is actions and _has_row_of(ceilings, actions.by_item)):
        query = replace(query, ceilings=ceilings.flattened())
    effects = _EQUAL_EFFECTS[:size] if effects is None else effects
    placed = search_among(ruled.by_item, query, effects, pins, size, by_place=by_place)
    if placed is None or not placed[0].optimal:
        return None
    chosen = items.searchsorted(placed[0].items) if by_place else placed[0].items
    return placed if ruled.keeps_apart(chosen, placed[1]) else None


def beats_branching(actions: ActionSet) -> bool:
    """Whether `quick_of_all` is mostly quicker than a branch and bound over all the items."""
    return len(actions.ids) >= _FEWEST_SEARCHED and (actions.size or 0) <= _LARGEST_SEARCHED_FIRST


def quick_of_all(
    actions: ActionSet, query: Query, effects: Floats | None, pins: Mapping[int, int]
) -> Placed | None:
    """As `quick`, for a query that weighs the whole catalogue. It needs no oracle."""
    if query.bonus is not None or not is_searchable(actions):
        return None
    ruled = actions.under(query.restriction)
    effects = _EQUAL_EFFECTS[: actions.size] if effects is None else effects
    placed = search_all(ruled, SlotQuery(query, effects, pins))
    return placed if placed and placed[0].optimal and ruled.keeps_apart(placed[0].items, placed[1]) else None


def _has_row_of(ceilings: Ceilings, rules: ByItem) -> bool:
    """Ceilings may have been made for an earlier revision of the catalogue."""
    return 0 <= ceilings.row < len(rules.upper) and bool(rules.upper[ceilings.row] == ceilings.limit)


def pays(actions: ActionSet, query: Query) -> bool:
    """Whether `solve`, which builds an oracle for the candidates, beats the whole catalogue's oracle."""
    candidates, count = query.restriction, len(actions.ids)
    if query.items is None or not isinstance(candidates, AmongCandidates) or not actions.shape.only_rows:
        return False
    return candidates.has_own_rules or (count > SMALL_CATALOGUE and len(query.items) < _SMALL_SHARE * count)


def solve(query: Query, effects: Floats | None, pins: Mapping[int, int]) -> Placed:
    """The best action among a request's candidates that was found within the time limit."""
    candidates, bonus = query.restriction, query.bonus is not None
    assert isinstance(candidates, AmongCandidates)
    part = candidates.part
    oracle = Oracle(replace(part, rows=part.rows.tightened(), apart=part.apart.tightened()), bonus=bonus)
    own = Query(query.weights, query.bonus, candidates.by_place(), query.time_limit)
    if effects is None:
        answer, slots = oracle.solve(own), NO_ITEMS
    else:
        slotted = SlotOracle(None, _ANY_SUBSET, oracle, "auto", bonus)
        answer, slots = slotted.solve(own, effects, pins_by_place(pins, candidates.items))
    return replace(answer, items=candidates.items[answer.items]), slots
