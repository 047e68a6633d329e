"""The truth of a scenario: means, noise, and the best action's value."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress, pairwise

import numpy as np
from numpy.random import Generator

from combandit.service.domain.features import Context
from combandit.service.domain.policy import PolicySettings
from combandit.service.domain.rewards import RewardSettings
from combandit.service.domain.scenario import Audience, Scenario
from combandit.service.learning.arrays import Floats, Indices, Mask
from combandit.service.runtime.engine import Engine, Question
from combandit.service.simulation.interactions import Interactions
from combandit.service.simulation.level import level_range
from combandit.solvers import ActionSet, Infeasible, InvalidProblem, OutOfTime, Query, Restriction
from combandit.solvers.fields import LARGEST_NUMBER

BEST_ACTION_SECONDS = 60.0


@dataclass(frozen=True)
class World:
    """What holds for one audience, during a stretch of rounds in which only the level moves."""

    context: Context
    restriction: Restriction | None
    """Excludes the items that have yet to arrive."""
    means: Floats
    """At a level of 1, in the best slot."""
    worth: Floats
    """The means, times any `value`."""
    best: float
    """The best action's mean at a level of 1, in the user's units."""
    rewards: RewardSettings
    noise: Floats | None
    """Each item's standard deviation, if one was stated."""
    whole: Interactions | None
    """Where an action has one reward in all, of which the `means` are parts."""

    def draw(self, rng: Generator, items: Indices, factor: Floats | float = 1.0) -> Floats:
        """A Bernoulli, Gaussian or Beta reward for each entry of `items`, with `factor` on its mean."""
        return self.around(
            rng, self.means.take(items) * factor, None if self.noise is None else self.noise.take(items)
        )

    def around(self, rng: Generator, means: Floats, noise: Floats | None) -> Floats:
        if self.rewards.kind == "binary":
            return (rng.random(means.shape) < means).astype(float)
        if self.rewards.range is None:
            return means + (1.0 if noise is None else noise) * rng.standard_normal(means.shape)
        low, high = self.rewards.range
        share = np.clip((means - low) / (high - low), 1e-12, 1 - 1e-12)
        most = share * (1 - share)
        variance = most / 3 if noise is None else (noise / (high - low)) ** 2
        # A Beta distribution's variance is most / (strength + 1), and can never reach `most`.
        strength = np.maximum(most / np.maximum(variance, 1e-30) - 1, 1e-3)
        return low + (high - low) * rng.beta(strength * share, strength * (1 - share))


Worlds = dict[int, list[World]]
"""Each audience's world, under the number of rounds played before it begins."""


def worlds_of(scenario: Scenario) -> Worlds:
    """Refuses a truth that does not fit the session, so that no run starts on one."""
    exact = scenario.model_copy(update={"policy": PolicySettings(name="auto"), "solver": "auto"})
    judge = Engine(exact, fresh=True)
    actions, effects, audiences = judge.actions, true_effects(scenario), audiences_of(scenario)
    _check_names(actions, scenario.arrivals, "arrivals")
    noise, values = _noise(scenario, actions), judge.values()
    if values is None:
        values = np.ones(len(actions.ids))
    whole = None
    if scenario.rewards.per == "action":
        whole = Interactions(scenario, actions, slots_differ=effects.min() < 1)
    changed: dict[int, dict[str, float]] = {0: dict(scenario.means)}
    for change in scenario.changes:
        changed.setdefault(change.after, {}).update(change.means)
    stated: dict[str, float] = {}
    worlds: Worlds = {}
    best = -1 if scenario.goal == "minimize" else 1
    for after, until in pairwise(sorted({*changed, *scenario.arrivals.values(), scenario.rounds})):
        if after in changed:
            stated |= changed[after]
            all_means = [_per_item(actions, stated | audience.means, "means") for audience in audiences]
        restriction = actions.restrict([item for item, due in scenario.arrivals.items() if due > after])
        in_play = actions.active if restriction is None else restriction.allowed
        levels = level_range(scenario, range(after, until))
        for means in all_means:
            if whole is None:
                _check_range(
                    scenario, actions, np.outer(np.outer(levels, [effects.min(), 1]), means), in_play
                )
            elif scenario.rewards.range:
                ends = [_extreme(scenario, judge, means, restriction, whole, sign) for sign in (-1, 1)]
                _check_actions_range(scenario.rewards.range, np.outer(levels, ends))
        worlds[after] = [
            World(
                audience.context,
                restriction,
                means,
                means * values,
                _extreme(scenario, judge, means * values, restriction, whole, best),
                scenario.rewards,
                noise,
                whole,
            )
            for audience, means in zip(audiences, all_means, strict=True)
        ]
    return worlds


