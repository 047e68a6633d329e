"""The best action when its items go into ordered slots, each of which multiplies an item's weight."""

import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace

import numpy as np

from combandit.solvers.diagnosis import explain_order
from combandit.solvers.errors import InvalidProblem, OutOfTime, SolverFailed
from combandit.solvers.model.kinds.sets import Sets
from combandit.solvers.model.rows import Rows
from combandit.solvers.oracle import REMEMBERED, Oracle
from combandit.solvers.placing.expansion import Expansion, check_size
from combandit.solvers.placing.listed_sets import ListedSets
from combandit.solvers.placing.ranked_search import search_all
from combandit.solvers.placing.reordering import reordered
from combandit.solvers.placing.slot_query import Placed, SlotQuery
from combandit.solvers.query import Answer, Floats, Query, Restriction
from combandit.solvers.spec import Actions, Item, Rule

# `quick` declines a problem with more items in listed sets than this, or more items to search.
_QUICK_CELLS = 50_000
_QUICK_ITEMS = 200_000
# A step of the search takes some 10 ns, so this spends about a quarter of the time limit.
_STEPS_PER_SECOND = 25_000_000


def with_slot_size(actions: Actions) -> Actions:
    """The actions, with one item for each slot if they give no `size`. Listed sets keep their lengths."""
    if not actions.slots:
        return actions
    slots = len(actions.slots)
    if actions.kind == "model":
        fills = Rule(name="fill the slots", min=slots, max=slots)
        return actions.model_copy(update={"rules": [*actions.rules, fills]})
    if actions.kind in ("subset", "matching") and getattr(actions, "size", None) is None:
        return actions.model_copy(update={"size": slots})
    return actions


