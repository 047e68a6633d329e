import math
from itertools import combinations, permutations

import numpy as np
import pytest
from pydantic import TypeAdapter

from combandit.solvers import Actions, Infeasible, InvalidProblem, Item, Oracle, Query, compile_actions
from combandit.solvers.placing.ranked_search import search_rows
from combandit.solvers.placing.shortlist import Shortlist
from combandit.solvers.slots import SlotOracle, with_slot_size

ITEMS = 8
SLOTS = ["a", "b", "c"]
MODEL = """Maximize
 obj: i0
Subject To
 fee: i0 + i1 + i2 - 3 open <= 0
 budget: 2 i0 + 3 i1 + i2 + 4 i3 + 2 i4 + 5 i5 + i6 + 3 i7 + 2 open <= 9
Binaries
 i0 i1 i2 i3 i4 i5 i6 i7 open
End
"""
SHAPES = {
    "top-k": {"kind": "subset"},
    "fewer items than slots": {"kind": "subset", "size": 2, "rules": [{"sum": "price", "max": 0.9}]},
    "caps": {"kind": "subset", "rules": [{"per": "brand", "max": 1}]},
    "quota": {"kind": "subset", "rules": [{"per": "brand", "max": 2}, {"where": {"brand": 0}, "min": 1}]},
    "budget": {"kind": "subset", "rules": [{"sum": "price", "max": 1.2}]},
    "mixed": {
        "kind": "subset",
        "rules": [
            {"sum": "price", "min": 1.0, "max": 1.6},
            {"per": "brand", "max": 2},
            {"terms": {"i0": 1, "i1": -1}, "max": 0},
            {"items": ["i2", "i3", "i4"], "min": 1},
        ],
    },
    "matching": {"kind": "matching"},
    "sets": {
        "kind": "sets",
        "sets": [
            ["i0", "i1", "i2"],
            ["i3", "i4"],
            ["i5"],
            ["i0", "i6", "i7"],
            ["i1", "i5"],
            ["i2", "i3", "i7"],
        ],
    },
    "model": {"kind": "model", "format": "lp", "text": MODEL},
}


def build(items, shape, solver="auto", bonus=False, slots=SLOTS):
    actions = with_slot_size(TypeAdapter(Actions).validate_python({**shape, "slots": slots}))
    action_set = compile_actions(items, actions)
    return action_set, SlotOracle(items, actions, Oracle(action_set, solver, bonus=bonus), solver, bonus)


