"""From a select to a draft decision: the policy's weights, the oracle's action, and its probabilities."""

from collections import Counter, defaultdict
from collections.abc import Callable
from time import perf_counter

import numpy as np
from numpy.random import Generator

from combandit.service.decisions.pending import PendingSelect
from combandit.service.domain.decision import Decision
from combandit.service.domain.ids import new_ids
from combandit.service.domain.problems import Problem
from combandit.service.learning.arrays import Indices
from combandit.service.learning.learner import Sampler
from combandit.service.learning.scores import Scores
from combandit.service.runtime.engine import Placed, Question
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.pacing import Pacer
from combandit.service.runtime.solving import Solving
from combandit.solvers import Answer
from combandit.solvers.errors import SolverError

RECENT_ANSWERS = 50
WEIGHTS_AT_ONCE = 32_768
"""Drawn in one step of a bulk choice: about a millisecond of work."""


class Chooser:
    """Every draft is held in its session's memory from the moment it is made. The caller releases it."""

    def __init__(self, solving: Solving, clock: Callable[[], float]) -> None:
        self._solving, self._clock = solving, clock
        # Resampling must not disturb the draws of a seeded session.
        self._resampler = np.random.default_rng()

    async def choose_all(self, selects: list[PendingSelect]) -> None:
        """Give each select its outcome. Plain ones that follow the same distribution share their solves."""
        if len(selects) == 1:
            return await self._choose(selects[0])
        pacer = Pacer()
        alike: defaultdict[object, list[PendingSelect]] = defaultdict(list)
        for pending in selects:
            if _is_plain(pending):
                alike[pending.session, pending.context and frozenset(pending.context.items())].append(pending)
            else:
                await self._choose(pending)
                await pacer.pause()
        for first, *others in alike.values():
            # The first finds out which method answers this session, and whether it proves its answers.
            await self._choose(first)
            step = _draws_at_once(first.session)
            for start in range(0, len(others), step):
                self._choose_like(first, others[start : start + step])
                await pacer.pause()
        return None

    async def _choose(self, pending: PendingSelect) -> None:
        session = pending.session
        session.advance(self._clock())
        rounds = session.learner.rounds
        state = None if session.document.seed is None else session.rng.bit_generator.state
        try:
            answer, slots = await self._draw(pending, session.rng, lambda: _scores_for(pending))
        except (SolverError, Problem) as error:
            pending.refuse(error)
            if state is not None and rounds == session.learner.rounds:
                session.rng.bit_generator.state = state  # A refusal leaves a seeded session's draws alone.
            return
        (draft,) = self._drafts([pending], [answer.items.tolist()], answer.solver)
        draft.optimal, draft.gap, draft.short = answer.optimal, answer.gap, answer.short
        session.unproven += ((not answer.optimal) - session.unproven) / RECENT_ANSWERS
        draft.slots = None if slots is None else slots.tolist()
        if draft.short or not draft.items:
            draft.narrowing = pending.narrowing()
        pending.outcome = draft
        session.hold([draft])
        if pending.request.resamples:
            await self._estimate_probabilities(pending, draft, pending.request.resamples)

    def _choose_like(self, first: PendingSelect, selects: list[PendingSelect]) -> None:
        if not isinstance(first.outcome, Decision):
            for pending in selects:
                pending.outcome = first.outcome
            return
        session = first.session
        scores = _adjusted(first, session.learner.scores(session.rng, first.context, len(selects)))
        actions = session.engine.oracle.solve_many(scores.weights, scores.bonus).tolist()
        for items in actions:
            while items and items[-1] < 0:
                items.pop()
        drafts = self._drafts(selects, actions, first.outcome.solver)
        for pending, draft in zip(selects, drafts, strict=True):
            pending.outcome = draft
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
                layout=layout,
                age=age,
                experiment=experiment,
                holdout=pending.holdout,
            )
            for pending, items, decision_id in zip(
                selects, actions, new_ids(session.key, now, len(selects)), strict=True
            )
        ]

    async def _draw(self, pending: PendingSelect, rng: Generator, policy: Callable[[], Scores]) -> Placed:
        """A baseline is drawn with `rng`. The weights for any other action come from `policy`."""
        session, holdout = pending.session, pending.session.document.holdout
        baseline = None
        if pending.gets_baseline and holdout and holdout.items:
            baseline = np.array([session.actions.index[name] for name in holdout.items], np.intp)
            if not pending.pins and await session.judge(
                lambda: session.actions.allows(baseline, pending.restriction)
            ):
                slots = np.arange(len(baseline)) if session.document.actions.slots else None
                return Placed(Answer(baseline, 0.0, True, 0.0, "baseline", False), slots)

        def ask() -> Question:
            if not pending.gets_baseline:
                scores = policy()
            elif baseline is None:
                scores = session.learner.random_scores(rng, pending.in_play)
            else:
                scores = _nearest_to(baseline, pending, rng)
            return session.question(scores, pending.time_limit, pending.restriction, pending.pins)

        return await self._solving.solve(session, ask)

    async def _estimate_probabilities(self, pending: PendingSelect, draft: Decision, wanted: int) -> None:
        """Counting the real draw keeps a share above 0, and 1 / share nearly unbiased for a chosen item."""
        session, pacer = pending.session, Pacer()
        deadline = perf_counter() + pending.time_limit
        rng, sampler = self._resampler, pending.sampler or _sampler_for(pending)
        hits, done = Counter[int](), 0
        while done < wanted and perf_counter() < deadline:
            if session.engine.vectorized and not pending.gets_baseline and pending.restriction is None:
                scores = _adjusted(pending, sampler(rng, min(_draws_at_once(session), wanted - done)))
                actions = session.engine.oracle.solve_many(scores.weights, scores.bonus)
            else:
                try:
                    answer, _ = await self._draw(
                        pending, rng, lambda: _adjusted(pending, sampler(rng, 1).row(0))
                    )
                except (SolverError, Problem):
                    break
                actions = answer.items[np.newaxis]
            hits.update(actions.ravel().tolist())
            done += len(actions)
            await pacer.pause()
        if done:
            draft.probabilities = [(hits[item] + 1) / (done + 1) for item in draft.items]
            draft.resamples = done


