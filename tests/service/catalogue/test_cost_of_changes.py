"""What a change of a few items leaves alone, and how changes that arrive together are committed."""

import asyncio
from functools import partial

import numpy as np
import pytest

from combandit.service.catalogue import revising
from combandit.service.catalogue.changes import ItemsChange
from combandit.service.domain.problems import Problem
from combandit.service.messages.decisions import SelectRequest
from combandit.solvers import limits
from tests.support.api import Api, document, ok, refused
from tests.support.server import eventually

RULES = [{"per": "brand", "max": 1}, {"sum": "price", "max": 5_000}]


def change(api, *items):
    return api.post("/sessions/s/items", items=items)


def live(api):
    return api.run(partial(api.service.registry.named, "s"))


def priced(number, price=1, **fields):
    return {"id": f"i{number}", "attributes": {"brand": "b0", "price": price}} | fields


def at_once(api, *changes):
    async def send():
        calls = (
            api.service.change_items("s", ItemsChange(items=[item]), None, if_match)
            for item, if_match in changes
        )
        return await asyncio.gather(*calls, return_exceptions=True)

    return api.run(send)


def test_a_change_of_mode_keeps_the_oracle_and_only_a_freeze_fits_again(sqlite_api):
    api = sqlite_api
    api.create(count=6, size=1)
    for _ in range(8):
        api.observe(api.select(pin=["i4"]), {"i4": 1})
        api.observe(api.select(pin=["i0"]), {"i0": 0})
    oracle, weights = live(api).engine.oracle, {}
    for mode in ("frozen", "learn"):
        model = live(api).learner.model
        ok(api.http.patch("/sessions/s", json={"mode": mode, "time_limit": 1}))
        weights[mode] = {api.select(explain=True)["weights"]["i4"] for _ in range(5)}
        assert live(api).engine.oracle is oracle
        assert (live(api).learner.model is model) == (mode == "learn")
    assert (len(weights["frozen"]), len(weights["learn"])) == (1, 5)


def test_a_change_rewrites_one_page_and_both_replicas_keep_their_models(postgres):
    url = postgres.new_database()
    with Api(url) as first, Api(url, first.clock) as second:
        first.create(count=1_030, actions={"kind": "subset", "slots": ["a", "b"], "rules": RULES})
        first.observe(first.select(pin=["i0", "i1"]), {"i0": 1, "i1": 0})
        second.select()
        models = [live(api).learner.model for api in (first, second)]
        for item in (priced(700), {"id": "i701", "retired": True}, priced(1_030)):
            ok(change(first, item))
        written = "SELECT part FROM document_parts WHERE revision > 0 ORDER BY part"
        assert first.run(partial(first.service.store.read, lambda db: db.query(written))) == [(10,), (16,)]
        refused(second.post("/select", session="s", pin=["i701"]), 422, "retired")
        second.observe(second.select(pin=["i1030", "i1"]), {"i1030": 1, "i1": 1})
        assert len(second.select(explain=True)["weights"]) == 1_031
        for api, model in zip((first, second), models, strict=True):
            assert api.items(search="i1030")["i1030"]["observations"] == 1
            assert (api.items()["i1"]["observations"], api.items()["i1"]["total"]) == (2, 1)
            assert live(api).learner.model is model
        # With no request to find it out, the other replica follows by itself.
        ok(change(first, priced(5)))
        key = live(first).key
        eventually(lambda: second.service.registry.in_memory(key).revision == 4)


def test_a_changed_prior_counts_at_the_next_select(sqlite_api):
    api = sqlite_api
    api.create(count=1_030, size=1, mode="frozen")
    ok(change(api, priced(3, prior={"mean": 0.8, "strength": 100})))
    assert api.select()["items"] == ["i3"]
    ok(change(api, priced(1_030, prior={"mean": 0.9, "strength": 100})))
    assert api.select()["items"] == ["i1030"]
    ok(change(api, {"id": "i1030", "prior": None}))
    assert api.select()["items"] == ["i3"]


def test_a_changed_item_is_weighed_anew_in_a_screened_catalogue(sqlite_api):
    api = sqlite_api
    api.create(count=9_001, size=1, value="price")
    for number in (9_001, 17, 9_002):
        api.select()
        ok(change(api, priced(number, price=10**12)))
        assert any(api.select()["items"] == [f"i{number}"] for _ in range(12))
        ok(change(api, {"id": f"i{number}", "retired": True}))
        assert api.select()["items"] != [f"i{number}"]


