"""From a select to a draft decision: the policy's weights, the oracle's action, and its probabilities."""

from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial
from time import perf_counter

import numpy as np
from numpy.random import Generator

from combandit.service.decisions import rationing
from combandit.service.decisions.baselines import as_stated, baseline_question, stated_baseline
from combandit.service.decisions.drafts import bring_up_to_date, hold_draft
from combandit.service.decisions.explaining import explanation_of
from combandit.service.decisions.pending import PendingSelect
from combandit.service.decisions.shortlists import may_shortlist, shortlisted
from combandit.service.decisions.together import choose_together, draws_at_once
from combandit.service.decisions.weighing import adjusted, sampler_for, scores_for
from combandit.service.domain.decision import Decision
from combandit.service.domain.problems import Problem
from combandit.service.learning.scores import Scores
from combandit.service.runtime.engine import Placed
from combandit.service.runtime.pacing import Pacer
from combandit.service.runtime.solving import Solving
from combandit.solvers.errors import SolverError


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
        await choose_together(selects, self._clock)
        pacer = Pacer()
        for pending in selects:
            if pending.outcome is None:
                await self._choose(pending)
                await pacer.pause()

    async def _choose(self, pending: PendingSelect) -> None:
        session = pending.session
        await bring_up_to_date(session, self._clock())
        rounds = session.learner.rounds
        state = None if session.document.seed is None else session.rng.bit_generator.state
        try:
            if session.quotas:
                rationing.allow(pending, self._clock())
                if pending.outcome is not None:
                    return
            placed = await _rationed(pending, partial(self._real_draw, pending))
        except (SolverError, Problem) as error:
            pending.refuse(error)
            if state is not None and rounds == session.learner.rounds:
                session.rng.bit_generator.state = state  # A refusal leaves a seeded session's draws alone.
            return
        draft = hold_draft(pending, placed, self._clock())
        if pending.scores:
            pending.explanation = await explanation_of(session, pending.scores)
        if pending.request.resamples:
            await self._estimate_probabilities(pending, draft, pending.request.resamples)

    async def _real_draw(self, pending: PendingSelect) -> Placed:
        drawn = await shortlisted(pending) if may_shortlist(pending) else None
        if drawn is None:
            return await self._draw(pending, pending.session.rng, lambda: scores_for(pending))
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
        seed, sampler = session.document.seed, pending.sampler or sampler_for(pending)
        rng = self._resampler if seed is None else np.random.default_rng([seed, session.learner.rounds, 1])
        draw = partial(self._draw, pending, rng, lambda: adjusted(pending, sampler(rng, 1).row(0)))
        hits, done = Counter[int](), 0
        while done < wanted and perf_counter() < deadline:
            if session.engine.vectorized and not _is_special(pending):
                scores = adjusted(pending, sampler(rng, min(draws_at_once(session), wanted - done)))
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


def _rationed(pending: PendingSelect, draw: Callable[[], Awaitable[Placed]]) -> Awaitable[Placed]:
    return draw() if pending.allowance is None else rationing.within(pending, draw)


def _is_special(pending: PendingSelect) -> bool:
    """Whether its action is other than the oracle's answer to the policy's weights alone."""
    return bool(pending.gets_baseline or pending.restriction is not None or pending.session.quotas)
