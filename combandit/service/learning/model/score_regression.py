"""Fits the curve by which the caller's score multiplies an item's gain.

The curve's logarithm is a line in the standardized score, which may bend at a few knots. High scores go to
the first slots, and often to the same items. So the line is fitted together with the slots' effects, in a
Poisson regression that gives each item a Gamma-distributed multiplier of its own.
"""

from typing import NamedTuple

import numpy as np

from combandit.service.learning.arrays import Floats, Indices
from combandit.service.learning.frame import Frame
from combandit.service.learning.memory.grouping import sum_by
from combandit.service.learning.memory.lessons import SCORE_BINS
from combandit.service.learning.model import slots
from combandit.service.learning.model.gamma import pooled_prior
from combandit.service.learning.model.noise import Noise
from combandit.service.learning.standardizing import BIN_CENTRES

FIRST_SLOPE = 0.6
"""Before any reward, a score that is one deviation higher is believed to earn e to this power as much."""
SLOPE_DEVIATION = 0.4
BEND_DEVIATION = 0.25
"""Of the change of slope at a knot, as a share of the slope. So the curve of a useless score is flat."""
NARROWEST_SPREAD = 0.004
"""The least relative variance between items of equal score, where events are rare."""
NEWTON_STEPS = 12
CLOSE_ENOUGH = 0.01

# A row for each bin, and a column for each coefficient: the height, the slope, and the bend at each knot.
# The slope is that from 1 to 2 deviations, where most shown items are. A knot bends what lies beyond.
_BASIS = np.column_stack(
    [
        np.ones(SCORE_BINS),
        BIN_CENTRES,
        *(np.minimum(BIN_CENTRES - knot, 0) for knot in (-1, 0, 1)),
        np.maximum(BIN_CENTRES - 2, 0),
    ]
)
_HEIGHT, _SLOPE, _COEFFICIENTS = 0, 1, _BASIS.shape[1]
_NAMED_SLOTS = slice(_COEFFICIENTS, -1)
_POWERS = np.linspace(0, 1, 6)


class Showings(NamedTuple):
    """Those that had a score, summed by item, slot and bin. Gains are counted in events, such as clicks."""

    item: Indices
    slot: Indices
    score_bin: Indices
    events: Floats
    expected: Floats
    """The events that an average item would have had, by the slots' effects before this fit."""


def pooled(events: Floats, expected: Floats, narrowest: float = NARROWEST_SPREAD) -> tuple[float, float]:
    """The mean and relative variance of events over expected events, among the items that were shown."""
    shown, guess = expected > 0, (events.sum() + 1) / (expected.sum() + 1)
    return pooled_prior(expected[shown], events[shown], np.ones(shown.sum()), guess, narrowest, 0.0)


