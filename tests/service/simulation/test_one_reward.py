"""Scenarios in which an action has one reward in all."""

import pytest

from combandit.service.domain.policy import PolicySettings
from combandit.service.domain.scenario import Scenario
from combandit.service.simulation.runner import simulate
from combandit.solvers import InvalidProblem, Unsupported

PAGE = {
    "items": [{"id": name, "attributes": {"part": name[0]}} for name in ("h0", "h1", "b0", "b1")],
    "actions": {"kind": "subset", "rules": [{"per": "part", "min": 1, "max": 1}]},
    "rewards": {"per": "action"},
    "base": 0.2,
    "means": {"h0": 0.1, "h1": 0, "b0": 0, "b1": -0.1},
    "pairs": [{"items": ["h1", "b1"], "effect": 0.6}],
    "rounds": 600,
}


def regret(policy, **fields):
    scenario = Scenario.model_validate(PAGE | fields)
    return simulate(scenario, {policy: PolicySettings(name=policy)}, 1, workers=1)[policy].mean


def test_random_pages_lose_what_the_truth_says_and_auto_finds_the_pair():
    # The pages earn 0.3, 0.2, 0.2 and 0.7.
    assert regret("random") == pytest.approx(600 * (0.7 - 0.35), rel=0.1)
    assert regret("auto", mean_delay=5, rewards={"per": "action", "window": 30}) < 50


def test_pairs_go_with_slots_that_count_alike():
    actions = PAGE["actions"] | {"slots": ["top", "low"]}
    assert regret("random", actions=actions) == pytest.approx(600 * (0.7 - 0.35), rel=0.1)
    with pytest.raises(InvalidProblem, match="slots that count alike"):
        regret("random", actions=actions, true_slot_effects={"top": 2, "low": 1})


@pytest.mark.parametrize("mode", ["frozen", "baseline"])
def test_a_live_sessions_mode_plays_no_part(mode):
    assert regret("auto", rounds=50, mode=mode, holdout={"share": 0.1}) == regret("auto", rounds=50)


def test_what_is_refused():
    with pytest.raises(Unsupported, match="each item's own reward"):
        regret("cucb")
    with pytest.raises(InvalidProblem, match=r"come to 1\.2 "):
        regret("auto", base=0.7)
    with pytest.raises(InvalidProblem, match="'b2', which is not an item"):
        regret("auto", pairs=[{"items": ["h0", "b2"], "effect": 0.1}])
    with pytest.raises(ValueError, match="`base` and `pairs` go with"):
        regret("auto", rewards={})
