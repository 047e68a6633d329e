"""A session whose decisions have one reward in all, through the API."""

import csv
import io
import json
from itertools import permutations, product

import numpy as np
import pytest

from tests.support.api import document, ok, refused
from tests.support.files import imported

ONE_REWARD = {"per": "action"}
PARTS = {"headline": ["h0", "h1", "h2"], "image": ["m0", "m1"], "button": ["b0", "b1"]}
PAGES = list(product(*PARTS.values()))


def page(**fields):
    items = [{"id": item, "attributes": {"part": part}} for part, ids in PARTS.items() for item in ids]
    actions = {"kind": "subset", "size": 3, "rules": [{"per": "part", "max": 1}]}
    return {"items": items, "actions": actions, "rewards": ONE_REWARD, "seed": 1} | fields


def report(api, selection, **fields):
    return api.post("/observe", decision=selection["decision"], **fields)


def play(api, reward_of, waves, size=50, **fields):
    for _ in range(waves):
        chosen = ok(api.post("/select/batch", requests=[{"session": "s", **fields}] * size))["results"]
        reports = [{"decision": each["decision"], "reward": reward_of(each["items"])} for each in chosen]
        assert all(
            "status" in each and "code" not in each
            for each in ok(api.post("/observe/batch", requests=reports))["results"]
        )
    return chosen


def takings(items):
    """Item by item, h1, m0 and b0 are best. But h2 and b1 together beat them."""
    parts = {"h1": 3, "m0": 1, "b0": 2}
    return 10 + sum(parts.get(item, 0) for item in items) + 7 * ({"h2", "b1"} <= set(items))


@pytest.fixture
def learned(api):
    """Has seen each page five times, with little noise."""
    api.create(**page(rewards=ONE_REWARD | {"kind": "real", "default": None}))
    noise = iter(np.random.default_rng(0).normal(0, 0.1, 1_000).tolist())
    requests = [{"session": "s", "pin": items} for items in PAGES * 5]
    chosen = ok(api.post("/select/batch", requests=requests))["results"]
    reports = [
        {"decision": each["decision"], "reward": takings(each["items"]) + next(noise)} for each in chosen
    ]
    ok(api.post("/observe/batch", requests=reports))
    return api


def test_the_life_of_one_reward(api):
    api.create(
        **page(
            rewards=ONE_REWARD | {"kind": "bounded", "low": 0, "high": 100, "default": 0, "combine": "sum"}
        )
    )
    chosen = api.select()
    for value in (80, -30):
        assert ok(report(api, chosen, reward=value)) == {"status": "accepted", "closed": False}
    refused(report(api, chosen, reward=60), 422, "reward: the sum, 110")
    refused(report(api, chosen, rewards={chosen["items"][0]: 1}), 422, "one `reward`")
    refused(api.post(f"/decisions/{chosen['decision']}/void"), 409, "decision_shown")
    api.wait(601)
    assert api.learned() == dict.fromkeys(chosen["items"], (1, 50))
    assert ok(report(api, chosen, reward=5))["status"] == "late"
    ok(report(api, chosen, reward=7, replace=True))
    view = ok(api.http.get(f"/decisions/{chosen['decision']}"))
    assert (view["reward"], view["rewards"]) == (7, {})
    assert api.learned() == dict.fromkeys(chosen["items"], (1, 7))
    assert sum(item["selected"] for item in api.items().values()) == 3


def test_the_log_the_timeline_and_the_lift_count_it_once(api):
    api.create(**page(holdout={"share": 0.5, "items": ["h0", "m0", "b0"]}))
    chosen = [api.select(unit=f"u{n}") for n in range(12)]
    for each in chosen[:9]:
        assert ok(report(api, each, reward=1))["closed"]
    ok(report(api, chosen[9], reward=None))  # Never seen, so it gets no default.
    refused(report(api, chosen[0], reward=0), 409, "the reward was already reported as 1")
    api.wait(601)
    rows = list(csv.DictReader(io.StringIO(api.http.get("/sessions/s/log", params={"format": "csv"}).text)))
    assert [row["reward"] for row in rows if not row["item"]] == ["1"] * 9 + ["", "0", "0"]
    assert {row["reward"] for row in rows if row["item"]} == {""}
    assert sum(point["reward"] for point in api.get("/timeline")["points"]) == 9
    lift = api.get("/lift")
    assert sum(lift[arm]["mean"] * lift[arm]["units"] for arm in ("policy", "holdout")) == pytest.approx(
        9, abs=1
    )


