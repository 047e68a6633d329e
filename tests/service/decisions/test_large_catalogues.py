"""Selects that weigh only some items of a large catalogue get the action that weighing all would give."""

import numpy as np
import pytest
from scipy import stats

from combandit.service.decisions import selecting, shortlists
from combandit.service.learning import screen, screening
from combandit.service.messages.decisions import SelectRequest
from combandit.solvers import among
from combandit.solvers.model.action_set import ActionSet
from combandit.solvers.placing.bands import bands_of
from combandit.solvers.query import NO_ITEMS, Query
from tests.support.api import ok, refused

COUNT = 8_100
PRICES = np.random.default_rng(0).integers(1, 100, COUNT).tolist()
RULES = [{"per": "brand", "max": 1}, {"sum": "price", "max": 120}]
PHONE = {"device": "phone"}


@pytest.fixture
def api(sqlite_api, monkeypatch):
    """A catalogue counts as large sooner, which keeps these tests quick."""
    monkeypatch.setattr(shortlists, "FEWEST_ITEMS", 8_000)
    monkeypatch.setattr(screen, "PROBED_AT_ONCE", 3_001)
    monkeypatch.setattr(among, "SMALL_CATALOGUE", 8_000)
    return sqlite_api


def create(api, rules=RULES, **fields):
    """Item `iN` has the brand `b(N mod 20)`. Some margins are below 0."""
    items = [
        {"id": f"i{n}", "attributes": {"brand": f"b{n % 20}", "price": price, "margin": n % 23 - 3}}
        for n, price in enumerate(PRICES)
    ]
    actions = {"kind": "subset", "slots": ["a", "b", "c"], "rules": rules}
    api.create(items=items, actions=actions, features={"device": "categorical"}, seed=1, **fields)
    return api.run(lambda: api.service.registry.named("s"))


def learn(api, rng, visits):
    """Phones like the first brands. Some decisions stay open."""
    contexts = [{"device": str(device)} for device in rng.choice(["phone", "desk"], visits)]
    chosen = ok(api.post("/select/batch", requests=[{"session": "s", "context": c} for c in contexts]))
    reports = []
    for context, each in zip(contexts[:-2], chosen["results"], strict=False):
        liked = [context == PHONE and int(item[1:]) % 20 < 4 for item in each["items"]]
        clicks = (rng.random(3) < np.where(liked, 0.6, 0.1)).astype(int).tolist()
        rewards = dict(zip(each["items"], clicks, strict=True))
        reports.append({"decision": each["decision"], "rewards": rewards, "close": True})
    ok(api.post("/observe/batch", requests=reports))


def screened(session, rng):
    draw = screening.UNREADY
    while draw is screening.UNREADY:
        draw = session.learner.screened(rng, PHONE, session.actions, NO_ITEMS, session.engine.values)
    return draw


def among_contenders(session, draw):
    question = session.question(draw.contenders(session.actions.shape.usable), 10)
    question.query.ceilings = draw.ceilings
    return question.query, session.engine.quick(question)


@pytest.mark.parametrize("fields", [{}, {"value": "margin"}, {"value": "price"}, {"goal": "minimize"}])
def test_the_action_among_the_contenders_is_the_best_for_the_whole_draw(api, monkeypatch, fields):
    monkeypatch.setattr(screening.Screening, "note_failure", lambda _: None)
    session, rng, proven = create(api, **fields), np.random.default_rng(2), 0
    for number, visits in enumerate((60, 60, 5, 5, 5)):
        learn(api, rng, visits)
        if number == 2:
            session.learner.model.recent.settle()
        for _ in range(24):
            if not (draw := screened(session, rng)):
                continue
            query, placed = among_contenders(session, draw)
            whole = draw.completed()
            np.testing.assert_allclose(whole.weights[query.items], query.weights, rtol=1e-12)
            ceilings = draw.ceilings.weights[bands_of(session.actions).of_item]
            assert np.delete(whole.weights <= ceilings, query.items).all()
            if placed:
                proven += 1
                assert (
                    placed.answer.items == session.engine.solve(session.question(whole, 10)).answer.items
                ).all()
    assert proven >= 20


