"""A select's `candidates` and `baseline`, through the API."""

from collections import Counter
from itertools import permutations

import numpy as np
import pytest

from combandit.service.learning.memory.lessons import ITEM, PLAIN_COUNT, SCORE_BIN
from tests.support.api import ok, refused

SCORES = {"i4": 0.9, "i1": 0.5, "i0": 0.2, "i5": 0.1}
SLOTTED = {"kind": "subset", "size": 2, "slots": ["left", "right"]}
ONE_PER_BRAND = [{"per": "brand", "max": 1}]


def serve_baselines(api, holdout=(), **fields):
    api.create(holdout={"share": 0.5, **dict(holdout)}, mode="baseline", **fields)
    units = iter(range(1_000))
    return lambda **request: api.select(unit=f"u{next(units)}", **request)["items"]


def test_candidates_narrow_as_only_does(sqlite_api):
    api = sqlite_api
    api.create()
    assert set(api.select(candidates={"i2": -1, "gone": 9, "i3": -2})["items"]) == {"i2", "i3"}
    assert set(api.select(candidates=SCORES, only=["i0", "i2", "i5"])["items"]) == {"i0", "i5"}
    assert set(api.select(candidates=SCORES, exclude=["i4"], where={"price": {"lt": 3}})["items"]) == {
        "i0",
        "i1",
    }
    assert api.select(candidates={"i3": 0})["short"]
    assert set(api.select(candidates=SCORES, explain=True)["weights"]) == set(SCORES)
    assert api.select(candidates=SCORES, resamples=50, time_limit=5)["probabilities"]["i4"] > 0.9


@pytest.mark.parametrize(
    ("fields", "status", "words"),
    [
        ({"candidates": {}}, 409, ["`candidates`"]),
        ({"candidates": {"gone": 1}}, 409, ["`candidates`"]),
        ({"candidates": {"i0": "high"}}, 422, ["candidates.i0"]),
        ({"candidates": {"i0": None}}, 422, ["candidates.i0"]),
        ({"candidates": ["i0"]}, 422, ["candidates"]),
        ({"candidates": SCORES, "pin": ["i2"]}, 422, ["'i2'", "`candidates`"]),
        ({"candidates": {"I0": 1, "i1": 0}}, 422, ["`candidates`", "'I0'", "'i0'"]),
        ({"baseline": []}, 422, ["baseline"]),
        ({"baseline": ["i0", "i0"]}, 422, ["baseline", "'i0'", "twice"]),
        ({"baseline": ["I0", "i1"]}, 422, ["`baseline`", "'I0'", "'i0'"]),
        ({"baseline": ["x", "y"]}, 422, ["baseline", "'x'"]),
    ],
)
def test_bad_requests_are_refused(sqlite_api, fields, status, words):
    sqlite_api.create()
    refused(sqlite_api.post("/select", session="s", **fields), status, *words)
    assert sqlite_api.get()["decisions"] == 0


def test_one_reward_for_an_action_takes_no_scores(sqlite_api):
    sqlite_api.create(rewards={"per": "action"})
    refused(sqlite_api.post("/select", session="s", candidates=SCORES), 422, "candidates", "`only`")


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"mode": "frozen"},
        {"rewards": {"kind": "real", "default": None}},
        {"rewards": {"kind": "real"}, "goal": "minimize"},
        {"rewards": {"kind": "bounded", "low": -5, "high": 5, "default": 0}},
    ],
)
def test_a_new_session_follows_the_scores(sqlite_api, fields):
    sqlite_api.create(size=1, seed=1, **fields)
    chosen = sqlite_api.select(candidates=SCORES, resamples=200, time_limit=5)
    assert chosen["items"] == ["i4"]
    assert chosen["probabilities"]["i4"] > 0.6


def test_the_holdout_gets_the_requests_baseline_and_the_others_do_not(sqlite_api):
    api = sqlite_api
    api.create(actions=SLOTTED, holdout={"share": 0.5, "items": ["i0", "i1"]}, seed=1)
    chosen = [api.select(unit=f"u{n}", candidates=SCORES, baseline=["i3", "i2"]) for n in range(12)]
    assert {each["holdout"] for each in chosen} == {True, False}
    for each in chosen:
        assert each["items"] == ["i3", "i2"] if each["holdout"] else set(each["items"]) <= set(SCORES)


def test_a_baseline_without_scores_has_its_probabilities(sqlite_api):
    sqlite_api.create(holdout={"share": 0.5}, mode="baseline")
    chosen = sqlite_api.select(unit="u", candidates=SCORES, baseline=["i3", "i2"], resamples=5, time_limit=5)
    assert chosen["probabilities"] == {"i3": 1, "i2": 1}


def test_a_baseline_path_is_answered_in_travel_order(sqlite_api):
    items = [
        {"id": edge, "attributes": {"from": edge[0], "to": edge[1]}} for edge in ("ab", "bc", "cd", "ad")
    ]
    path = {"kind": "path", "source": "a", "target": "d"}
    shown = serve_baselines(sqlite_api, items=items, actions=path, goal="minimize")
    assert shown(baseline=["cd", "ab", "bc"]) == ["ab", "bc", "cd"]
    assert shown(baseline=["cd", "bc"], source="b") == ["bc", "cd"]


def test_a_baseline_that_is_not_allowed_is_mended_by_score(sqlite_api):
    shown = serve_baselines(sqlite_api, {"items": ["i5", "i0"]}, actions=SLOTTED | {"rules": ONE_PER_BRAND})
    assert shown(candidates=SCORES) == ["i5", "i0"]
    assert shown(candidates=SCORES, baseline=["i1", "i4"]) == ["i1", "i0"]
    assert shown(candidates=SCORES, baseline=["gone", "i5"]) == ["i5", "i4"]
    assert shown(candidates=SCORES, baseline=["i3", "i2"], exclude=["i3"]) == ["i2", "i4"]
    assert shown(baseline=["i2", "i5", "i1", "i0"]) == ["i2", "i1"]