def test_a_screened_catalogue_gives_the_best_action_after_each_change(sqlite_api):
    """Before any reward, a prior this strong leaves each weight all but equal to its mean."""
    api, rng = sqlite_api, np.random.default_rng(0)
    prices, means = rng.uniform(1, 99, 8_100), rng.uniform(0.1, 0.5, 8_100)

    def item(n):
        return {
            "id": f"i{n}",
            "attributes": {"price": prices[n]},
            "prior": {"mean": means[n], "strength": 1e14},
        }

    actions = {"kind": "subset", "size": 2, "rules": [{"sum": "price", "max": 60}]}
    api.create(items=list(map(item, range(8_090))), actions=actions)
    for count in range(8_091, 8_101):
        chosen = [int(name[1:]) for name in api.select()["items"]]
        prices[chosen[0]], means[count - 1] = rng.uniform(1, 99), rng.uniform(0.45, 0.55)
        ok(change(api, item(chosen[0]), item(count - 1)))
        top = means[:count].argsort()[-300:]
        pairs = np.triu(means[top, None] + means[top], 1) * (prices[top, None] + prices[top] <= 60)
        best = top[list(np.unravel_index(pairs.argmax(), pairs.shape))]
        assert set(api.select()["items"]) == {f"i{n}" for n in best}


def test_a_seeded_session_that_has_just_changed_goes_on_alike_after_an_export(sqlite_api, tmp_path):
    api = sqlite_api
    api.create(count=48, seed=3)
    for _ in range(60):
        chosen = api.select()
        api.observe(chosen, {item: int(int(item[1:]) % 3 == 0) for item in chosen["items"]})
    ok(change(api, priced(1), {"id": "i3", "retired": True}))
    with Api(f"sqlite:///{tmp_path}/other.db", api.clock) as other:
        ok(other.http.post("/sessions/import", content=api.http.get("/sessions/s/export").content), 201)
        assert api.select(explain=True)["weights"] == pytest.approx(other.select(explain=True)["weights"])


def test_waiting_changes_share_a_commit_and_keep_their_own_outcomes(api, monkeypatch):
    monkeypatch.setattr(revising, "MERGING_TIME", 60)
    api.create(count=40)
    tag, version = api.http.get("/sessions/s").headers["ETag"], live(api).version
    answers = at_once(api, *((priced(number, 99), None) for number in range(8)))
    assert len({answer.etag for answer in answers}) == 8
    assert live(api).version - version < 4
    mistyped = {"id": "i1", "attributes": {"price": "dear"}}
    answers = at_once(api, (priced(9), None), (mistyped, None), (priced(10), tag), (priced(11), None))
    assert [getattr(answer, "code", None) for answer in answers] == [
        None,
        "invalid_request",
        "precondition_failed",
        None,
    ]
    api.restart()
    assert [item["attributes"]["price"] for item in api.get()["items"][:12]] == [99] * 8 + [9, 1, 11, 1]
    assert [each["number"] for each in api.get("/revisions")["revisions"]] == list(range(11, 0, -1))


def test_a_backlog_of_changes_is_bounded(sqlite_api, monkeypatch):
    monkeypatch.setattr(revising, "MOST_WAITING", 3)
    sqlite_api.create(count=40)
    answers = at_once(sqlite_api, *((priced(number, 99), None) for number in range(5)))
    assert [answer.code for answer in answers if isinstance(answer, Problem)] == ["overloaded"] * 2


@pytest.mark.parametrize(("touches_the_draft", "draws"), [(False, 2), (True, 4)])
def test_a_select_that_is_slower_than_the_changes_is_still_answered(
    sqlite_api, monkeypatch, touches_the_draft, draws
):
    api, service, prices = sqlite_api, sqlite_api.service, []
    api.create(count=40)
    chooser = service.selector._chooser
    choose_all = chooser.choose_all

    async def choose_and_change(selects):
        await choose_all(selects)
        if selects:
            prices.append(100 + len(prices))
            if len(prices) < 4:
                item = priced(0 if touches_the_draft else 39, prices[-1])
                await service.change_items("s", ItemsChange(items=[item]), None, None)

    monkeypatch.setattr(chooser, "choose_all", choose_and_change)
    api.run(partial(service.select, SelectRequest(session="s", only=["i0", "i1"]), None))
    assert len(prices) == draws
    assert live(api).learner.model.statistics.pending.sum() == 2


def test_retired_items_do_not_count_towards_the_limit(sqlite_api, monkeypatch):
    monkeypatch.setattr(limits, "ITEMS", 40)
    api = sqlite_api
    refused(api.post("/sessions", **document(count=41)), 422, "40 items, not 41")
    api.create(count=40)
    refused(change(api, priced(40)), 422, "40 items, not 41")
    ok(change(api, priced(40), {"id": "i7", "retired": True}))
    refused(change(api, {"id": "i7", "retired": False}), 422, "40 items, not 41")
    ok(api.post("/sessions", **api.get() | {"id": "copy"}), 201)