def test_screens_that_outlast_epochs_and_changes_leave_out_no_item_above_its_ceiling(api, monkeypatch):
    monkeypatch.setattr(screening.Screening, "note_failure", lambda _: None)
    monkeypatch.setattr(screening, "_DRIFT", 1)
    session, rng = create(api, value="margin"), np.random.default_rng(5)
    learn(api, rng, 300)
    recent = session.learner.model.recent
    for number in range(6):
        dear = {"brand": f"b{number}", "price": 1 + 15 * number, "margin": 1e3}
        changes = [{"id": name, "attributes": dear} for name in (f"i{number}", f"new{number}")]
        ok(api.post("/sessions/s/items", items=changes))
        learn(api, rng, 3)
        session = api.run(lambda: api.service.registry.named("s"))
        recent.settle()
        draw = screened(session, rng)
        contenders, weights = draw.contenders(session.actions.shape.usable), draw.completed().weights
        ceilings = draw.ceilings.weights[bands_of(session.actions).of_item]
        assert np.delete(weights <= ceilings, contenders.items).all()
        assert len(contenders.items) < COUNT / 8
    assert session.learner.model.recent is recent


def test_the_top_weights_are_distributed_as_in_a_plain_draw(api):
    session, rng = create(api), np.random.default_rng(3)
    learn(api, rng, 150)
    learn(api, rng, 6)
    plain = session.learner.scores(rng, PHONE, draws=500).weights
    partial = [screened(session, rng).contenders(session.actions.shape.usable) for _ in range(500)]
    assert np.mean([len(each.items) for each in partial]) < COUNT / 8
    for rank in (1, 2, 4):
        tops = np.partition(plain, -rank)[:, -rank]
        assert stats.ks_2samp(tops, [np.sort(each.weights)[-rank] for each in partial]).pvalue > 0.001
    winners = plain.argmax(axis=1), np.array([each.items[each.weights.argmax()] for each in partial])
    brands = np.array([np.bincount(each % 20, minlength=20) for each in winners])
    assert stats.chi2_contingency(brands[:, brands.any(axis=0)]).pvalue > 0.001


def test_items_that_change_are_drawn_though_the_screen_is_older(api):
    create(api, value="margin")
    learn(api, np.random.default_rng(4), 60)
    api.select(context=PHONE)
    dear, new = ({"brand": brand, "price": 1, "margin": 1e4} for brand in ("b1", "b2"))
    changes = [{"id": "i1", "attributes": dear}, {"id": "new", "attributes": new}]
    ok(api.http.post("/sessions/s/items", json={"items": changes}))
    assert {"i1", "new"} < set(api.select(context=PHONE)["items"])
    ok(api.http.post("/sessions/s/items", json={"items": [{"id": "i1", "retired": True}]}))
    assert "i1" not in api.select(context=PHONE)["items"]


def test_items_that_change_while_the_screen_is_made_are_drawn(api):
    session = create(api, value="margin")
    values = session.engine.values
    assert (
        session.learner.screened(session.rng, PHONE, session.actions, NO_ITEMS, values) is screening.UNREADY
    )
    dear, new = ({"brand": brand, "price": 1, "margin": 1e4} for brand in ("b1", "b2"))
    ok(
        api.post(
            "/sessions/s/items", items=[{"id": "i1", "attributes": dear}, {"id": "new", "attributes": new}]
        )
    )
    for context in ({"device": "desk"}, PHONE):
        assert {"i1", "new"} < set(api.select(context=context)["items"])


@pytest.mark.parametrize(
    "fields", [{}, {"pin": ["i7"], "exclude": ["i8"]}, {"rules": [{"sum": "price", "max": 70}]}]
)
def test_without_slots_the_search_finds_what_the_oracle_does(api, fields):
    items = [{"id": f"i{n}", "attributes": {"brand": n % 20, "price": PRICES[n]}} for n in range(3_000)]
    api.create(items=items, actions={"kind": "subset", "size": 3, "rules": RULES}, seed=1)
    engine = api.run(lambda: api.service.registry.named("s")).engine
    request = SelectRequest(session="s", **fields)
    restriction = engine.actions.restrict(
        exclude=request.exclude or (), pin=request.pin or (), rules=request.rules
    )
    for _ in range(3):
        chosen = api.select(explain=True, **fields)
        best = engine.oracle.solve(Query(np.array(list(chosen["weights"].values())), None, restriction, 20))
        assert (chosen["solver"], chosen["optimal"]) == ("ranked-search", True)
        assert chosen["items"] == [f"i{item}" for item in best.items]


