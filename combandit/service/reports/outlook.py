"""What actions are worth by the model's posterior, and how sure that is.

An action's value is linear in the items' means, so its interval follows from their moments. The value of the
truly best action is not linear. For that, the oracle solves worlds drawn from the posterior.
"""

import math
from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from combandit.service.learning.arrays import Floats
from combandit.service.learning.estimates import Estimates
from combandit.service.learning.frame import Frame
from combandit.service.learning.intervals import CONFIDENCE, estimate_intervals
from combandit.service.learning.memory.lessons import Audience
from combandit.service.learning.model.posterior import ORIGIN, SPAN
from combandit.service.runtime.engine import Engine, Placed, Question
from combandit.solvers import Query, Restriction, libraries
from combandit.solvers.errors import OutOfTime

WIDENING = 1.1
"""Multiplies each deviation, because the posterior takes the items' fitted spread as known."""
MOST_DRAWS = 79
"""A new draw falls below the second of so many with probability 2.5%, and below the fourth with 5%."""
FEWEST_DRAWS = 5
DRAWING_TIME = 0.15
"""Seconds after which no more than the fewest draws are made. It also limits each of their solves."""


class Choice(NamedTuple):
    """The actions to choose among."""

    engine: Engine
    effects: Floats
    """Of its slots."""
    restriction: Restriction | None = None
    pins: dict[int, int] | None = None

    def question(self, weights: Floats, time_limit: float) -> Question:
        return Question(Query(weights, None, self.restriction, time_limit), self.effects, self.pins or {})

    def solve(self, weights: Floats, time_limit: float) -> Placed:
        return self.answer(self.question(weights, time_limit))

    def answer(self, question: Question) -> Placed:
        return self.engine.quick(question) or self.engine.solve(question)

    def exposure(self, placed: Placed) -> Floats:
        """How many times each item's mean counts in the action's value."""
        exposure = np.zeros(len(self.engine.actions.ids))
        exposure[placed.answer.items] = 1 if placed.slots is None else self.effects[placed.slots]
        return exposure


class Outlook:
    """For one audience. Values are in the user's units and sign, and an action is given by its exposure."""

    def __init__(
        self, estimates: Estimates, frame: Frame, audience: Audience | None, values: Floats | None = None
    ) -> None:
        self._values = 1.0 if values is None else values
        self._frame, self._level_variance = frame, WIDENING**2 * estimates.level_variance
        self._origin, self._span = estimates.fit.posterior.common[[ORIGIN, SPAN]]
        mean, deviation = estimates.beliefs(audience)
        self._gain, self._variance = estimates.gain_of(mean), (WIDENING * deviation) ** 2
        self.weights = estimates.best_scores(audience, self._values).weights

    def question(self, choice: Choice, time_limit: float) -> Question:
        """Asks for the best action by the estimates."""
        return choice.question(self.weights, time_limit)

    def difference(self, exposure: Floats, other: Floats) -> float:
        return self.value(exposure - other)

    def value(self, exposure: Floats) -> float:
        return self._frame.sign * float(exposure @ self.weights) + 0.0  # Adding 0 turns -0.0 into 0.0.

    def interval(self, exposure: Floats) -> list[float]:
        """A 95% interval for the action's value."""
        value, valued = self.value(exposure), exposure * self._values
        # Items whose values are below 0 are bounded apart, since only a sum of gains has the skewed shape.
        low, high = self._ends(np.maximum(valued, 0)) - self._ends(np.maximum(-valued, 0))[::-1]
        return [min(float(low), value), max(float(high), value)]

    def _ends(self, valued: Floats) -> Floats:
        if not (size := valued.sum()):
            return np.zeros(2)
        gain, variance = np.array([[valued @ self._gain], [self._variance_of(valued)]])
        ends: Floats = size * self._origin + estimate_intervals(gain, variance, size * self._span)[:, 0]
        return ends

    def left_to_gain(self, choice: Choice, exposure: Floats) -> float | None:
        """A 95% bound on how much better than this action the best is. None if solving is too slow."""

        def regret(weights: Floats) -> float:
            placed = choice.solve(weights, DRAWING_TIME)
            gap = math.inf if placed.answer.gap is None else placed.answer.gap
            return float((choice.exposure(placed) - exposure) @ weights) + gap

        bound = upper_bound(self._sample(regret), 0.95)
        return max(bound, 0.0) if math.isfinite(bound) else None

    def difference_interval(
        self, other: Choice, other_exposure: Floats, today: Choice, today_exposure: Floats
    ) -> list[float]:
        """Covers the difference between these two actions, and that between the truly best of each choice.

        Without the second, a rule would be sure to cost nothing while the items that it bans look mediocre.
        """

        def between_the_best(weights: Floats) -> float:
            first, second = (each.exposure(each.solve(weights, DRAWING_TIME)) for each in (other, today))
            return self._frame.sign * float((first - second) @ weights)

        change = other_exposure - today_exposure
        difference, margin = (
            self.value(change),
            libraries.ndtri(CONFIDENCE) * math.sqrt(self._variance_of(change * self._values)),
        )
        low, high = difference - margin, difference + margin
        if len(drawn := self._sample(between_the_best)) > 1:
            low, high = (
                min(low, -upper_bound(-drawn, CONFIDENCE)),
                max(high, upper_bound(drawn, CONFIDENCE)),
            )
        return [float(low), float(high)]

    def _variance_of(self, exposure: Floats) -> float:
        """Items vary by themselves, and all are multiplied by one level."""
        own = exposure**2 @ self._variance
        return float(own + self._level_variance * ((exposure @ self._gain) ** 2 + own))

    def _sample(self, measure: Callable[[Floats], float]) -> Floats:
        """Measure drawn worlds. The seed is fixed, so that equal knowledge gives an equal answer."""
        rng, deadline = np.random.default_rng(0), perf_counter() + DRAWING_TIME
        results: list[float] = []
        while len(results) < FEWEST_DRAWS or (len(results) < MOST_DRAWS and perf_counter() < deadline):
            try:
                results.append(measure(self._drawn_weights(rng)))
            except OutOfTime:
                return np.empty(0)
        return np.array(results)

    def _drawn_weights(self, rng: Generator) -> Floats:
        """From the distributions that `estimate_intervals` takes quantiles of."""
        shape = np.clip(self._gain**2 / (self._variance + 1e-300), 1e-3, 1e12)
        if self._span == np.inf:
            gain = rng.gamma(shape) * self._gain / shape
        else:
            share = np.minimum(self._gain / self._span, 1 - 1e-12)
            strength = np.maximum(shape * (1 - share) / share - 1, 1)
            gain = self._span * rng.beta(strength * share, strength * (1 - share))
        doubt = max(self._level_variance, 1e-30)
        means = self._origin + np.minimum(gain * rng.gamma(1 / doubt, doubt), self._span)
        weights: Floats = self._frame.sign * self._values * means
        return np.minimum(weights, 0) if self._frame.floored else weights


def upper_bound(sample: Floats, probability: float) -> float:
    """One more draw stays at or below this with that probability."""
    count = len(sample)
    rank = math.ceil(probability * (count + 1) - 1e-9)
    if rank <= count:
        return float(np.sort(sample)[rank - 1])
    if count < 2 or not np.isfinite(sample).all():
        return math.inf
    # Too few for an order statistic, so this is the prediction bound for normal draws.
    margin = libraries.stdtrit(count - 1, probability) * np.std(sample, ddof=1) * math.sqrt(1 + 1 / count)
    return float(max(np.mean(sample) + margin, np.max(sample)))
