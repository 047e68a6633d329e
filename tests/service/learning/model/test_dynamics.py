"""The level, and the doubt about it while one item has all the traffic."""

import numpy as np
import pytest

from combandit.service.learning.memory.lessons import CLOSED, Lesson
from tests.service.learning.learners import estimates, explained, learner_with
from tests.service.learning.model.sessions import Session


def show(learner, time, rates, shows):
    """Each item earns exactly its rate over its showings."""
    learner.model.advance(time, 0.0)
    learner.model.add(
        [
            Lesson(times, time, 0.0, CLOSED, [item], [reward])
            for item, (rate, count) in enumerate(zip(rates, shows, strict=True))
            for times, reward in ((round(count * rate), 1.0), (count - round(count * rate), 0.0))
            if times
        ]
    )


def means(learner):
    return estimates(learner).beliefs(None)[0]


def test_silence_before_tracking_begins_is_not_held_against_the_items():
    rates, learner = np.linspace(0.03, 0.12, 10), learner_with([[]] * 10, size=1)
    for time in range(10):
        show(learner, time, 0 * rates, [300] * 10)
    for time in range(10, 13):
        show(learner, time, rates, [300] * 10)
    assert means(learner) == pytest.approx(rates, rel=0.2)


def test_a_long_run_of_one_poor_item_leaves_the_others_alone():
    rates, learner = [0.02, 0.1, 0.3], learner_with([[]] * 3, size=1)
    show(learner, 0, rates, [50, 300, 2000])
    for time in range(1, 100):
        show(learner, time, rates, [200, 0, 0])
    assert means(learner) == pytest.approx(rates, rel=0.15)


@pytest.mark.parametrize(("level", "expected"), [(1, [0.2, 0.06]), (3, [0.2, 0.3])], ids=["better", "sale"])
def test_showing_the_old_item_again_settles_why_a_newcomer_earns_more(level, expected):
    learner, old = learner_with([[]] * 2, size=1), expected[1] / level
    for time in range(30):
        show(learner, time, [0, old], [0, 100])
    show(learner, 30, expected, [300, 0])
    doubted = estimates(learner).beliefs(None)
    assert doubted[0][1] + 2 * doubted[1][1] > doubted[0][0]

    for time in range(31, 37):
        show(learner, time, expected, [0, 100])
    assert means(learner) == pytest.approx(expected, rel=0.25)


def test_a_leader_that_fades_gives_way():
    rng, session = np.random.default_rng(0), Session(3)
    rates = np.array([0.1, 0.4, 0.2])
    for leader, rounds in ((0.4, 1500), (0.08, 2000)):
        rates[1] = leader
        shown = [
            session.play(rng, None, lambda items: rng.random(1) < rates[items])[0] for _ in range(rounds)
        ]
    assert shown[-500:].count(2) > 350


def test_doubt_about_slots_does_not_unsettle_a_strong_prior():
    session = Session(2, ["a", "b"], priors={i: {"mean": 0.75, "strength": 1e6} for i in range(2)})
    session.play(np.random.default_rng(0), None, lambda items: [0, 0])
    assert explained(session.learner) == pytest.approx([0.75, 0.75], abs=0.01)


@pytest.mark.parametrize("mean", [0, 1])
def test_a_weak_prior_at_an_end_of_the_range_leaves_room_to_learn(mean):
    learner = learner_with([[]] * 2, size=1, items={0: {"prior": {"mean": mean, "strength": 5}}})
    assert explained(learner, 100)[:, 0].std() > 0.001
    show(learner, 0, [0.5, 0.3], [500, 500])
    assert means(learner) == pytest.approx([0.5, 0.3], abs=0.02)


def test_a_leader_that_had_a_poor_spell_as_a_sale_ended_is_not_held_to_it():
    learner = learner_with([[]] * 2, size=1)
    spells = [(30, [0.1, 0], [100, 0]), (5, [0.3, 0], [100, 0]), (2, [0, 0.24], [0, 100])]
    spells += [(13, [0.3, 0], [100, 0]), (2, [0.05, 0], [100, 0]), (5, [0, 0.08], [0, 100])]
    plays = [(rates, shows) for times, rates, shows in spells for _ in range(times)]
    for time, (rates, shows) in enumerate(plays):
        show(learner, time, rates, shows)
    mean, deviation = estimates(learner).beliefs(None)
    # Its 10 clicks since the sale fix its rate to a third. The thousands before were at another level.
    assert deviation[0] / mean[0] == pytest.approx(10**-0.5, rel=0.3)
