"""Runs the compiled search for slots under any linear rules, and checks what it finds."""

from collections.abc import Mapping
from functools import cache
from types import ModuleType

import numpy as np

from combandit.solvers.model.action_set import ActionSet
from combandit.solvers.model.by_item import ByItem
from combandit.solvers.placing.bands import bands_of
from combandit.solvers.placing.slot_query import Placed, SlotQuery
from combandit.solvers.query import NO_ITEMS, Answer, Ceilings, Floats, Indices, Mask, Query, Restriction

NAME = "ranked-search"
_QUICK_STEPS = 100_000
_QUICK_CELLS = 12_500
"""Items in the widest window, times slots. With `_QUICK_STEPS`, that takes about a millisecond."""
_NARROW_CELLS = 150
_STEPS_PER_ROW = 8_000
_CELLS_PER_ROW = 1_500
"""With `_STEPS_PER_ROW`, that takes about a tenth of a millisecond."""
_FEWEST_FOR_BANDS = 2_500
_CONTENDERS = (192, 1_536)
_ALL_ALLOWED: Mask = np.empty(0, bool)
_NO_OTHER_ITEMS = Ceilings(np.array([-np.inf]), np.array([-np.inf]))


@cache
def _native() -> ModuleType:
    """Imported late, because it loads Numba and `import combandit.solvers` must not."""
    from combandit.solvers.native import ranked

    return ranked


def search_all(actions: ActionSet, request: SlotQuery, steps: int | None = None) -> Placed | None:
    """The best full action that was found within so many `steps`, or by default in about a millisecond."""
    query, rules, size = request.query, actions.by_item, actions.size or actions.slots
    allowed = actions.shape.usable if query.restriction is None else query.restriction.allowed
    if len(allowed) < _FEWEST_FOR_BANDS:
        return _search(rules, request, size, allowed, NO_ITEMS, steps)
    placed = _search(rules, request, size, allowed, NO_ITEMS, widest=_NARROW_CELLS)
    weights = np.ascontiguousarray(query.weights, float)
    for contenders in _CONTENDERS:
        if (placed and placed[0].optimal) or not np.isfinite(weights).all():
            return placed
        bands = bands_of(actions)
        ceilings = bands.ceilings(weights, allowed, contenders)
        listed = allowed & (weights > ceilings.weights[bands.of_item])
        listed[[*request.pins, *request.pinned_anywhere()]] = True
        items = np.flatnonzero(listed)
        shortlist = Query(weights[items], None, query.restriction, items=items, ceilings=ceilings)
        placed = search_among(rules, shortlist, request.effects, request.pins, size)
    if (placed and placed[0].optimal) or steps is None:
        return placed
    return _search(rules, request, size, allowed, NO_ITEMS, steps)


def search_rows(actions: ActionSet, weights: Floats, effects: Floats) -> list[list[int] | None]:
    """For each row of `weights`, the best full action in slot order, if a short search proves one."""
    native, rules, usable, size = _native(), actions.by_item, actions.shape.usable, actions.size or 0
    slots = sorted(range(size), key=effects.item, reverse=True)
    chosen, found = np.zeros((len(weights), size), np.intp), np.empty(len(weights), np.intp)
    offer = (np.ascontiguousarray(weights, float), NO_ITEMS, usable, *_NO_OTHER_ITEMS[:3], NO_ITEMS, NO_ITEMS)
    effort = (_STEPS_PER_ROW, _CELLS_PER_ROW // size)
    native.best_ranked(*rules, *offer, effects.take(slots), *effort, chosen, found)
    table = chosen.take(sorted(range(size), key=slots.__getitem__), axis=1)
    checks = zip(found.tolist(), rules.obeyed_by(table).tolist(), usable.take(table).tolist(), strict=True)
    return [
        items if verdict == native.BEST and obeys and all(are_usable) and len(set(items)) == size else None
        for items, (verdict, obeys, are_usable) in zip(table.tolist(), checks, strict=True)
    ]


def search_among(
    rules: ByItem,
    query: Query,
    effects: Floats,
    pins: Mapping[int, int],
    size: int,
    *,
    by_place: bool = False,
) -> Placed | None:
    """The best full action of `query.items` that was found in about a millisecond.

    The `rules` name items by their positions in the catalogue, or `by_place` among those.
    """
    items, restriction = query.items, query.restriction
    assert items is not None
    own = Query(query.weights, ceilings=query.ceilings)
    if restriction is not None and len(restriction.pinned):
        own.restriction = Restriction(_ALL_ALLOWED, items.searchsorted(restriction.pinned))
    request = SlotQuery(own, effects, pins_by_place(pins, items))
    if placed := _search(rules, request, size, _ALL_ALLOWED, NO_ITEMS if by_place else items):
        placed[0].items = items[placed[0].items]
    return placed


def pins_by_place(pins: Mapping[int, int], items: Indices) -> Mapping[int, int]:
    """With each item named by its place among these rising ones."""
    return {int(items.searchsorted(item)): slot for item, slot in pins.items()} if pins else pins


def _search(
    rules: ByItem,
    request: SlotQuery,
    size: int,
    allowed: Mask,
    items: Indices,
    steps: int | None = None,
    widest: int = _QUICK_CELLS,
) -> Placed | None:
    """The request and the answer name places in the weights. `items` has the item in each, or is empty."""
    query, native = request.query, _native()
    slots, needed = request.free_slots(size), request.pinned_anywhere()
    if len(slots) + len(request.pins) != size:
        return None
    chosen, found = np.empty((1, len(slots)), np.intp), np.empty(1, np.intp)
    native.best_ranked(
        *rules,
        np.ascontiguousarray(query.weights, float)[None],
        items,
        allowed,
        *(query.ceilings or _NO_OTHER_ITEMS)[:3],
        np.array(list(request.pins), np.intp) if request.pins else NO_ITEMS,
        np.array(needed, np.intp) if needed else NO_ITEMS,
        request.effects.take(slots),
        _QUICK_STEPS if steps is None else steps,
        widest // size if steps is None else len(query.weights),
        chosen,
        found,
    )
    if found.item() == native.NOTHING:
        return None
    optimal = found.item() == native.BEST
    placements = [*zip(slots, chosen[0].tolist(), strict=True), *((s, i) for i, s in request.pins.items())]
    answer = Answer(NO_ITEMS, 0.0, optimal, 0.0 if optimal else None, NAME)
    placed = request.place(placements, answer)
    places = placed[0].items
    distinct = set(places.tolist())
    fits = len(distinct) == size and distinct.issuperset(needed)
    fits = fits and (allowed is _ALL_ALLOWED or all(map(allowed.item, distinct)))
    return placed if fits and rules.obeyed_by((items[places] if len(items) else places)[None])[0] else None
