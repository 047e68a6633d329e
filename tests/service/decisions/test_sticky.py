"""`sticky` keeps a unit on its decision after that has closed."""

import pytest

from tests.support.api import Api, document, ok, refused

DAY = 86_400


def test_a_unit_keeps_its_closed_decision_across_a_restart_until_sticky_ends(api):
    api.create(count=30, sticky=7 * DAY, features={"device": "categorical"})
    first = api.select(unit="ann", context={"device": "phone"})
    api.wait(6 * DAY)
    api.restart()
    again = api.select(unit="ann", context={"device": "laptop"})
    assert (again["decision"], again["items"], again["reused"]) == (first["decision"], first["items"], True)
    assert api.get()["decisions"] == 1
    api.wait(DAY)
    assert not api.select(unit="ann")["reused"]


def test_a_conversion_on_a_later_visit_counts_once(api):
    api.create(sticky=DAY, rewards={"per": "action"})
    first = api.select(unit="ann")
    statuses = []
    for _ in range(2):
        api.wait(3_600)
        again = api.select(unit="ann")
        statuses.append(ok(api.post("/observe", decision=again["decision"], reward=1))["status"])
    assert statuses == ["late", "duplicate"]
    assert [point["reward"] for point in api.get("/timeline")["points"] if point["decisions"]] == [1]
    assert ok(api.http.get(f"/decisions/{first['decision']}"))["reward"] == 1


def test_rules_voids_and_the_kill_switch_outrank_it(api):
    api.create(sticky=DAY, holdout={"share": 1e-9, "items": ["i0", "i1"]})
    first = api.select(unit="ann")
    api.wait(3_600)
    second = api.select(unit="ann", exclude=first["items"][:1])
    assert first["items"][0] not in second["items"]
    ok(api.post(f"/decisions/{second['decision']}/void"))
    assert api.select(unit="ann")["decision"] == first["decision"]
    ok(api.change(mode="baseline"))
    assert api.select(unit="ann")["items"] == ["i0", "i1"]


def test_turning_it_on_keeps_the_latest_of_a_long_history(api):
    api.create()
    for _ in range(110):
        api.observe(last := api.select(unit="ann"), {}, close=True)
    api.observe(other := api.select(unit="bob"), {}, close=True)
    ok(api.change(sticky=DAY))
    batch = ok(api.post("/select/batch", requests=[{"session": "s", "unit": u} for u in ("ann", "bob")]))
    assert [each["decision"] for each in batch["results"]] == [last["decision"], other["decision"]]
    ok(api.change(sticky=None))
    assert not api.select(unit="ann")["reused"]


def test_it_cannot_outlast_the_log(api):
    refused(api.post("/sessions", **document(sticky=31 * DAY)), 422, "sticky", "--retention")
    api.create()
    refused(api.change(sticky=31 * DAY), 422, "sticky", "--retention")


def test_replicas_keep_one_page_and_learn_the_same(postgres):
    url = postgres.new_database()
    with Api(url) as first, Api(url, first.clock) as second:
        first.create(sticky=DAY, rewards={"per": "action"})
        chosen = first.select(unit="ann")
        first.wait(3_600)
        assert second.select(unit="ann")["decision"] == chosen["decision"]
        ok(second.post("/observe", session="s", unit="ann", reward=1))
        assert ok(first.post("/observe", session="s", unit="ann", reward=1))["status"] == "duplicate"
        assert first.learned() == second.learned() == dict.fromkeys(chosen["items"], (1, 1))
        assert first.get("/best")["value"] == pytest.approx(second.get("/best")["value"])
