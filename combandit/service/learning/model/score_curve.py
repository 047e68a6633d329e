"""How much the caller's own score multiplies an item's gain, and what stands in where there is no score."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from combandit.service.learning.arrays import Floats, Indices
from combandit.service.learning.frame import Frame
from combandit.service.learning.memory.grouping import distinct, sum_by
from combandit.service.learning.model.noise import Noise
from combandit.service.learning.model.posterior import DISPERSION, PRIOR_MEAN, PRIOR_STRENGTH, Posterior
from combandit.service.learning.model.priors import pooled_within
from combandit.service.learning.model.rows import Rows
from combandit.service.learning.model.score_regression import (
    FIRST_SLOPE,
    NARROWEST_SPREAD,
    Regression,
    Showings,
    pooled,
)
from combandit.service.learning.standardizing import BIN_CENTRES, BINS_PER_DEVIATION
from combandit.solvers.native.jit import entry

SLOPE_NOISE = 0.4
"""A choice draws the slope with this share of its deviation."""
EARLY_SLOPE_NOISE = 1.2
EARLY_EVENTS = 50
"""The share is higher by `EARLY_SLOPE_NOISE` after so many events. Only choices that defy the scores can show
that these are useless, and the sooner that is known, the more it is worth."""
LEAST_EXPLORING = 0.4
"""Scores that are worth something bring different items to the top, which explores those at no cost."""
SPREAD_TILT = -0.4
"""Below 0, items of equal score are believed to be alike until their rewards differ."""
FIXED_DEVIATION = 0.35
"""A fixed score, once standardized, varies by less than this among 20 or more candidates."""
USUAL_SHOWINGS = 5
"""After so many showings, an item's own scores count for half of its usual multiplier."""
UNSCORED_EVENTS = 30
"""After so many events, showings without a score have half their say in what such a showing earns."""


@dataclass(frozen=True, slots=True)
class ScoreCurve:
    """Its multipliers average 1 over the showings that had a score.

    Each array by item has one more entry, at its end, for the items that are added after the fit.
    """

    logs: Floats
    """Of each bin's multiplier."""
    slope_noise: float
    """The standard deviation with which a choice draws the slope."""
    exploring: float
    """The share of `auto`'s usual noise and bonus that a choice with scores gives to each item."""
    pivots: Floats
    """For each item, the score at which its own rewards fix its estimate, whatever the slope is."""
    unscored: Floats
    """Two rows: each item's multiplier where there is no score, and that factor's relative variance."""

    def multipliers(self, items: Indices, standard: Floats, tilts: Floats) -> Floats:
        """For these items' standardized scores: a row for each row of their `tilts` of the slope."""
        return _multipliers(self.logs, self.pivots, items, standard, tilts)

    def without_scores(self, audience: Floats, items: Indices | None = None) -> Floats:
        """An audience's factors and their relative variances, for a choice or a report that has no scores."""
        items = np.arange(audience.shape[1]) if items is None else items
        factors, variances = self.unscored.take(items, axis=1, mode="clip")
        return np.array([audience[0] * factors, audience[1] + variances])


@entry
def _multipliers(logs: Floats, pivots: Floats, items: Indices, standard: Floats, tilts: Floats) -> Floats:
    multipliers = np.empty((len(tilts), len(items)))
    for i, score in enumerate(standard):
        place = (score - BIN_CENTRES[0]) * BINS_PER_DEVIATION
        below = min(max(int(place), 0), len(logs) - 2)
        log = logs[below] + (place - below) * (logs[below + 1] - logs[below])
        for row, tilt in enumerate(tilts[:, i]):
            multipliers[row, i] = math.exp(log + tilt * (score - pivots[min(items[i], len(pivots) - 1)]))
    return multipliers


class CurveFit(NamedTuple):
    curve: ScoreCurve
    factors: Floats
    """Each row's multiplier."""
    slot_effects: Floats | None
    """As fitted with the curve, where those are better than what the same item in different slots tells."""


def first_curve(frame: Frame, believed: Posterior) -> ScoreCurve:
    """As believed before any showing with a score. When minimizing, a high score stands for a low cost."""
    dispersion, mean, strength = believed.items[[DISPERSION, PRIOR_MEAN, PRIOR_STRENGTH], 0]
    variation = min(math.sqrt(dispersion / mean * (1 + 1 / strength)), 1.0)
    logs = frame.sign * FIRST_SLOPE * variation * BIN_CENTRES
    return ScoreCurve(logs, 0.0, LEAST_EXPLORING, np.zeros(1), np.array([[1.0], [0.0]]))