@pytest.mark.parametrize("goal", ["maximize", "minimize"])
def test_without_a_baseline_it_is_the_best_action_by_score(sqlite_api, goal):
    rules = [*ONE_PER_BRAND, {"sum": "price", "max": 7}]
    effects = {"left": 1, "right": 0.8}
    shown = serve_baselines(sqlite_api, actions=SLOTTED | {"rules": rules}, slot_effects=effects, goal=goal)
    allowed = [(a, b) for a, b in permutations(range(6), 2) if a % 3 != b % 3 and a + b + 2 <= 7]
    rng = np.random.default_rng(0)
    for shift, scale in [(0, 1), (-50, 1), (1e12, 10), (0, 1e-200)] * 3:
        scores = rng.normal(size=6)
        best = max(allowed, key=lambda pair: scores[list(pair)] @ [1, 0.8])
        candidates = {f"i{n}": shift + scale * score for n, score in enumerate(scores.tolist())}
        assert shown(candidates=candidates) == [f"i{n}" for n in best]
    assert shown(candidates=dict.fromkeys(["i3", "i1", "i0", "i2"], 7)) == ["i3", "i1"]


@pytest.mark.parametrize("goal", ["maximize", "minimize"])
@pytest.mark.parametrize("rules", [[], ONE_PER_BRAND, [{"apart": "brand"}]])
def test_an_outlier_among_the_scores_leaves_the_others_in_order(sqlite_api, goal, rules):
    shown = serve_baselines(sqlite_api, actions=SLOTTED | {"rules": rules}, goal=goal)
    close = {"i0": 0.0101, "i1": 0.0102, "i2": 0.0103, "i4": 0.0104}
    assert shown(candidates=close | {"i3": -1e9}) == ["i4", "i2"]
    assert shown(candidates=close | {"i3": 1e15}) == ["i3", "i4"]
    assert shown(candidates=close | {"i3": -1e9}, baseline=["i0"]) == ["i0", "i4"]


def test_scores_below_zero_still_fill_an_action_of_any_size(sqlite_api):
    shown = serve_baselines(sqlite_api, actions={"kind": "subset", "rules": [{"max": 2}]})
    assert shown(candidates={"i0": -3, "i1": -1, "i2": -2}) == ["i1", "i2"]


@pytest.mark.parametrize("policy", ["auto", "b-cts"])
def test_what_scores_taught_is_kept_moved_and_taken_back(api, policy):
    def estimates(session="s"):
        return [item["estimate"] for item in api.items(session).values()]

    def sums_by_bin():
        session, _ = api.run(lambda: api.service.registry.current("s"))
        cells, sums = session.learner.model.snapshot().merged(), Counter()
        for key, count in zip(cells.keys[[ITEM, SCORE_BIN]].T.tolist(), cells.sums[PLAIN_COUNT], strict=True):
            sums[tuple(key)] += count
        return sums

    def play(visits, unit):
        requests = [
            {
                "session": "s",
                "unit": f"{unit}{visit}",
                "candidates": {f"i{n}": rng.random() for n in range(6)},
            }
            for visit in range(visits)
        ]
        chosen = ok(api.post("/select/batch", requests=requests))["results"]
        reports = [
            {"decision": each["decision"], "rewards": {each["items"][0]: 1}, "close": True} for each in chosen
        ]
        ok(api.post("/observe/batch", requests=reports))
        return requests, chosen

    rng = np.random.default_rng(0)
    api.create(seed=1, policy={"name": policy})
    requests, chosen = play(40, unit="visitor")
    logged = ok(api.http.get(f"/decisions/{chosen[0]['decision']}"))
    assert logged["scores"] == {name: requests[0]["candidates"][name] for name in chosen[0]["items"]}
    assert logged["narrowed"] == {"candidates": 6}
    before, sums = estimates(), sums_by_bin()
    assert len({score_bin for _, score_bin in sums}) > 3
    api.restart()
    assert estimates() == pytest.approx(before)
    exported = api.http.get("/sessions/s/export").content
    ok(api.http.delete("/sessions/s"), 204)
    ok(api.http.post("/sessions/import", content=exported), 201)
    assert estimates() == pytest.approx(before)
    play(10, unit="bot")
    assert estimates() != pytest.approx(before, rel=1e-3)
    ok(api.post("/sessions/s/retractions", units=[f"bot{n}" for n in range(10)]))
    # The later visits let older periods be joined, which moves the fit a little. The sums are exact.
    assert estimates() == pytest.approx(before, rel=1e-3)
    assert sums_by_bin() == sums


def test_a_route_is_chosen_by_scores_too(sqlite_api):
    ends = {"direct": "sz", "first": "sm", "second": "mz", "back": "ms"}
    items = [{"id": name, "attributes": {"from": start, "to": end}} for name, (start, end) in ends.items()]
    route = {"kind": "path", "source": "s", "target": "z"}
    shown = serve_baselines(sqlite_api, items=items, actions=route, goal="minimize", rewards={"kind": "real"})
    assert shown(candidates={"direct": -9, "first": -4, "second": -4, "back": -1}) == ["first", "second"]
    assert shown(candidates={"direct": -7, "first": -4, "second": -4, "back": -1}) == ["direct"]
    assert shown(candidates={"direct": 1, "first": 9, "second": 8, "back": 9}) == ["first", "second"]
