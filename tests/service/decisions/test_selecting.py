import math
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import numpy as np
import pytest

from tests.support.api import ok, refused

BRANDS = {"kind": "subset", "size": 3, "rules": [{"name": "one per brand", "per": "brand", "max": 1}]}


def test_an_answer_has_the_fields_of_the_contract(api):
    api.create()
    answer = api.select()
    assert (len(answer["items"]), answer["optimal"], answer["gap"], answer["short"]) == (2, True, 0, False)
    assert datetime.fromisoformat(answer["expires_at"]).timestamp() == pytest.approx(
        api.clock.now + 600, abs=1
    )
    assert "weights" not in answer


def test_exclude_only_and_pin(sqlite_api):
    api = sqlite_api
    api.create(actions=BRANDS)
    assert set(api.select(exclude=["i0", "i1", "i2", "unknown"])["items"]) == {"i3", "i4", "i5"}
    assert set(api.select(only=["i0", "i4", "i2", "unknown"])["items"]) == {"i0", "i4", "i2"}
    assert "i3" in api.select(pin=["i3"])["items"]
    short = api.select(only=["i0", "i3", "i1"])
    assert (short["short"], len(short["items"])) == (True, 2)
    refused(api.post("/select", session="s", pin=["unknown"]), 422, "unknown")
    refused(api.post("/select", session="s", only=[]), 409, "no_action")
    problem = refused(api.post("/select", session="s", pin=["i0", "i3"]), 409, "one per brand")
    assert any("one per brand" in name for name in problem["conflict"])
    refused(api.post("/select", session="nope"), 404, "nope")
    assert api.get()["decisions"] == 4


@pytest.mark.parametrize(("goal", "sign"), [("maximize", 1), ("minimize", -1)])
def test_explain_gives_cucb_indices_with_open_decisions_counted(api, goal, sign):
    api.create(count=2, size=1, policy={"name": "cucb"}, goal=goal)
    for item, reward in [("i0", 1), ("i0", 0), ("i0", 1), ("i1", 0)]:
        api.observe(api.select(pin=[item]), {item: reward})
    api.select(pin=["i1"])
    for t, open_for_i1 in ((6, 1), (7, 2)):
        bonus = sign * 0.5 * math.sqrt(2 * math.log(t))
        expected = {"i0": 2 / 3 + bonus / math.sqrt(3), "i1": bonus / math.sqrt(1 + open_for_i1)}
        assert api.select(explain=True, pin=["i1"])["weights"] == pytest.approx(expected)
        api.restart()


def play(api, rounds=15):
    history = []
    for _ in range(rounds):
        answer = api.select()
        api.observe(answer, {name: int(name < "i3") for name in answer["items"]})
        history.append(answer)
    return history


def test_a_seed_repeats_the_choices_but_not_the_ids(api):
    runs = []
    for _ in range(2):
        api.create(count=30, seed=5)
        runs.append(play(api))
        ok(api.http.delete("/sessions/s"), 204)
    assert [each["items"] for each in runs[0]] == [each["items"] for each in runs[1]]
    assert len({each["decision"][-16:] for run in runs for each in run}) == 30


def test_a_restart_does_not_repeat_the_draws(api):
    api.create(count=50, size=5, seed=5, policy={"name": "random"})
    draws = set()
    for _ in range(3):
        draws.add(tuple(api.select()["items"]))
        api.restart()
    assert len(draws) == 3


def test_a_unit_keeps_its_decision_while_it_is_open_and_allowed(api):
    api.create(count=30, features={"device": "categorical"})
    first = api.select(unit="u\0")
    api.restart()
    assert api.select(unit="u\0", context={"device": None}) == first | {"reused": True}
    assert not api.select(unit="other")["reused"]
    assert not api.select(unit="u\0", context={"device": "phone"})["reused"]
    second = api.select(unit="u\0", exclude=first["items"][:1])
    assert not second["reused"]
    assert api.select(unit="u\0")["decision"] == second["decision"]
    api.clock.now += 601
    assert not api.select(unit="u\0")["reused"]
    assert api.get()["decisions"] == 5


@pytest.mark.parametrize(("flag", "number"), [(True, 1), (False, 0)])
def test_a_decision_for_a_boolean_is_not_reused_for_a_number(sqlite_api, flag, number):
    api = sqlite_api
    api.create(features={"tier": "categorical"})
    first = api.select(unit="u", context={"tier": flag})
    assert not api.select(unit="u", context={"tier": number})["reused"]
    assert api.select(unit="u", context={"tier": flag}) == first | {"reused": True}


def test_a_short_answer_gives_way_to_a_longer_one(sqlite_api):
    api = sqlite_api
    api.create()
    short = api.select(unit="u", only=["i0"])
    assert api.select(unit="u", only=["i0"]) == short | {"reused": True}
    assert len(api.select(unit="u")["items"]) == 2
    api.create(id="any", size=None)
    refused(api.post("/select", session="any", only=[]), 409, "no_action")


@pytest.mark.parametrize("settings", [{}, {"sticky": 3_600}, {"seed": 1}])
def test_a_short_answer_outlasts_a_change_that_allows_no_longer_one(sqlite_api, settings):
    api = sqlite_api
    api.create(actions=BRANDS, **settings)
    short = api.select(unit="u", only=["i0", "i3"])
    assert short["short"]

    ok(api.post("/sessions/s/items", items=[{"id": "new", "attributes": {"brand": "other"}}]))
    assert api.select(unit="u", only=["i0", "i3"]) == short | {"reused": True}

    ok(api.change(actions={"rules": []}))
    assert sorted(api.select(unit="u", only=["i0", "i3"])["items"]) == ["i0", "i3"]


