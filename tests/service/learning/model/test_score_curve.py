"""What is learned of a caller's scores, against worlds whose truth is known."""

import numpy as np
import pytest
from scipy.stats import norm, rankdata

from combandit.service.learning.memory.lessons import CLOSED, SCORE_BINS, Lesson
from combandit.service.learning.standardizing import BIN_CENTRES, bin_of, standardized, standardized_among
from tests.service.learning.model.sessions import Session

LOGITS = np.random.default_rng(0).normal(-3, 0.7, 50)
SLOTS = ["top", "middle", "bottom"]


@pytest.mark.parametrize(
    "scores",
    [LOGITS, np.exp(LOGITS), 1e14 + 1e3 * LOGITS, 1e-300 * LOGITS, 1e-300 * np.exp(LOGITS), LOGITS - 1e9],
)
def test_a_scale_makes_no_difference(scores):
    z_scores = (LOGITS - LOGITS.mean()) / LOGITS.std()
    assert standardized(scores) == pytest.approx(z_scores, abs=0.06)


@pytest.mark.parametrize("outlier", [-1e15, 1e15])
def test_an_outlier_leaves_the_others_their_ranks(outlier):
    scores = np.append(LOGITS, outlier)
    assert standardized(scores) == pytest.approx(norm.ppf((rankdata(scores) - 0.5) / 51), abs=0.03)


def test_order_and_ties_are_kept_and_every_score_has_a_bin():
    rng = np.random.default_rng(1)
    for size in (1, 2, 3, 10, 200, 20_000):
        for scores in (rng.integers(0, 3, size) * 1.0, rng.standard_cauchy(size), rng.random(size) ** 9):
            standard = standardized(scores)
            assert np.array_equal(rankdata(standard), rankdata(scores))
            assert 0 < bin_of(standard.min()) <= bin_of(standard.max()) < SCORE_BINS
    assert standardized(np.full(4, 7.0)).tolist() == [0] * 4


def teach(session, rng, qualities, earn, *, personal=1.0, visits=3_000, scored=True):
    """Each visit shows three of ten random items, in the order of their scores, as a policy would."""
    lessons = []
    for _ in range(visits):
        items = rng.choice(len(qualities), 10, replace=False)
        standard = qualities[items] + personal * rng.standard_normal(10)
        shown = np.argsort(-standard - rng.normal(0, 0.5, 10))[:3] if scored else np.arange(3)
        bins = [bin_of(each) for each in standard[shown].clip(-4, 4)]
        rewards = np.asarray(earn(items[shown], standard[shown]), float).tolist()
        lesson = Lesson(1, session.time, 0.0, CLOSED, items[shown].tolist(), rewards, slots=session.slots)
        lessons.append(lesson._replace(score_bins=bins if scored else None))
    session.learner.model.add(lessons)
    session.time += 1
    session.learner.model.advance(session.time, 0.0)
    return session.learner.model.current()


def slope_of(fit):
    return np.diff(np.interp([0, 2], BIN_CENTRES, fit.curve.logs))[0] / 2


@pytest.mark.parametrize("slope", [0.7, 0.0, -0.4])
def test_the_score_the_slot_and_the_item_are_told_apart(slope):
    rng, session = np.random.default_rng(2), Session(30, SLOTS)
    means, effects = 0.1 * np.exp(rng.normal(0, 0.3, 30)), np.array([1, 0.4, 0.7])
    fit = teach(
        session,
        rng,
        np.zeros(30),
        lambda items, z: rng.random(3) < means[items] * effects * np.exp(slope * z),
        visits=8_000,
    )
    assert slope_of(fit) == pytest.approx(slope, abs=0.1)
    assert fit.slot_effects[:3] == pytest.approx(effects, abs=0.1)
    assert np.corrcoef(session.means(), means)[0, 1] > 0.75


def test_requests_that_are_weighed_together_each_draw_a_slope_of_their_own():
    rng, session, count = np.random.default_rng(4), Session(30), 4_000
    teach(session, rng, np.zeros(30), lambda _, z: rng.random(3) < 0.1 * np.exp(0.3 * z), visits=150)
    learner, items, standard = session.learner, np.array([3, 8, 9]), np.array([2.0, -2, 2])
    alone = np.log(learner.scores(rng, draws=count, items=items, standard=standard).weights)
    drawn = learner.scores_among_each(
        rng, [None] * count, [items] * count, [standard] * count, lambda _: None
    )
    together = np.log([scores.weights for scores in drawn])
    assert np.corrcoef(alone.T)[0, 1] < -0.3
    assert together.mean(axis=0) == pytest.approx(alone.mean(axis=0), abs=0.05)
    assert np.cov(together.T) == pytest.approx(np.cov(alone.T), rel=0.15, abs=0.002)


