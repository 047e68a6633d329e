"""`/what-if`, and how sure `/best` is."""

from itertools import combinations, permutations

import numpy as np
import pytest

from benchmarks import what_if as benchmark
from combandit.service.reports import outlook
from tests.support.api import document, ok, refused

RATES = {"i0": 0.05, "i1": 0.15, "i2": 0.4, "i3": 0.25, "i4": 0.6, "i5": 0.8}
BUDGET = {"kind": "subset", "size": 2, "rules": [{"name": "budget", "sum": "price", "max": 8}]}


@pytest.fixture
def api(sqlite_api):
    return sqlite_api


def teach(api, rounds=100, rates=RATES, **fields):
    rng = np.random.default_rng(0)
    requests = [{"session": "s", "only": [item], **fields} for _ in range(rounds) for item in rates]
    reports = [
        {"decision": each["decision"], "rewards": {item: int(rng.random() < rates[item])}}
        for each in ok(api.post("/select/batch", requests=requests))["results"]
        for item in each["items"]
    ]
    ok(api.post("/observe/batch", requests=reports))


def ask(api, **fields):
    return api.post("/sessions/s/what-if", **fields)


@pytest.mark.parametrize("policy", ["auto", "escb"])
def test_answers_equal_a_search_over_the_estimates(api, policy):
    api.create(actions=BUDGET, policy={"name": policy})
    teach(api)
    estimates = {name: item["estimate"] for name, item in api.items().items()}
    before = api.get()

    def best_of(allowed, size=2):
        return max(
            (sum(map(estimates.get, each)), each) for each in combinations(RATES, size) if allowed(each)
        )

    def affordable(items):
        return sum(int(item[1]) + 1 for item in items) <= 8

    today = best_of(affordable)[0]
    for fields, (value, items) in [
        ({}, best_of(affordable)),
        ({"actions": {"rules": []}}, best_of(lambda _: True)),
        ({"actions": {"size": 3}}, best_of(affordable, 3)),
        ({"pin": ["i0"]}, best_of(lambda each: affordable(each) and "i0" in each)),
        ({"actions": {"rules": []}, "exclude": ["i5"]}, best_of(lambda each: "i5" not in each)),
        ({"where": {"brand": "b0"}}, best_of(lambda each: each == ("i0", "i3"))),
    ]:
        answer = ok(ask(api, **fields))
        assert sorted(answer["items"]) == list(items)
        assert (answer["value"], answer["difference"]) == pytest.approx((value, value - today))
        assert answer["difference_interval"][0] <= answer["difference"] <= answer["difference_interval"][1]
        assert answer["today"].items() <= api.get("/best").items()
    assert ok(ask(api))["difference_interval"] == [0, 0]
    assert ok(ask(api, actions={"rules": []}))["difference_interval"][0] > 0
    assert api.get() == before


def test_slots_count_by_their_effects(api):
    effects = {"top": 1, "side": 0.5}
    items = [{"id": name, "prior": {"mean": rate, "strength": 1000}} for name, rate in RATES.items()]
    api.create(items=items, actions={"kind": "subset", "slots": list(effects)}, slot_effects=effects)
    best = max(RATES[top] + RATES[side] / 2 for top, side in permutations(RATES, 2))
    pinned = ok(ask(api, pin=[{"item": "i0", "slot": "top"}]))
    assert dict(zip(pinned["slots"], pinned["items"], strict=True)) == {"top": "i0", "side": "i5"}
    assert pinned["difference"] == pytest.approx(0.05 + 0.8 / 2 - best)
    assert ok(ask(api, actions={"slots": ["side"]}))["value"] == pytest.approx(0.4)
    refused(ask(api, actions={"slots": ["top", "footer"]}), 422, "own slots")
    refused(ask(api, actions={"slots": []}), 422, "own slots")


def test_both_sides_are_for_the_context(api):
    api.create(size=1, features={"device": "categorical"})
    for _ in range(2):
        teach(api, 50, context={"device": "phone"})
        teach(api, 50, dict(zip(RATES, reversed(RATES.values()), strict=True)), context={"device": "tv"})
    answer = ok(ask(api, context={"device": "tv"}, pin=["i5"]))
    assert answer["today"]["items"] == api.get("/best", context='{"device": "tv"}')["items"] == ["i0"]
    assert answer["difference_interval"][1] < -0.3