def test_a_refused_select_leaves_a_seeded_session_as_it_was(sqlite_api):
    api = sqlite_api
    for name in ("s", "twin"):
        api.create(id=name, count=30, actions=BRANDS, seed=3)
    refused(api.post("/select", session="s", pin=["i0", "i3"]), 409)
    assert api.select()["items"] == api.select("twin")["items"]


def test_resampling_neither_delays_counting_a_choice_nor_counts_it(sqlite_api):
    api = sqlite_api
    api.create(size=1, policy={"name": "cucb"})
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: api.select(exclude=["x"], resamples=600, time_limit=60), range(6)))
    assert len({answer["items"][0] for answer in answers}) == 6
    shares = sorted(share for answer in answers for share in answer["probabilities"].values())
    assert shares == pytest.approx([1 / untried for untried in range(6, 0, -1)], abs=0.09)


def test_a_decision_with_a_retired_item_is_not_reused(api):
    api.create()
    first = api.select(unit="u")
    ok(api.post("/sessions/s/items", items=[{"id": first["items"][0], "retired": True}]))
    assert first["items"][0] not in api.select(unit="u")["items"]


def test_tabs_opened_at_once_share_one_decision(api):
    api.create(count=30)
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda _: api.select(unit="u"), range(16)))
    assert len({answer["decision"] for answer in answers}) == 1
    assert sum(not answer["reused"] for answer in answers) == 1
    assert sum(item["selected"] for item in api.items().values()) == 2


def test_slots_order_the_items_and_take_pins(api):
    slots = ["top", "middle", "bottom"]
    api.create(actions=BRANDS | {"slots": slots}, slot_effects={"top": 3, "middle": 2, "bottom": 1})
    answer = api.select(pin=[{"item": "i4", "slot": "bottom"}])
    assert (answer["slots"], answer["items"][2]) == (slots, "i4")
    api.observe(answer, {"i4": 1}, close=True)
    assert api.get("/best")["slots"] == slots
    refused(api.post("/select", session="s", pin=[{"item": "i4", "slot": "side"}]), 422, "side")
    twice = [{"item": "i4", "slot": "top"}, {"item": "i0", "slot": "top"}]
    refused(api.post("/select", session="s", pin=twice), 422, "twice")


def test_each_audience_learns_its_own_best(api):
    api.create(count=4, size=1, features={"device": "categorical", "age": "numeric"}, seed=1)
    likes = {"phone": "i1", "desktop": "i2"}
    for _ in range(12):
        devices = [*likes] * 20
        requests = [{"session": "s", "context": {"device": device}} for device in devices]
        answers = ok(api.post("/select/batch", requests=requests))["results"]
        reports = [
            {"decision": answer["decision"], "rewards": {item: int(item == likes[device])}}
            for answer, device in zip(answers, devices, strict=True)
            for item in answer["items"]
        ]
        ok(api.post("/observe/batch", requests=reports))
    for _ in ("in memory", "from the store"):
        for device, item in likes.items():
            context = f'{{"device": "{device}"}}'
            assert api.get("/best", context=context)["items"] == [item]
            assert api.items(context=context)[item]["mean"] > 0.8
        api.restart()
    refused(api.post("/select", session="s", context={"city": "x"}), 422, "city")
    refused(api.post("/select", session="s", context={"age": "old"}), 422, "age")
    refused(api.http.get("/sessions/s/best", params={"context": "phone"}), 422, "context")


@pytest.mark.parametrize("narrowing", [{}, {"exclude": ["unknown", "i5"]}])
def test_probabilities_match_how_often_items_are_chosen(sqlite_api, narrowing):
    api = sqlite_api
    api.create(policy={"name": "b-cts"})
    play(api, rounds=4)
    answer = api.select(resamples=4_000, time_limit=30, **narrowing)
    batch = ok(api.post("/select/batch", requests=[{"session": "s", **narrowing}] * 4_000))["results"]
    seen = Counter(name for each in batch for name in each["items"])
    assert answer["resamples"] == 4_000
    assert answer["probabilities"] == pytest.approx({n: seen[n] / 4_000 for n in answer["items"]}, abs=0.06)
    assert ok(api.http.get(f"/decisions/{answer['decision']}"))["probabilities"] == answer["probabilities"]


def test_a_route_is_learned_from_travel_times(sqlite_api):
    api = sqlite_api
    minutes = {"ab": 5, "bd": 5, "ac": 2, "cd": 3, "ad": 20}
    items = [{"id": road, "attributes": {"from": road[0], "to": road[1]}} for road in minutes]
    actions = {"kind": "path", "source": "a", "target": "d"}
    api.create(items=items, actions=actions, goal="minimize", rewards={"kind": "real"}, seed=1)
    rng = np.random.default_rng(1)
    for _ in range(80):
        route = api.select()
        api.observe(route, {road: minutes[road] + rng.normal(0, 0.3) for road in route["items"]})
    best = api.get("/best")
    assert (best["items"], best["value"]) == (["ac", "cd"], pytest.approx(5, abs=0.5))
    assert api.select(source="b")["items"] == ["bd"]
    refused(api.post("/select", session="s", source="d", target="a"), 409, "reach")
