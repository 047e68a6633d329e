"""Prices meet shares and plans, and give scarce showings to the visitors that they suit."""

import pytest

from tests.support.api import ok, refused
from tests.support.quotas import after, batch, change_item, ranked, shown, standing

SPONSOR = {"name": "sponsor", "items": ["i5"], "min_share": 0.2}


def unmet(api):
    return [each["detail"] for each in api.get()["notices"] if each["code"] == "quota_unmet"]


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
@pytest.mark.parametrize("goal", ["maximize", "minimize"])
def test_shares_are_met_at_any_scale_and_the_price_is_what_one_more_is_worth(sqlite_api, goal, scale):
    api, sign = sqlite_api, 1 if goal == "maximize" else -1
    quotas = [SPONSOR, {"name": "cap", "items": ["i0"], "max_share": 0.1}]
    rewards = {"kind": "real", "default": None, "sigma": scale}
    api.create(**ranked(best=6 * sign * scale, goal=goal, rewards=rewards, quotas=quotas))
    counts = shown(batch(api, 1_000))
    # A price starts 0.75 √plan before its bound.
    assert 400 * 0.99 <= counts["i5"] <= 415
    assert 189 <= counts["i0"] <= 200 * 1.01
    # The means are 6, 5, 4, 3, 2 and 1, and i2 takes the places that the quotas leave.
    assert standing(api, "sponsor")["price"] == pytest.approx(-3 * scale, rel=0.2)
    assert standing(api, "cap")["price"] == pytest.approx(2 * scale, rel=0.2)
    assert unmet(api) == []


def test_a_share_goes_to_the_requests_where_it_costs_least_and_to_the_worst_slot(sqlite_api):
    api = sqlite_api
    actions, effects = {"kind": "subset", "slots": ["top", "low"]}, {"top": 1, "low": 0.5}
    api.create(**ranked(actions=actions, slot_effects=effects, quotas=[SPONSOR]))
    requests = [{"session": "s", "only": only} for only in (["i0", "i1", "i5"], ["i0", "i4", "i5"])] * 500
    answers = batch(api, 0, requests=requests)
    assert shown(answers[200::2])["i5"] < 10
    assert shown(answers)["i5"] == pytest.approx(400, rel=0.03)
    assert {each["items"][0] for each in answers} == {"i0"}


def test_shares_for_each_value_and_of_a_sum(sqlite_api):
    api = sqlite_api
    api.create(**ranked(quotas=[{"per": "id", "min_share": 0.1, "max_share": 0.3}]))
    counts = shown(batch(api, 1_000))
    assert all(580 <= counts[name] <= 600 for name in ("i0", "i1"))
    assert all(200 <= counts[f"i{n}"] <= 211 for n in range(2, 6))
    ok(api.change(quotas=[SPONSOR | {"sum": "price", "min_share": 0.5}]))
    spent = {name: count * (int(name[1]) + 1) for name, count in shown(batch(api, 1_000)).items()}
    assert (
        spent["i5"] / sum(spent.values())
        == pytest.approx(standing(api)["share"])
        == pytest.approx(0.5, rel=0.02)
    )


def test_a_share_is_kept_where_actions_may_be_of_any_size(sqlite_api):
    items = [{"id": name, "prior": {"mean": 1e6 + n, "strength": 1e6}} for n, name in enumerate("abc")]
    settings = {"actions": {"kind": "subset"}, "rewards": {"kind": "real", "default": 0, "sigma": 1}}
    sqlite_api.create(items=items, quotas=[{"items": ["c"], "max_share": 0.2}], **settings)
    counts = shown(batch(sqlite_api, 600))
    assert (counts["a"], counts["b"]) == (600, 600)
    assert 280 <= counts["c"] <= 303


def test_prices_are_in_units_of_value(sqlite_api):
    api = sqlite_api
    api.create(**ranked(size=1, value="price", quotas=[SPONSOR]))
    assert 200 * 0.99 <= shown(batch(api, 1_000))["i5"] <= 211
    # The best items are worth 0.6 × 3 and 0.45 × 4, and the sponsor 0.15 × 6.
    assert standing(api)["price"] == pytest.approx(-0.9, rel=0.2)


def test_quotas_bind_a_session_with_one_reward_for_an_action(sqlite_api):
    api = sqlite_api
    api.create(
        rewards={"per": "action"},
        seed=1,
        quotas=[SPONSOR | {"min_share": 0.4}, {"where": {"brand": "b0"}, "max": 31}],
    )
    counts = shown(batch(api, 300))
    assert counts["i0"] + counts["i3"] == 31
    assert counts["i5"] >= 240 * 0.98
    refused(api.change(quotas=[{"counts": "rewards", "max": 5}]), 422, "quota 1", "only an action")


def test_a_route_keeps_a_share_without_negative_costs(sqlite_api):
    edges = {"fast": ("a", "z", 1), "out": ("a", "b", 1), "in": ("b", "z", 1.5)}
    items = [
        {"id": name, "attributes": {"from": start, "to": end}, "prior": {"mean": cost, "strength": 1e6}}
        for name, (start, end, cost) in edges.items()
    ]
    quotas = [{"items": ["fast"], "max_share": 0.25}, {"items": ["in"], "min_share": 0.1}]
    actions = {"kind": "path", "source": "a", "target": "z"}
    sqlite_api.create(items=items, actions=actions, goal="minimize", rewards={"kind": "real"}, quotas=quotas)
    counts = shown(batch(sqlite_api, 600))
    assert counts["fast"] / counts.total() == pytest.approx(0.25, rel=0.04)


