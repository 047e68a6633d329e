"""From a select to a draft decision: the policy's weights, the oracle's action, and its probabilities."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from numpy.random import Generator

from combandit.service.decisions import rationing
from combandit.service.decisions.baselines import as_stated, baseline_question, stated_baseline
from combandit.service.decisions.explaining import explanation_of
from combandit.service.decisions.pending import PendingSelect
from combandit.service.decisions.shortlists import has_shortlists, may_shortlist, shortlisted
from combandit.service.domain.decision import Decision
from combandit.service.domain.ids import new_ids
from combandit.service.domain.problems import Problem
from combandit.service.learning.actions.learner import ActionLearner
from combandit.service.learning.arrays import Floats
from combandit.service.learning.learner import Sampler
from combandit.service.learning.model.online import OnlineModel
from combandit.service.learning.model.slots import first_effects
from combandit.service.learning.scores import Scores
from combandit.service.messages.decisions import SelectRequest
from combandit.service.runtime import metrics
from combandit.service.runtime.engine import Placed
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.pacing import Pacer
from combandit.service.runtime.solving import Solving
from combandit.solvers.errors import SolverError
from combandit.solvers.methods.action_list import ActionList

RECENT_ANSWERS = 50
WEIGHTS_AT_ONCE = 32_768
"""Drawn in one step of a bulk choice: about a millisecond of work."""
SEARCHES_AT_ONCE = 32
LONGEST_WAIT_FOR_FIT = 0.25
"""Seconds. A fit that takes longer is queued behind other sessions', and is then made on the event loop."""


