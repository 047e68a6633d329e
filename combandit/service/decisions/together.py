"""Chooses for many selects at once. One call draws all their weights, and one solves for the plain ones."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from time import perf_counter

from combandit.service.decisions import rationing
from combandit.service.decisions.baselines import stated_baseline
from combandit.service.decisions.drafts import bring_up_to_date, hold_draft, new_drafts
from combandit.service.decisions.pending import PendingSelect
from combandit.service.decisions.shortlists import has_shortlists, may_shortlist
from combandit.service.decisions.weighing import adjusted, draw_together
from combandit.service.domain.problems import Problem
from combandit.service.learning.actions.learner import ActionLearner
from combandit.service.learning.arrays import Floats
from combandit.service.learning.model.slots import first_effects
from combandit.service.learning.scores import Scores
from combandit.service.runtime import metrics
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.pacing import Pacer
from combandit.solvers import SolverError
from combandit.solvers.methods.action_list import ActionList

WEIGHTS_AT_ONCE = 32_768
"""Drawn in one step: about a millisecond of work."""
SEARCHES_AT_ONCE = 32


def is_plain(pending: PendingSelect) -> bool:
    """Whether it asks only for an action, of a session that can solve for many at once."""
    session, request, learner = pending.session, pending.request, pending.session.learner
    asks_more = request.explain or request.resamples or (request.baseline and pending.gets_baseline)
    return (
        not (asks_more or pending.restriction is not None or session.quotas or learner.deterministic)
        and (learner.chooses_in_bulk if isinstance(learner, ActionLearner) else session.engine.answers_rows)
        and not has_shortlists(session)
    )


def _is_quick(pending: PendingSelect) -> bool:
    """Whether its weights can be drawn ahead, and its action most likely proven without waiting."""
    session, request = pending.session, pending.request
    if request.explain or request.resamples or pending.gets_baseline or pending.siblings:
        return False
    if pending.in_play is None and has_shortlists(session):
        return False
    is_in_order = session.learner.deterministic or session.document.seed is not None
    return session.solves_quickly and not (is_in_order or may_shortlist(pending))


def draws_at_once(session: LiveSession) -> int:
    draws = max(1, WEIGHTS_AT_ONCE // len(session.actions.ids))
    return draws if session.engine.vectorized else min(draws, SEARCHES_AT_ONCE)


async def choose_together(selects: list[PendingSelect], clock: Callable[[], float]) -> None:
    """This never waits for a solver, and refuses nothing, so some may be left without an outcome."""
    plain: defaultdict[tuple[LiveSession, bool], list[PendingSelect]] = defaultdict(list)
    quick: defaultdict[LiveSession, list[PendingSelect]] = defaultdict(list)
    for pending in selects:
        if is_plain(pending):
            plain[pending.session, pending.gets_baseline].append(pending)
        elif _is_quick(pending):
            quick[pending.session].append(pending)
    pacer = Pacer()
    for (session, gets_baseline), group in plain.items():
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
    for session, group in quick.items():
        widest = max([len(session.actions.ids if each.in_play is None else each.in_play) for each in group])
        step = min(max(1, WEIGHTS_AT_ONCE // widest), SEARCHES_AT_ONCE)
        for start in range(0, len(group), step):
            await bring_up_to_date(session, now := clock())
            draw_together(part := group[start : start + step])
            for pending in part:
                with suppress(SolverError, Problem):
                    _try_quickly(pending, now)
                await pacer.pause()


def _try_quickly(pending: PendingSelect, now: float) -> None:
    """Under quotas, each select is priced and limited by the drafts before it."""
    session, restriction = pending.session, pending.restriction
    if session.quotas:
        rationing.allow(pending, now)
    if allowance := pending.allowance:
        restriction = allowance.restriction
    assert pending.drawn is not None
    scores = adjusted(pending, pending.drawn.among(restriction.items if restriction else None))
    question, started = (
        session.question(scores, pending.time_limit, restriction, pending.pins),
        perf_counter(),
    )
    if (placed := session.engine.quick(question)) is None:
        return
    metrics.solved(placed.answer, perf_counter() - started)
    if allowance is None:
        hold_draft(pending, placed, now)
    elif not allowance.overdrawn(placed.answer.items.tolist()):
        hold_draft(pending, rationing.in_best_order(pending, allowance, placed), now)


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
