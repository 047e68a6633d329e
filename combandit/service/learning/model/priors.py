"""What all items together, and the user, say of any one item before its own rewards."""

import math

import numpy as np

from combandit.service.learning.arrays import Floats
from combandit.service.learning.frame import Frame
from combandit.service.learning.memory.grouping import distinct
from combandit.service.learning.model import posterior
from combandit.service.learning.model.dynamics import Prior
from combandit.service.learning.model.gamma import pooled_prior
from combandit.service.learning.model.groups import Groups
from combandit.service.learning.model.noise import Noise
from combandit.service.learning.model.posterior import Posterior
from combandit.service.learning.model.rows import Rows

MOST_EVENTS = 20
"""The prior is never worth more than so many events, such as clicks."""
CAUTION = 2
"""A choice errs on the side of exploring: its prior is so many times as wide, and leans wide so much more."""
NEAR_THE_TOP = 0.3
"""While every mean is below this share of the span, gains are as good as unbounded, which is quicker."""
COHORTS = 6
SMALLEST_COHORT = 3
FEWEST_FOR_COHORTS = 1_000
"""Decisions. Until then, an item that was first shown late has only been waiting its turn."""


def pooled(
    rows: Rows, exposure: Floats, gain: Floats, noise: Noise, frame: Frame, caution: int = 1
) -> tuple[float, float]:
    """The mean and relative variance of the items in play, from the sums of each that was seen."""
    mean, spread = pooled_within(rows, exposure, gain, noise, frame, caution / MOST_EVENTS, caution / 2)
    return mean, caution * spread


def pooled_within(
    rows: Rows, exposure: Floats, gain: Floats, noise: Noise, frame: Frame, narrowest: float, tilt: float
) -> tuple[float, float]:
    """The same, with the least variance for rare events, and how far the variance is taken to lean wide."""
    in_play, dispersion = frame.active[rows.seen], noise.spread_of(slice(len(rows.seen)))
    sums = (exposure[in_play], gain[in_play].clip(0), dispersion[in_play])
    guess = (float(sums[1].sum()) + noise.mean) / (float(sums[0].sum()) + 1)
    return pooled_prior(*sums, guess, narrowest * (1 - 1 / noise.rarity), tilt)


def for_filtering(
    rows: Rows, exposure: Floats, gain: Floats, like: Floats, noise: Noise, frame: Frame
) -> Prior:
    """`like` is what each seen item's attributes multiply its mean by."""
    mean, spread = pooled(rows, rows.by_item(exposure) * like, rows.by_item(gain), noise, frame)
    strength = noise.spread_of(slice(len(rows.seen))) / (mean * like * spread)
    span = noise.span if noise.means.max() > NEAR_THE_TOP * noise.span else np.inf
    return Prior(
        mean * like,
        strength,
        noise.dispersion[:-1],
        span,
        frame.swaps.usual[rows.seen],
        frame.sign,
        noise.per_event,
    )


def widened(deviation: Floats, rewards: Floats, count: Floats, frame: Frame) -> Floats:
    """Where actions differ in size, a few items that agree say little about the next.

    A gain may be worth all the items that it replaces. A cost may be near 0, until it has been tried.
    """
    if not frame.sizes_vary:
        return deviation
    replaced = np.where(frame.sign * rewards > 0, frame.m / frame.swaps.usual, count == 0)
    wide: Floats = replaced * np.abs(rewards) / math.sqrt(max(int(np.count_nonzero(count[frame.active])), 1))
    return np.maximum(deviation, wide)


def with_cohorts(frame: Frame, rows: Rows, durations: Floats) -> Groups:
    """Items first shown at about the same time are alike too, as where new stories beat old ones."""
    first, _ = distinct(rows.item[np.newaxis])
    starts = (durations.cumsum() - durations)[rows.period[first]]
    cohort = (COHORTS * starts / durations.sum()).astype(np.intp)
    cohort *= np.bincount(cohort)[cohort] >= SMALLEST_COHORT
    if not cohort.any() or durations.sum() < FEWEST_FOR_COHORTS:
        return frame.groups
    grouping = np.full(len(frame.active), cohort.max())
    grouping[rows.seen[rows.item[first]]] = cohort
    return frame.groups.adding(grouping)


def before_any_reward(frame: Frame) -> Posterior:
    """A mean may be anywhere in the range. Without one, the origin is too far below 0 to play a part."""
    if frame.range:
        origin, span = frame.range[0], frame.range[1] - frame.range[0]
        mean, dispersion = span / 2, span
    else:
        scale = frame.sigma or (float(np.abs(frame.priors.mean).max()) if frame.priors else 0.0) or 1.0
        origin, span, mean, dispersion = -100 * scale, math.inf, 100 * scale, scale / 100
    items = np.zeros((posterior.FIELDS, len(frame.active)))
    items[posterior.PRIOR_MEAN], items[posterior.PRIOR_STRENGTH] = mean, 2
    items[posterior.DISPERSION], items[posterior.USUAL] = dispersion, 1
    return with_stated(frame, Posterior(items, np.array([origin, span, 1.0, 0.0, 2.0])))


def with_stated(frame: Frame, fitted: Posterior) -> Posterior:
    """A stated prior replaces the fitted one, and is not shared with the items that change along with it."""
    items = fitted.items
    items[posterior.SHARE] = 1 / frame.swaps.most
    if frame.priors is not None:
        stated = frame.priors.strength > 0
        origin, span = fitted.common[[posterior.ORIGIN, posterior.SPAN]]
        gain, strength = frame.priors.mean[stated] - origin, frame.priors.strength[stated]
        if frame.range:
            # A mean at an end of the range would have no variance, so it moves inside by half an event.
            inside = span / 2 / (strength + 1)
            gain = np.where(gain <= 0, inside, np.where(gain >= span, span - inside, gain))
        items[posterior.PRIOR_MEAN, stated] = gain
        items[posterior.PRIOR_STRENGTH, stated] = strength
        items[posterior.SHARE, stated] = 1
    return fitted
