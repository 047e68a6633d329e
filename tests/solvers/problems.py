"""Short ways to state a problem."""

import numpy as np
from pydantic import TypeAdapter

from combandit.solvers import Actions, Item, Oracle, Query, compile_actions, solve_problem

SOLVERS = ["auto", "ortools-mip", "pulp", "enumerate"]

actions_of = TypeAdapter(Actions).validate_python


def items_of(attributes):
    """From a count, a list of attributes, or attributes by id. `None` stands for a retired item."""
    if isinstance(attributes, int):
        attributes = [{}] * attributes
    pairs = attributes.items() if isinstance(attributes, dict) else enumerate(attributes)
    return [Item(id=str(id_), attributes=values or {}, retired=values is None) for id_, values in pairs]


def edges(*ends):
    return [{"from": tail, "to": head} for tail, head in ends]


def action_set(attributes, kind="subset", *, fresh=True, **fields):
    items = None if attributes is None else items_of(attributes)
    return compile_actions(items, actions_of({"kind": kind, **fields}), fresh=fresh)


def oracle_of(attributes, kind="subset", *, solver="auto", bonus=False, **fields):
    return Oracle(action_set(attributes, kind, **fields), solver, bonus=bonus)


def ask(oracle, weights, bonus=None, time_limit=30, **limits):
    bonus = None if bonus is None else np.array(bonus, float)
    return oracle.solve(Query(np.array(weights, float), bonus, oracle.actions.restrict(**limits), time_limit))


def solve_model(text, format_="lp", **options):
    return solve_problem(None, actions_of({"kind": "model", "format": format_, "text": text}), **options)


def market_split(rows=7, count=60):
    """Items and rules that some action obeys, but none that a solver finds in seconds."""
    rng = np.random.default_rng(0)
    table = rng.integers(1, 100, (count, rows))
    totals = table[rng.random(count) < 0.5].sum(axis=0).tolist()
    items = [{f"a{row}": amount for row, amount in enumerate(amounts)} for amounts in table.tolist()]
    return items, [{"sum": f"a{row}", "min": total, "max": total} for row, total in enumerate(totals)]