def learn_curve(
    rows: Rows, exposure: Floats, gain: Floats, noise: Noise, frame: Frame, slot_effects: Floats
) -> CurveFit:
    """`exposure` allows for the `slot_effects` as they stand."""
    scored, dispersion = rows.score_bin > 0, noise.spread_of(rows.item)
    mean = (gain.sum() + noise.mean) / (exposure.sum() + 1)
    events, expected = np.maximum(gain, 0) / dispersion, mean * exposure / dispersion + 1e-100
    other_events, other_expected = rows.by_item(events * ~scored), rows.by_item(expected * ~scored)
    other_means = _relative_means(other_events, other_expected)[0]

    def fitted(bins: Indices) -> tuple[Indices, Showings, Regression]:
        keys = np.array([rows.item, rows.slot, bins])[:, scored]
        first, cell = distinct(keys)
        summed = Showings(*keys[:, first], *sum_by(cell, np.array([events, expected])[:, scored], len(first)))
        return bins, summed, Regression(summed, other_means, noise, frame, slot_effects)

    fits = map(fitted, _readings(rows))
    bins, showings, regression = max(fits, key=lambda fit: frame.sign * fit[2].slope)

    scale = np.average(np.exp(regression.logs)[showings.score_bin], weights=showings.expected)
    logs = regression.logs - np.log(scale)
    factors = np.exp(logs)[bins]
    centre = np.average(BIN_CENTRES[showings.score_bin], weights=showings.expected)
    pivots, usual, variances = np.repeat(
        [[centre], [1], [regression.slope**2]], len(frame.active) + 1, axis=1
    )
    pivots[rows.seen] = regression.pivots(centre)
    shown = rows.by_item(rows.shown * scored) + USUAL_SHOWINGS
    usual[rows.seen] = (rows.by_item(rows.shown * scored * factors) + USUAL_SHOWINGS) / shown
    variances[rows.seen] *= USUAL_SHOWINGS / shown
    if not scored.all():
        # A good score already holds what an item's other showings say of it, which must not count twice.
        other_expected *= scale * regression.item_means * usual[rows.seen]
        corrections, overall, spread = _relative_means(other_events, other_expected)
        unscored = float(rows.shown @ ~scored)
        trust = unscored / (unscored + UNSCORED_EVENTS * noise.rarity)
        overall, corrections = overall**trust, corrections**trust
        usual, variances = overall * usual, variances + trust * spread
        usual[rows.seen] *= corrections
        variances[rows.seen] = 1 / (other_events + 1 / variances[rows.seen])
        factors = np.where(scored, factors, usual[rows.seen][rows.item])

    early = showings.events.sum() / EARLY_EVENTS
    slope_noise = regression.slope_deviation * (SLOPE_NOISE + EARLY_SLOPE_NOISE * early * math.exp(1 - early))
    tells_slots = regression.learns_slots and 2 * showings.expected.sum() > expected.sum()
    exploring = max(1 - abs(regression.slope) / (FIRST_SLOPE * regression.variation), LEAST_EXPLORING)
    curve = ScoreCurve(logs, slope_noise, exploring, pivots, np.array([usual, variances]))
    return CurveFit(curve, factors, regression.slot_effects if tells_slots else None)


def pooled_beyond_scores(
    rows: Rows, exposure: Floats, gain: Floats, noise: Noise, frame: Frame
) -> tuple[float, float]:
    """The mean and relative variance of the items in play, at equal scores.

    Good scores leave little between the items, and exploring must then shrink, or it upsets their order.
    """
    return pooled_within(rows, exposure, gain, noise, frame, NARROWEST_SPREAD, SPREAD_TILT)


def _readings(rows: Rows) -> list[Indices]:
    """The rows' bins, and also their items' mean bins if each item may have one fixed score.

    A fixed score still stands a little higher or lower in each request, by the luck of its rivals. That says
    nothing of its reward, and a fit to it would flatten the curve more with every showing.
    """
    scored = rows.score_bin > 0
    counts = rows.plain_count * scored
    means = (rows.by_item(counts * rows.score_bin) / rows.by_item(counts).clip(1e-9))[rows.item]
    degrees = counts.sum() - np.count_nonzero(rows.by_item(counts))
    if counts @ (rows.score_bin - means) ** 2 >= degrees * (FIXED_DEVIATION * BINS_PER_DEVIATION) ** 2:
        return [rows.score_bin]
    return [rows.score_bin, np.rint(means).astype(np.intp) * scored]


def _relative_means(events: Floats, expected: Floats) -> tuple[Floats, float, float]:
    """Each item's events over expected events, shrunk and relative to all; then their mean and spread."""
    mean, spread = pooled(events, expected) if expected.any() else (1.0, 1.0)
    return (events + 1 / spread) / (mean * expected + 1 / spread), mean, spread