def test_a_rule_that_bans_untried_items_may_cost_something(api):
    api.create(actions={"kind": "subset", "size": 1, "rules": [{"items": ["i5"], "max": 0}]})
    teach(api, rates={"i0": 0.1, "i1": 0.5, "i2": 0.2, "i3": 0.45, "i4": 0.3})
    answer = ok(ask(api, actions={"rules": []}))
    assert answer["difference"] == 0 < 0.05 < answer["difference_interval"][1]


def test_bad_questions_are_refused_by_their_cause(api):
    api.create(actions=BUDGET)
    refused(ask(api, pin=["i4", "i5"]), 409, "budget")
    refused(ask(api, pin=["nothing"]), 422, "nothing")
    refused(ask(api, actions={"size": 5}), 422, "budget")
    refused(ask(api, actions={"rules": [{"sum": "prise", "max": 1}]}), 422, "prise")
    refused(ask(api, context={"device": "tv"}), 422, "device")
    refused(ask(api, unit="v"), 422, "unit")
    refused(api.post("/sessions/other/what-if"), 404)


def test_little_is_left_to_gain_once_the_best_stands_out(api):
    api.create()
    assert api.get("/best")["left_to_gain"] > 0.5
    teach(api, 5)
    early = api.get("/best")
    teach(api, 300)
    late = api.get("/best")
    assert late["left_to_gain"] < 0.01 < 0.1 < early["left_to_gain"]
    assert early["interval"][0] < late["interval"][0] < 1.4 < late["interval"][1]


def test_silence_does_not_show_that_clicks_are_rarer_than_it_can(api):
    api.create(size=1)
    teach(api, 20, dict.fromkeys(RATES, 0))
    best = api.get("/best")
    # By the rule of three, 120 showings without a click leave a rate of 3 in 120 possible.
    assert best["interval"][0] <= best["value"] < 3 / 120 < best["interval"][1] < 3 / 20
    assert best["left_to_gain"] > 0.01


def test_the_bound_is_drawn_once_for_each_state_of_knowledge(api, monkeypatch):
    calls = []
    monkeypatch.setattr(outlook.Outlook, "left_to_gain", lambda *_: calls.append(1) or len(calls))
    api.create(half_life=3_600)
    assert [api.get("/best")["left_to_gain"] for _ in range(2)] == [1, 1]
    teach(api, 1)
    assert api.get("/best")["left_to_gain"] == 2
    api.wait(600)
    assert api.get("/best")["left_to_gain"] == 3


def test_asking_leaves_a_seeded_sessions_draws_alone(api):
    for name in ("s", "twin"):
        ok(api.post("/sessions", **document(count=30, id=name, seed=5, actions=BUDGET)), 201)
    for _ in range(8):
        api.get("/best")
        ok(ask(api, actions={"rules": []}))
        chosen = [api.select(name) for name in ("s", "twin")]
        assert chosen[0]["items"] == chosen[1]["items"]
        for each in chosen:
            api.observe(each, {each["items"][0]: 1}, close=True)


@pytest.mark.parametrize("count", [5, 25, 79])
def test_a_bound_from_few_draws_holds_as_often_as_it_says(count):
    draws = np.random.default_rng(0).normal(size=(2_000, count + 1))
    held = np.mean([row[0] <= outlook.upper_bound(row[1:], 0.95) for row in draws])
    assert 0.935 < held < 0.975


@pytest.mark.parametrize("world", benchmark.WORLDS)
def test_intervals_hold_in_simulated_runs(world, monkeypatch):
    monkeypatch.setattr(outlook, "DRAWING_TIME", 60)
    monkeypatch.setattr(benchmark, "MOMENTS", {"early": 100, "late": 600})
    held = benchmark.measure(benchmark.WORLDS[world], 10)[:, : len(benchmark.CLAIMS)]
    assert held.mean() >= 0.9