class Chooser:
    """Every draft is held in its session's memory from the moment it is made. The caller releases it."""

    def __init__(self, solving: Solving, clock: Callable[[], float]) -> None:
        self._solving, self._clock = solving, clock
        # Resampling must not disturb the draws of a seeded session.
        self._resampler = np.random.default_rng()

    async def choose_all(self, selects: list[PendingSelect]) -> None:
        """Give each select its outcome."""
        if len(selects) == 1:
            session = selects[0].session
            if session.is_busy:
                session.learner.model.note_rush()
            await self._choose(selects[0])
            return
        await self.choose_together([each for each in selects if is_plain_request(each.session, each.request)])
        pacer = Pacer()
        for pending in selects:
            if pending.outcome is None:
                await self._choose(pending)
                await pacer.pause()

    async def choose_together(self, selects: list[PendingSelect]) -> None:
        """For plain requests. This never waits for a solver, so some may be left without an outcome."""
        alike: defaultdict[tuple[LiveSession, bool], list[PendingSelect]] = defaultdict(list)
        for pending in selects:
            alike[pending.session, pending.gets_baseline].append(pending)
        pacer = Pacer()
        for (session, gets_baseline), group in alike.items():
            if gets_baseline and (stated_baseline(group[0]) is not None or not session.engine.answers_rows):
                continue
            step = _draws_at_once(session)
            for start in range(0, len(group), step):
                await self._bring_up_to_date(session)
                self._choose_alike(group[start : start + step])
                await pacer.pause()

    async def _bring_up_to_date(self, session: LiveSession) -> None:
        session.advance(self._clock())
        if fit := session.learner.model.overdue_fit():
            await _until_fitted(session.learner.model, fit)

    async def _choose(self, pending: PendingSelect) -> None:
        session = pending.session
        await self._bring_up_to_date(session)
        rounds = session.learner.rounds
        state = None if session.document.seed is None else session.rng.bit_generator.state
        try:
            if session.quotas:
                rationing.allow(pending, self._clock())
                if pending.outcome is not None:
                    return
            answer, slots = await _rationed(pending, partial(self._real_draw, pending))
        except (SolverError, Problem) as error:
            pending.refuse(error)
            if state is not None and rounds == session.learner.rounds:
                session.rng.bit_generator.state = state  # A refusal leaves a seeded session's draws alone.
            return
        (draft,) = self._drafts([pending], [answer.items.tolist()], answer.solver)
        draft.optimal, draft.gap, draft.short = answer.optimal, answer.gap, answer.short
        session.unproven += ((not answer.optimal) - session.unproven) / RECENT_ANSWERS
        draft.slots = None if slots is None else slots.tolist()
        if pending.candidates:
            pending.candidates.record(draft, session.names(draft.items))
        if draft.short or not draft.items:
            draft.narrowing = pending.narrowing()
        if pending.allowance:
            pending.allowance.charge(draft)
        pending.outcome = draft
        session.hold([draft])
        if pending.scores:
            pending.explanation = await explanation_of(session, pending.scores)
        if pending.request.resamples:
            await self._estimate_probabilities(pending, draft, pending.request.resamples)

    def _choose_alike(self, selects: list[PendingSelect]) -> None:
        """One that needs a longer search is left with its weights `drawn`."""
        session = selects[0].session
        learner, engine = session.learner, session.engine
        if isinstance(learner, ActionLearner):
            started, chosen = (
                perf_counter(),
                learner.listed_actions(session.rng, [s.context for s in selects]),
            )
            metrics.solved_in(ActionList.name, (perf_counter() - started) / len(selects))
            self._hold_alike(selects, chosen, ActionList.name)
            return
        effects: Floats | None
        if selects[0].gets_baseline:
            weights = learner.random_scores(session.rng, draws=len(selects)).weights
            effects = first_effects(learner.frame)
        else:
            weights = learner.weights_for_each(
                session.rng, [each.context for each in selects], engine.values()
            )
            effects = learner.position_effects()
        started = perf_counter()
        actions, solver = engine.quick_rows(weights, effects)
        metrics.solved_in(solver, (perf_counter() - started) / len(selects))
        if None in actions:
            for pending, row, items in zip(selects, weights, actions, strict=True):
                # Drawing again would favour the actions that are easy to prove.
                pending.drawn = None if items is not None else Scores(row)
            selects = [pending for pending in selects if pending.drawn is None]
        if selects:
            self._hold_alike(selects, [items for items in actions if items is not None], solver)

    def _hold_alike(self, selects: list[PendingSelect], actions: list[list[int]], solver: str) -> None:
        """Give selects of one session these proven actions."""
        session, drafts = selects[0].session, self._drafts(selects, actions, solver)
        for pending, draft in zip(selects, drafts, strict=True):
            pending.outcome = draft
            draft.slots = list(range(len(draft.items))) if session.actions.slots else None
            if not draft.items:
                draft.narrowing = pending.narrowing()
        session.solves_quickly = True
        session.unproven *= (1 - 1 / RECENT_ANSWERS) ** len(drafts)
        session.hold(drafts)

    def _drafts(self, selects: list[PendingSelect], actions: list[list[int]], solver: str) -> list[Decision]:
        """For selects of one session."""
        session, now = selects[0].session, self._clock()
        definition, rewards = session.definition, session.document.rewards
        expires, layout, age = now + rewards.window, len(definition.layouts) - 1, definition.age(now)
        experiment = definition.comparison
        return [
            Decision(
                id=decision_id,
                created=now,
                expires=expires,
                items=items,
                solver=solver,
                default=rewards.default,
                revision=definition.number,
                policy=session.document.policy.name,
                mode=session.document.mode,
                narrowed=pending.narrowed(),
                unit=pending.request.unit,
                unit_group=pending.unit_group,
                context=pending.context,
                values=None if (values := session.engine.values(items)) is None else values.tolist(),
                layout=layout,
                age=age,
                experiment=experiment,
                holdout=pending.holdout,
            )
            for pending, items, decision_id in zip(
                selects, actions, new_ids(session.key, now, len(selects)), strict=True
            )
        ]

    async def _real_draw(self, pending: PendingSelect) -> Placed:
        drawn = await shortlisted(pending) if may_shortlist(pending) else None
        if drawn is None:
            return await self._draw(pending, pending.session.rng, lambda: _scores_for(pending))
        return (
            drawn if isinstance(drawn, Placed) else await self._solving.solve(pending.session, lambda: drawn)
        )

    async def _draw(self, pending: PendingSelect, rng: Generator, policy: Callable[[], Scores]) -> Placed:
        """A baseline is drawn with `rng`. The weights for any other action come from `policy`."""
        session = pending.session
        if not pending.gets_baseline:
            return await self._solving.solve(
                session,
                lambda: session.question(policy(), pending.time_limit, pending.restriction, pending.pins),
            )
        baseline = stated_baseline(pending)
        if baseline is not None and (placed := await as_stated(pending, baseline)):
            return placed
        return await self._solving.solve(session, lambda: baseline_question(pending, baseline, rng))

    async def _estimate_probabilities(self, pending: PendingSelect, draft: Decision, wanted: int) -> None:
        """Counting the real draw keeps a share above 0, and 1 / share nearly unbiased for a chosen item."""
        session, pacer = pending.session, Pacer()
        deadline = perf_counter() + pending.time_limit
        seed, sampler = session.document.seed, pending.sampler or _sampler_for(pending)
        rng = self._resampler if seed is None else np.random.default_rng([seed, session.learner.rounds, 1])
        draw = partial(self._draw, pending, rng, lambda: _adjusted(pending, sampler(rng, 1).row(0)))
        hits, done = Counter[int](), 0
        while done < wanted and perf_counter() < deadline:
            if session.engine.vectorized and not _is_special(pending):
                scores = _adjusted(pending, sampler(rng, min(_draws_at_once(session), wanted - done)))
                actions = session.engine.oracle.solve_many(scores.weights, scores.bonus)
            else:
                try:
                    answer, _ = await _rationed(pending, draw)
                except (SolverError, Problem):
                    break
                actions = answer.items[np.newaxis]
            hits.update(actions.ravel().tolist())
            done += len(actions)
            await pacer.pause()
        if done:
            draft.probabilities = [(hits[item] + 1) / (done + 1) for item in draft.items]
            draft.resamples = done


