"""The weights that a select hands to the oracle: the policy's draw, and what is then taken off it."""

from collections import defaultdict
from collections.abc import Iterable

from combandit.service.decisions import rationing
from combandit.service.decisions.pending import PendingSelect
from combandit.service.learning.arrays import Floats
from combandit.service.learning.learner import Sampler
from combandit.service.learning.scores import Scores


def scores_for(pending: PendingSelect) -> Scores:
    scores = adjusted(pending, pending.drawn.among(pending.in_play) if pending.drawn else _drawn(pending))
    if pending.request.explain:
        pending.scores = scores
    if pending.request.resamples:
        pending.sampler = sampler_for(pending)
    return scores


def sampler_for(pending: PendingSelect) -> Sampler:
    return pending.session.learner.sampler(pending.context, pending.in_play, *_scaling(pending))


def draw_together(selects: Iterable[PendingSelect]) -> None:
    """Give selects of one session their `drawn` weights, in one call for all that are of a kind."""
    kinds: defaultdict[tuple[bool, bool], list[PendingSelect]] = defaultdict(list)
    for pending in selects:
        kinds[pending.in_play is None, pending.candidates is None].append(pending)
    for (is_whole, is_unscored), alike in kinds.items():
        session, contexts = alike[0].session, [pending.context for pending in alike]
        learner, values = session.learner, session.engine.values
        draws: Iterable[Scores]
        if not learner.draws_together:
            draws = map(_drawn, alike)
        elif is_whole:
            draws = map(Scores, learner.weights_for_each(session.rng, contexts, values()))
        else:
            listed = [items for pending in alike if (items := pending.in_play) is not None]
            standard = None if is_unscored else [_standard(pending) for pending in alike]
            draws = learner.scores_among_each(session.rng, contexts, listed, standard, values)
        for pending, scores in zip(alike, draws, strict=True):
            pending.drawn = scores


def _drawn(pending: PendingSelect) -> Scores:
    session = pending.session
    return session.learner.scores(session.rng, pending.context, None, pending.in_play, *_scaling(pending))


def _scaling(pending: PendingSelect) -> tuple[Floats | None, Floats | None]:
    """Of the items in play: the caller's standardized scores, and their values."""
    standard = _standard(pending) if pending.candidates else None
    return standard, pending.session.engine.values(pending.in_play)


def _standard(pending: PendingSelect) -> Floats:
    assert pending.candidates is not None
    assert pending.in_play is not None
    return pending.candidates.standard(pending.in_play)


def adjusted(pending: PendingSelect, scores: Scores) -> Scores:
    """The one place where the policy's weights are changed on their way to the oracle.

    The scores may be many draws, and may be for some items only: `scores.pick` lines an array up with them.
    A select whose weights are changed here must be one that `is_plain` and `may_shortlist` turn down.
    """
    return scores if pending.allowance is None else rationing.priced(pending, pending.allowance, scores)
