"""A select from a large catalogue weighs only the items that can matter. Its action is as exact as any."""

from functools import partial
from time import perf_counter

import numpy as np

from combandit.service.decisions.baselines import stated_baseline
from combandit.service.decisions.pending import PendingSelect
from combandit.service.learning.model.slots import first_effects
from combandit.service.learning.scores import Scores
from combandit.service.learning.screening import FEWEST_ITEMS, Unready
from combandit.service.runtime import metrics
from combandit.service.runtime.engine import Placed, Question
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.pacing import REST, Pacer
from combandit.solvers.query import NO_ITEMS

_NARROW = 1 / 8
"""A request that allows no more than this share of the items has all of those weighed."""
_PATIENT_STEPS = 100
"""Of making a screen. A busy session could otherwise outdate it in every pause."""


def has_shortlists(session: LiveSession) -> bool:
    """Whether the catalogue is large, and a search can prove an action from a part of it."""
    if session.learner.frame.choices < FEWEST_ITEMS or session.learner.deterministic:
        return False
    # The search knows nothing of neighbours, so it would prove too few actions.
    return session.engine.searches and not len(session.actions.apart)


def may_shortlist(pending: PendingSelect) -> bool:
    """Whether the session has shortlists, and nothing needs a weight for each of its items."""
    session, request = pending.session, pending.request
    if not has_shortlists(session) or request.explain or request.resamples:
        return False
    if (listed := pending.in_play) is not None and (
        len(listed) < FEWEST_ITEMS or pending.candidates or request.rules
    ):
        return False
    if session.quotas and (session.quotas.has_prices or pending.refusals):
        return False
    return not pending.gets_baseline or stated_baseline(pending) is None


async def shortlisted(pending: PendingSelect) -> Placed | Question | None:
    """The action, or else the question that is left to solve, or None if no shortlist would save time."""
    session, restriction, learner = pending.session, pending.restriction, pending.session.learner
    usable, at_random = session.actions.shape.usable, pending.gets_baseline
    effects = first_effects(learner.frame) if at_random else None

    def ask(scores: Scores) -> Question:
        return session.question(scores, pending.time_limit, restriction, pending.pins, effects)

    if restriction is not None and np.count_nonzero(restriction.allowed) <= _NARROW * len(usable):
        items = np.flatnonzero(restriction.allowed)
        if at_random:
            return ask(learner.random_scores(session.rng, items))
        return ask(
            learner.scores(session.rng, pending.context, items=items, values=session.engine.values(items))
        )

    allowed, pinned = (usable, NO_ITEMS) if restriction is None else (restriction.allowed, restriction.pinned)
    if at_random:
        screened = partial(learner.screened_at_random, session.rng, session.actions, pinned)
    else:
        values = session.engine.values
        screened = partial(learner.screened, session.rng, pending.context, session.actions, pinned, values)
    pacer, steps = Pacer(REST), 0
    while isinstance(draw := screened(), Unready):
        if (steps := steps + 1) < _PATIENT_STEPS:
            await pacer.pause()
    if draw is None:
        return None
    question, started = ask(draw.contenders(allowed)), perf_counter()
    question.query.ceilings = draw.ceilings
    if placed := session.engine.quick(question):
        metrics.solved(placed.answer, perf_counter() - started)
        return placed
    return ask(draw.completed())