class Regression:
    """Newton's method on the likelihood with the items' multipliers integrated out, which is concave.

    The parameters are the curve's coefficients, and then the logarithm of a correction to each slot's effect.
    """

    def __init__(
        self, showings: Showings, unscored_means: Floats, noise: Noise, frame: Frame, slot_effects: Floats
    ) -> None:
        """`unscored_means` is what each item earned without scores, relative to the others."""
        self._showings, self._unscored_means, self._slot_effects = showings, unscored_means, slot_effects
        self._events = self._by_item(showings.events)
        # Gains that vary little, as those above a far origin do, leave a score little to explain.
        variance = noise.dispersion[-1] / noise.mean + np.var(noise.means) / noise.mean**2
        self.variation = min(float(np.sqrt(variance)), 1.0)
        size = _COEFFICIENTS + len(slot_effects)
        self._parameters, self._believed = np.zeros((2, size))
        self._precision, self._covariance = np.zeros((2, size, size))
        self._parameters[_SLOPE] = self._believed[_SLOPE] = frame.sign * FIRST_SLOPE * self.variation
        self._parameters[_HEIGHT] = np.log((self._events.sum() + 1) / (self._by_the_curve().sum() + 1))
        self._free = np.arange(_COEFFICIENTS)
        self.learns_slots = not (frame.knows_slots or noise.origin)
        if self.learns_slots:
            self._precision[_NAMED_SLOTS, _NAMED_SLOTS], believed = slots.prior_of(frame.slots)
            self._believed[_NAMED_SLOTS] = believed - np.log(slot_effects[:-1] / slot_effects[0])
            # Only ratios matter, so the first slot stays as it is.
            self._free = np.append(self._free, _COEFFICIENTS + np.arange(1, frame.slots))
        self._solve()

    @property
    def logs(self) -> Floats:
        """Of each bin's multiplier."""
        logs: Floats = _BASIS @ self._parameters[:_COEFFICIENTS]
        return logs

    @property
    def slope(self) -> float:
        return float(self._parameters[_SLOPE])

    @property
    def slope_deviation(self) -> float:
        return float(np.sqrt(max(self._covariance[_SLOPE, _SLOPE], 0)))

    @property
    def slot_effects(self) -> Floats:
        return slots.with_unknown_slot(self._slot_effects[:-1] * np.exp(self._parameters[_NAMED_SLOTS]))

    @property
    def item_means(self) -> Floats:
        """Each item's own multiplier, given the curve."""
        known = self._strength + self._by_item(self._expected)
        return self._prior_means * (self._strength + self._events) / known

    def pivots(self, centre: float) -> Floats:
        """Each item's usual score, drawn towards the `centre` as far as its mean is drawn to its prior."""
        weighted = self._by_item(self._expected * BIN_CENTRES[self._showings.score_bin])
        return (weighted + self._strength * centre) / (self._by_item(self._expected) + self._strength)

    def _solve(self) -> None:
        free = np.ix_(self._free, self._free)
        for _ in range(NEWTON_STEPS):
            self._fit_item_prior()
            gradient, information = self._derivatives()
            deviations = np.full(_COEFFICIENTS, BEND_DEVIATION * (abs(self.slope) + 0.01 * self.variation))
            deviations[[_HEIGHT, _SLOPE]] = 10, SLOPE_DEVIATION * self.variation
            self._precision[:_COEFFICIENTS, :_COEFFICIENTS] = np.diag(deviations**-2)
            gradient -= self._precision @ (self._parameters - self._believed)
            # Rewards without noise would otherwise drown the prior in rounding, and leave no inverse.
            information += self._precision + 1e-10 * self._events.sum() * np.eye(len(gradient))
            self._covariance[free] = np.linalg.inv(information[free])
            step = self._covariance @ gradient
            longest = np.abs(step).max()
            self._parameters += step / max(2 * longest, 1)
            if longest < CLOSE_ENOUGH * self.variation:
                break
        self._fit_item_prior()

    def _by_item(self, values: Floats) -> Floats:
        return np.bincount(self._showings.item, values, len(self._unscored_means)).astype(float, copy=False)

    def _by_the_curve(self) -> Floats:
        showings, corrections = self._showings, np.exp(self._parameters[_COEFFICIENTS:])
        factors: Floats = np.exp(self.logs)[showings.score_bin] * corrections[showings.slot]
        return showings.expected * factors

    def _fit_item_prior(self) -> None:
        self._expected, self._prior_means = self._by_the_curve(), np.ones(len(self._events))
        if np.ptp(self._unscored_means):
            self._prior_means = self._from_unscored_means(self._by_item(self._expected))
            self._expected *= self._prior_means[self._showings.item]
        narrowest = NARROWEST_SPREAD * self.variation**2
        self._strength = 1 / pooled(self._events, self._by_item(self._expected), narrowest)[1]

    def _from_unscored_means(self, expected: Floats) -> Floats:
        """Those means to a learned power: 0 if the scores already hold what they say, and 1 if none of it."""
        logs, strength = np.log(self._unscored_means), 1 / pooled(self._events, expected)[1]
        logs -= np.average(logs, weights=expected)
        tried = np.exp(_POWERS[:, None] * logs) * expected
        tried *= expected.sum() / tried.sum(axis=1, keepdims=True)
        evidence = np.log(tried + 1e-300) @ self._events
        evidence -= np.log(tried + strength) @ (self._events + strength)
        means: Floats = np.exp(np.average(_POWERS, weights=np.exp(evidence - evidence.max())) * logs)
        return means

    def _derivatives(self) -> tuple[Floats, Floats]:
        """The log likelihood's gradient, and its Hessian negated."""
        item, slot, score_bin, events, _ = self._showings
        items, slot_count, shapes = len(self._events), len(self._slot_effects), self._strength + self._events
        fitted = self._expected * (shapes / (self._strength + self._by_item(self._expected)))[item]
        # Each pair of a bin and a slot has one row of the design.
        design = np.hstack([_BASIS.repeat(slot_count, axis=0), np.tile(np.eye(slot_count), (SCORE_BINS, 1))])
        observed, by_pair = sum_by(score_bin * slot_count + slot, np.array([events, fitted]), len(design))
        by_bin = np.bincount(item * SCORE_BINS + score_bin, fitted, items * SCORE_BINS).reshape(items, -1)
        by_slot = np.bincount(item * slot_count + slot, fitted, items * slot_count).reshape(items, -1)
        by_item = np.hstack([by_bin @ _BASIS, by_slot])
        information = (design.T * by_pair) @ design - (by_item.T / shapes) @ by_item
        return design.T @ (observed - by_pair), information
