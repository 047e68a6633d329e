import numpy as np
import pytest

from benchmarks.problems import by_id, disjoint, fresh, listed, route, scenario, top
from benchmarks.traps import TRAPS
from combandit.service.domain.policy import PolicySettings
from combandit.service.learning.native import rough_log
from combandit.service.simulation.runner import simulate
from tests.service.learning.learners import (
    REAL,
    bounded,
    clicks,
    estimates,
    explained,
    learner_with,
    lessons_for,
    one_road,
)


def regret(scenario, policy="auto", runs=8):
    return simulate(scenario, {policy: PolicySettings(name=policy)}, runs, workers=1)[policy]


@pytest.mark.parametrize(
    ("scenario", "peer", "share"),
    [
        (top(3, fresh(20).beta(2, 80, 60), rounds=4000), "b-cts", 0.7),
        (top(3, fresh(21).uniform(5, 9, 30), rounds=2000, rewards=REAL, goal="minimize"), "g-cts", 0.7),
        (top(3, fresh(22).uniform(3, 7, 30), rounds=2000, rewards=bounded(0, 10), noise=1.0), "b-cts", 0.4),
        (disjoint(45, [0.7, 0.9], rounds=1000), "bg-cts", 0.2),
    ],
)
def test_beats_a_published_policy(scenario, peer, share):
    assert regret(scenario).mean < share * regret(scenario, peer).mean


@pytest.mark.parametrize("name", ["two sets of 65", "six sets of 40", "three sets of 30, Gaussian"])
def test_does_not_stick(name):
    result = regret(TRAPS[name].model_copy(update={"rounds": 600}), runs=50)
    assert result.worst <= 5 * result.median


QUIET = {"rewards": REAL, "noise": 0.1, "rounds": 60}
DEVICES = {"features": {"device": "categorical"}, "audiences": [{"context": {"device": n}} for n in (0, 1)]}
BUDGET = {"kind": "subset", "rules": [{"sum": "price", "max": 10}]}


@pytest.mark.parametrize(
    ("problem", "gap"),
    [
        (route([(0, 2), (0, 1), (1, 2)], [20, 2, 3], **QUIET), 15),
        (listed([range(5), range(5, 25)], [4] * 5 + [0.5] * 20, goal="minimize", **QUIET), 10),
        (listed([range(30), [30]], [1] * 30 + [100], **QUIET), 70),
        (listed([range(10), [10]], [0.05] * 10 + [0.9], rounds=1000), 0.4),
        (listed([range(10), [10]], [5] * 10 + [90], rewards=bounded(0, 100), noise=0.5, rounds=300), 40),
        (scenario([0.05] * 10 + [0.9], BUDGET, [{"price": 1}] * 10 + [{"price": 10}], rounds=800), 0.4),
        (route([(0, 2), (0, 1), (1, 2)], [20, 2, 3], **QUIET, **DEVICES), 15),
        (listed([range(30), [30]], [1] * 30 + [100], **QUIET, **DEVICES), 70),
        (listed([range(10), [10]], [0.05] * 10 + [0.9], rounds=1000, **DEVICES), 0.4),
        (scenario([-5, -5, 3], {"kind": "subset"}, **QUIET), 3),
    ],
)
def test_the_first_rewards_do_not_rule_out_an_action_of_another_size(problem, gap):
    assert regret(problem, runs=16).worst < gap * problem.rounds / 3


def test_choices_do_not_depend_on_the_unit_of_rewards():
    history = [fresh(seed).uniform(1, 2 + seed, 3 * seed) for seed in range(5)]
    # Rewards are sorted by size in powers of 4, so only such units give the very same weights.
    for unit in (4.0**-10, 4.0**10):
        scaled = [rewards * unit for rewards in history]
        for plain, other in [(REAL, REAL), (bounded(1, 7), bounded(unit, 7 * unit))]:
            expected = explained(learner_with(history, rewards=plain)) * unit
            assert explained(learner_with(scaled, rewards=other)) == pytest.approx(expected, rel=1e-6, abs=0)


def test_minimizing_failures_is_about_as_quick_as_maximizing_clicks():
    rates = fresh(24).beta(2, 20, 20)
    failures, clicked = top(2, 1 - rates, rounds=3000, goal="minimize"), top(2, rates, rounds=3000)
    assert regret(failures).mean == pytest.approx(regret(clicked).mean, rel=0.4)


