"""Searches that read only some of the items must agree with a brute force over all that are allowed."""

from contextlib import suppress
from itertools import permutations

import numpy as np
import pytest

from combandit.solvers import Infeasible, Oracle, Query, among, compile_actions
from combandit.solvers.placing import bands, ranked_search
from combandit.solvers.placing.slot_query import SlotQuery
from combandit.solvers.query import Ceilings
from combandit.solvers.slots import SlotOracle
from combandit.solvers.spec import Item, Rule, SubsetActions

COUNT = 48
SLOTS = ["a", "b", "c"]
ORDERS = np.array(list(permutations(range(COUNT), len(SLOTS))))
# Each rule, and which rows of a table of its attributes obey it.
RULES = [
    ({"per": "brand", "max": 1}, lambda t: (np.diff(np.sort(t["brand"])) > 0).all(axis=1)),
    ({"sum": "price", "max": 60}, lambda t: t["price"].sum(axis=1) <= 60),
    ({"sum": "price", "min": 140, "max": 150}, lambda t: abs(t["price"].sum(axis=1) - 145) <= 5),
    ({"where": {"brand": 0}, "min": 1}, lambda t: (t["brand"] == 0).any(axis=1)),
    ({"sum": "balance", "max": -2}, lambda t: t["balance"].sum(axis=1) <= -2),
    ({"apart": "brand"}, lambda t: np.diff(t["brand"]).all(axis=1)),
]


class Case:
    """Three slots under two random rules. Dearer items tend to weigh more, so that budgets bind."""

    def __init__(self, seed, in_request=0):
        self.rng = rng = np.random.default_rng(seed)
        columns = {
            "brand": rng.permutation(COUNT) % 6,
            "price": rng.integers(1, 100, COUNT),
            "balance": rng.integers(-5, 6, COUNT),
        }
        items = [
            Item(id=str(i), attributes={name: int(column[i]) for name, column in columns.items()})
            for i in range(COUNT)
        ]
        rules, checks = zip(*(RULES[n] for n in rng.choice(len(RULES), 2, replace=False)), strict=True)
        rules = [Rule(**rule) for rule in rules]
        self.spec = SubsetActions(kind="subset", size=3, slots=SLOTS, rules=rules[in_request:])
        self.actions, self.request_rules = compile_actions(items, self.spec), rules[:in_request]
        table = {name: column[ORDERS] for name, column in columns.items()}
        self.orders = ORDERS[checks[0](table) & checks[1](table)]
        self.weights = rng.standard_normal(COUNT) + columns["price"] / 40 * (seed % 2)
        self.effects = rng.uniform(0.2, 1, 3)

    def best(self, allowed, pinned=(), pins=None):
        orders = self.orders[np.isin(self.orders, allowed).all(axis=1)]
        for item in pinned:
            orders = orders[(orders == item).any(axis=1)]
        for item, slot in (pins or {}).items():
            orders = orders[orders[:, slot] == item]
        return orders[(self.weights[orders] @ self.effects).argmax()].tolist() if len(orders) else None

    def pins(self, allowed):
        pinned = self.rng.choice(allowed, self.rng.integers(3), replace=False).tolist()
        return pinned, {item: int(self.rng.integers(3)) for item in pinned[1:]}


@pytest.mark.parametrize("seed", range(40))
def test_a_window_of_the_best_items_widens_until_it_proves_its_action(seed):
    case = Case(seed)
    oracle = SlotOracle(None, case.spec, Oracle(case.actions), "auto", bonus=False)
    for pinned, pins in (((), {}), case.pins(np.arange(COUNT))):
        if best := case.best(np.arange(COUNT), pinned, pins):
            query = Query(case.weights, None, case.actions.restrict(pin=list(map(str, pinned))), 10)
            answer, _ = oracle.solve(query, case.effects, pins)
            assert (answer.items.tolist(), answer.optimal) == (best, True)


@pytest.mark.parametrize("seed", range(60))
def test_candidates_get_the_best_action_among_them(seed):
    case = Case(seed, in_request=seed % 3)
    items = np.sort(case.rng.choice(COUNT, 30, replace=False))
    pinned, pins = case.pins(items)
    restriction = case.actions.restrict(
        only=list(map(str, items[::-1])), pin=list(map(str, pinned)), rules=case.request_rules
    )
    question = case.actions, Query(case.weights[items], None, restriction, 10, items), case.effects, pins
    quick = among.quick(*question)
    if best := case.best(items, pinned, pins):
        assert among.solve(*question[1:])[0].items.tolist() == best
        assert quick[0].items.tolist() == best if quick else len(restriction.part.apart)
        assert case.actions.allows(best, restriction)
    else:
        assert quick is None
        with suppress(Infeasible):
            assert among.solve(*question[1:])[0].short


def test_an_action_is_proven_under_a_ceiling_only_if_no_other_item_could_improve_it():
    proven = 0
    for seed in range(60):
        case = Case(seed)
        ranked = np.argsort(-case.weights)
        items, ceilings = np.sort(ranked[:20]), Ceilings(case.weights[ranked[20:21]], np.array([-np.inf]))
        query = Query(case.weights[items], items=items, ceilings=ceilings)
        if placed := among.quick(case.actions, query, case.effects, {}):
            assert placed[0].items.tolist() == case.best(np.arange(COUNT))
            proven += 1
    assert 10 < proven < 60


def test_the_best_few_of_each_price_prove_an_action_that_needs_cheap_items(monkeypatch):
    monkeypatch.setattr(bands, "BANDS", 6)
    monkeypatch.setattr(ranked_search, "_FEWEST_FOR_BANDS", 0)
    monkeypatch.setattr(ranked_search, "_NARROW_CELLS", 0)
    monkeypatch.setattr(ranked_search, "_CONTENDERS", (6, 12))
    banded = []
    search = ranked_search.search_among
    monkeypatch.setattr(ranked_search, "search_among", lambda *a: banded.append(search(*a)) or banded[-1])
    for seed in range(1, 180, 2):
        case = Case(seed)
        pinned, pins = case.pins(np.arange(COUNT)) if seed % 3 == 0 else ((), {})
        query = Query(case.weights, None, case.actions.restrict(pin=list(map(str, pinned))))
        placed = ranked_search.search_all(case.actions, SlotQuery(query, case.effects, pins))
        if placed and placed[0].optimal and not len(case.actions.apart):
            assert placed[0].items.tolist() == case.best(np.arange(COUNT), pinned, pins)
    assert sum(bool(placed and placed[0].optimal) for placed in banded) > 10