def test_scores_are_lined_up_with_the_items_in_play():
    scores, positions = np.array([0.3, 0.1, 0.9, 0.5]), np.array([7, -1, 2, 4])
    standard = standardized(scores)
    lined_up = standardized_among(scores, positions, np.array([2, 5, 7]))
    assert lined_up.tolist() == [standard[2], 0, standard[0]]


def test_the_luck_of_its_rivals_does_not_flatten_a_fixed_score():
    rng, session, scores = np.random.default_rng(7), Session(200), np.random.default_rng(8).normal(0, 1, 200)
    lessons = []
    for _ in range(8_000):
        items = rng.choice(200, 30, replace=False)
        standard = standardized(scores[items])
        shown = np.argsort(-standard)[:3]
        rewards = (rng.random(3) < 0.15 * np.exp(0.6 * scores[items[shown]])).tolist()
        bins = [bin_of(each) for each in standard[shown]]
        lessons.append(Lesson(1, 0, 0.0, CLOSED, items[shown].tolist(), rewards, score_bins=bins))
    session.learner.model.add(lessons)
    assert slope_of(session.learner.model.current()) > 0.5


def test_a_report_credits_an_item_with_its_usual_score():
    rng, session, qualities = np.random.default_rng(3), Session(30), np.linspace(-1.5, 1.5, 30)
    rates = 0.15 * np.exp(0.6 * qualities)
    teach(session, rng, qualities, lambda items, _: rng.random(3) < rates[items], personal=0)
    mean, low, high = session.estimated()
    assert mean[15:] == pytest.approx(rates[15:], rel=0.15)
    assert ((low < rates) & (rates < high)).mean() >= 0.85


@pytest.mark.parametrize("reward", [0, 1])
def test_one_request_without_scores_moves_the_estimates_as_one_with_them_does(reward):
    def means(scored):
        rng, session, qualities = np.random.default_rng(3), Session(30), np.linspace(-1.5, 1.5, 30)
        teach(session, rng, qualities, lambda _, standard: rng.random(3) < 0.1 * np.exp(0.4 * standard))
        teach(session, rng, qualities, lambda *_: [reward] * 3, visits=1, scored=scored)
        return session.means()

    assert np.median(means(False) / means(True)) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("scores_know", [True, False])
def test_what_was_learned_without_scores_counts_once(scores_know):
    rng, session, qualities = np.random.default_rng(4), Session(30), np.linspace(-1, 1, 30)

    def earn(items, standard):
        return rng.random(3) < 0.1 * np.exp(0.7 * (standard if scores_know else qualities[items]))

    teach(session, rng, qualities * scores_know, earn, visits=6_000, scored=False)
    before = session.means()
    teach(session, rng, qualities * scores_know, earn, visits=1_000)
    after = session.means()
    assert after / after.mean() == pytest.approx(before / before.mean(), rel=0.25)
    at_equal_scores = session.learner.scores(rng, None, 200, np.arange(30), np.zeros(30)).weights.mean(axis=0)
    left_to_items = np.polyfit(qualities, np.log(at_equal_scores), 1)[0]
    assert left_to_items == pytest.approx(0 if scores_know else 0.7, abs=0.25)


@pytest.mark.parametrize(
    ("fields", "earn"),
    [
        ({"rewards": {"kind": "real", "default": None}}, lambda z: z - 20),
        ({"rewards": {"kind": "real", "default": None}}, lambda z: 1e4 + z),
        ({"rewards": {"kind": "real"}, "goal": "minimize"}, lambda z: 10 - z),
        ({"rewards": {"kind": "bounded", "low": 0, "high": 500, "default": 0}}, lambda z: 80.0 * (z > 1.5)),
    ],
)
@pytest.mark.parametrize("policy", ["auto", "g-cts"])
def test_rewards_of_any_kind_follow_good_scores(fields, earn, policy):
    rng, session = np.random.default_rng(5), Session(12, policy={"name": policy}, **fields)
    teach(session, rng, np.zeros(12), lambda _, z: earn(z + rng.normal(0, 0.3, 3)), visits=500)
    weights = session.learner.scores(rng, None, 100, np.arange(5), np.array([0, 1, 2, -1, 0.5])).weights
    assert (weights.argmax(axis=1) == 2).mean() > 0.9


def test_exploring_shrinks_where_scores_explain_everything():
    def noise(spread):
        rng, session = np.random.default_rng(6), Session(200)
        means = 0.05 * np.exp(rng.normal(0, spread, 200))
        teach(session, rng, np.zeros(200), lambda items, z: rng.random(3) < means[items] * np.exp(0.6 * z))
        return np.log(session.learner.scores(rng, None, 50, np.arange(200), np.ones(200)).weights).std()

    assert noise(0) < 0.08
    assert noise(0.5) > 0.3
