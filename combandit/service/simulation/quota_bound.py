"""The best that any policy could earn under a scenario's quotas: a linear program over mixes of actions.

It is solved by column generation. The oracle finds each audience's best action at the program's dual prices,
until no action would add anything.
"""

import math
from dataclasses import replace
from itertools import islice, pairwise
from time import monotonic
from typing import NamedTuple

import numpy as np

from combandit.service.domain.scenario import Scenario
from combandit.service.learning.arrays import Floats, Indices
from combandit.service.quotas.meter import Meter
from combandit.service.runtime.engine import Question
from combandit.service.runtime.live import LiveSession
from combandit.service.simulation.level import levels_of
from combandit.service.simulation.world import BEST_ACTION_SECONDS, World, Worlds, audiences_of, true_effects
from combandit.solvers import OutOfTime, Query

MISS_PENALTY = 1e3
"""In spreads of the means. A goal that cannot be met is then missed by as little as possible."""
EXCESS_PENALTY = 1e5
"""For passing a `max`, which wins over any goal."""
_IDLE_PENALTY = 1e-5
_TOLERANCE = 1e-7


class _Part(NamedTuple):
    """One audience in one stretch of rounds."""

    world: World
    visits: float
    """Its share of all visits."""
    level: float


class _Bound(NamedTuple):
    """Per round, each group's use must stay within its `limits` and a `share` of the whole."""

    meter: Meter
    side: int
    """1 for an upper bound, and -1 for a lower one."""
    limits: Floats
    share: float
    is_goal: bool = True


def under_quotas(scenario: Scenario, session: LiveSession, worlds: Worlds) -> Worlds:
    """The same worlds, in which `best` is what each earns in the best plan."""
    shares = np.array([audience.share for audience in audiences_of(scenario)])
    levels, parts = levels_of(scenario), []
    for after, until in pairwise([*worlds, scenario.rounds]):
        level = math.fsum(islice(levels, until - after)) / (until - after)
        visits = shares / shares.sum() * (until - after) / scenario.rounds
        parts += [_Part(world, each, level) for world, each in zip(worlds[after], visits, strict=True)]
    values = iter(_Program(scenario, session, parts).solve())
    return {after: [replace(world, best=next(values)) for world in each] for after, each in worlds.items()}


def _bounds(scenario: Scenario, meter: Meter) -> list[_Bound]:
    """Periods and units are pooled, and pacing is left out. That can only raise the optimum."""
    quota, duration = meter.quota, scenario.rounds * scenario.seconds_per_round
    periods = duration / quota.period if quota.period else 1
    units = (scenario.visitors or scenario.rounds) if quota.per_unit else 1
    present = np.bincount(meter.group, minlength=len(meter.limits)) > 0
    found = []
    if meter.has_max:
        most = np.where(present, meter.limits, 0) * math.ceil(periods) * units
        found.append(_Bound(meter, 1, most / scenario.rounds, 0.0, is_goal=False))
    if quota.max_share is not None:
        found.append(_Bound(meter, 1, np.zeros(len(present)), quota.max_share))
    # A goal that ends early is spread over the whole run.
    lasting = min(meter.until / duration, 1)
    if quota.min and not quota.per_unit:
        least = quota.min * (math.floor(periods * lasting) if quota.period else 1)
        found.append(_Bound(meter, -1, present * least / scenario.rounds, 0.0))
    if quota.min_share and not quota.per_unit:
        found.append(_Bound(meter, -1, np.zeros(len(present)), quota.min_share * lasting))
    return found