def test_what_is_refused(api):
    for policy in ("cucb", "escb", "b-cts", "g-cts", "bg-cts"):
        refused(api.post("/sessions", **page(policy={"name": policy})), 422, policy, "each item's own reward")
    refused(api.post("/sessions", **document(1_001, rewards=ONE_REWARD)), 422, "at most 1,000 items")
    api.create(id="items")
    refused(report(api, api.select("items"), reward=1), 422, "a reward for each item")
    refused(api.http.get("/sessions/items/effects"), 422, "`rewards.per` is `action`")
    api.create(count=1_000, rewards=ONE_REWARD)
    refused(api.change(rewards={"per": "item"}), 422, "rewards.per")
    refused(api.change(policy={"name": "cucb"}), 422, "each item's own reward")
    refused(api.http.post("/sessions/s/items", json={"items": [{"id": "new"}]}), 422, "at most 1,000 items")


def test_a_pair_is_found_and_the_reports_match_an_analysis_of_variance(learned):
    best, effects = learned.get("/best"), learned.get("/effects")
    assert (set(best["items"]), best["optimal"]) == ({"h2", "m0", "b1"}, True)
    assert best["interval"][0] < 18 < best["interval"][1] < 19
    assert best["left_to_gain"] == 0

    def mean(*held):
        return np.mean([takings(each) for each in PAGES if set(held) <= set(each)])

    assert effects["average"] == pytest.approx(mean(), abs=0.1)
    for item in effects["items"]:
        assert item["effect"] == pytest.approx(mean(item["id"]) - mean(), abs=0.1)
        assert learned.items()[item["id"]]["estimate"] == pytest.approx(mean(item["id"]), abs=0.1)
    for pair in effects["pairs"]:
        first, second = pair["items"]
        assert pair["effect"] == pytest.approx(
            mean(first, second) - mean(first) - mean(second) + mean(), abs=0.1
        )
    assert "h2" in effects["pairs"][0]["items"]
    assert (effects["actions"][0]["items"], effects["action_count"]) == (best["items"], 12)
    assert effects["actions"][0]["chance_of_best"] > 0.99


def test_choices_and_what_ifs_are_exact_under_a_requests_limits(learned):
    for limits, expected in [
        ({}, {"h2", "m0", "b1"}),
        ({"exclude": ["b1"]}, {"h1", "m0", "b0"}),
        ({"pin": ["m1"]}, {"h2", "m1", "b1"}),
        ({"only": ["h0", "h2", "m1", "b0", "b1"]}, {"h2", "m1", "b1"}),
        ({"rules": [{"items": ["h2", "b1"], "max": 1}]}, {"h1", "m0", "b0"}),
    ]:
        chosen, asked = (
            learned.select(resamples=20, **limits),
            ok(learned.post("/sessions/s/what-if", **limits)),
        )
        assert (set(chosen["items"]), chosen["optimal"], set(asked["items"])) == (expected, True, expected)
        assert min(chosen["probabilities"].values()) > 0.9
        low, high = asked["difference_interval"]
        assert low <= takings(expected) - 18 <= high < low + 1
    rules = [{"per": "part", "max": 1}, {"items": ["h2", "b1"], "max": 1}]
    assert set(ok(learned.post("/sessions/s/what-if", actions={"rules": rules}))["items"]) == {
        "h1",
        "m0",
        "b0",
    }

    short = learned.select(exclude=PARTS["image"])
    assert (len(short["items"]), short["short"], short["optimal"], short["gap"]) == (2, True, False, None)
    refused(learned.post("/select", session="s", pin=["h0", "h1"]), 409, "no_action")


def test_slots_that_count_alike_learn_pairs_too(api):
    actions = page()["actions"] | {"slots": ["top", "middle", "low"]}
    api.create(**page(actions=actions, rewards=ONE_REWARD | {"kind": "real", "default": None}))
    requests = [{"session": "s", "pin": items} for items in PAGES * 5]
    noise = iter(np.random.default_rng(0).normal(0, 0.1, len(requests)).tolist())
    reports = [
        {"decision": each["decision"], "reward": takings(each["items"]) + next(noise)}
        for each in ok(api.post("/select/batch", requests=requests))["results"]
    ]
    ok(api.post("/observe/batch", requests=reports))
    best, leader = api.get("/best"), api.get("/effects")["actions"][0]
    assert (set(best["items"]), best["slots"]) == ({"h2", "m0", "b1"}, actions["slots"])
    assert (leader["items"], leader["slots"]) == (best["items"], best["slots"])
    chosen = api.select(pin=[{"item": "m1", "slot": "top"}])
    assert (chosen["items"][0], set(chosen["items"]), chosen["optimal"]) == ("m1", {"h2", "m1", "b1"}, True)
    # The list knows nothing of order, so this is answered without the pairs.
    assert not api.select(rules=[{"apart": "part"}])["optimal"]


