"""How much the caller's own score multiplies an item's gain.

The logarithm of the multiplier is a line in the standardized score, which may bend at a few knots. High
scores go to the first slots, and often to the same items. So the line is fitted together with the slots'
effects, in a Poisson regression that gives each item a Gamma-distributed multiplier of its own.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from combandit.service.learning.arrays import Floats, Indices
from combandit.service.learning.frame import Frame
from combandit.service.learning.memory.grouping import distinct, sum_by
from combandit.service.learning.memory.lessons import SCORE_BINS
from combandit.service.learning.model import slots
from combandit.service.learning.model.gamma import pooled_prior
from combandit.service.learning.model.noise import Noise
from combandit.service.learning.model.posterior import DISPERSION, PRIOR_MEAN, PRIOR_STRENGTH, Posterior
from combandit.service.learning.model.rows import Rows
from combandit.service.learning.standardizing import BIN_CENTRES

FIRST_SLOPE = 0.6
"""Before any reward, a score that is one deviation higher is believed to earn e to this power as much."""
SLOPE_DEVIATION = 0.4
KNOTS = np.array([-1.0, 0.0, 1.0, 2.0])
BEND_DEVIATION = 0.25
"""Of the change of slope at a knot, as a share of the slope. So the curve of a useless score is flat."""
NARROWEST_SPREAD = 0.004
"""The least relative variance between items of equal score, where events are rare."""
TILT = -0.25
SLOPE_NOISE = 0.5
NEWTON_STEPS = 12
CLOSE_ENOUGH = 0.01
_POWERS = np.linspace(0, 1, 6)

# A row for each bin, and a column for each coefficient: the height, the slope, and the bend at each knot.
# A knot bends the side away from the usual score of a shown item, so that the slope is the one found there.
_BASIS = np.column_stack(
    [
        np.ones(SCORE_BINS),
        BIN_CENTRES,
        *(np.minimum(BIN_CENTRES - k, 0) if k <= 1 else np.maximum(BIN_CENTRES - k, 0) for k in KNOTS),
    ]
)


@dataclass(frozen=True, slots=True)
class ScoreCurve:
    """Its multipliers average 1 over the showings that had a score.

    Each array by item has one more entry, at its end, for the items that are added after the fit.
    """

    logs: Floats
    """Of each bin's multiplier."""
    slope_deviation: float
    pivots: Floats
    """For each item, the score at which its own rewards fix its estimate, whatever the slope is."""
    unscored: Floats
    """Two rows: each item's multiplier where there is no score, and that factor's relative variance."""

    def multipliers(self, items: Indices, standard: Floats, normals: Floats | None = None) -> Floats:
        """For these items' standardized scores. Each of the standard `normals` draws one slope."""
        logs = np.interp(standard, BIN_CENTRES, self.logs)
        if normals is not None:
            logs = logs + SLOPE_NOISE * self.slope_deviation * normals * (
                standard - self.pivots.take(items, mode="clip")
            )
        multipliers: Floats = np.exp(logs)
        return multipliers

    def without_scores(self, audience: Floats, items: Indices | None = None) -> Floats:
        """An audience's factors and their relative variances, for a choice or a report that has no scores."""
        own = self.unscored.take(
            np.arange(audience.shape[1]) if items is None else items, axis=1, mode="clip"
        )
        return np.array([audience[0] * own[0], audience[1] + own[1]])


def first_curve(frame: Frame, believed: Posterior) -> ScoreCurve:
    """As believed before any showing with a score. A high score stands for a low cost too."""
    dispersion, mean, strength = believed.items[[DISPERSION, PRIOR_MEAN, PRIOR_STRENGTH], 0]
    variation = min(np.sqrt(dispersion / mean * (1 + 1 / strength)), 1.0)
    logs = frame.sign * FIRST_SLOPE * variation * BIN_CENTRES
    return ScoreCurve(logs, 0.0, np.zeros(1), np.array([[1.0], [0.0]]))


class _Table(NamedTuple):
    """The showings that had a score, summed by item, slot and bin. Gains are counted in events."""

    item: Indices
    slot: Indices
    score_bin: Indices
    events: Floats
    expected: Floats
    """The events of an average item, in the best slot."""


