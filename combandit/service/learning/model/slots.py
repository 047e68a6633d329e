"""How much each slot multiplies an item's reward.

Better items are put first, so a slot's plain average would mix its effect with their quality. The effects
therefore rest only on the same item shown in different slots.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from combandit.service.learning.arrays import Floats, Indices
from combandit.service.learning.frame import Frame
from combandit.service.learning.memory.grouping import distinct, sum_by
from combandit.service.learning.model.noise import Noise
from combandit.service.learning.model.rows import Rows

STEP_VARIANCE = 0.4
"""The n-th slot is first believed to have the effect 1 / √n, with this variance in each step's logarithm."""
NEWTON_STEPS = 12
CLOSE_ENOUGH = 0.02


class Slots(NamedTuple):
    effects: Floats
    variances: Floats
    """Of each effect's logarithm."""


def with_unknown_slot(effects: Floats) -> Floats:
    """Scaled so that the largest is 1. The last, their average, is for rewards whose slot is not known."""
    return np.append(effects, effects.mean()) / float(effects.max())


def first_slots(frame: Frame) -> Slots:
    return Slots(with_unknown_slot(first_effects(frame)), np.zeros(frame.slots + 1))


def first_effects(frame: Frame) -> Floats:
    """As stated, or as believed before any reward."""
    return frame.slot_effects if frame.knows_slots else _believed(frame.slots)


@cache
def _believed(slots: int) -> Floats:
    return np.arange(1.0, slots + 1) ** -0.5


def prior_of(slots: int) -> tuple[Floats, Floats]:
    """The precision and the mean of the effects' logarithms."""
    steps = np.diff(np.eye(slots), axis=0)
    return steps.T @ steps / STEP_VARIANCE, np.log(_believed(slots))


def learn_effects(
    rows: Rows, strata: Indices, exposure: Floats, total: Floats, noise: Noise, start: Floats
) -> Slots:
    """Newton's method on the quasi-likelihood, with a free mean for each item in each of the `strata`."""
    first, stratum = distinct(np.array([rows.item, strata]))
    slots, item = len(start) - 1, rows.item[first]
    by_slot = sum_by(stratum * (slots + 1) + rows.slot, np.array([exposure, total]), len(item) * (slots + 1))
    shown, earned = by_slot.reshape(2, len(item), -1)[:, :, :-1]
    firmness, believed = prior_of(slots)
    logs, dispersion = np.log(start[:-1]), noise.spread_of(item)
    for _ in range(NEWTON_STEPS):
        effects = np.exp(logs)
        # Gains above 0 vary with the slot's effect. Rewards of either sign are taken to vary alike in all.
        weights = effects if noise.origin else np.ones(slots)
        known = shown * effects * weights
        means = earned @ weights / (known.sum(axis=1) + 1e-300)
        scale = means / (dispersion * noise.means[item]) if noise.origin else 1 / dispersion
        score = scale @ (weights * earned - means[:, None] * known)
        each = (scale * means)[:, None] * known
        information = np.diag(each.sum(axis=0)) - (each / (each.sum(axis=1, keepdims=True) + 1e-300)).T @ each
        # Rewards without noise would otherwise drown the prior in rounding, and leave no inverse.
        prior = firmness * max(1.0, 1e-10 * each.sum())
        # Only ratios matter, so the first slot's logarithm stays as it is.
        covariance = np.linalg.inv((information + prior)[1:, 1:])
        step = covariance @ (score - prior @ (logs - believed))[1:]
        longest = np.abs(step).max()
        logs[1:] += step / max(longest, 1)
        if longest < CLOSE_ENOUGH:
            break
    covariance, best = np.pad(covariance, (1, 0)), logs.argmax()
    variances = np.maximum(covariance.diagonal() - 2 * covariance[best] + covariance[best, best], 0)
    return Slots(with_unknown_slot(np.exp(logs)), np.append(variances, 0))
