import numpy as np
import pytest

from combandit.service.learning.memory.lessons import CLOSED, Lesson
from combandit.service.learning.policies import POLICIES
from tests.service.learning.learners import (
    REAL,
    bounded,
    clicks,
    estimates,
    explained,
    learner_with,
    lessons_for,
    summary,
)
from tests.service.learning.model.sessions import Session

KINDS = [{}, bounded(0, 1), bounded(-1e15, 1e15), bounded(1e9, 1e9 + 1), bounded(0, 1e-9), REAL]

# How often an item earned the lowest reward and the highest, and for how many half-lives that has faded.
EXTREMES = [(0, 0, 0), (1, 0, 0), (0, 1, 0), (3, 3, 29), (3, 3, 40), (2, 1, 2000), (1e12, 0, 0), (0, 1e12, 0)]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rewards", KINDS)
@pytest.mark.parametrize("policy", POLICIES)
def test_extremes_never_give_nan_or_infinity(policy, rewards):
    if policy == "b-cts" and rewards is REAL:
        rewards = bounded(-1, 1)
    rng = np.random.default_rng(0)
    ends = (rewards.get("low", -1e15 if rewards else 0), rewards.get("high", 1e15 if rewards else 1))
    for mixture in [[i] * 3 for i in range(len(EXTREMES))] + list(rng.integers(len(EXTREMES), size=(12, 3))):
        learner = learner_with([[]] * 3, policy, rewards=rewards, rounds=5)
        for item, (*counts, faded) in enumerate(np.array(EXTREMES)[mixture]):
            pairs = zip(counts, ends, strict=True)
            learner.model.add([Lesson(n, item - 3, -faded, CLOSED, [item], [end]) for n, end in pairs])
        scores, found = learner.scores(rng), estimates(learner)
        assert np.isfinite(scores.weights).all(), mixture
        assert scores.bonus is None or (np.isfinite(scores.bonus) & (scores.bonus >= 0)).all()
        estimate, deviation = found.beliefs(None)
        plain = np.array(summary(learner, np.arange(3)))[:, learner.model.statistics.count > 1e-9]
        for mean, low, high in (plain, (estimate, *found.intervals(estimate, deviation))):
            assert np.isfinite([mean, low, high]).all(), mixture
            assert ((low <= mean) & (mean <= high)).all(), mixture


@pytest.mark.parametrize("policy", POLICIES)
def test_what_is_taken_back_leaves_no_trace_in_the_scores(policy):
    history, other = [clicks(3, 10), clicks(0, 4), []], [clicks(9, 9)] * 3
    used = learner_with(other, policy, rounds=7)
    explained(used, seed=5)
    used.model.add(lessons_for(other, -1) + lessons_for(history))
    assert explained(used) == pytest.approx(explained(learner_with(history, policy, rounds=7)), rel=1e-12)


@pytest.mark.parametrize("policy", POLICIES)
def test_bulk_draws_are_those_of_single_calls(policy):
    learner = learner_with([clicks(3, 10), clicks(0, 4), clicks(1, 1)], policy, rounds=7)
    bulk, rng = learner.scores(np.random.default_rng(0), draws=4), np.random.default_rng(0)
    for draw in range(4):
        single = learner.scores(rng)
        assert bulk.row(draw).weights == pytest.approx(single.weights, rel=1e-14)
        assert np.array_equal(bulk.row(draw).bonus, single.bonus)


def test_statistics_add_fade_and_are_taken_back():
    learner = learner_with([[], [], []], rewards=REAL)
    learner.count_choices([0, 2], 1)
    learner.count_choices([2], 0, sign=-1)
    learner.model.add(lessons_for([[3.0]]))
    learner.model.advance(0.0, 1.0)
    assert learner.model.statistics.table[:7, 0].tolist() == [0.5, 1.5, 4.5, 1, 3, 2, 1]
    assert not learner.model.statistics.table[:, 1:].any()


@pytest.mark.parametrize("rewards", [{}, REAL])
def test_best_is_not_taken_in_by_one_lucky_click(rewards):
    learner = learner_with([clicks(1, 1), clicks(400, 1000), *[clicks(20, 1000)] * 20, []], rewards=rewards)
    means = estimates(learner).beliefs(None)[0]
    assert means.argmax() == 1
    assert means[1] == pytest.approx(0.4, abs=0.01)
    assert 0.02 < means[-1] < 0.1


@pytest.mark.parametrize("policy", ["auto", "g-cts"])
@pytest.mark.parametrize("values", [None, np.array([1.0, 2, 3, 4]), np.array([1.0, -2, 3, 4])])
def test_draws_for_many_contexts_are_those_for_each_alone(policy, values):
    session = Session(features={"device": "categorical"}, policy={"name": policy})
    session.history({"device": "phone"}, [0.5, 0.1, 0.1, 0.2], 2_000)
    session.history({"device": "desk"}, [0.1, 0.5, 0.1, 0.2], 2_000)
    contexts, rng = (
        [{"device": "phone"}, {"device": "desk"}, None, {"device": "new"}],
        np.random.default_rng(1),
    )
    alone = [session.learner.scores(rng, context, values=values).weights for context in contexts]
    assert alone[0][0] > 3 * alone[1][0]
    assert session.learner.weights_for_each(np.random.default_rng(1), contexts, values) == pytest.approx(
        np.array(alone)
    )


@pytest.mark.parametrize("values", [None, np.array([1.0, -2, 3, 4])])
def test_draws_for_many_lists_of_items_are_those_for_each_alone(values):
    session = Session(features={"device": "categorical"})
    session.history({"device": "phone"}, [0.5, 0.1, 0.1, 0.2], 2_000)
    session.history({"device": "desk"}, [0.1, 0.5, 0.1, 0.2], 2_000)
    learner, rng = session.learner, np.random.default_rng(1)
    contexts = [{"device": "phone"}, {"device": "desk"}, None]
    listed = [np.array(items) for items in ([0, 1, 3], [1, 2], [0, 1, 2, 3])]

    def values_of(items):
        return None if values is None else values[items]

    together = learner.scores_among_each(np.random.default_rng(1), contexts, listed, None, values_of)
    for context, items, scores in zip(contexts, listed, together, strict=True):
        assert scores.items is items
        alone = learner.scores(rng, context, items=items, values=values_of(items))
        assert scores.weights == pytest.approx(alone.weights)


@pytest.mark.parametrize("policy", ["auto", "g-cts"])
def test_draws_for_many_contexts_tell_true_from_1(policy):
    session = Session(features={"plan": "categorical"}, policy={"name": policy})
    session.history({"plan": "true"}, [0.5, 0.1, 0.1, 0.2], 2_000)
    session.history({"plan": "1"}, [0.1, 0.5, 0.1, 0.2], 2_000)
    contexts = [{"plan": True}, {"plan": 1.0}, {"plan": True}]
    weights = session.learner.weights_for_each(np.random.default_rng(1), contexts)
    assert weights.argmax(axis=1).tolist() == [0, 1, 0]
