from concurrent.futures import Future

import numpy as np
import pytest

from combandit.service.learning.model import online, schedule
from tests.service.learning.model.sessions import Session

PHONE, DESK = {"device": "phone"}, {"device": "desk"}


class Background:
    """Does its jobs only when told to."""

    def __init__(self):
        self.jobs = []

    def submit(self, *job):
        self.jobs.append((job, future := Future()))
        return future

    def finish(self):
        job, future = self.jobs.pop()
        future.set_result(job[0](*job[1:]))


def weights(session):
    return session.learner.scores(np.random.default_rng(0), PHONE).weights


@pytest.fixture
def sessions(monkeypatch):
    """Two with the same history and a stale fit. The first has a background."""
    monkeypatch.setattr(online, "BACKGROUND_WORK", 0)
    background = Background()
    pair = [Session(features={"device": "categorical"}, background=each) for each in (background, None)]
    for session in pair:
        session.history(PHONE, [0.4, 0.1, 0.3, 0.05], 30)
        session.history(DESK, [0.1, 0.4, 0.3, 0.05], 30)
        weights(session)
        session.history(PHONE, [0.1, 0.1, 0.3, 0.9], 10)
        weights(session)
    return *pair, background


def test_a_fit_from_the_background_is_the_one_made_on_the_spot_and_loses_no_reward(sessions):
    patient, prompt, background = sessions
    for session in (patient, prompt):
        session.time += 1
        session.history(PHONE, [1, 0, 0, 1], 1)
    assert weights(patient) != pytest.approx(weights(prompt))
    assert len(background.jobs) == 1
    background.finish()
    assert weights(patient) == pytest.approx(weights(prompt))


def test_rewards_count_while_the_fit_is_awaited(sessions):
    patient = sessions[0]
    before = weights(patient)[1]
    patient.time += 1
    patient.history(PHONE, [0, 1, 0, 0], 4)
    assert weights(patient)[1] > before + 0.02


@pytest.mark.parametrize("finished", [False, True])
def test_a_large_change_does_not_wait_for_the_background(sessions, finished):
    patient, prompt, background = sessions
    for session in (patient, prompt):
        session.history(PHONE, [0.0, 0.9, 0.0, 0.0], 5000)
    if finished:
        background.finish()
    assert weights(patient) == pytest.approx(weights(prompt))


def test_no_choice_waits_for_a_fit_that_a_rush_has_put_off(monkeypatch):
    monkeypatch.setattr(schedule, "rounds_served", lambda *_: 1.0)
    monkeypatch.setattr(online, "BACKGROUND_WORK", 0)
    background = Background()
    session = Session(background=background)
    model = session.learner.model
    session.history(None, [0.4, 0.1, 0.3, 0.05], 1000)
    first = model.current()

    session.history(None, [0.4, 0.1, 0.3, 0.05], 20)
    model.advance(1.5 * schedule.RUSH_SECONDS, 0.0)
    model.note_rush()
    assert model.overdue_fit() is None
    assert model.current() is first
    background.finish()
    assert model.current() is not first


def test_in_a_rush_a_fit_serves_a_moment_longer(monkeypatch):
    monkeypatch.setattr(schedule, "rounds_served", lambda *_: 10.0)
    session = Session(background=Background())
    model = session.learner.model
    session.history(None, [0.4, 0.1, 0.3, 0.05], 1000)
    first = model.current()

    model.advance(schedule.RUSH_SECONDS / 2, 0.0)
    model.note_rush()
    session.history(None, [0.4, 0.1, 0.3, 0.05], 20)
    assert model.current() is first
    model.advance(schedule.RUSH_SECONDS, 0.0)
    assert model.current() is not first
