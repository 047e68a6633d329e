"""Plays one visit at a time, on a session such as the server holds. Any scenario can be played this way."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from combandit.service.domain.decision import Decision
from combandit.service.domain.lifecycle import Rewards, is_complete
from combandit.service.domain.scenario import Scenario
from combandit.service.learning.arrays import Floats
from combandit.service.learning.scores import Scores
from combandit.service.runtime.engine import Placed
from combandit.service.runtime.lessons import lessons_of
from combandit.service.runtime.live import LiveSession
from combandit.service.simulation.level import levels_of
from combandit.service.simulation.quotas import SimulatedQuotas
from combandit.service.simulation.session import decision_in
from combandit.service.simulation.world import World, Worlds, audiences_of, true_effects


def play(scenario: Scenario, new: LiveSession, worlds: Worlds, runs: int, rng: Generator) -> Iterator[Floats]:
    """After each round, every run's regret so far. The same array is yielded each time."""
    shares = np.cumsum([audience.share for audience in audiences_of(scenario)])
    all_runs = [_Run(scenario, new, rng) for _ in range(runs)]
    regret, current = np.zeros(runs), worlds[0]
    for played, level in enumerate(levels_of(scenario)):
        current = worlds.get(played, current)
        for number, run in enumerate(all_runs):
            world = current[np.searchsorted(shares, rng.random() * shares[-1])]
            regret[number] += run.visit(played, world, level)
            run.learn(played)
        yield regret


class _Report(NamedTuple):
    """A call to `/observe`. The end of a window is one that closes, with no rewards."""

    decision: Decision
    rewards: Rewards
    close: bool


class _Run:
    def __init__(self, scenario: Scenario, new: LiveSession, rng: Generator) -> None:
        self._scenario, self._rng, self._effects = scenario, rng, true_effects(scenario)
        self._session = LiveSession(new.key, new.revision, new.definition, new.engine)
        book = self._session.quotas
        self._quotas = None if book is None else SimulatedQuotas(self._session, book)
        self._due: defaultdict[int, list[_Report]] = defaultdict(list)
        """By the round after which they come."""

    def visit(self, played: int, world: World, level: float) -> float:
        """Make a decision, and draw its rewards. Gives its regret."""
        session, now = self._session, played * self._scenario.seconds_per_round
        session.advance(now)
        scores = session.learner.scores(self._rng, world.context, values=session.engine.values())
        if (chosen := self._choose(scores, world, played, now)) is None:
            # Saving a cost by doing nothing is no gain, or running out early would look best.
            return max(session.learner.frame.sign * level * world.best, 0.0)
        decision, (answer, slots) = chosen
        decision.context = world.context if self._scenario.features else None
        decision.per_action = world.whole is not None
        decision.slots = None if slots is None else slots.tolist()
        session.learner.model.add(lessons_of(decision, session.definition))
        session.learner.count_choices((), 1)

        factors = level * (1.0 if slots is None else self._effects[slots])
        earned = float((world.worth[answer.items] * factors).sum())
        if world.whole is None:
            rewards = world.draw(self._rng, answer.items, factors)
        else:
            earned += level * world.whole.beyond_parts(answer.items)
            rewards = world.around(
                self._rng, np.array([earned]), None if world.noise is None else world.noise[:1]
            )
        self._schedule(played, decision, dict(zip(decision.rewarded, rewards.tolist(), strict=True)))
        regret = session.learner.frame.sign * (level * world.best - earned)
        # Under quotas a round may earn more than the best plan's mean, at the expense of another.
        return regret if self._quotas else max(regret, 0.0)

    def _choose(
        self, scores: Scores, world: World, played: int, now: float
    ) -> tuple[Decision, Placed] | None:
        """None if the quotas leave no action."""
        session, visitors = self._session, self._scenario.visitors
        if self._quotas is None:
            placed = session.engine.solve(
                session.question(scores, self._scenario.time_limit, world.restriction)
            )
            return decision_in(session, played, now, placed.answer.items.tolist()), placed
        unit = str(self._rng.integers(visitors)) if visitors else None
        if (found := self._quotas.choose(scores, world.restriction, unit, now)) is None:
            return None
        placed, allowance = found
        decision = decision_in(session, played, now, placed.answer.items.tolist())
        decision.unit = unit
        self._quotas.enter(decision, allowance)
        return decision, placed

    def learn(self, played: int) -> None:
        """Take the reports that are due. As in a commit, each replaces what its decision had taught."""
        definition, lessons = self._session.definition, []
        for decision, rewards, close in self._due.pop(played, ()):
            if decision.closed and not rewards:
                continue
            lessons += [each._replace(times=-each.times) for each in lessons_of(decision, definition)]
            if rewards:
                merged = (decision.rewards or {}) | rewards
                if self._quotas:
                    self._quotas.report(decision, merged, played * self._scenario.seconds_per_round)
                decision.rewards = merged
                decision.delay, decision.late = played - (decision.number or 0), decision.closed
            decision.closed |= close or is_complete(self._scenario.rewards, decision, decision.rewards or {})
            lessons += lessons_of(decision, definition)
        self._session.learner.model.add(lessons)

    def _schedule(self, played: int, decision: Decision, rewards: Rewards) -> None:
        scenario = self._scenario
        if scenario.mean_delay is None:
            reports = [(scenario.delay, _Report(decision, rewards, close=True))]
        else:
            window = math.ceil(scenario.rewards.window / scenario.seconds_per_round) - 1
            reports = [(window, _Report(decision, {}, close=True))]
            for item, reward in rewards.items():
                if reward != decision.default:
                    wait = scenario.delay + int(self._rng.exponential(scenario.mean_delay))
                    reports.append((wait, _Report(decision, {item: reward}, close=False)))
            # A reward in the window's last round comes before the window ends.
            reports.reverse()
        for wait, report in reports:
            if played + wait < scenario.rounds:
                self._due[played + wait].append(report)
