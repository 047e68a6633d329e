"""Chooses for many plain selects at once: one call draws all their weights, and one solves for them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from time import perf_counter

from combandit.service.decisions.baselines import stated_baseline
from combandit.service.decisions.drafts import bring_up_to_date, new_drafts
from combandit.service.decisions.pending import PendingSelect
from combandit.service.decisions.shortlists import has_shortlists
from combandit.service.learning.actions.learner import ActionLearner
from combandit.service.learning.arrays import Floats
from combandit.service.learning.model.slots import first_effects
from combandit.service.learning.scores import Scores
from combandit.service.messages.decisions import SelectRequest
from combandit.service.runtime import metrics
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.pacing import Pacer
from combandit.solvers.methods.action_list import ActionList

WEIGHTS_AT_ONCE = 32_768
"""Drawn in one step: about a millisecond of work."""
SEARCHES_AT_ONCE = 32


def is_plain_request(session: LiveSession, request: SelectRequest) -> bool:
    """Whether it asks only for an action, of a session that can choose many at once."""
    asks_more = request.explain or request.resamples or request.baseline or request.candidates is not None
    learner = session.learner
    return (
        not (asks_more or request.narrows or session.quotas or learner.deterministic)
        and (learner.chooses_in_bulk if isinstance(learner, ActionLearner) else session.engine.answers_rows)
        and not has_shortlists(session)
    )


def draws_at_once(session: LiveSession) -> int:
    draws = max(1, WEIGHTS_AT_ONCE // len(session.actions.ids))
    return draws if session.engine.vectorized else min(draws, SEARCHES_AT_ONCE)


async def choose_together(selects: list[PendingSelect], clock: Callable[[], float]) -> None:
    """For plain requests. This never waits for a solver, so some may be left without an outcome."""
    alike: defaultdict[tuple[LiveSession, bool], list[PendingSelect]] = defaultdict(list)
    for pending in selects:
        alike[pending.session, pending.gets_baseline].append(pending)
    pacer = Pacer()
    for (session, gets_baseline), group in alike.items():
        if gets_baseline and (stated_baseline(group[0]) is not None or not session.engine.answers_rows):
            continue
        step = draws_at_once(session)
        for start in range(0, len(group), step):
            await bring_up_to_date(session, clock())
            part, started = group[start : start + step], perf_counter()
            actions, solver = _actions_for(part)
            metrics.solved_in(solver, (perf_counter() - started) / len(part))
            _hold(part, actions, solver, clock())
            await pacer.pause()


def _actions_for(selects: list[PendingSelect]) -> tuple[Sequence[list[int] | None], str]:
    """The proven actions, and their method. A select that has None is left with its weights `drawn`."""
    session, contexts = selects[0].session, [pending.context for pending in selects]
    learner, engine = session.learner, session.engine
    if isinstance(learner, ActionLearner):
        return learner.listed_actions(session.rng, contexts), ActionList.name
    effects: Floats | None
    if selects[0].gets_baseline:
        weights = learner.random_scores(session.rng, draws=len(selects)).weights
        effects = first_effects(learner.frame)
    else:
        weights = learner.weights_for_each(session.rng, contexts, engine.values())
        effects = learner.position_effects()
    actions, solver = engine.quick_rows(weights, effects)
    for row, items in enumerate(actions):
        if items is None:
            selects[row].drawn = Scores(weights[row])  # A new draw would favour what is easy to prove.
    return actions, solver


def _hold(selects: list[PendingSelect], actions: Sequence[list[int] | None], solver: str, now: float) -> None:
    session, answered = selects[0].session, [pending for pending in selects if pending.drawn is None]
    if not answered:
        return
    drafts = new_drafts(answered, [items for items in actions if items is not None], solver, now)
    for pending, draft in zip(answered, drafts, strict=True):
        pending.outcome = draft
        draft.slots = list(range(len(draft.items))) if session.actions.slots else None
        if not draft.items:
            draft.narrowing = pending.narrowing()
    session.solves_quickly = True
    session.note_answers(len(drafts), proven=True)
    session.hold(drafts)
