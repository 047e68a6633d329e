import numpy as np
import pytest

from combandit.service.learning.changes import OVERALL
from combandit.service.learning.policies import POLICIES
from combandit.service.learning.simulation.visits import teach
from tests.service.learning.learners import REAL, bounded, clicks, explained, learner_with

KINDS = [{}, bounded(0, 1), bounded(-1e15, 1e15), bounded(1e9, 1e9 + 1), bounded(0, 1e-9), REAL]

# Columns of count, total and squares, as fading and taking back can leave them.
RESIDUES = [
    (0, 0, 0),
    (1e-300, 1e-300, 1e-300),
    (-1e-16, -1e-16, -1e-16),
    (1e-17, 1e-3, -1e-3),
    (2e-9, 1e-7, 0),
    (3, 3 + 1e-15, 3 - 1e-15),
    (3, -1e-16, -1e-16),
    (1e12, 1e12, 1e12),
    (1e12, 0, 0),
    (2, 2e15, 2e30),
    (2, 1e-170, 0),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rewards", KINDS)
@pytest.mark.parametrize("policy", POLICIES)
def test_residues_never_give_nan_or_infinity(policy, rewards):
    if policy == "b-cts" and rewards is REAL:
        rewards = bounded(-1, 1)
    rng = np.random.default_rng(0)
    learner = learner_with([[]] * 3, policy, rewards=rewards, rounds=5)
    mixtures = [[i] * 3 for i in range(len(RESIDUES))] + list(rng.integers(len(RESIDUES), size=(60, 3)))
    for mixture in mixtures:
        learner.statistics.table[:3] = np.array(RESIDUES)[mixture].T
        scores = learner.scores(rng)
        assert np.isfinite(scores.weights).all(), mixture
        assert scores.bonus is None or (np.isfinite(scores.bonus) & (scores.bonus >= 0)).all()
        assert np.isfinite(learner.best_scores().weights).all(), mixture
        mean, low, high = np.array(learner.summary(np.arange(3)))[:, learner.statistics.count > 1e-9]
        assert np.isfinite([mean, low, high]).all(), mixture
        assert ((low <= mean) & (mean <= high)).all(), mixture


@pytest.mark.parametrize("policy", POLICIES)
def test_scores_depend_only_on_statistics_and_generator(policy):
    history = [clicks(3, 10), clicks(0, 4), []]
    used = learner_with([clicks(9, 9)] * 3, policy, rounds=7)
    explained(used, seed=5)
    loaded = learner_with(history, policy, rounds=7)
    used.put(OVERALL, np.arange(3), loaded.statistics.table)
    assert (explained(used) == explained(loaded)).all()


@pytest.mark.parametrize("policy", POLICIES)
def test_bulk_draws_are_those_of_single_calls(policy):
    learner = learner_with([clicks(3, 10), clicks(0, 4), clicks(1, 1)], policy, rounds=7)
    bulk, rng = learner.scores(np.random.default_rng(0), draws=4), np.random.default_rng(0)
    for draw in range(4):
        single = learner.scores(rng)
        assert bulk.row(draw).weights == pytest.approx(single.weights, rel=1e-14)
        assert np.array_equal(bulk.row(draw).bonus, single.bonus)


def test_statistics_add_fade_and_are_taken_back():
    learner = learner_with([[], [], []])
    learner.count_choices(np.array([0, 0, 2]))
    learner.count_choices(np.array([2]), sign=-1)
    teach(learner, [0], [3.0])
    learner.fade(0.5)
    assert learner.statistics.table[:, 0].tolist() == [0.5, 1.5, 4.5, 1, 2, 1]
    assert not learner.statistics.table[:, 1:].any()


@pytest.mark.parametrize("rewards", [{}, REAL])
def test_best_is_not_taken_in_by_one_lucky_click(rewards):
    learner = learner_with([clicks(1, 1), clicks(400, 1000), *[clicks(20, 1000)] * 20, []], rewards=rewards)
    means = learner.explain(learner.best_scores())[0]
    assert means.argmax() == 1
    assert means[1] == pytest.approx(0.4, abs=0.01)
    assert 0.02 < means[-1] < 0.1
