"""Runs the compiled search for slots under any linear rules, and checks what it finds."""

from functools import cache
from types import ModuleType

import numpy as np

from combandit.solvers.model.by_item import ByItem
from combandit.solvers.placing.slot_query import Placed, SlotQuery
from combandit.solvers.query import NO_ITEMS, Answer, Indices, Mask

QUICK_STEPS = 100_000
QUICK_CELLS = 12_500
"""Items in the widest window, times slots. With `QUICK_STEPS`, that takes about a millisecond."""
ALL_ALLOWED: Mask = np.empty(0, bool)


@cache
def _native() -> ModuleType:
    """Imported late, because it loads Numba and `import combandit.solvers` must not."""
    from combandit.solvers.native import ranked

    return ranked


def search(
    rules: ByItem,
    request: SlotQuery,
    size: int,
    allowed: Mask = ALL_ALLOWED,
    items: Indices = NO_ITEMS,
    steps: int | None = None,
) -> Placed | None:
    """The best action of this size that was found within so many `steps`, or by default quickly.

    The request and the answer name places in the weights. Where those are not the items of the `rules`,
    `items` has the item in each place.
    """
    query, native = request.query, _native()
    slots, needed = request.free_slots(size), request.pinned_anywhere()
    if len(slots) + len(request.pins) != size:
        return None
    chosen = np.empty(len(slots), np.intp)
    found = native.best_ranked(
        *rules,
        np.ascontiguousarray(query.weights, float),
        items,
        allowed,
        query.ceiling,
        np.array(list(request.pins), np.intp) if request.pins else NO_ITEMS,
        np.array(needed, np.intp) if needed else NO_ITEMS,
        request.effects.take(slots),
        QUICK_STEPS if steps is None else steps,
        QUICK_CELLS // size if steps is None else len(query.weights),
        chosen,
    )
    if found == native.NOTHING:
        return None
    optimal = found == native.BEST
    placements = [*zip(slots, chosen.tolist(), strict=True), *((s, i) for i, s in request.pins.items())]
    placed = request.place(
        placements, Answer(chosen, 0.0, optimal, 0.0 if optimal else None, "ranked-search")
    )
    places = placed[0].items
    distinct = set(places.tolist())
    fits = len(distinct) == size and distinct.issuperset(needed)
    fits = fits and (allowed is ALL_ALLOWED or all(map(allowed.item, distinct)))
    return placed if fits and rules.obeyed_by((items[places] if len(items) else places)[None])[0] else None
