"""What is believed of each item now: the fit's result, brought up to date with the rewards since."""

import math
from typing import NamedTuple

import numpy as np

from combandit.service.learning.arrays import Floats, Mask
from combandit.service.learning.native import formula
from combandit.solvers.native.jit import ZERO, entry

STEADY_EVENTS = 10
"""Between fits, the belief that the level is unchanged is worth so many events, and as many showings."""
AUDIENCE_CAUTION = 1.3
"""Each audience's multiplier is fitted as if the others were known, so its variance is too small."""

# The rows of `Posterior.items`. Gains are above the origin, and counts are at the present level.
COUNT = 0
"""With `GAIN`, what drift has left of the item's showings."""
GAIN = 1
PRIOR_MEAN = 2
PRIOR_STRENGTH = 3
SHARE = 4
"""How much of the prior's strength pulls at the mean when choosing."""
DISPERSION = 5
EXCESS = 6
"""The size of a large reward that it may have, or has had once. Over the count, it adds to the deviation."""
AWAITED = 7
"""Showings whose rewards are still to come."""
PENDING = 8
"""Showings in decisions that were open at the fit."""
USUAL = 9
"""The mean multiplier of the audiences that it is shown to."""
PLACING = 10
"""The relative variance that doubt about the slots adds. It keeps close items changing places."""
DOUBT = 11
"""The relative variance that is added while another item has all the traffic."""
FIELDS = 12

# The entries of `Posterior.common`. `REMEMBERED` is the share of all showings that has not been forgotten.
ORIGIN, SPAN, REMEMBERED, LEVEL_VARIANCE, RARITY = range(5)


class Posterior(NamedTuple):
    """The simulator has an axis of runs before the others."""

    items: Floats
    common: Floats

    def counted(self, in_play: Mask) -> Floats:
        """For each run, the showings of these items that the fit remembers."""
        return np.atleast_1d(self.items[..., COUNT, :].sum(axis=-1, where=in_play))


def no_audience(items: int) -> Floats:
    """Multipliers of 1, with no variance."""
    rows = np.zeros((2, items))
    rows[0] = 1
    return rows


class Belief(NamedTuple):
    """About one item's gain, for one audience."""

    mean: float
    deviation: float
    skew: float
    """The long tail of rare events: z deviations out lie `skew` × z² further, towards the range's middle."""
    shown: float
    """How many showings, beyond the prior, the belief is worth."""
    known: float
    """The same with the prior."""


@formula
def level_sums(
    items: Floats, common: Floats, recent: Floats, first: int, last: int
) -> tuple[float, float, float]:
    """For a stretch of items: their showings since the fit, what those should have earned, and did."""
    expected = earned = exposure = 0.0
    for i in range(
        np.uintp(first), np.uintp(last)
    ):  # Unsigned positions let the loop use vector instructions.
        mean = (items[GAIN, i] + items[PRIOR_STRENGTH, i] * items[PRIOR_MEAN, i]) / (
            items[COUNT, i] + items[PRIOR_STRENGTH, i]
        )
        # An item of which little is known says little about the level.
        weight = 1 - recent[0, i] / (recent[0, i] + items[COUNT, i] + items[PRIOR_STRENGTH, i])
        exposure += weight * recent[0, i]
        expected += weight * recent[0, i] * items[USUAL, i] * mean
        earned += weight * (recent[1, i] - common[ORIGIN] * recent[0, i])
    return exposure, expected, earned


@formula
def level_of(common: Floats, sums: Floats) -> float:
    """By what factor the level has moved since the fit. Each column of `sums` is from `level_sums`."""
    expected = earned = exposure = 0.0
    for stretch in range(sums.shape[1]):
        exposure += sums[0, stretch]
        expected += sums[1, stretch]
        earned += sums[2, stretch]
    steady = STEADY_EVENTS * (1 + common[RARITY])
    return float((steady + exposure * max(earned, 0.0) / (abs(expected) + 1e-300)) / (steady + exposure))


@entry
def levels_of_runs(items: Floats, common: Floats, recent: Floats, levels: Floats) -> None:
    """For the simulator: fill `levels` with each run's."""
    size, sums = recent.shape[2], np.empty((3, 1))
    own = np.empty((2, size))
    for run in range(len(levels)):
        for i in range(size):
            own[0, i], own[1, i] = recent[0, run, i], recent[1, run, i]
        sums[0, 0], sums[1, 0], sums[2, 0] = level_sums(items[run], common[run], own, ZERO, size)
        levels[run] = level_of(common[run], sums)


@formula
def belief_of(
    items: Floats, common: Floats, recent: Floats, audience: Floats, i: int, level: float, share: float
) -> Belief:
    """Only a `share` of the prior's strength pulls at the mean. All of it steadies the variance."""
    span, strength, factor = common[SPAN], items[PRIOR_STRENGTH, i], audience[0, i]
    count = max(items[COUNT, i] + recent[0, i] * items[USUAL, i] * level, 0.0)
    gain = items[GAIN, i] + recent[1, i] - common[ORIGIN] * recent[0, i]
    known = count + share * strength
    prior = items[PRIOR_MEAN, i]
    mean = min(factor * (gain + share * strength * prior) / known, span)
    steady = min(max(factor * (gain + strength * prior) / (count + strength), 0.0), span)
    noise = items[DISPERSION, i] * max(steady * (1 - steady / span), 0.0)
    variance = (
        factor * noise / known
        + (AUDIENCE_CAUTION * audience[1, i] + items[DOUBT, i]) * steady**2
        + (items[EXCESS, i] / (known + 1)) ** 2
    )
    # Doubt about the slots concerns only the part of the belief that rests on showings.
    variance += items[PLACING, i] * ((steady + common[ORIGIN]) * count / (count + strength)) ** 2
    worth = noise / variance if noise > 0 else known
    skew = items[DISPERSION, i] * (0.5 - steady / span) / (worth + (1 - share) * strength + 1)
    return Belief(mean, math.sqrt(variance), skew, count * worth / known, worth)


@entry
def beliefs(items: Floats, common: Floats, recent: Floats, audience: Floats, level: float) -> Floats:
    """For one run, a row for each field of `Belief`, with the whole prior."""
    rows = np.empty((5, recent.shape[1]))
    for i in range(recent.shape[1]):
        rows[0, i], rows[1, i], rows[2, i], rows[3, i], rows[4, i] = belief_of(
            items, common, recent, audience, i, level, 1.0
        )
    return rows