def learn_curve(
    rows: Rows, exposure: Floats, gain: Floats, noise: Noise, frame: Frame, slot_effects: Floats
) -> tuple[ScoreCurve, Floats, slots.Slots]:
    """The curve, each row's multiplier, and the slots that fit them.

    `exposure` allows for the `slot_effects` as they stand.
    """
    scored, dispersion = rows.score_bin > 0, noise.spread_of(rows.item)
    mean = (gain.sum() + noise.mean) / (exposure.sum() + 1)
    events, expected = np.maximum(gain, 0) / dispersion, mean * exposure / dispersion + 1e-100
    keys = np.array([rows.item, rows.slot, rows.score_bin])[:, scored]
    first, cell = distinct(keys)
    table = _Table(*keys[:, first], *sum_by(cell, np.array([events, expected])[:, scored], len(first)))
    without_scores = rows.by_item(events * ~scored), rows.by_item(expected * ~scored)

    regression = _Regression(table, _relative_means(*without_scores), noise, frame, slot_effects)
    regression.solve()
    logs = _BASIS @ regression.coefficients
    scale = np.average(np.exp(logs[table.score_bin]), weights=table.expected)
    logs -= np.log(scale)

    centre = np.average(BIN_CENTRES[table.score_bin], weights=table.expected)
    pivots = np.full(len(frame.active) + 1, centre)
    pivots[rows.seen] = regression.shrunk(BIN_CENTRES, centre)
    unscored = np.repeat([[1.0], [0.0]], len(frame.active) + 1, axis=1)
    unscored[0, rows.seen] = regression.shrunk(np.exp(logs), 1.0)
    if not scored.all():
        _correct_unscored(unscored, rows.seen, *without_scores, scale * regression.item_means)
    factors = np.where(scored, np.exp(logs)[rows.score_bin], unscored[0, rows.seen][rows.item])
    return (
        ScoreCurve(logs, regression.slope_deviation, pivots, unscored),
        factors,
        regression.slots(slot_effects),
    )


def pooled_beyond_scores(
    rows: Rows, exposure: Floats, gain: Floats, noise: Noise, frame: Frame
) -> tuple[float, float]:
    """The mean and relative variance of the items in play, at equal scores.

    Good scores leave little between the items, and exploring must then shrink, or it upsets their order.
    """
    in_play, dispersion = frame.active[rows.seen], noise.spread_of(slice(len(rows.seen)))
    sums = (exposure[in_play], gain[in_play].clip(0), dispersion[in_play])
    guess = (float(sums[1].sum()) + noise.mean) / (float(sums[0].sum()) + 1)
    return pooled_prior(*sums, guess, NARROWEST_SPREAD * (1 - 1 / noise.rarity), TILT)


def _pooled(events: Floats, expected: Floats, narrowest: float = NARROWEST_SPREAD) -> tuple[float, float]:
    """The mean and relative variance of events over expected events, among the items that were shown."""
    shown, guess = expected > 0, (events.sum() + 1) / (expected.sum() + 1)
    return pooled_prior(expected[shown], events[shown], np.ones(shown.sum()), guess, narrowest, 0.0)


def _relative_means(events: Floats, expected: Floats) -> Floats:
    if not expected.any():
        return np.ones(len(events))
    mean, spread = _pooled(events, expected)
    return (events + 1 / spread) / (mean * expected + 1 / spread)


def _correct_unscored(
    unscored: Floats, seen: Indices, events: Floats, expected: Floats, means: Floats
) -> None:
    """Move each item's usual multiplier towards what its showings without a score earned.

    A good score already holds what those showings say of the item, which must not count twice.
    """
    expected = expected * means * unscored[0, seen]
    mean, spread = _pooled(events, expected)
    unscored[0] *= mean
    unscored[0, seen] *= (events + 1 / spread) / (mean * expected + 1 / spread)
    unscored[1] = spread
    unscored[1, seen] = 1 / (events + 1 / spread)