@pytest.mark.parametrize("scale", [1, 3, 0.01])
def test_only_the_ratios_of_stated_slot_effects_count(sqlite_api, scale):
    api = sqlite_api
    api.create(
        count=4,
        actions={"kind": "subset", "slots": ["top", "low"]},
        slot_effects={"top": scale, "low": scale / 2},
        rewards=ONE_REWARD | {"kind": "real", "default": None},
    )
    rows = [f"i{a},i{b},{10 + 2 * a + b}\n" for a, b in permutations(range(4), 2)] * 10
    imported(api, "top,low,reward\n" + "".join(rows), history=True)
    best = api.get("/best")
    assert best["items"] == ["i3", "i2"]
    assert [best["value"], *best["interval"]] == pytest.approx([18] * 3, abs=0.2)


def test_a_batch_gives_each_audience_its_page_and_the_holdout_a_random_one(sqlite_api):
    api, liked = sqlite_api, {"free": "h0", "paid": "h2"}
    rewards = ONE_REWARD | {"kind": "real", "default": None}
    api.create(**page(features={"plan": "categorical"}, rewards=rewards, holdout={"share": 0.3}))
    rng = np.random.default_rng(0)
    for wave in range(4):
        plans = list(liked) * 40
        requests = [
            {"session": "s", "unit": f"{wave} {n}", "context": {"plan": p}} for n, p in enumerate(plans)
        ]
        chosen = ok(api.post("/select/batch", requests=requests))["results"]
        hits = [liked[plan] in each["items"] for plan, each in zip(plans, chosen, strict=True)]
        reports = [
            {"decision": each["decision"], "reward": 5 + 3 * hit + rng.normal(0, 0.3)}
            for each, hit in zip(chosen, hits, strict=True)
        ]
        ok(api.post("/observe/batch", requests=reports))
    held, hits = np.array([each["holdout"] for each in chosen]), np.array(hits)
    assert hits[~held].all()
    assert hits[held].mean() < 0.7


def test_before_the_first_conversion_the_interval_allows_for_some(sqlite_api):
    sqlite_api.create(**page())
    play(sqlite_api, lambda _: 0, 4, 50)
    # Half of all runs see no conversion in 200 visits at a rate of 0.35%.
    assert 0.0035 < sqlite_api.get("/best")["interval"][1] < 0.2


def test_a_quota_steers_the_choice(learned):
    ok(learned.change(quotas=[{"name": "stock", "items": ["h2"], "max": 5}]))
    chosen = play(learned, takings, 1, 20)
    assert sum("h2" in each["items"] for each in chosen) == 5
    assert set(chosen[-1]["items"]) == {"h1", "m0", "b0"}


def test_it_outlasts_restarts_exports_and_changes_of_the_catalogue(learned):
    before = learned.get("/effects")
    learned.restart()
    assert learned.get("/effects")["actions"][0]["value"] == pytest.approx(
        before["actions"][0]["value"], abs=0.05
    )
    archive = learned.http.get("/sessions/s/export").content
    ok(learned.http.delete("/sessions/s"), 204)
    learned.run(learned.service.upkeep.purge_deleted)
    ok(learned.http.post("/sessions/import", content=archive), 201)
    assert learned.get("/best")["items"] == before["actions"][0]["items"]

    changes = [{"id": "h2", "retired": True}, {"id": "h3", "attributes": {"part": "headline"}}]
    ok(learned.http.post("/sessions/s/items", json={"items": changes}))
    assert set(learned.get("/best")["items"]) == {"h1", "m0", "b0"}
    items = learned.items()
    assert (items["h2"]["estimate"], items["h2"]["observations"]) == (None, 20)
    play(learned, lambda shown: takings(shown) + 9 * ("h3" in shown), 6)
    assert set(learned.get("/best")["items"]) == {"h3", "m0", "b0"}


def test_a_pair_that_is_forbidden_later_gives_its_items_no_credit(learned):
    ok(learned.change(actions={"rules": [{"per": "part", "max": 1}, {"items": ["h2", "b1"], "max": 1}]}))
    for action in learned.get("/effects")["actions"]:
        assert action["value"] == pytest.approx(takings(action["items"]), abs=0.15)


def test_a_retraction_takes_the_rewards_back(learned):
    before = learned.get("/best")
    for _ in range(5):
        ok(report(learned, learned.select(unit="bot", pin=["h0", "m1", "b0"]), reward=60))
    assert learned.get("/best")["items"] != before["items"]
    ok(learned.post("/sessions/s/retractions", units=["bot"]))
    assert learned.get("/best")["value"] == pytest.approx(before["value"], abs=0.05)


