"""Listing the allowed actions, and choosing among them, against brute force."""

from itertools import chain, combinations

import numpy as np
import pytest
from pydantic import TypeAdapter

from combandit.solvers import Actions, Query, compile_actions
from combandit.solvers.methods.action_list import list_actions
from combandit.solvers.spec import Item, Rule


def compiled(attributes, **actions):
    items = [Item(id=f"i{n}", attributes=each) for n, each in enumerate(attributes)]
    return compile_actions(items, TypeAdapter(Actions).validate_python({"kind": "subset"} | actions))


@pytest.mark.parametrize("seed", range(12))
def test_the_list_and_its_best_agree_with_brute_force(seed):
    rng = np.random.default_rng(seed)
    part, price = rng.permutation(9) % 3, rng.integers(-3, 10, 9) / 10
    size, fewest = [None, 3, 4][seed % 3], seed % 2
    rules = [{"per": "part", "min": fewest, "max": 2}, {"sum": "price", "max": 1.5}]
    attributes = [{"part": f"p{a}", "price": float(b)} for a, b in zip(part, price, strict=True)]
    actions = compiled(attributes, size=size, rules=rules)
    every = chain.from_iterable(combinations(range(9), count) for count in ([size] if size else range(10)))
    allowed = [
        each
        for each in every
        if all(fewest <= (part[list(each)] == one).sum() <= 2 for one in range(3))
        and round(price[list(each)].sum(), 6) <= 1.5
    ]
    listed = list_actions(actions, 1_000)
    rows = [tuple(row[row >= 0].tolist()) for row in listed.table]
    assert sorted(rows) == sorted(allowed)

    weights, extras = rng.normal(size=9), rng.normal(size=len(rows))
    restriction = actions.restrict(exclude=["i0"], pin=["i1"], rules=[Rule(items=["i2", "i3"], max=1)])
    values = {
        row: weights[list(row)].sum() + extra
        for row, extra in zip(rows, extras, strict=True)
        if 0 not in row and 1 in row and not {2, 3} <= set(row)
    }
    answer = listed.best(Query(weights, None, restriction), extras)
    assert tuple(answer.items.tolist()) == max(values, key=values.get)


def test_many_parts_are_listed_in_any_order_and_too_many_actions_are_not():
    one_of_each = [{"per": "part", "min": 1, "max": 1}]
    interleaved = compiled([{"part": f"p{n % 12}"} for n in range(24)], rules=one_of_each)
    assert len(list_actions(interleaved, 5_000).table) == 2**12
    assert list_actions(interleaved, 4_000) is None
    assert list_actions(compiled([{}] * 1_000, size=10), 20_000) is None