class _Regression:
    """Newton's method on the likelihood with the items' multipliers integrated out, which is concave."""

    def __init__(
        self, table: _Table, unscored_means: Floats, noise: Noise, frame: Frame, slot_effects: Floats
    ) -> None:
        self._table, self._unscored_means, self._slots = table, unscored_means, len(slot_effects)
        self._events = self._by_item(table.events)
        # Gains that vary little, as those above a far origin do, leave a score little to explain.
        self._variation = min(
            np.sqrt(noise.dispersion[-1] / noise.mean + np.var(noise.means) / noise.mean**2), 1.0
        )
        self._believed = np.zeros(_BASIS.shape[1] + self._slots)
        self._believed[1] = frame.sign * FIRST_SLOPE * self._variation
        self._firmness = np.zeros((len(self._believed), len(self._believed)))
        self._free = np.arange(_BASIS.shape[1])
        if not (frame.knows_slots or noise.origin):
            named = slice(_BASIS.shape[1], -1)
            self._firmness[named, named], believed = slots.prior_of(frame.slots)
            self._believed[named] = believed - np.log(slot_effects[:-1] / slot_effects[0])
            self._free = np.append(self._free, _BASIS.shape[1] + np.arange(1, frame.slots))
        self._parameters = np.zeros(len(self._believed))
        """The curve's coefficients, and then the logarithm of a correction to each slot's effect."""
        self._parameters[1] = self._believed[1]
        self._parameters[0] = np.log((table.events.sum() + 1) / (self._expected_by_row().sum() + 1))
        self._covariance = np.zeros_like(self._firmness)

    @property
    def coefficients(self) -> Floats:
        return self._parameters[: _BASIS.shape[1]]

    @property
    def item_means(self) -> Floats:
        """Each item's own multiplier, given the curve."""
        known = self._strength + self._by_item(self._expected)
        return self._prior_means * (self._strength + self._events) / known

    @property
    def slope_deviation(self) -> float:
        return float(np.sqrt(max(self._covariance[1, 1], 0)))

    def slots(self, start: Floats) -> slots.Slots:
        named = slice(_BASIS.shape[1], -1)
        return slots.slots_of(np.log(start[:-1]) + self._parameters[named], self._covariance[named, named])

    def shrunk(self, by_bin: Floats, default: float) -> Floats:
        """Each item's mean of these numbers, drawn towards a default as far as its mean is to its prior."""
        shares = self._expected / np.exp(_BASIS @ self.coefficients)[self._table.score_bin]
        mean = self._by_item(shares * by_bin[self._table.score_bin]) / (self._by_item(shares) + 1e-300)
        expected = self._by_item(self._expected)
        return (expected * mean + self._strength * default) / (expected + self._strength)

    def solve(self) -> None:
        for _ in range(NEWTON_STEPS):
            self._fit_item_prior()
            gradient, information = self._derivatives()
            slope = abs(self._parameters[1]) + 0.01 * self._variation
            deviations = [10, SLOPE_DEVIATION * self._variation, *[BEND_DEVIATION * slope] * len(KNOTS)]
            firmness = self._firmness + np.diag(np.append(np.power(deviations, -2.0), np.zeros(self._slots)))
            gradient -= firmness @ (self._parameters - self._believed)
            # Rewards without noise would otherwise drown the prior in rounding, and leave no inverse.
            curvature = information + firmness + 1e-10 * self._events.sum() * np.eye(len(firmness))
            covariance = np.linalg.inv(curvature[np.ix_(self._free, self._free)])
            step = covariance @ gradient[self._free]
            longest = np.abs(step).max()
            self._parameters[self._free] += step / max(2 * longest, 1)
            if longest < CLOSE_ENOUGH * self._variation:
                break
        self._fit_item_prior()
        self._covariance[np.ix_(self._free, self._free)] = covariance

    def _by_item(self, values: Floats) -> Floats:
        return np.bincount(self._table.item, values, len(self._unscored_means)).astype(float, copy=False)

    def _expected_by_row(self) -> Floats:
        table, corrections = self._table, np.exp(self._parameters[_BASIS.shape[1] :])
        expected: Floats = table.expected * np.exp(_BASIS @ self.coefficients)[table.score_bin]
        return expected * corrections[table.slot]

    def _fit_item_prior(self) -> None:
        """An item's prior is its mean without scores, to a power: 0 if scores know it, and 1 if not."""
        self._expected, self._prior_means = self._expected_by_row(), np.ones(len(self._events))
        if np.ptp(self._unscored_means):
            logs, expected = np.log(self._unscored_means), self._by_item(self._expected)
            logs -= np.average(logs, weights=expected)
            strength = 1 / _pooled(self._events, expected)[1]
            tried = np.exp(_POWERS[:, None] * logs) * expected
            tried *= expected.sum() / tried.sum(axis=1, keepdims=True)
            evidence = np.log(tried + 1e-300) @ self._events - np.log(tried + strength) @ (
                self._events + strength
            )
            power = np.average(_POWERS, weights=np.exp(evidence - evidence.max()))
            self._prior_means = np.exp(power * logs)
            self._expected *= self._prior_means[self._table.item]
        narrowest = NARROWEST_SPREAD * self._variation**2
        self._strength = 1 / _pooled(self._events, self._by_item(self._expected), narrowest)[1]

    def _derivatives(self) -> tuple[Floats, Floats]:
        """The log likelihood's gradient, and its Hessian negated."""
        table, items, slots = self._table, len(self._events), self._slots
        known = self._strength + self._by_item(self._expected)
        fitted = self._expected * ((self._strength + self._events) / known)[table.item]
        # Each pair of a bin and a slot has one row of the design.
        pair = table.score_bin * slots + table.slot
        design = np.hstack([np.repeat(_BASIS, slots, axis=0), np.tile(np.eye(slots), (SCORE_BINS, 1))])
        events, by_pair = sum_by(pair, np.array([table.events, fitted]), len(design))
        by_bin = np.bincount(table.item * SCORE_BINS + table.score_bin, fitted, items * SCORE_BINS)
        by_slot = np.bincount(table.item * slots + table.slot, fitted, items * slots)
        by_item = np.hstack([by_bin.reshape(items, -1) @ _BASIS, by_slot.reshape(items, -1)])
        information = (design.T * by_pair) @ design - (by_item.T / (self._strength + self._events)) @ by_item
        return design.T @ (events - by_pair), information
