"""What the one model allows for still holds where a page has one reward."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy.special import expit, logit

from combandit.service.domain.session import SessionDocument
from combandit.service.learning.actions import design
from combandit.service.learning.actions.estimates import ActionEstimates
from combandit.service.learning.actions.learner import ActionLearner
from combandit.service.learning.memory import actions
from combandit.service.learning.memory.lessons import CLOSED, WAITING, Lesson
from combandit.solvers import compile_actions

PAGES = list(product(range(3), range(3, 6)))


class Session:
    """Items 0 to 2 are headlines, and 3 to 5 are images. Each step is one period."""

    def __init__(self, **fields):
        items = [{"id": str(n), "attributes": {"part": f"p{n // 3}"}} for n in range(6)]
        page = {"kind": "subset", "rules": [{"per": "part", "min": 1, "max": 1}]}
        document = SessionDocument.model_validate(
            {"items": items, "actions": page, "rewards": {"per": "action"}} | fields
        )
        self.learner = ActionLearner(document, compile_actions(document.items.catalogue, document.actions), 2)
        self.rng, self.time = np.random.default_rng(0), 0

    def step(self, visits):
        """`visits` has a page, a reward, a number of times and any other fields of a lesson."""
        self.time += 1
        self.learner.model.advance(self.time, 0.0)
        lessons = [
            Lesson(times, self.time, 0.0, CLOSED, page, [reward])._replace(**fields)
            for page, reward, times, fields in visits
            if times
        ]
        self.learner.model.add([entry for lesson in lessons for entry in actions.action_lessons(lesson)])

    def converting(self, rate_of, pages=PAGES, times=300, **fields):
        won = [int(self.rng.binomial(times, rate_of(page))) for page in pages]
        return [
            visit
            for page, count in zip(pages, won, strict=True)
            for visit in ((page, 1, count, fields), (page, 0, times - count, fields))
        ]

    def chosen(self, visits):
        scores = self.learner.scores(self.rng, None, visits)
        return scores.extras.best_of_each(scores.weights)

    def estimates(self):
        return ActionEstimates(self.learner.model.snapshot(), self.learner.frame)

    def means(self, audience=None):
        return self.estimates().beliefs(audience)[0]

    def covers(self, truth, width):
        """Whether the headlines' intervals hold these means, and are no wider than this."""
        estimates = self.estimates()
        low, high = estimates.intervals(*estimates.beliefs(None))[:, :3]
        return ((low <= truth) & (truth <= high) & (high - low <= width)).all()


def usual(page):
    return [0.05, 0.08, 0.06][page[0]]


def test_a_headline_shown_mostly_during_a_sale_gets_no_credit_for_it():
    session = Session()
    for step in range(24):
        sale = 8 <= step < 16
        pages = PAGES if sale or step == 0 else PAGES[3:]
        session.step(session.converting(lambda page, sale=sale: usual(page) * (1 + 2 * sale), pages))
    assert session.estimates().averages(None).mean[0] > 0.13
    assert session.means()[:3].argmax() == 1
    # The first headline was not shown since rewards fell, so less is known of it.
    assert session.covers([0.05, 0.08, 0.06], [0.07, 0.03, 0.03])


def test_a_change_of_taste_is_followed():
    session = Session()
    for step in range(30):
        session.step(session.converting(usual if step < 24 else lambda page: [0.09, 0.04, 0.06][page[0]]))
    assert session.means()[:3] == pytest.approx([0.09, 0.04, 0.06], rel=0.15)


def test_visits_that_wait_for_their_rewards_do_not_count_against_their_page():
    session = Session()
    for _ in range(10):
        session.step(session.converting(usual, delay=5_000))
    session.step([(PAGES[3], None, 3_000, {"status": WAITING, "rewards": None})])
    assert session.means()[1] == pytest.approx(0.08, rel=0.1)


def test_a_bot_and_one_huge_reward_are_set_aside():
    session = Session(rewards={"per": "action", "kind": "real", "default": 0})
    for _ in range(10):
        session.step([*session.converting(usual), (PAGES[0], 1, 60, {"unit_group": 1})])
    session.step([*session.converting(usual), (PAGES[1], 10_000, 1, {})])
    assert session.covers([0.05, 0.08, 0.06], 0.025)
    assert session.estimates().fit.far_out in PAGES[1]


def test_one_slow_first_answer_does_not_shut_out_the_cheapest_item():
    session = Session(
        actions={"kind": "subset", "size": 1}, goal="minimize", rewards={"per": "action", "kind": "real"}
    )
    session.step([((item,), 150 + 10 * item if item else 600, 1, {}) for item in range(6)])
    for _ in range(30):
        chosen = session.chosen(20)[:, 0].tolist()
        session.step(
            [((item,), session.rng.normal(150 + 10 * item if item else 100, 15), 1, {}) for item in chosen]
        )
    assert chosen.count(0) >= 18


def test_the_estimate_for_everyone_is_the_average_over_audiences():
    session = Session(features={"plan": "categorical"})
    for _ in range(10):
        free = session.converting(lambda page: usual(page) / 2, times=450, audience={"plan": "free"})
        session.step(
            free + session.converting(lambda page: 4 * usual(page), times=150, audience={"plan": "paid"})
        )
    assert session.means({"plan": "paid"})[1] == pytest.approx(0.32, rel=0.08)
    assert session.covers((0.75 / 2 + 0.25 * 4) * np.array([0.05, 0.08, 0.06]), 0.015)