@pytest.mark.parametrize("policy", ["auto", "escb"])
def test_a_long_explanation_is_the_same_alone_in_a_batch_and_replayed(api, policy):
    answers = []
    for path, body in [("/select", {}), ("/select/batch", {"requests": [{"session": "s", "explain": True}]})]:
        api.create(count=2_500, seed=1, policy={"name": policy})
        sent = body or {"session": "s", "explain": True}
        answers.append(ok(api.post(path, path, **sent)))
        assert ok(api.post(path, path, **sent)) == answers[-1]
        ok(api.http.delete("/sessions/s"), 204)
    alone, batched = answers[0], answers[1]["results"][0]
    assert list(alone["weights"]) == [f"i{n}" for n in range(2_500)]
    assert alone.keys() == batched.keys()
    assert (alone["weights"], alone.get("bonus")) == (batched["weights"], batched.get("bonus"))


def test_long_lists_narrow_as_short_ones_do(api, monkeypatch):
    monkeypatch.setattr(selecting, "IDS_ON_LOOP", 3)
    create(api)
    only = [f"i{n}" for n, price in enumerate(PRICES) if price < 9][:40]
    assert set(api.select(only=only, exclude=only[:20])["items"]) <= set(only[20:])
    assert set(api.select(candidates=dict.fromkeys(only, 1))["items"]) <= set(only)
    refused(
        api.post("/select", session="s", exclude=[*only, "I8000"]), 422, "'I8000', but the item is 'i8000'"
    )


def test_a_requests_limits_hold_and_a_rule_may_need_an_item_far_from_the_top(api, monkeypatch):
    create(api, holdout={"share": 0.3}, value="margin")
    answers = []

    async def recorded(pending):
        answers.append(await shortlists.shortlisted(pending))
        return answers[-1]

    monkeypatch.setattr("combandit.service.decisions.choosing.shortlisted", recorded)
    cheapest = f"i{PRICES.index(1)}"
    most = [f"i{n}" for n in range(COUNT) if n % 23 < 22 or n > 2_000]  # Without some of the highest margins.
    for visit in range(8):
        unit = {"unit": f"u{visit}"}
        requests = [
            (
                {"pin": ["i7", {"item": cheapest, "slot": "c"}]},
                lambda got: "i7" in got and got[2] == cheapest,
            ),
            ({"where": {"price": {"lt": 5}}}, lambda got: all(PRICES[int(item[1:])] < 5 for item in got)),
            ({"where": {"price": {"gt": 30}}}, lambda got: all(PRICES[int(item[1:])] > 30 for item in got)),
            ({"only": most}, lambda got: set(got) <= set(most)),
            ({"rules": [{"items": [cheapest], "min": 1}]}, lambda got: cheapest in got),
        ]
        for number, (fields, holds) in enumerate(requests):
            chosen = api.select(context={"device": str(number)}, time_limit=10, **unit, **fields)
            assert chosen["optimal"]
            assert holds(chosen["items"])
            assert sum(PRICES[int(item[1:])] for item in chosen["items"]) <= 120
    assert {type(each).__name__ for each in answers} >= {"Placed", "Question"}


@pytest.mark.parametrize("policy", ["auto", "escb", "b-cts"])
@pytest.mark.parametrize("rules", [RULES, [{"apart": "brand"}]])
def test_candidates_never_touch_what_is_as_long_as_the_catalogue(api, monkeypatch, policy, rules):
    create(api, rules, policy={"name": policy}, time_limit=10)
    monkeypatch.setattr("combandit.solvers.query.Query.spread", lambda query, _: query)
    monkeypatch.setattr(ActionSet, "with_rules", None)
    only = [f"i{n}" for n in range(0, 300, 10)]
    plain = api.select(only=only, explain=True)
    assert (list(plain["weights"]), plain["optimal"]) == (only, True)
    limits = {
        "only": only,
        "where": {"price": {"gt": 9}},
        "rules": [{"sum": "price", "max": 70}],
        "unit": "u",
    }
    chosen = api.select(**limits)
    prices = [PRICES[int(item[1:])] for item in chosen["items"]]
    assert set(chosen["items"]) <= set(only)
    assert (min(prices) > 9, sum(prices) <= 70, chosen["short"]) == (True, True, rules is RULES)
    assert api.select(**limits)["reused"]


def test_rules_that_candidates_cannot_meet_are_named(api):
    create(api)
    only = ["i0", "i1", "i2", "i3"]
    every_brand = [{"name": "every brand", "per": "brand", "min": 1}]
    refused(api.post("/select", session="s", only=only[:3], rules=every_brand), 409, "every brand")
    dear = [{"name": "dear", "sum": "price", "min": 500}]
    refused(api.post("/select", session="s", only=only, rules=dear), 409, "dear")
    refused(api.post("/select", session="s", only=["nothing"], rules=dear), 409, "leave no item")
