"""The level since the fit is kept up to date block by block."""

import numpy as np
import pytest

from combandit.service.learning.model.posterior import levels_of_runs
from combandit.service.learning.model.recent import HELD_WITHIN
from tests.service.learning.model.sessions import Session

ITEMS = 150


@pytest.fixture
def session():
    session = Session(ITEMS)
    session.history(None, [0.1] * ITEMS, 400)
    session.time += 1
    return session


def level_of_all_items(model):
    (items, common), level = model.fit.posterior, np.empty(1)
    levels_of_runs(items[None], common[None], model.statistics.recent[:, None].copy(), level)
    return level[0]


def test_it_is_the_level_that_a_pass_over_all_items_finds(session):
    model, fit = session.learner.model, session.learner.model.fit
    for first in (62, 147, 62):
        session.history(None, [0.3, 0.2, 0.4], 10, None, first)
        assert model.recent.level[0] == pytest.approx(level_of_all_items(model), rel=1e-12)
    assert model.fit is fit
    assert model.recent.level[0] > 1.5
    assert np.flatnonzero(model.recent.changed).tolist() == [62, 63, 64, 147, 148, 149]


def test_a_settled_level_is_held_until_it_has_moved_and_a_new_epoch_then_begins(session):
    model = session.learner.model
    session.history(None, [0.1] * 10, 5)
    model.recent.settle()
    epoch, held = model.recent.epoch, model.recent.level[0]
    session.history(None, [0.2], 5)
    assert held < level_of_all_items(model) < HELD_WITHIN * held
    assert (model.recent.epoch, model.recent.level[0], model.recent.changed.sum()) == (epoch, held, 1)
    session.history(None, [0.9], 10)
    assert model.recent.epoch == epoch + 1
    assert model.recent.changed_since(epoch).tolist() == list(range(10))
    assert model.recent.level[0] == pytest.approx(level_of_all_items(model))


def test_weights_for_some_items_are_those_that_they_have_among_all():
    session = Session(
        ITEMS, attributes=[{"kind": f"k{n % 5}"} for n in range(ITEMS)], features={"d": "categorical"}
    )
    for device in "ab":
        session.history({"d": device}, np.random.default_rng(ord(device)).uniform(0, 0.3, ITEMS - 20), 200)
    session.time += 1
    session.history({"d": "a"}, [0.5] * 4, 10)
    session.learner.count_choices([3, 70], 1)

    class Ones:
        standard_normal = staticmethod(np.ones)

    items = np.array([3, 9, 70, 140])
    some = session.learner.scores(Ones, {"d": "a"}, items=items).weights
    assert some == pytest.approx(session.learner.scores(Ones, {"d": "a"}).weights[items], rel=1e-12)