def test_memory_is_bounded_where_actions_never_repeat_and_the_counts_stay_exact(monkeypatch):
    monkeypatch.setattr(actions, "MOST_ACTION_CELLS", 400)
    session = Session(
        items=[{"id": str(n)} for n in range(30)],
        actions={"kind": "subset", "size": 6},
        rewards={"per": "action", "kind": "real", "default": None},
    )
    shown, parts = Counter(), np.linspace(1, 4, 30)
    for _ in range(40):
        pages = [session.rng.choice(30, 6, replace=False).tolist() for _ in range(50)]
        shown.update(item for page in pages for item in page)
        session.step([(page, parts[page].sum() + session.rng.normal(0, 0.3), 1, {}) for page in pages])
    kept, _ = session.learner.model.snapshot().compacted(session.learner.frame)
    assert len(actions.categories_of(kept.audiences)[0]) <= 400
    estimates = session.estimates()
    assert estimates.statistics(None).observed.tolist() == [shown[item] for item in range(30)]
    effects, low, high = estimates.effects(None).items
    assert effects == pytest.approx(parts - parts.mean(), abs=0.2)
    assert (high - low).max() < 0.5


def test_one_strong_pair_is_not_hidden_by_those_that_do_nothing():
    items = [{"id": str(n), "attributes": {"part": f"p{n // 6}"}} for n in range(12)]
    session, pages = Session(items=items), list(product(range(6), range(6, 12)))
    session.step(session.converting(lambda page: 0.15 if page == (2, 9) else 0.05, pages, times=400))
    estimates = session.estimates()
    effects = estimates.effects(None).pairs
    strongest = np.abs(effects[0]).argmax()
    assert estimates.parts.design.pairs[strongest].tolist() == [2, 9]
    # An analysis of variance leaves it 25/36 of its 1.21 in log odds, which is 6 points on an average page.
    assert effects[1, strongest] < 0.06 < effects[2, strongest] < 0.12


@pytest.mark.parametrize("merit", [0.9, -0.9])
def test_a_lone_pairs_interval_holds_it_under_the_policys_own_traffic(merit):
    items = [{"id": str(n), "attributes": {"part": f"p{n // 4}"}} for n in range(8)]
    # An analysis of variance leaves the pair 9/16 of its merit, and gives the average page 1/16.
    average, held = logit(0.06) + merit / 16, 0
    truth = expit(average + merit * 9 / 16) - expit(average)
    for seed in range(6):
        session = Session(items=items)
        session.rng = np.random.default_rng(seed)
        for visits in (300, 300, 600, 1_200, 2_400):
            pages = Counter(map(tuple, session.chosen(visits).tolist()))
            rates = {page: expit(logit(0.06) + merit * (page == (0, 4))) for page in pages}
            session.step(
                [visit for page in pages for visit in session.converting(rates.get, [page], pages[page])]
            )
        _, low, high = session.estimates().effects(None).pairs[:, 0]
        held += low < truth < high
    assert held >= 5


def test_an_item_that_joins_an_old_session_is_tried_at_once():
    items = [{"id": str(n), "attributes": {"part": f"p{n // 3 % 2}"}} for n in range(7)]
    session = Session(items=items)
    for _ in range(5):
        session.step(session.converting(lambda page: [0.04, 0.07, 0.05][page[0]], times=10_000))
    # Narrow draws alone would give the new headline about one visit in a hundred.
    assert (session.chosen(2_000) == 6).any(axis=1).mean() > 0.08


def test_where_pairs_are_too_many_those_that_were_shown_most_are_learned(monkeypatch):
    monkeypatch.setattr(design, "MOST_PAIRS", 20)
    session = Session(items=[{"id": str(n), "attributes": {"part": f"p{n // 4}"}} for n in range(12)])
    assert session.chosen(1).shape == (1, 3)
    pages = list(product(range(4), range(4, 8), range(8, 12)))
    often = [page for page in pages if page[0] < 2 and page[1] < 6]

    def rate(page):
        return 0.15 if page[:2] == (1, 5) else 0.05

    session.step(session.converting(rate, pages, 100) + session.converting(rate, often, 1_000))
    estimates = session.estimates()
    pairs, effects = estimates.parts.design.pairs, estimates.effects(None).pairs[0]
    assert len(pairs) == 20
    assert pairs[effects.argmax()].tolist() == [1, 5]
    assert (session.chosen(100)[:, :2] == [1, 5]).all(axis=1).mean() > 0.9


@pytest.mark.parametrize(("conversions", "is_step"), [(7, False), (20, True)])
def test_a_few_lucky_conversions_are_not_taken_for_a_step_of_the_level(conversions, is_step):
    session = Session()
    for _ in range(5):
        session.step([visit for page in PAGES for visit in ((page, 1, 9, {}), (page, 0, 891, {}))])
    session.step([(PAGES[0], 1, conversions, {}), (PAGES[0], 0, 150 - conversions, {})])
    assert bool(len(session.estimates().parts.conditions.eras)) == is_step