EDGES = ["ab", "ac", "bc", "bd", "cd", "ad"]
WORTH = dict(zip(EDGES, [1, 6, 2, 7, 3, 9], strict=True))
MODEL = (
    f"max\n obj: ab\nst\n two: {' + '.join(EDGES)} - n = 0\nbounds\n n = 2\nbinary\n {' '.join(EDGES)}\nend"
)


@pytest.mark.parametrize(
    ("actions", "goal", "best"),
    [
        ({"kind": "path", "source": "a", "target": "d"}, "minimize", ["ab", "bc", "cd"]),
        ({"kind": "spanning_tree"}, "minimize", ["ab", "bc", "cd"]),
        ({"kind": "matching"}, "maximize", ["ac", "bd"]),
        ({"kind": "sets", "sets": [["ab"], ["ac", "bc"], ["ab", "bc", "cd"]]}, "maximize", ["ac", "bc"]),
        ({"kind": "subset", "rules": [{"name": "room", "max": 2}]}, "maximize", ["ad", "bd"]),
        ({"kind": "subset", "slots": ["top", "low"]}, "maximize", ["ad", "bd"]),
        ({"kind": "model", "format": "lp", "text": MODEL}, "maximize", ["ad", "bd"]),
    ],
    ids=lambda value: value["kind"] if isinstance(value, dict) else "",
)
def test_every_kind_of_action_learns_from_its_total(api, actions, goal, best):
    items = [{"id": edge, "attributes": {"from": edge[0], "to": edge[1]}} for edge in EDGES]
    rewards = ONE_REWARD | {"kind": "real", "default": None}
    api.create(items=items, actions=actions, goal=goal, rewards=rewards, seed=1)
    assert not api.get("/effects")["informed"]
    rng = np.random.default_rng(0)
    play(api, lambda shown: sum(map(WORTH.get, shown)) + rng.normal(0, 0.3), 8, 12)
    found = api.get("/best")
    assert sorted(found["items"]) == best
    assert found["value"] == pytest.approx(sum(map(WORTH.get, best)), abs=0.3)
    assert sorted(api.get("/effects")["actions"][0]["items"]) == best
    assert api.get("/trend")["points"]


def test_showing_nothing_is_an_action_with_a_reward_of_its_own(api):
    rewards = ONE_REWARD | {"kind": "real", "default": None}
    api.create(count=2, actions={"kind": "subset"}, rewards=rewards, features={"plan": "categorical"}, seed=1)
    play(api, lambda shown: 5 - 2 * len(shown), 5, 10)
    best = api.get("/best")
    assert (best["items"], best["value"]) == ([], pytest.approx(5, abs=0.1))
    ok(api.post("/sessions/s/items", items=[{"id": item, "retired": True} for item in ("i0", "i1")]))
    assert api.select()["items"] == api.get("/effects")["items"] == []


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_retired_part_has_no_interval_and_raises_no_warning(sqlite_api):
    sqlite_api.create(rewards={"per": "action"})
    ok(sqlite_api.post("/sessions/s/items", items=[{"id": "i0", "retired": True}]))
    assert sqlite_api.items()["i0"]["interval"] is None


def test_a_stated_prior_is_a_roads_own_cost(api):
    items = [
        {"id": edge, "attributes": {"from": edge[0], "to": edge[1]}, "prior": {"mean": cost, "strength": 50}}
        for edge, cost in WORTH.items()
    ]
    path = {"kind": "path", "source": "a", "target": "d"}
    api.create(items=items, actions=path, goal="minimize", rewards=ONE_REWARD | {"kind": "real"})
    best = api.get("/best")
    assert (best["items"], best["value"]) == (["ab", "bc", "cd"], pytest.approx(6, abs=0.3))
    assert api.items()["bd"]["estimate"] == pytest.approx(7, abs=0.3)


def test_each_audience_gets_its_own_page_and_a_frozen_session_the_best(api):
    api.create(
        **page(features={"plan": "categorical"}, rewards=ONE_REWARD | {"kind": "real", "default": None})
    )
    rng, liked = np.random.default_rng(0), {"free": "h0", "paid": "h2"}
    for _, plan in product(range(6), liked):
        play(
            api,
            lambda shown, item=liked[plan]: 5 + 2 * (item in shown) + rng.normal(),
            1,
            25,
            context={"plan": plan},
        )
    ok(api.change(mode="frozen"))
    for plan, item in liked.items():
        best = api.get("/best", context=json.dumps({"plan": plan}))
        assert item in best["items"]
        assert api.select(context={"plan": plan})["items"] == best["items"]
