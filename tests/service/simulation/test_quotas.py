"""Scenarios with quotas, whose regret is measured against the best plan that keeps them."""

import numpy as np
import pytest
from scipy.optimize import linprog

from combandit.service.domain.policy import PolicySettings
from combandit.service.domain.scenario import Scenario
from combandit.service.simulation.quota_bound import under_quotas
from combandit.service.simulation.runner import simulate
from combandit.service.simulation.session import session_of
from combandit.service.simulation.world import worlds_of
from combandit.solvers import InvalidProblem


def scenario(means, **fields):
    items = [{"id": name} for name in means]
    return Scenario.model_validate(
        {"items": items, "actions": {"kind": "subset", "size": 1}, "means": means} | fields
    )


@pytest.mark.parametrize("effects", [[1, 1], [1, 0.4]])
def test_the_best_plan_is_that_of_a_linear_program_written_out(effects):
    rates, names = np.random.default_rng(3).uniform(0.05, 0.5, (3, 6)), list("abcdef")
    played = scenario(
        dict.fromkeys(names, 0.1),
        actions={"kind": "subset", "slots": ["top", "low"]},
        true_slot_effects=dict(zip(["top", "low"], effects, strict=True)),
        audiences=[{"context": {}, "means": dict(zip(names, row.tolist(), strict=True))} for row in rates],
        quotas=[
            {"per": "id", "min_share": 0.1},
            {"items": ["a", "b"], "max": 450},
            {"items": ["e"], "counts": "rewards", "max": 60},
        ],
        rounds=1_000,
    )
    # A variable is the chance that an audience has an item in a slot.
    audience, item, slot = (each.ravel() for each in np.indices((3, 6, 2)))
    gains = rates[audience, item] * np.array(effects)[slot] / 3
    once = [(audience == a) & (item == i) for a in range(3) for i in range(6)]
    rows = [*once, *[(item == i) / -3 for i in range(6)], (item < 2) / 3, (item == 4) * gains]
    filled = [(audience == a) & (slot == s) for a in range(3) for s in range(2)]
    best = -linprog(
        -gains, np.array(rows), [1] * 18 + [-0.2] * 6 + [0.45, 0.06], np.array(filled), [1] * 6
    ).fun
    worlds = under_quotas(played, session_of(played), worlds_of(played))
    assert np.mean([world.best for world in worlds[0]]) == pytest.approx(
        best, rel=1e-6 if effects[1] == 1 else 5e-3
    )


END = "2030-01-01T00:16:40Z"


@pytest.mark.parametrize(
    ("quotas", "best"),
    [
        ([{"items": ["b"], "min_share": 0.3, "max": 100}], 0.9 * 0.5 + 0.1 * 0.1),
        ([{"max": 500}, {"items": ["b"], "min_share": 0.2}], 0.4 * 0.5 + 0.1 * 0.1),
        ([{"max": 1e6, "until": END}, {"items": ["b"], "min": 200, "until": "2030-01-01T00:10:00Z"}], 0.42),
    ],
    ids=["a max wins over a share", "a share is of what is shown", "a goal ends early"],
)
def test_the_best_plan_serves_goals_as_the_server_must(quotas, best):
    played = scenario({"a": 0.5, "b": 0.1}, quotas=quotas, rounds=1_000)
    assert under_quotas(played, session_of(played), worlds_of(played))[0][0].best == pytest.approx(best)


def test_deadlines_further_apart_than_the_run_are_refused():
    quotas = [{"max": 1e6, "until": END}, {"items": ["b"], "min": 5, "until": "2029-01-01T00:00:00Z"}]
    with pytest.raises(InvalidProblem, match="seconds_per_round"):
        session_of(scenario({"a": 0.5, "b": 0.1}, quotas=quotas, rounds=1_000))


def test_regret_below_zero_has_an_interval_around_it():
    quotas = [{"items": ["a"], "counts": "rewards", "max": 5}]
    played = scenario({"a": 0.5, "b": 0.01}, quotas=quotas, rounds=200, delay=100)
    result = simulate(played, {"random": PolicySettings(name="random")}, 4, workers=1)["random"]
    assert result.interval[0] < result.mean < result.interval[1] < 0


def test_pacing_saves_a_scarce_item_for_the_audience_that_likes_it():
    fields = {
        "features": {"fan": "categorical"},
        "audiences": [{"context": {"fan": "no"}}, {"context": {"fan": "yes"}, "means": {"gift": 0.9}}],
        "rounds": 2_000,
    }
    regret = []
    for paced in ({}, {"until": "2020-01-01T00:00:00Z"}):
        played = scenario(
            {"gift": 0.4, "plain": 0.2}, quotas=[{"items": ["gift"], "max": 800} | paced], **fields
        )
        regret.append(simulate(played, {"auto": PolicySettings()}, 1)["auto"].mean)
    # Unpaced, half of the gifts go where they earn 0.5 less.
    assert regret[0] == pytest.approx(200, rel=0.2)
    assert regret[1] < 60


def test_visitors_come_back_to_their_caps_and_then_get_nothing():
    cap = {"per": "id", "per_unit": True, "max": 5}
    played = scenario({"a": 0.5, "b": 0.25}, quotas=[cap], visitors=4, rounds=300)
    # Any policy ends up showing each visitor each item 5 times, which is all that can be earned.
    assert simulate(played, {"random": PolicySettings(name="random")}, 1)["random"].mean == pytest.approx(
        0, abs=1e-6
    )


def test_running_out_saves_no_cost():
    played = scenario({"a": 0.5, "b": 0.5}, quotas=[{"per": "id", "max": 5}], goal="minimize", rounds=50)
    assert simulate(played, {"auto": PolicySettings()}, 1)["auto"].mean == pytest.approx(0, abs=1e-6)