def test_binary_rewards_are_treated_as_bounded_ones_at_the_ends():
    history = [clicks(3, 10), clicks(0, 4), clicks(1, 50), []]
    assert explained(learner_with(history)) == pytest.approx(
        explained(learner_with(history, rewards=bounded(0, 1))), rel=3e-3
    )


def test_a_new_item_starts_at_the_level_of_the_others():
    weights = explained(learner_with([clicks(n, 1000) for n in (8, 10, 12, 15, 5)] + [[]]), 1000)
    assert weights[:, 3].mean() < weights[:, 5].mean() < 0.1


def test_open_decisions_use_up_a_new_item_s_optimism():
    learner = learner_with([clicks(n, 1000) for n in (8, 10, 12, 25, 5)] + [[]])
    assert (explained(learner, 1000).argmax(axis=1) == 5).mean() > 0.8
    learner.count_choices(np.full(5000, 5), 5000)
    assert (explained(learner, 1000).argmax(axis=1) == 5).mean() < 0.1


@pytest.mark.parametrize("rewards", [{}, REAL])
def test_a_retired_star_does_not_raise_hopes_of_the_others(rewards):
    history = [clicks(3, 10), clicks(1, 40), []]
    retired = learner_with([*history, clicks(900, 900)], items={3: {"retired": True}}, rewards=rewards)
    means = [
        estimates(each).beliefs(None)[0][:3] for each in (retired, learner_with(history, rewards=rewards))
    ]
    assert means[0] == pytest.approx(means[1], abs=0.06)


@pytest.mark.parametrize(
    ("unlucky", "leader"), [(clicks(10, 31), clicks(900, 1800)), (clicks(9, 50), clicks(1500, 5000))]
)
def test_one_of_two_items_is_tried_again_after_a_bad_start(unlucky, leader):
    assert (explained(learner_with([unlucky, leader]), 1000).argmax(axis=1) == 0).mean() > 0.5


def test_a_retired_item_s_long_record_does_not_make_the_others_look_neglected():
    history = [clicks(40, 200), clicks(150, 500)]
    learner = learner_with([*history, clicks(25_000, 100_000)], items={2: {"retired": True}})
    assert explained(learner, 1000)[:, :2].mean(axis=0) == pytest.approx(
        explained(learner_with(history), 1000).mean(axis=0), abs=0.01
    )


def test_a_strong_prior_is_followed():
    priors = {i: {"prior": {"mean": mean, "strength": 1e5}} for i, mean in enumerate([0.1, 0.7])}
    assert explained(learner_with([[], []], items=priors)) == pytest.approx([0.1, 0.7], abs=0.01)


@pytest.mark.parametrize("history", [[clicks(5, 10), clicks(990, 1000)], [clicks(0, 30), clicks(500, 1000)]])
def test_an_unlucky_item_grows_more_attractive_while_it_is_neglected(history):
    weights = []
    for growth in (1, 1e4, 1e8):
        learner = learner_with(history, size=1)
        learner.model.add(lessons_for([[], history[1]], growth))
        weights.append(explained(learner, 2000)[:, 0].mean())
    assert weights == sorted(weights)
    assert weights[-1] > np.mean(history[1])


def test_the_floor_does_not_raise_the_average_cost_of_a_long_route():
    learner = learner_with([[0.5, -0.3]] * 40, rewards=REAL | {"sigma": 3}, **one_road(40))
    assert explained(learner, 2000).mean() <= 0.1


def test_a_half_life_follows_changes_better_than_b_cts_does():
    rng = fresh(23)
    changes = [{"after": after, "means": by_id(rng.uniform(0.1, 0.9, 30))} for after in (500, 1000, 1500)]
    scenario = top(3, rng.uniform(0.1, 0.9, 30), rounds=2000, half_life=50.0, changes=changes)
    assert regret(scenario).mean < regret(scenario, "b-cts").mean


def test_the_rough_logarithm_is_close_and_never_falls():
    numbers = np.geomspace(1, 1e15, 5000)
    logarithms = np.array([rough_log(number) for number in numbers])
    assert logarithms == pytest.approx(np.log(numbers), abs=0.006)
    assert (np.diff(logarithms) > 0).all()