def audiences_of(scenario: Scenario) -> list[Audience]:
    return scenario.audiences or [Audience(context={})]


def true_effects(scenario: Scenario) -> Floats:
    """How much each slot multiplies a mean; the largest is 1. A session without slots has one."""
    stated = scenario.true_slot_effects or scenario.slot_effects or {}
    effects = np.array([stated.get(slot, 1.0) for slot in scenario.actions.slots or [""]], dtype=float)
    effects /= effects.max()
    return effects


def _extreme(
    scenario: Scenario,
    judge: Engine,
    means: Floats,
    restriction: Restriction | None,
    whole: Interactions | None,
    sign: int,
) -> float:
    """The highest true mean of any action, or with a `sign` of -1 the lowest."""
    effects, query = true_effects(scenario), Query(sign * means, None, restriction, BEST_ACTION_SECONDS)
    try:
        answer, slots = judge.solve(Question(query, effects, {}, whole.extras(sign) if whole else None))
    except Infeasible as error:
        if restriction is None:
            raise
        raise InvalidProblem("`arrivals` holds back items that every action needs") from error
    if not answer.optimal:
        raise OutOfTime("the best action for the true means could not be proven, so regret is unknown")
    parts = float((means[answer.items] * (1.0 if slots is None else effects[slots])).sum())
    return parts + (whole.beyond_parts(answer.items) if whole else 0.0)


def _check_actions_range(bounds: tuple[float, float], means: Floats) -> None:
    for mean in means.flat:
        if not bounds[0] - 1e-12 * abs(mean) <= mean <= bounds[1] + 1e-12 * abs(mean):
            raise InvalidProblem(
                f"some action's `base`, `means` and `pairs` come to {mean:g} with any `swings` and `sales`, "
                f"and rewards must be between {bounds[0]:g} and {bounds[1]:g}"
            )


def _noise(scenario: Scenario, actions: ActionSet) -> Floats | None:
    stated = scenario.rewards.sigma if scenario.noise is None else scenario.noise
    if isinstance(stated, dict):
        return _per_item(actions, stated, "noise")
    return None if stated is None else np.full(len(actions.ids), stated)


def _check_range(scenario: Scenario, actions: ActionSet, all_moved: Floats, in_play: Mask) -> None:
    low, high = scenario.rewards.range or (-LARGEST_NUMBER, LARGEST_NUMBER)
    for moved in all_moved:
        # A mean that ends exactly on a bound may be rounded past it.
        beyond = np.abs(moved - moved.clip(low, high)) > 1e-12 * np.abs(moved)
        if len(items := np.flatnonzero(beyond & in_play)):
            raise InvalidProblem(
                f"slot effects, `swings` or `sales` take the mean of item {actions.ids[items[0]]!r} to "
                f"{moved[items[0]]:g}, and rewards must be between {low:g} and {high:g}"
            )


def _check_names(actions: ActionSet, values: Mapping[str, float], field: str) -> None:
    if unknown := [item for item in values if item not in actions.index]:
        raise InvalidProblem(f"`{field}` names {unknown[0]!r}, which is not an item")


def _per_item(actions: ActionSet, values: Mapping[str, float], field: str) -> Floats:
    """`values` in the order of the action set. Only retired items may be left out."""
    _check_names(actions, values, field)
    if missing := [item for item in compress(actions.ids, actions.active) if item not in values]:
        raise InvalidProblem(f"`{field}` lacks item {missing[0]!r}; every item needs a number there")
    return np.array([values.get(item, 0.0) for item in actions.ids], dtype=float)
