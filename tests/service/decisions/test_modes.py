"""`frozen` and `baseline`, and choosing again when a session changes under a select."""

import pytest

from tests.support.api import Api, document, ok, refused

CLICKS = {"i0": 1, "i1": 3, "i2": 8, "i3": 14, "i4": 19, "i5": 5}
HOLDOUT = {"share": 0.3, "items": ["i0", "i1"]}


def teach(api, session="s"):
    """Show each item 20 times, so that i4, i3 and i2 are the best."""
    requests = [
        {"session": session, "only": [item], "unit": f"{item} {n}"} for n in range(20) for item in CLICKS
    ]
    reports = [
        {
            "decision": each["decision"],
            "rewards": {each["items"][0]: int(n // 6 * 7 % 20 < CLICKS[each["items"][0]])},
        }
        for n, each in enumerate(ok(api.post("/select/batch", requests=requests))["results"])
    ]
    ok(api.post("/observe/batch", requests=reports))


def many(api, count, **fields):
    requests = [{"session": "s", "unit": f"u{n}", **fields} for n in range(count)]
    return ok(api.post("/select/batch", requests=requests))["results"]


def reward_all(api, chosen):
    reports = [{"decision": each["decision"], "rewards": dict.fromkeys(each["items"], 1)} for each in chosen]
    ok(api.post("/observe/batch", requests=reports))


@pytest.mark.parametrize("policy", ["auto", "escb", "random"])
def test_frozen_serves_the_best_action_and_learns_nothing(api, policy):
    api.create(policy={"name": policy})
    teach(api)
    ok(api.change(mode="frozen"))
    before = api.items()
    chosen = many(api, 40)
    assert {tuple(each["items"]) for each in chosen} == {("i4", "i3")} == {tuple(api.get("/best")["items"])}
    assert api.select(exclude=["i4"])["items"] == ["i3", "i2"]
    assert api.select(resamples=5)["probabilities"] == {"i4": 1, "i3": 1}
    pinned = api.select(pin=["i0"])
    assert set(pinned["items"]) == {"i0", "i4"}

    reward_all(api, chosen)
    ok(api.change(mode="learn"))
    reward_all(api, [pinned])
    api.restart()
    for name, item in api.items().items():
        sums = ("observations", "total", "mean", "interval", "selected")
        assert [item[each] for each in sums] == [before[name][each] for each in sums]
        # A restart may cut the latest decisions into other periods.
        assert item["estimate"] == pytest.approx(before[name]["estimate"], abs=0.01)
    shown = ok(api.http.get(f"/decisions/{pinned['decision']}"))
    assert (shown["mode"], shown["rewards"]) == ("frozen", {"i0": 1, "i4": 1})
    assert sum(point["reward"] for point in api.get("/timeline")["points"]) == sum(CLICKS.values()) + 82


@pytest.mark.parametrize("seed", [None, 1])
def test_a_freeze_serves_by_the_estimates_that_were_reported(sqlite_api, seed):
    api = sqlite_api
    api.create(seed=seed)
    teach(api)
    for _ in range(3):  # These are too few to bring the next fit.
        api.observe(api.select(pin=["i0", "i1"]), {"i0": 1, "i1": 1})
    estimates = {name: item["estimate"] for name, item in api.items().items()}
    ok(api.change(mode="frozen"))
    assert api.select(explain=True)["weights"] == pytest.approx(estimates)


def test_what_a_frozen_session_knows_does_not_fade(api):
    api.create(half_life=60)
    teach(api)
    ok(api.change(mode="frozen"))
    api.wait(86_400)
    assert api.select()["items"] == ["i4", "i3"]
    assert api.items()["i4"]["effective_observations"] == pytest.approx(20, rel=0.01)


def test_frozen_keeps_the_holdout_so_that_lift_goes_on(api):
    api.create(holdout=HOLDOUT)
    teach(api)
    ok(api.change(mode="frozen"))
    before = api.get("/lift")
    chosen = many(api, 40)
    assert {(each["holdout"], *each["items"]) for each in chosen} == {(True, "i0", "i1"), (False, "i4", "i3")}
    reward_all(api, chosen)
    assert api.get("/lift") != before


def test_baseline_serves_everyone_and_teaches_but_stays_out_of_lift(api):
    api.create(holdout=HOLDOUT, mode="baseline")
    before = api.get("/lift")
    chosen = many(api, 40)
    assert {(each["solver"], *each["items"]) for each in chosen} == {("baseline", "i0", "i1")}
    reward_all(api, chosen)
    assert api.learned() == {"i0": (40, 1), "i1": (40, 1)}
    assert [api.get("/lift")[arm] for arm in ("policy", "holdout")] == [before["policy"], before["holdout"]]
    assert {"i1"} == {"i0", "i1"} & set(api.select(unit="new", exclude=["i0"])["items"])


def test_baseline_needs_a_holdout(api):
    api.create()
    refused(api.change(mode="baseline"), 422, "needs a `holdout`")
    refused(api.change(mode=None), 422, "mode")
    ok(api.change(mode="baseline", holdout=HOLDOUT))
    refused(api.change(holdout=None), 422, "needs a `holdout`")


def test_a_mode_binds_at_once_on_another_replica_and_ends_sticky_decisions(postgres):
    database = postgres.new_database()
    with Api(database) as one, Api(database, one.clock) as other:
        one.create(holdout=HOLDOUT)
        seen = {other.select(unit="v")["decision"]}
        for mode in ("frozen", "baseline"):
            ok(one.change(mode=mode))
            chosen = other.select(unit="v")
            assert chosen["decision"] not in seen
            assert ok(one.http.get(f"/decisions/{chosen['decision']}"))["mode"] == mode
            assert other.select(unit="v")["decision"] == chosen["decision"]
            seen.add(chosen["decision"])


def test_only_the_refused_drafts_of_a_batch_are_drawn_again(api):
    for name in ("s", "kept", "twin"):
        ok(api.post("/sessions", **document(count=40, id=name, seed=1)), 201)
    stale = api.run(lambda: api.service.registry.named("s"))
    ok(api.change(mode="baseline", holdout=HOLDOUT))
    api.service.registry._by_id["s"] = stale  # As on a replica that has yet to hear of the change.

    requests = [{"session": "kept"}, {"session": "s", "unit": "v"}]
    kept, redrawn = ok(api.post("/select/batch", key="once", requests=requests))["results"]
    assert (redrawn["solver"], redrawn["items"]) == ("baseline", ["i0", "i1"])
    assert kept["items"] == api.select("twin")["items"]
    assert api.select("kept")["items"] == api.select("twin")["items"]
    assert [api.get(session=name)["decisions"] for name in ("s", "kept")] == [1, 2]
    assert ok(api.post("/select/batch", key="once", requests=requests))["results"] == [kept, redrawn]
