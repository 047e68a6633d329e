"""Finds the items that no action can hold, and how large an action can be."""

import time
from collections.abc import Sequence

import numpy as np

from combandit.solvers.backends.auto import Auto
from combandit.solvers.methods.listed import Listed
from combandit.solvers.methods.top_k import TopK
from combandit.solvers.model.action_set import ActionSet
from combandit.solvers.model.kinds.graph import Graph
from combandit.solvers.query import Indices, Mask, Survey

# Each solve on a graph is slow and confirms few edges, so a larger graph is not probed.
PROBED_EDGES = 60
# Items, over all candidate actions: the most that a change has checked against the rules, and in one call.
SWAP_CELLS, CELLS_AT_ONCE = 1_000_000, 100_000
# In a much larger catalogue, the first actions are looked for among so many items.
SAMPLED_ITEMS = 500


class Surveyor:
    """Starting from one action, looks for actions that hold the other items."""

    def __init__(self, solver: Auto, action: Indices, deadline: float) -> None:
        self._solver, self._actions, self._deadline = solver, solver.actions, deadline
        self.found = [action]

    def run(self) -> Survey:
        actions, largest = self._actions, self._actions.largest
        possible, complete = actions.shape.reachable()
        method = next(iter(self._solver.methods), None)
        on_graph = isinstance(actions.shape, Graph)
        if isinstance(method, Listed):
            possible, complete, largest = method.used, True, int((method.table >= 0).sum(axis=1).max())
        elif isinstance(method, TopK) and largest:
            complete = True
        elif actions.has_rules or not complete:
            complete = False
            if not on_graph and not actions.size:
                largest = self._largest()
            if not on_graph or possible.sum() <= PROBED_EDGES:
                possible, complete = self._probe(possible)
        unusable = [actions.ids[item] for item in np.flatnonzero(actions.active & ~possible).tolist()]
        return Survey(largest, unusable, complete, self.found)

    def _most_of(self, items: Mask, deadline: float) -> tuple[int, bool]:
        """How many of these items one action was found to hold, and whether none holds more."""
        result = self._solver.solve(self._actions.task(items.astype(float), deadline=deadline))
        if result.items is None:
            return 0, False
        self.found.append(result.items)
        return int(items[result.items].sum()), result.proven

    def _largest(self) -> int:
        now = time.monotonic()
        size, proven = self._most_of(self._actions.shape.usable, now + (self._deadline - now) / 4)
        return size if proven else self._actions.largest

    def _probe(self, possible: Mask) -> tuple[Mask, bool]:
        """The items that may be in some action, and whether each of them is known to be."""
        actions, worth_swapping = self._actions, self._actions.shape.only_rows
        if worth_swapping and actions.size:
            alone = np.arange(len(possible))[:, None]
            possible = possible & ~actions.by_item.rule_out(alone, actions.size - 1)
        unconfirmed, has_lightest = possible.copy(), False
        while True:
            for action in self.found[-4:]:
                unconfirmed[action] = False
            worth_swapping = worth_swapping and self._confirm_by_swaps(self.found[-1], unconfirmed)
            now = time.monotonic()
            if not unconfirmed.any() or now >= self._deadline:
                return possible, not unconfirmed.any()
            if not has_lightest:
                has_lightest = True
                if (light := light_action(actions, self._deadline, lightest=True)) is not None:
                    self.found.append(light)
                    worth_swapping = True
                    continue
            # Any action that holds an unconfirmed item will do, so do not wait long for the best.
            held, proven = self._most_of(unconfirmed, now + (self._deadline - now) / 8)
            if not held and not proven:
                held, proven = self._most_of(unconfirmed, self._deadline)
            if not held:
                return (possible & ~unconfirmed, True) if proven else (possible, False)

    def _confirm_by_swaps(self, action: Indices, unconfirmed: Mask) -> bool:
        """Confirm the items that can stand alone, join the action or swap into it. True if any can."""
        before, wasted = unconfirmed.sum(), 0
        bases = [action] if self._actions.size else [np.array([-1]), np.append(action, -1)]
        for base in bases:
            step = max(CELLS_AT_ONCE // len(base), 1)
            for place in reversed(range(len(base))):
                waiting = np.flatnonzero(unconfirmed)
                for start in range(0, len(waiting), step):
                    if wasted > 8 * SWAP_CELLS or time.monotonic() >= self._deadline:
                        return False
                    items = waiting[start : start + step]
                    table = np.tile(base, (len(items), 1))
                    table[:, place] = items
                    confirmed = items[self._actions.obeyed_by(table)]
                    unconfirmed[confirmed] = False
                    wasted += 0 if len(confirmed) else table.size
        return bool(unconfirmed.sum() < before)


def light_action(actions: ActionSet, deadline: float, *, lightest: bool = False) -> Indices | None:
    """In a large catalogue, an action with much room for swaps: of a sample, or of the `lightest` items.

    The sample also makes it unlikely that the next change of an item is to one of this action's.
    """
    usable, count = np.flatnonzero(actions.shape.usable), max(SAMPLED_ITEMS, 4 * (actions.size or 0))
    if not (actions.size and actions.shape.only_rows) or len(usable) < 2 * count:
        return None
    loads, usable = actions.by_item.loads(), np.random.default_rng(0).permutation(usable)
    items = np.sort(usable[loads[usable].argsort(kind="stable")[:count]] if lightest else usable[:count])
    among, now = actions.among(items), time.monotonic()
    weights = -loads[items] / max(np.abs(loads[items]).max(), 1e-300)
    found = Auto(among).solve(among.task(weights, deadline=now + (deadline - now) / 8)).items
    return None if found is None or not actions.allows_set(items[found], None) else items[found]


def unusable_after(
    actions: ActionSet, moved: Indices, unusable: Indices, witnesses: Sequence[Indices], *, complete: bool
) -> Indices | None:
    """Carries a survey of subsets of one size over to `actions`, or gives None if that would take a solver.

    The `moved` items have entered play, left it, or count otherwise in the rules. Both lists rise.
    """
    rules, size = actions.by_item, actions.size or 0
    if (
        not witnesses
        or np.isin(moved, table := np.array(witnesses)).any()
        or not rules.obeyed_by(table).all()
    ):
        return None
    # The witnesses stand, and with them every other item that was usable.
    others, entering = np.setdiff1d(unusable, moved, assume_unique=True), moved[actions.active[moved]]
    hopeless = rules.rule_out(entering[:, None], size - 1)
    hopeful = entering[~hopeless]
    if len(hopeful) * (len(others) + table.size * size) > SWAP_CELLS:
        return None
    if size > 1 and len(others):
        # An unusable item can have become usable only beside one that has moved.
        pairs = np.column_stack([hopeful.repeat(len(others)), np.tile(others, len(hopeful))])
        if not rules.rule_out(pairs, size - 2).all():
            return None
    if complete and len(hopeful):
        swaps = np.broadcast_to(table[:, None], (len(hopeful), len(table), size, size)).copy()
        swaps[..., range(size), range(size)] = hopeful[:, None, None]
        if not rules.obeyed_by(swaps.reshape(-1, size)).reshape(len(hopeful), -1).any(axis=1).all():
            return None
    return np.insert(others, others.searchsorted(entering[hopeless]), entering[hopeless])