class SlotOracle:
    """Maximizes Σ effect × weight + √Σ effect² × bonus. Any thread may call any method.

    An action with fewer items than slots fills the first slots, besides those that are pinned.
    """

    def __init__(
        self, items: Sequence[Item] | None, actions: Actions, oracle: Oracle, solver: str, bonus: bool
    ) -> None:
        check_slots(actions)
        self._solver, self._bonus = solver, bonus
        self._earlier: deque[Placed] = deque(maxlen=REMEMBERED)
        """Recent answers under `apart`, to fall back on when time runs out."""
        self._build(oracle)
        is_small = len(self._actions.ids) * self._actions.slots <= _QUICK_CELLS
        if self._needs_expansion or (self._expands and is_small):
            self._expansion()

    @property
    def _needs_expansion(self) -> bool:
        """The ranked search seldom leaves anything to the expansion, which is large and slow to build."""
        return self._expands and (self._apart or not self._searches)

    def _build(self, oracle: Oracle) -> None:
        self._oracle, self._actions = oracle, oracle.actions
        shape, slots = self._actions.shape, self._actions.slots
        self._apart = bool(len(self._actions.apart))
        self._sorting_is_exact = shape.only_rows and not self._bonus and _nested_counts(self._actions.rows)
        self._listed_sets = ListedSets(self._actions, shape) if isinstance(shape, Sets) else None
        self._own_methods = self._solver == "auto" and not self._bonus
        self._searches = self._own_methods and shape.only_rows and not self._sorting_is_exact
        self._expanded: Expansion | None = None
        self._expands = self._apart or not (
            self._sorting_is_exact or (self._listed_sets and self._own_methods)
        )
        if self._expands:
            check_size(self._actions, slots)

    def _expansion(self) -> Expansion:
        if self._expanded is None:
            self._expanded = Expansion(self._actions, self._actions.slots, self._solver, self._bonus)
        return self._expanded

    def under(self, restriction: Restriction | None) -> "SlotOracle":
        """The oracle for a request that may add rules. It is built once for each set of rules."""
        if (actions := self._actions.under(restriction)) is self._actions:
            return self
        oracle: SlotOracle | None = actions.oracles.get(self)
        if oracle is None:
            oracle = copy(self)
            oracle._build(self._oracle.under(restriction))
            if oracle._needs_expansion:
                oracle._expansion()
            actions.oracles[self] = oracle
        return oracle

    def survey(self, time_limit: float = 2.0) -> None:
        """Make sure that some action keeps its neighbours `apart`, and keep it to fall back on."""
        if self._apart:
            weights = np.random.default_rng(0).random(len(self._actions.ids))
            with suppress(OutOfTime):
                self.solve(Query(weights, time_limit=time_limit), np.ones(self._actions.slots), {})

    def quick(self, query: Query, effects: Floats, pins: Mapping[int, int]) -> Placed | None:
        """The answer if about a millisecond is enough to prove it. Otherwise None: call `solve`."""
        if (actions := self._actions.under(query.restriction)) is not self._actions:
            return (
                self.under(query.restriction).quick(query, effects, pins) if self in actions.oracles else None
            )
        request = SlotQuery(query.spread(len(actions.ids)), effects, pins)
        placed = self._quick_sorted(request)
        if placed is None or not self._apart:
            return placed
        found = self._kept_apart(request, placed)
        if found is None or found[0].value < placed[0].value:
            full = self._expanded and not (self._listed_sets or placed[0].short)
            found = self._expansion().quick(request) if full else None
        return found and self._checked(found)

    def _quick_sorted(self, request: SlotQuery) -> Placed | None:
        """The best action if neighbours did not matter."""
        if self._sorting_is_exact:
            answer = self._oracle.quick(request.query)
            return None if answer is None else request.sort(answer)
        if self._listed_sets and self._own_methods and self._listed_sets.cells <= _QUICK_CELLS:
            return self._best_listed(request, self._listed_sets)
        if self._searches and len(self._actions.ids) <= _QUICK_ITEMS:
            placed = search_all(self._actions, request)
            return placed if placed and placed[0].optimal else None
        return None

    def solve(self, query: Query, effects: Floats, pins: Mapping[int, int]) -> Placed:
        """The best action found within the time limit."""
        if (oracle := self.under(query.restriction)) is not self:
            return oracle.solve(query, effects, pins)
        deadline = time.monotonic() + query.time_limit
        request = SlotQuery(query.spread(len(self._actions.ids)), effects, pins)
        found, exact = self._solve_sorted(request)
        if self._apart:
            return self._checked(self._solve_apart(request, found, exact, deadline))
        if exact:
            return found
        if not self._expands:
            return found if found[0].optimal else (replace(found[0], gap=None), found[1])
        return self._expansion().improve(request, found, self._sizes(request, found), deadline) or found

    def _solve_sorted(self, request: SlotQuery) -> tuple[Placed, bool]:
        """A good action if neighbours did not matter, and whether it is proven the best of those."""
        query, found = request.query, None
        if self._searches:
            found = search_all(self._actions, request, int(_STEPS_PER_SECOND * query.time_limit))
        elif self._listed_sets and self._own_methods:
            found = self._best_listed(request, self._listed_sets)
        if found is not None:
            return found, found[0].optimal
        # The plain oracle also shortens the action, or explains why there is none.
        share = 0.5 if self._expands else 1.0
        found = request.sort(self._oracle.solve(replace(query, time_limit=share * query.time_limit)))
        return found, self._sorting_is_exact and found[0].optimal

    def _sizes(self, request: SlotQuery, found: Placed) -> list[int]:
        return list(self._listed_sets.allowed(request)) if self._listed_sets else [len(found[1])]

    def _solve_apart(self, request: SlotQuery, unordered: Placed, exact: bool, deadline: float) -> Placed:
        start = self._kept_apart(request, unordered)
        if exact and start and start[0].value >= unordered[0].value:
            return start
        start = start or self._earlier_answer(request, len(unordered[1]))
        found = self._expansion().improve(request, start, self._sizes(request, unordered), deadline)
        if request.query.restriction is not None and self._actions.size:
            for size in range(len(unordered[1]) - 1, max(len(request.pins), 1) - 1, -1):
                found = found or self._expansion().improve(request, None, [size], deadline)
        if found is None:
            raise explain_order(self._actions, request.query.restriction)
        return found

    def _kept_apart(self, request: SlotQuery, placed: Placed) -> Placed | None:
        if self._actions.keeps_apart(placed[0].items, placed[1]):
            return placed
        return reordered(self._actions, request, placed)

    def _earlier_answer(self, request: SlotQuery, size: int) -> Placed | None:
        wanted = {*request.free_slots(size), *request.pins.values()}
        for answer, slots in self._earlier.copy():
            held = dict(zip(answer.items.tolist(), slots.tolist(), strict=True))
            if (
                set(held.values()) == wanted
                and request.pins.items() <= held.items()
                and self._actions.allows(answer.items, request.query.restriction, short=True, slots=slots)
            ):
                earlier = replace(answer, solver="earlier-answer")
                return request.place([(slot, item) for item, slot in held.items()], earlier)
        return None

    def _checked(self, placed: Placed) -> Placed:
        if not self._actions.keeps_apart(placed[0].items, placed[1]):
            raise SolverFailed(f"solver {self._solver!r} answered with an order that breaks the rules")
        self._earlier.append(placed)
        return placed

    def _best_listed(self, request: SlotQuery, sets: ListedSets) -> Placed | None:
        items = sets.best(request)
        if items is None or not self._actions.allows_set(items, request.query.restriction):
            return None
        return request.sort(Answer(items, 0.0, True, 0.0, "listed-sets"))


def check_slots(actions: Actions) -> None:
    """Refuse actions that cannot be put in their slots."""
    if not (slots := len(actions.slots or ())):
        return
    if actions.kind in ("path", "spanning_tree"):
        raise InvalidProblem(f"the items of a `{actions.kind}` cannot be put in `slots`; leave them out")
    longest = max(map(len, actions.sets)) if actions.kind == "sets" else getattr(actions, "size", None) or 0
    if longest > slots:
        raise InvalidProblem(f"an action has {longest} items, but there are only {slots} `slots`")


def _nested_counts(rows: Rows) -> bool:
    """Whether the rules only count items, in groups that are nested or disjoint.

    The actions of one size are then the bases of a matroid, where the best set also has the best first item,
    the best second item and so on. So it stays best whatever the slots' effects.
    """
    if not rows.counting.all():
        return False
    if np.bincount(rows.column).max(initial=0) <= 1:
        return True
    parent = np.full(rows.column.max(initial=0) + 1, -1)
    for row in np.argsort(-np.diff(rows.starts)).tolist():
        members = rows.column[rows.starts[row] : rows.starts[row + 1]]
        if (parent[members] != parent[members[:1]]).any():
            return False
        parent[members] = row
    return True