def test_a_max_lasts_and_a_min_is_met_until_then_also_after_a_change(sqlite_api):
    api = sqlite_api
    api.create(**ranked())
    budget = {"name": "budget", "items": ["i0"], "max": 400, "until": after(api, 4_000)}
    promise = {"name": "promise", "items": ["i5"], "min": 200, "until": after(api, 4_000)}
    ok(api.change(quotas=[budget, promise]))
    for step in range(1, 41):
        api.clock.now += 99.99
        batch(api, 25 + 20 * (step % 4))
        plan = 10 * step if step <= 20 else 200 + 20 * (step - 20)
        assert standing(api, "budget")["used"] == pytest.approx(plan, abs=20)
        assert standing(api, "budget")["planned"] == pytest.approx(plan, abs=20)
        assert standing(api, "promise")["used"] == pytest.approx(5 * step, abs=10)
        if step == 20:
            ok(api.change(quotas=[budget | {"max": 600}, promise]))
    api.clock.now += 10
    batch(api, 20)
    assert (standing(api, "budget")["used"], standing(api, "promise")["used"], unmet(api)) == (600, 200, [])
    ok(api.change(mode="learn"))  # An `until` that has passed is no reason to refuse another change.


def test_rewards_are_paced_too(sqlite_api):
    api = sqlite_api
    quota = {"items": ["i0"], "counts": "rewards", "max": 5_000, "until": after(api, 2_000)}
    api.create(**ranked(best=100, rewards={"kind": "real", "default": 0}, quotas=[quota]))
    for step in range(1, 151):
        api.clock.now += 10
        if "i0" in (selection := api.select())["items"]:
            api.observe(selection, {"i0": 100})
        if step % 50 == 0:
            assert standing(api)["used"] == pytest.approx(25 * step, abs=250)
    assert standing(api)["price"] > 0


def test_a_min_without_a_deadline_is_met_at_once_also_for_each_unit(sqlite_api):
    api = sqlite_api
    api.create(**ranked(quotas=[{"items": ["i5"], "min": 3}, {"items": ["i4"], "min": 1, "per_unit": True}]))
    assert unmet(api) == []
    chosen = []
    for unit in "uuvuv":
        chosen.append(set(api.select(unit=unit)["items"]))
        api.wait(601)
    assert chosen == [{"i4", "i5"}, {"i0", "i5"}, {"i4", "i5"}, {"i0", "i1"}, {"i0", "i1"}]


def test_a_goal_that_cannot_be_met_is_a_notice_and_fails_no_select(sqlite_api, monkeypatch):
    monkeypatch.setattr("combandit.service.quotas.ledger.MOST_OWED", 100)
    api = sqlite_api
    api.create(**ranked(quotas=[SPONSOR]))
    assert shown(batch(api, 500, exclude=["i5"])) == {"i0": 500, "i1": 500}
    assert "Quota 'sponsor' cannot be met" in unmet(api)[0]
    assert standing(api)["state"] == "unmet"
    # Of the 200 showings that it is owed, it makes up for 100.
    assert shown(batch(api, 500))["i5"] == pytest.approx(200 + 100, abs=10)
    assert unmet(api) == []
    ok(change_item(api, "i5", retired=True))
    assert len(batch(api, 100)[-1]["items"]) == 2
    assert "none of its items is in play" in unmet(api)[0]
    ok(api.change(quotas=[{"name": "late", "items": ["i4"], "min": 50, "until": after(api, 10)}]))
    api.clock.now += 20
    assert "its `until` has passed" in unmet(api)[0]
    assert api.select()["items"] == ["i0", "i1"]


@pytest.mark.parametrize(("bounds", "state"), [({"max": 50}, "exhausted"), ({"min": 20, "max": 500}, "ok")])
def test_a_max_that_is_ahead_of_its_plan_misses_no_goal(sqlite_api, bounds, state):
    api = sqlite_api
    api.create(**ranked(quotas=[{"items": ["i0"], "until": after(api, 86_400), **bounds}]))
    batch(api, 50, pin=["i0"])
    assert (standing(api)["state"], unmet(api)) == (state, [])


def test_a_paced_max_wins_over_its_own_share(sqlite_api):
    api = sqlite_api
    api.create(**ranked(quotas=[SPONSOR | {"max": 200, "until": after(api, 1_000)}]))
    for _ in range(10):
        api.clock.now += 50
        batch(api, 100)
    assert standing(api)["used"] == pytest.approx(100, abs=30)
    assert unmet(api)


def test_a_new_item_is_not_owed_a_share_of_the_time_before_it(sqlite_api):
    api = sqlite_api
    api.create(**ranked(quotas=[{"per": "id", "min_share": 0.05}]))
    batch(api, 1_000)
    ok(api.post("/sessions/s/items", items=[{"id": "fresh", "prior": {"mean": 0.001, "strength": 1e6}}]))
    # Its share of these 200 showings is 10. Its share of the 2,000 before them would fill every page.
    assert 5 <= shown(batch(api, 100))["fresh"] <= 40
    assert standing(api)["state"] == "ok"
