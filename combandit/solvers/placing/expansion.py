"""Slots under any rules, as a problem with one variable per item and slot, which any oracle can solve."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from combandit.solvers import limits
from combandit.solvers.errors import InvalidProblem, OutOfTime, out_of_time
from combandit.solvers.model.action_set import ActionSet
from combandit.solvers.model.kinds.shape import Shape
from combandit.solvers.model.program import Helpers
from combandit.solvers.model.rows import NO_ROWS, Rows
from combandit.solvers.oracle import Oracle
from combandit.solvers.placing.shortlist import Shortlist
from combandit.solvers.placing.slot_query import Placed, SlotQuery
from combandit.solvers.query import Answer, Indices, Query, Restriction

MOST_VARIABLES = 1_000_000


def fits(items: int, coefficients: int, slots: int) -> bool:
    return items * slots <= MOST_VARIABLES and coefficients * slots <= limits.COEFFICIENTS


def check_size(actions: ActionSet, slots: int) -> None:
    coefficients = len(actions.rows.value) + 2 * len(actions.apart.value)
    if not fits(int(np.count_nonzero(actions.active)), coefficients, slots):
        raise InvalidProblem(
            f"with rules such as these, or `escb`, items times `slots` may not pass "
            f"{MOST_VARIABLES:,}, nor the items in rules' scopes times `slots` {limits.COEFFICIENTS:,}"
        )


class Expansion:
    """Variable item × slots + slot says that the item is in the slot.

    With a shortlist, its places stand for the items. In the methods, `items` holds the item in each place.
    """

    def __init__(self, actions: ActionSet, slots: int, solver: str, bonus: bool) -> None:
        self._usable = actions.shape.usable
        self._shortlist = None if bonus else Shortlist.of(actions, slots)
        actions = self._shortlist.actions if self._shortlist else actions
        items = len(actions.ids)
        shape = _Expanded(actions, slots)
        blocks = [shape.rows, _spread(actions.rows, items, slots), *_for_neighbours(actions.apart, slots)]
        rows = Rows.stack(blocks).over(shape.usable).tightened()
        ids = [id_ for id_ in actions.ids for _ in range(slots)]
        expanded = replace(
            actions,
            kind="subset",
            ids=ids,
            index={},
            active=shape.usable,
            shape=shape,
            size=shape.largest,
            rows=rows,
            largest=shape.largest,
            slots=0,
            apart=NO_ROWS,
        )
        self._slots, self._size = slots, actions.size or 0
        self._oracle = Oracle(expanded, solver, bonus=bonus)

    def quick(self, request: SlotQuery) -> Placed | None:
        """The best action of the full size, if about a millisecond is enough to prove it."""
        if request.pinned_anywhere() or not self._oracle.fast:
            return None
        items, query = self._query(request)
        _, query.restriction = next(self._restrictions(request, items, [self._oracle.actions.largest]))
        answer = self._oracle.quick(query)
        return None if answer is None else self._placed(request, items, answer)

    def improve(
        self, request: SlotQuery, start: Placed | None, sizes: Sequence[int], deadline: float
    ) -> Placed | None:
        """The best action of one of these sizes, or None if there is none.

        If time runs out, that is the best so far, which may be `start`.
        """
        items, query = self._query(request)
        best, bound, proven = start, -math.inf, True
        for size, restriction in self._restrictions(request, items, sizes):
            try:
                if (seconds := deadline - time.monotonic()) <= 0:
                    raise OutOfTime
                hurried = replace(query, restriction=restriction, time_limit=seconds)
                answer = self._oracle.solve_for_size(hurried, size)
            except OutOfTime:
                bound, proven = math.inf, False
                break
            if answer is None:
                continue
            proven &= answer.optimal
            bound = max(bound, math.inf if answer.gap is None else answer.value + answer.gap)
            placed = self._placed(request, items, answer)
            if best is None or placed[0].value >= best[0].value:
                best = placed
        if best is None:
            if not proven:
                raise out_of_time(request.query.time_limit)
            return None
        gap = 0.0 if proven else max(bound - best[0].value, 0.0) if math.isfinite(bound) else None
        return replace(best[0], optimal=proven, gap=gap, short=len(best[1]) < self._size), best[1]

    def _query(self, request: SlotQuery) -> tuple[Indices, Query]:
        query, effects = request.query, request.effects
        items = self._shortlist.items(query) if self._shortlist else np.arange(len(query.weights))
        bonus = None if query.bonus is None else np.outer(query.bonus[items], effects**2).ravel()
        return items, Query(np.outer(query.weights[items], effects).ravel(), bonus)

    def _placed(self, request: SlotQuery, items: Indices, answer: Answer) -> Placed:
        places, slots = np.divmod(answer.items, self._slots)
        return request.place(list(zip(slots.tolist(), items[places].tolist(), strict=True)), answer)

    def _restrictions(
        self, request: SlotQuery, items: Indices, sizes: Sequence[int]
    ) -> Iterator[tuple[int, Restriction]]:
        """An oracle can pin only a variable, so an item pinned to no slot is tried in each."""
        restriction, anywhere = request.query.restriction, request.pinned_anywhere()
        offered = (restriction.allowed if restriction else self._usable)[items]
        first_cells = [self._slots * (items == item).argmax() for item in (*request.pins, *anywhere)]
        for size in sizes:
            free = request.free_slots(size)
            filled = np.zeros(self._slots, bool)
            filled[[*free, *request.pins.values()]] = True
            allowed = np.outer(offered, filled).ravel()
            for slots in permutations(free, len(anywhere)):
                pinned = np.add(first_cells, [*request.pins.values(), *slots]).astype(np.intp)
                yield size, Restriction(allowed, pinned)


class _Expanded(Shape):
    def __init__(self, actions: ActionSet, slots: int) -> None:
        self._actions, self._slots = actions, slots
        self.usable = np.repeat(actions.shape.usable, slots)
        self.largest = actions.size or min(actions.largest, slots)
        self.only_rows = actions.shape.only_rows
        cells = np.arange(len(self.usable))
        once = Rows.of(len(actions.ids), [(cells // slots, cells, 1)], upper=1)
        self.rows = Rows.stack([once, Rows.of(slots, [(cells % slots, cells, 1)], upper=1)])

    def arrange(self, items: Indices, ends: tuple[int, int] | None) -> Indices | None:
        fits = self.only_rows or self._actions.allows_set(items // self._slots, None, short=True)
        return items if fits else None

    def helpers(self) -> Helpers:
        helpers = self._actions.shape.helpers()
        return replace(helpers, rows=_spread(helpers.rows, len(self._actions.ids), self._slots))


def _for_neighbours(rows: Rows, slots: int) -> Iterator[Rows]:
    """The same rows once for every two neighbouring slots, over the variables of those two."""
    for slot in range(slots - 1) if len(rows) else ():
        terms = [(rows.row, rows.column * slots + each, rows.value) for each in (slot, slot + 1)]
        yield Rows.of(len(rows), terms, rows.lower, rows.upper, rows.names.tolist())


def _spread(rows: Rows, items: int, slots: int) -> Rows:
    """The same rows with each item replaced by the sum of its variables. Helpers stay after the items."""
    helper = rows.column >= items
    terms = [(rows.row[~helper], rows.column[~helper] * slots + s, rows.value[~helper]) for s in range(slots)]
    terms.append((rows.row[helper], rows.column[helper] + items * (slots - 1), rows.value[helper]))
    return Rows.of(len(rows), terms, rows.lower, rows.upper, rows.names.tolist())
