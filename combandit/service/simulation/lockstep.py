"""Plays many runs side by side, so that each NumPy call serves all of them."""

from collections import deque
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from combandit.service.domain.scenario import Scenario
from combandit.service.learning.arrays import Floats
from combandit.service.learning.evidence import Evidence
from combandit.service.learning.frame import Frame
from combandit.service.learning.memory.cells import NO_CELLS
from combandit.service.learning.memory.lessons import records_of
from combandit.service.learning.memory.statistics import RecentRule, Statistics, tally
from combandit.service.learning.model.posterior import Posterior, levels_of_runs, no_audience
from combandit.service.learning.model.refitting import Pending, Snapshot
from combandit.service.learning.model.schedule import rounds_served
from combandit.service.learning.policies import POLICIES
from combandit.service.runtime.lessons import lessons_of
from combandit.service.runtime.live import LiveSession
from combandit.service.simulation.level import levels_of
from combandit.service.simulation.session import decision_in
from combandit.service.simulation.world import Worlds


def can_play(scenario: Scenario) -> bool:
    """Whether a round's decisions differ between runs in nothing but their items and rewards."""
    if scenario.rewards.per == "action" or scenario.quotas:
        return False
    return not (scenario.features or scenario.audiences or scenario.actions.slots or scenario.mean_delay)


def play(scenario: Scenario, new: LiveSession, worlds: Worlds, runs: int, rng: Generator) -> Iterator[Floats]:
    """After each round, every run's regret so far. The same array is yielded each time."""
    policy, frame, oracle = POLICIES[scenario.policy.name], new.learner.frame, new.engine.oracle
    models = _StackedModels(frame, runs, fitted=policy.reads_model)
    values = new.engine.values()
    awaited: deque[Floats] = deque()
    regret, current = np.zeros(runs), worlds[0]
    for played, level in enumerate(levels_of(scenario)):
        [world] = current = worlds.get(played, current)
        # One decision without items stands for those of all runs.
        decision = decision_in(new, played, played * scenario.seconds_per_round, [])
        evidence = models.evidence(played, decision.created, decision.age)
        scores = policy.scores(evidence, rng, (runs, len(frame.active)), values=values)
        chosen = oracle.solve_many(scores.weights, scores.bonus, world.restriction, scenario.time_limit)
        earned = (world.worth[chosen] * (chosen >= 0)).sum(axis=1)
        regret += np.maximum(frame.sign * level * (world.best - earned), 0)

        records = []
        if scenario.delay:
            [opened] = lessons_of(decision, new.definition)
            models.add(records_of(opened, chosen))
            records.append(records_of(opened._replace(times=-1), chosen))
        decision.closed, decision.delay = True, scenario.delay
        [closed] = lessons_of(decision, new.definition)
        records.append(records_of(closed, chosen, world.draw(rng, chosen, level)))
        awaited.append(np.hstack(records) if scenario.delay else records[0])
        if len(awaited) > scenario.delay:
            models.add(awaited.popleft())
        yield regret


class _StackedModels:
    """What an `OnlineModel` holds, with a row for each run. All runs are fitted in the same rounds."""

    def __init__(self, frame: Frame, runs: int, *, fitted: bool) -> None:
        """Unless the policy reads a `fitted` model, only the plain sums are kept."""
        self._frame, self._fitted = frame, fitted
        self._now = self._age = 0.0
        self._statistics, self._cells = Statistics(runs, len(frame.active)), [NO_CELLS] * runs
        self._records: list[Floats] = [np.zeros((runs, 0))]
        self._refit(0, 0.0)

    def add(self, records: Floats) -> None:
        tally(self._statistics.table, records, self._age, self._frame.slot_effects, self._rule, True)
        if self._fitted:
            self._records.append(records)

    def evidence(self, played: int, now: float, age: float) -> Evidence:
        """For the decision made `now`, after `played` others."""
        if age > self._age:
            self._statistics.fade(2.0 ** (self._age - age))
            self._age = age
        if self._fitted and played > self._due:
            self._refit(played, now)
        evidence = self._evidence
        if self._fitted:
            levels_of_runs(*evidence.posterior, evidence.recent, evidence.level)
        self._now, evidence.t = now, played + 1
        return evidence

    def _refit(self, played: int, now: float) -> None:
        frame, records = self._frame, np.hstack(self._records)
        results = [
            Snapshot(cells, [Pending(own, [()])], [""], self._age, 0.0, now).compacted(frame)
            for cells, own in zip(self._cells, records, strict=True)
        ]
        self._cells, fits = [cells for cells, _ in results], [fit for _, fit in results]
        self._records = [records[:, :0]]
        self._statistics.recent[:] = 0
        self._due = played + np.mean([rounds_served(cells, fit, frame) for cells, fit in results])
        # The fits hold every decision up to the last round's, so only later ones are recent.
        since = self._now if all(fit.course for fit in fits) else np.inf
        self._rule: RecentRule = (since, frame.last_status, max(fit.ceiling for fit in fits))
        posterior = Posterior(*map(np.array, zip(*(fit.posterior for fit in fits), strict=True)))
        audience = no_audience(len(frame.active))
        level, counted = np.ones(len(fits)), posterior.counted(frame.active)
        self._evidence = Evidence.of(self._statistics, frame, posterior, audience, level, counted)