async def _until_fitted(model: OnlineModel, fit: Future[Any]) -> None:
    """Other sessions are served meanwhile. A fit that was begun long ago is overdue itself when it ends."""
    await asyncio.wait([asyncio.wrap_future(fit)], timeout=LONGEST_WAIT_FOR_FIT)
    if later := model.overdue_fit():
        await asyncio.wait([asyncio.wrap_future(later)], timeout=LONGEST_WAIT_FOR_FIT)


def _rationed(pending: PendingSelect, draw: Callable[[], Awaitable[Placed]]) -> Awaitable[Placed]:
    return draw() if pending.allowance is None else rationing.within(pending, draw)


def _is_special(pending: PendingSelect) -> bool:
    """Whether its action is other than the oracle's answer to the policy's weights alone."""
    return bool(pending.gets_baseline or pending.restriction is not None or pending.session.quotas)


def is_plain_request(session: LiveSession, request: SelectRequest) -> bool:
    """Whether it asks only for an action, of a session that can choose many at once."""
    asks_more = request.explain or request.resamples or request.baseline or request.candidates is not None
    learner = session.learner
    return (
        not (asks_more or request.narrows or session.quotas or learner.deterministic)
        and (learner.chooses_in_bulk if isinstance(learner, ActionLearner) else session.engine.answers_rows)
        and not has_shortlists(session)
    )


def _draws_at_once(session: LiveSession) -> int:
    draws = max(1, WEIGHTS_AT_ONCE // len(session.actions.ids))
    return draws if session.engine.vectorized else min(draws, SEARCHES_AT_ONCE)


def _scores_for(pending: PendingSelect) -> Scores:
    scores = pending.drawn or _adjusted(pending, _drawn(pending))
    if pending.request.explain:
        pending.scores = scores
    if pending.request.resamples:
        pending.sampler = _sampler_for(pending)
    return scores


def _sampler_for(pending: PendingSelect) -> Sampler:
    return pending.session.learner.sampler(pending.context, pending.in_play, *_scaling(pending))


def _drawn(pending: PendingSelect) -> Scores:
    session = pending.session
    return session.learner.scores(session.rng, pending.context, None, pending.in_play, *_scaling(pending))


def _scaling(pending: PendingSelect) -> tuple[Floats | None, Floats | None]:
    """Of the items in play: the caller's standardized scores, and their values."""
    session, items, standard = pending.session, pending.in_play, None
    if pending.candidates and items is not None:
        standard = pending.candidates.standard(session.names(items.tolist()))
    return standard, session.engine.values(items)


def _adjusted(pending: PendingSelect, scores: Scores) -> Scores:
    """The one place where the policy's weights are changed on their way to the oracle.

    The scores may be many draws, and may be for some items only: `scores.pick` lines an array up with them.
    A select whose weights are changed here must be one that `is_plain_request` and `may_shortlist` turn down.
    """
    return scores if pending.allowance is None else rationing.priced(pending, pending.allowance, scores)
