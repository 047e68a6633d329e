"""Solves one problem that is stated by item ids, as `/solve` does."""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from combandit.solvers.compile import compile_actions
from combandit.solvers.errors import InvalidProblem, OutOfTime, Unsupported
from combandit.solvers.model.action_set import ActionSet
from combandit.solvers.model.catalogue import Catalogue
from combandit.solvers.oracle import Oracle
from combandit.solvers.query import Answer, Floats, Query
from combandit.solvers.slots import SlotOracle, check_slots, with_slot_size
from combandit.solvers.spec import Actions, Goal, Item


@dataclass(frozen=True)
class Solution:
    items: list[str]
    value: float
    optimal: bool
    gap: float | None
    solver: str
    goal: Goal


def solve_problem(
    items: Sequence[Item] | Catalogue | None,
    actions: Actions,
    weights: Mapping[str, float] | None = None,
    bonus: Mapping[str, float] | None = None,
    goal: Goal | None = None,
    solver: str = "auto",
    time_limit: float = 10.0,
) -> Solution:
    """Maximize Σ weights + √Σ bonus, or minimize Σ weights − √Σ bonus.

    A `model` without weights is solved for its own objective, and in its own sense unless `goal` is given.
    With `slots`, the best item comes first, as far as rules with `apart` allow.
    """
    if actions.kind == "path" and goal is None:
        raise InvalidProblem('a `path` must state its `goal`: "minimize" for costs, "maximize" for rewards')
    check_slots(actions)
    action_set = compile_actions(items, with_slot_size(actions))
    own = action_set.objective if weights is None else None
    if own and bonus is not None:
        raise InvalidProblem("`bonus` needs `weights`")
    goal = goal or (own.goal if own else "maximize")
    sign = -1.0 if goal == "minimize" else 1.0
    gains = own.weights if own else _by_position(action_set, weights or {}, "weights", required=True)
    bonuses = None if bonus is None else _by_position(action_set, bonus, "bonus", required=False)
    for id_, amount in (bonus or {}).items():
        if amount < 0:
            raise InvalidProblem(f"the `bonus` of item {id_!r} is negative")

    oracle = Oracle(action_set, solver, bonus=bonus is not None)
    helper_weights = sign * own.helper_weights if own and action_set.has_helpers else None
    query = Query(sign * gains, bonuses, time_limit=time_limit)
    if not len(action_set.apart):
        answer = oracle.solve(query, helper_weights)
    elif helper_weights is None:
        answer = _solve_apart(SlotOracle(None, actions, oracle, solver, bonus is not None), action_set, query)
    else:
        raise Unsupported("under a rule with `apart`, a model with helper variables needs `weights`")
    value = sign * answer.value
    if helper_weights is None:
        # Add the user's own numbers, which scaling would have rounded.
        value = math.fsum(gains[answer.items])
        value += 0 if bonuses is None else sign * math.sqrt(math.fsum(bonuses[answer.items]))
    sorts = actions.slots and not len(action_set.apart)
    order = np.argsort(-sign * gains[answer.items], kind="stable") if sorts else slice(None)
    chosen = [action_set.ids[item] for item in answer.items[order]]
    return Solution(
        chosen, value + (own.offset if own else 0.0), answer.optimal, answer.gap, answer.solver, goal
    )


def _solve_apart(oracle: SlotOracle, actions: ActionSet, query: Query) -> Answer:
    """Every slot is worth the same, so first find the best items, and then their best order."""
    deadline = time.monotonic() + query.time_limit
    answer, _ = oracle.solve(query, np.ones(actions.slots), {})
    chosen = actions.restrict(only=[actions.ids[item] for item in answer.items])
    # Positive weights keep a listed set from giving way to a smaller one.
    weights = np.zeros(len(actions.ids))
    weights[answer.items] = 1 + query.weights[answer.items].argsort().argsort()
    with suppress(OutOfTime):
        ordering = Query(weights, None, chosen, max(deadline - time.monotonic(), 0))
        ordered, _ = oracle.solve(ordering, np.linspace(1, 0.99, actions.slots), {})
        if len(ordered.items) == len(answer.items):
            return replace(answer, items=ordered.items)
    return answer


def _by_position(actions: ActionSet, numbers: Mapping[str, float], field: str, *, required: bool) -> Floats:
    for id_ in numbers:
        if id_ not in actions.index:
            raise InvalidProblem(f"`{field}` names {id_!r}, which is not one of the items")
    for id_, active in zip(actions.ids, actions.active, strict=True):
        if required and active and id_ not in numbers:
            raise InvalidProblem(f"`{field}` has no number for item {id_!r}; every item needs one")
    return np.array([numbers.get(id_, 0.0) for id_ in actions.ids], float)
