"""What a held-out unit gets: the stated baseline, or else the best action by score, or else a random one."""

import numpy as np
from numpy.random import Generator

from combandit.service.decisions.pending import PendingSelect
from combandit.service.learning.arrays import Floats, Indices
from combandit.service.learning.model.slots import first_effects
from combandit.service.learning.scores import Scores
from combandit.service.runtime.engine import Placed, Question
from combandit.solvers import Answer

_RANK_STEP = 1e-5
"""Of the largest weight. It is well above the solvers' tolerance."""
_ALL_RANKS = 1e-2
_MARGIN = 1e-3


def stated_baseline(pending: PendingSelect) -> Indices | None:
    """The request's, or else the session's. As in `only`, unknown ids are ignored."""
    holdout, index = pending.session.document.holdout, pending.session.actions.index
    names = pending.request.baseline or (holdout and holdout.items)
    return np.array([index[name] for name in names if name in index], np.intp) if names else None


async def as_stated(pending: PendingSelect, baseline: Indices) -> Placed | None:
    """The baseline itself, if the rules and the request allow it."""
    session = pending.session
    slots = np.arange(len(baseline)) if session.document.actions.slots else None
    if pending.pins or not len(baseline):
        return None
    if not await session.judge(lambda: session.actions.allows(baseline, pending.restriction)):
        return None
    if session.document.actions.kind == "path":
        # A path is answered in the order of travel, however its edges were listed.
        ends = None if pending.restriction is None else pending.restriction.ends
        route = session.actions.shape.arrange(baseline, ends)
        assert route is not None
        baseline = route
    return Placed(Answer(baseline, 0.0, True, 0.0, "baseline", False), slots)


def baseline_question(pending: PendingSelect, baseline: Indices | None, rng: Generator) -> Question:
    """Nothing that was learned goes into it, or the holdout would share in the lift."""
    session, frame = pending.session, pending.session.learner.frame
    effects = first_effects(frame)
    if baseline is not None:
        scores, effects = _nearest_to(baseline, pending, rng), -np.sort(-effects)
    elif pending.candidates:
        scores = Scores(_by_score(pending, positive=frame.sign > 0), items=pending.in_play)
    else:
        scores = pending.drawn or session.learner.random_scores(rng, pending.in_play)
    return session.question(scores, pending.time_limit, pending.restriction, pending.pins, effects)


def _by_score(pending: PendingSelect, *, positive: bool) -> Floats:
    """The scores as weights of one sign, with sizes up to about 1. Of equal ones, the first listed wins.

    They are shifted only if they must be, since a shift matters where actions differ in size.
    """
    assert pending.candidates is not None
    assert pending.in_play is not None
    given, names = pending.candidates.scores, pending.session.names(pending.in_play.tolist())
    lowest, places = min(given.values()), {name: place for place, name in enumerate(given)}
    sign, scores = 1.0 if positive else -1.0, np.array([given.get(name, lowest) for name in names])
    sizes = sign * scores
    if sizes.min() <= 0 or not pending.session.learner.frame.sizes_vary:
        sizes = sizes - sizes.min() + _MARGIN * (np.ptp(sizes) or 1)
    # Ranks keep the order of scores that tie, or that an outlier such as -1e9 has squeezed together.
    order = np.array([places.get(name, len(given)) for name in names])
    ranks = np.lexsort((order, -scores)).argsort()
    step = min(_RANK_STEP, _ALL_RANKS / len(names))
    weights: Floats = sign * sizes / sizes.max() + step * (positive * len(names) - ranks)
    return weights


def _nearest_to(baseline: Indices, pending: PendingSelect, rng: Generator) -> Scores:
    """Weights that keep what is allowed of the baseline, in its order, and fill up by score or at random."""
    in_play = pending.in_play
    items = np.arange(len(pending.session.actions.ids)) if in_play is None else in_play
    filling = _by_score(pending, positive=True) if pending.candidates else rng.random(len(items))
    weights = 0.001 * (filling - 2)
    places = items.searchsorted(baseline).clip(max=len(items) - 1)
    kept = items[places] == baseline
    weights[places[kept]] = np.linspace(2, 1, len(baseline))[kept]
    return Scores(weights, items=in_play)