def _is_plain(pending: PendingSelect) -> bool:
    session, request = pending.session, pending.request
    special = pending.gets_baseline or pending.restriction is not None or request.explain or request.resamples
    return not special and not session.learner.deterministic and session.engine.vectorized


def _draws_at_once(session: LiveSession) -> int:
    return max(1, WEIGHTS_AT_ONCE // len(session.actions.ids))


def _scores_for(pending: PendingSelect) -> Scores:
    session = pending.session
    scores = _adjusted(pending, session.learner.scores(session.rng, pending.context, items=pending.in_play))
    if pending.request.explain:
        pending.scores = scores
    if pending.request.resamples:
        pending.sampler = _sampler_for(pending)
    return scores


def _sampler_for(pending: PendingSelect) -> Sampler:
    return pending.session.learner.sampler(pending.context, pending.in_play)


def _adjusted(pending: PendingSelect, scores: Scores) -> Scores:
    """The one place where the policy's weights are changed on their way to the oracle.

    The scores may be many draws, and may be for some items only: `scores.pick` lines an array up with them.
    """
    return scores


def _nearest_to(baseline: Indices, pending: PendingSelect, rng: Generator) -> Scores:
    """Weights that keep as much of the baseline as is allowed, in its order, and fill up at random."""
    in_play = pending.in_play
    items = np.arange(len(pending.session.actions.ids)) if in_play is None else in_play
    weights = -rng.uniform(0.001, 0.002, len(items))
    places = items.searchsorted(baseline).clip(max=len(items) - 1)
    kept = items[places] == baseline
    weights[places[kept]] = np.linspace(2, 1, len(baseline))[kept]
    return Scores(weights, items=in_play)
