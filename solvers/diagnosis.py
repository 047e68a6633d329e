"""Why there is no action, and which items no action can hold."""

import time
from dataclasses import replace

import numpy as np

from combandit.solvers.action_set import ActionSet
from combandit.solvers.backends.auto import Auto
from combandit.solvers.errors import Infeasible
from combandit.solvers.methods.listed import Listed
from combandit.solvers.methods.top_k import TopK
from combandit.solvers.query import NO_ITEMS, Indices, Mask, Survey
from combandit.solvers.solver import Task

SIZE, PIN, EXCLUDE = "size", "pin", "exclude/only"
# Past this many edges, asking a MIP solver about each doubtful one would only use up the time.
PROBED_EDGES = 60
SWAP_CELLS = 4_000_000


def explain_conflict(actions: ActionSet, task: Task, seconds: float) -> Infeasible:
    """For a task with no action, find rules that cannot hold together, none of which can be left out."""
    task = replace(task, weights=np.zeros_like(task.weights), bonus=None, helper_weights=None)
    task.deadline = time.monotonic() + seconds
    suspects = _suspects(actions, task)
    dropped: set[str] = set()
    complete = True
    # Try to drop whole blocks and halve those that are needed: few solves when few of many rules conflict.
    blocks = [suspects] if suspects else []
    while blocks and task.seconds_left > 0:
        block = blocks.pop()
        possible = _possible_without(dropped.union(block), actions, task)
        if possible is False:
            dropped.update(block)
        elif len(block) > 1:
            blocks += [block[: len(block) // 2], block[len(block) // 2 :]]
        elif possible is None:
            complete = False
    conflict = tuple(name for name in suspects if name not in dropped)
    names = ", ".join(map(repr, conflict[:20])) + (f" and {len(conflict) - 20} more" if conflict[20:] else "")
    if not conflict:
        message = actions.shape.impossible(task.ends)
    elif conflict == (EXCLUDE,):
        message = f"after `exclude` and `only`, {actions.shape.impossible(task.ends)}"
    elif conflict == (SIZE,):
        message = f"no action is allowed: the items cannot make one of `size` {actions.size}"
    elif len(conflict) == 1:
        message = f"no action is allowed: {names} cannot be met; relax it"
    else:
        message = f"no action is allowed: {names} cannot hold together; relax one of them"
    if blocks or not complete:
        message += (
            " (the diagnosis is incomplete: time ran out, and fewer of these may be enough to conflict)"
        )
    return Infeasible(message, conflict)


def _suspects(actions: ActionSet, task: Task) -> list[str]:
    names = [SIZE] * (actions.size is not None) + list(actions.rows.names)
    if actions.has_helpers:
        names += list(actions.shape.helpers().rows.names)
    names += [PIN] * bool(len(task.pinned)) + [EXCLUDE] * bool((task.allowed != actions.shape.usable).any())
    return [name for name in dict.fromkeys(names) if name]


def _possible_without(names: set[str], actions: ActionSet, task: Task) -> bool | None:
    if SIZE in names:
        # A request may get a short action but never an empty one, whatever the size.
        task = replace(task, fewest=int(task.fewest < task.most), most=len(actions.ids))
    if PIN in names:
        task = replace(task, pinned=NO_ITEMS)
    if EXCLUDE in names:
        task = replace(task, allowed=actions.shape.usable)
    result = Auto(actions.without(names)).solve(task)
    return True if result.items is not None else False if result.proven else None


def survey_items(solver: Auto, action: Indices, deadline: float) -> Survey:
    """Starting from one action, look for actions that hold the other items."""
    actions = solver.actions
    possible, complete = actions.shape.reachable()
    method = solver.methods[0] if solver.methods else None
    largest = actions.largest
    if isinstance(method, Listed):
        possible, complete, largest = method.used, True, int((method.table >= 0).sum(axis=1).max())
    elif isinstance(method, TopK) and largest:
        complete = True
    elif actions.has_rules or not complete:
        complete = False
        if actions.kind not in ("path", "spanning_tree") or possible.sum() <= PROBED_EDGES:
            largest = _largest(solver, (time.monotonic() + deadline) / 2)
            possible, complete = _probe(solver, possible, action, deadline)
    unusable = [actions.ids[item] for item in np.flatnonzero(actions.active & ~possible)]
    return Survey(largest, unusable, complete)


def _largest(solver: Auto, deadline: float) -> int:
    actions = solver.actions
    if actions.size or actions.kind in ("path", "spanning_tree"):
        return actions.largest
    result = solver.solve(actions.task(actions.shape.usable.astype(float), deadline=deadline))
    return len(result.items) if result.proven and result.items is not None else actions.largest


def _probe(solver: Auto, possible: Mask, action: Indices, deadline: float) -> tuple[Mask, bool]:
    actions = solver.actions
    doubtful, possible = possible.copy(), possible.copy()
    worth_swapping = actions.shape.only_rows
    while True:
        doubtful[action] = False
        if worth_swapping:
            worth_swapping = _clear_by_swaps(actions, action, doubtful, deadline)
        if not doubtful.any():
            return possible, True
        if time.monotonic() >= deadline:
            return possible, False
        result = solver.solve(actions.task(doubtful.astype(float), deadline=deadline))
        if result.items is None or not doubtful[result.items].any():
            return (possible & ~doubtful, True) if result.proven else (possible, False)
        action = result.items


def _clear_by_swaps(actions: ActionSet, action: Indices, doubtful: Mask, deadline: float) -> bool:
    """Clear the items that can join the action or replace one of its items. Says whether there were any."""
    before = doubtful.sum()
    base = action if actions.size else np.append(action, -1)
    step = max(SWAP_CELLS // len(base), 1)
    for place in reversed(range(len(base))):
        waiting = np.flatnonzero(doubtful)
        for start in range(0, len(waiting), step):
            if time.monotonic() >= deadline:
                return False
            items = waiting[start : start + step]
            table = np.tile(base, (len(items), 1))
            table[:, place] = items
            doubtful[items[actions.obeyed_by(table)]] = False
    return bool(doubtful.sum() < before)