def catalogue(rng):
    prices = rng.permutation([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.9]).tolist()
    return [
        Item(id=f"i{i}", attributes={"price": prices[i], "brand": i % 4, "from": i % 3, "to": i // 2})
        for i in range(ITEMS)
    ]


def worth(query, effects, items, slots):
    items, effects = list(items), effects[list(slots)]
    bonus = 0 if query.bonus is None else math.sqrt(query.bonus[items] @ effects**2)
    return query.weights[items] @ effects + bonus


def brute_force(action_set, query, effects, pins):
    values = {}
    for size in range(1, len(SLOTS) + 1):
        free = [slot for slot in range(len(SLOTS)) if slot not in pins.values()][: size - len(pins)]
        for chosen in combinations(range(ITEMS), size):
            if action_set.allows(chosen, query.restriction, short=query.restriction is not None):
                for order in permutations(item for item in chosen if item not in pins):
                    value = worth(query, effects, [*pins, *order], [*pins.values(), *free])
                    values.setdefault(size if action_set.size else 0, []).append(value)
    return max(values[max(values)]) if values else None


def random_request(rng, action_set, bonus):
    weights = rng.choice([rng.random(ITEMS), rng.normal(size=ITEMS), rng.integers(-1, 3, ITEMS)])
    scale = rng.choice([1e-6, 1, 1e6])
    shuffled = rng.permutation(ITEMS).tolist()
    pinned, excluded = shuffled[: rng.choice([0, 0, 1, 2])], shuffled[2 : 2 + rng.choice([0, 0, 2, 6])]
    pins = {item: slot for item, slot in zip(pinned, rng.permutation(3).tolist()) if rng.random() < 0.5}  # noqa: B905
    restriction = action_set.restrict([f"i{i}" for i in excluded], pin=[f"i{i}" for i in pinned])
    query = Query(
        scale * weights, scale**2 * rng.random(ITEMS) if bonus else None, restriction, time_limit=10
    )
    return query, rng.uniform(0.1, 1, len(SLOTS)), pins, scale


@pytest.mark.parametrize(
    ("solver", "bonus", "requests"), [("auto", False, 40), ("ortools-mip", False, 6), ("auto", True, 5)]
)
@pytest.mark.parametrize("shape", SHAPES)
def test_agrees_with_brute_force(shape, solver, bonus, requests):
    rng = np.random.default_rng(list(SHAPES).index(shape))
    for _ in range(3):
        action_set, oracle = build(catalogue(rng), SHAPES[shape], solver, bonus)
        for _ in range(requests):
            query, effects, pins, scale = random_request(rng, action_set, bonus)
            best = brute_force(action_set, query, effects, pins)
            if best is None:
                assert oracle.quick(query, effects, pins) is None
                with pytest.raises(Infeasible):
                    oracle.solve(query, effects, pins)
                continue
            for placed in filter(
                None, [oracle.quick(query, effects, pins), oracle.solve(query, effects, pins)]
            ):
                answer, slots = placed
                assert action_set.allows(answer.items, query.restriction, short=answer.short)
                assert answer.short == (len(slots) < (action_set.size or 0))
                assert slots.tolist() == sorted(set(slots.tolist()))
                assert pins.items() <= dict(zip(answer.items.tolist(), slots.tolist(), strict=True)).items()
                assert answer.optimal
                assert answer.value == pytest.approx(best, abs=1e-6 * scale)
                assert worth(query, effects, answer.items, slots) == pytest.approx(best, abs=1e-6 * scale)


@pytest.mark.parametrize("solver", ["auto", "ortools-mip", "pulp", "enumerate"])
def test_under_a_budget_the_best_set_is_not_the_best_once_sorted(solver):
    items = [
        Item(id=id_, attributes={"price": price}) for id_, price in zip("wxyz", [9, 1, 5, 5], strict=True)
    ]
    shape = {"kind": "subset", "rules": [{"sum": "price", "max": 10}]}
    _, oracle = build(items, shape, solver, slots=["small", "large"])
    answer, _ = oracle.solve(Query(np.array([10.0, 1, 6, 6]), time_limit=10), np.array([0.2, 1]), {})
    assert answer.items.tolist() == [1, 0]
    assert answer.value == pytest.approx(10.2)


def test_the_search_and_the_reduction_agree_on_a_real_carousel():
    rng = np.random.default_rng(0)
    prices = rng.uniform(5, 100, 60).round(2)
    items = [Item(id=f"i{i}", attributes={"price": p, "brand": i % 9}) for i, p in enumerate(prices.tolist())]
    shape = {"kind": "subset", "rules": [{"sum": "price", "max": 200}, {"per": "brand", "max": 1}]}
    oracles = [build(items, shape, solver, slots=list("abcdef"))[1] for solver in ("auto", "ortools-mip")]
    for _ in range(5):
        query, effects = Query(rng.random(60) + prices / 100, time_limit=10), rng.uniform(0.2, 1, 6)
        searched, reduced = (oracle.solve(query, effects, {})[0] for oracle in oracles)
        assert searched.solver == "ranked-search"
        assert searched.value == pytest.approx(reduced.value)


def test_out_of_time_the_answer_is_allowed_but_not_called_optimal():
    action_set, oracle = build(catalogue(np.random.default_rng(0)), SHAPES["matching"])
    answer, _ = oracle.solve(Query(np.arange(8.0), time_limit=2e-7), np.array([1, 0.5, 0.2]), {})
    assert action_set.allows(answer.items)
    assert not answer.optimal


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ({"kind": "subset", "size": 4}, "4 items, but there are only 3 `slots`"),
        ({"kind": "sets", "sets": [["i0", "i1", "i2", "i3"]]}, "4 items, but there are only 3 `slots`"),
        ({"kind": "path", "source": 1, "target": 3}, "`path` cannot be put in `slots`"),
    ],
)
def test_refuses_slots_that_make_no_sense(shape, cause):
    with pytest.raises(InvalidProblem, match=cause):
        build(catalogue(np.random.default_rng(0)), shape)


@pytest.mark.parametrize("seed", range(6))
def test_a_shortlist_of_alike_items_loses_nothing(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    items = [
        Item(
            id=f"i{n}",
            attributes={"brand": int(rng.integers(3)), "size": int(rng.integers(1, 3))},
            retired=n < 2,
        )
        for n in range(70)
    ]
    shape = {"kind": "subset", "rules": [{"apart": "brand"}, {"sum": "size", "max": 5}]}
    actions, short = build(items, shape)
    assert Shortlist.of(actions, len(SLOTS))
    monkeypatch.setattr(Shortlist, "of", lambda *_: None)
    _, whole = build(items, shape)
    for pin, pins in (([], {}), (["i5"], {}), (["i6"], {6: 1})):
        weights = rng.random(70) + [item.attributes["brand"] == 0 for item in items]
        restriction = actions.restrict(exclude=[f"i{n}" for n in rng.integers(10, 70, 30)], pin=pin)
        question = Query(weights, None, restriction, 30), rng.uniform(0.2, 1, 3), pins
        found, best = short.solve(*question)[0], whole.solve(*question)[0]
        assert (found.items.tolist(), found.optimal) == (best.items.tolist(), True)


@pytest.mark.parametrize("shape", ["top-k", "fewer items than slots", "caps", "quota", "budget", "mixed"])
def test_a_search_of_many_rows_agrees_with_brute_force(shape):
    rng = np.random.default_rng(5)
    action_set, _ = build(catalogue(rng), SHAPES[shape])
    weights, effects = rng.normal(size=(12, ITEMS)), np.array([0.4, 1.0, 0.7])
    for row, items in zip(weights, search_rows(action_set, weights, effects), strict=True):
        assert action_set.allows(items)
        found = worth(Query(row), effects, items, range(len(items)))
        assert found == pytest.approx(brute_force(action_set, Query(row), effects, {}))