class _Program:
    def __init__(self, scenario: Scenario, session: LiveSession, parts: list[_Part]) -> None:
        # SciPy is slow to import, and only a scenario with quotas needs it here.
        from scipy import sparse

        assert session.quotas is not None
        self._engine, self._parts, self._effects = session.engine, parts, true_effects(scenario)
        self._sign, self._floored = session.learner.frame.sign, session.learner.frame.floored
        self._scale = max(float(np.abs(part.world.worth).max()) for part in parts) or 1.0
        items, blocks, limits, of_rewards, of_goals = np.arange(len(session.actions.ids)), [], [], [], []
        for meter, side, bounds, share, is_goal in (
            b for each in session.quotas.meters for b in _bounds(scenario, each)
        ):
            groups = np.unique(meter.group)
            block = sparse.csr_array((meter.amount, (meter.group, meter.item)), (len(bounds), len(items)))[
                groups
            ]
            if share:
                block = sparse.csr_array(block.toarray() - share * meter.whole_amounts(items))
            blocks.append(block * (side / meter.typical))
            limits.append(bounds[groups] * (side / meter.typical))
            of_rewards.append(np.full(len(groups), meter.of_rewards))
            of_goals.append(np.full(len(groups), is_goal))
        self._rows = sparse.vstack([sparse.csr_array((0, len(items))), *blocks]).tocsc()
        self._limits = np.concatenate([[], *limits])
        self._of_rewards = np.concatenate([[], *of_rewards]).astype(bool)
        self._of_goals = np.concatenate([[], *of_goals]).astype(bool)

    def solve(self) -> list[float]:
        """Each part's mean at a level of 1.

        Once every `max` is used up, a select gets nothing. But no select is left idle for the sake of a goal,
        so the plan without goals says how many may be.
        """
        most_idle = 0.0
        if self._sign > 0 and not self._of_goals.all():
            means, most_idle = self._plan(1.0, np.where(self._of_goals, 0, EXCESS_PENALTY))
            if not self._of_goals.any():
                return means
        return self._plan(most_idle, np.where(self._of_goals, MISS_PENALTY, EXCESS_PENALTY))[0]

    def _plan(self, most_idle: float, penalties: Floats) -> tuple[list[float], float]:
        """The parts' means, and the share of all visits that get nothing."""
        from scipy import optimize, sparse

        parts, rows = self._parts, len(self._limits)
        owners, values, uses = list(range(len(parts))), [0.0] * len(parts), [np.zeros(rows)] * len(parts)
        prices, floors = np.zeros(rows), np.full(len(parts), -np.inf)
        visits = np.array([part.visits for part in parts])
        weights = np.array([part.visits * part.level for part in parts]) * self._sign / self._scale
        deadline, mix = monotonic() + BEST_ACTION_SECONDS, np.zeros(0)
        while monotonic() < deadline:
            known = len(owners)
            for number, part in enumerate(parts):
                for value, use in self._candidates(part, prices):
                    if weights[number] * value - prices @ use > floors[number] + _TOLERANCE * part.visits:
                        owners, values, uses = [*owners, number], [*values, value], [*uses, use]
            if len(owners) == known:
                means = np.bincount(owners, mix * values, len(parts))
                return means.tolist(), float(visits @ mix[: len(parts)])
            owned = sparse.csr_array((np.ones(len(owners)), (owners, range(len(owners)))))
            # The first columns are the idle ones.
            idle = np.pad(visits, (0, len(owners) - len(parts) + rows))
            bounded = sparse.hstack([sparse.csr_array(np.array(uses).T), -sparse.eye_array(rows)])
            result = optimize.linprog(
                np.concatenate([-weights[owners] * values, penalties]) + _IDLE_PENALTY * idle,
                A_ub=sparse.vstack([bounded, sparse.csr_array([idle])]),
                b_ub=np.append(self._limits, most_idle),
                A_eq=sparse.hstack([owned, sparse.csr_array((len(parts), rows))]),
                b_eq=np.ones(len(parts)),
            )
            mix, prices, floors = (
                result.x[: len(owners)],
                -result.ineqlin.marginals[:-1],
                -result.eqlin.marginals,
            )
        raise OutOfTime("the best plan under the quotas could not be found in time, so regret is unknown")

    def _candidates(self, part: _Part, prices: Floats) -> list[tuple[float, Floats]]:
        """The value and use of the best actions at these prices.

        The oracle multiplies all of a weight by its slot's effect, but the price of a choice is the same in
        every slot. So it is asked once for each effect, with that price divided by it.
        """
        world, found = part.world, []
        of_choice, of_reward = ((prices * (self._of_rewards == kind)) @ self._rows for kind in (False, True))
        gains = part.level * (self._sign * world.worth / self._scale - of_reward * world.means)
        extras = world.whole.extras(int(self._sign)) if world.whole else None
        extras = extras and extras._replace(values=extras.values * part.level / self._scale)
        for effect in np.unique(self._effects):
            weights = gains - of_choice / effect
            weights = np.minimum(weights, 0) if self._floored else weights
            query = Query(weights, None, world.restriction, BEST_ACTION_SECONDS)
            answer, slots = self._engine.solve(Question(query, self._effects, {}, extras))
            factors = np.ones(len(answer.items)) if slots is None else self._effects[slots]
            if slots is not None and not len(self._engine.actions.apart):
                factors = np.sort(factors)[gains[answer.items].argsort().argsort()]
            value = float(world.worth[answer.items] @ factors)
            value += world.whole.beyond_parts(answer.items) if world.whole else 0.0
            found.append((value, self._use(part, answer.items, factors)))
        return found

    def _use(self, part: _Part, items: Indices, factors: Floats) -> Floats:
        columns, rewards = self._rows[:, items], part.level * part.world.means[items] * factors
        use: Floats = np.where(self._of_rewards, columns @ rewards, columns @ np.ones(len(items)))
        return part.visits * use
