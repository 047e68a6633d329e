"""Keeps one poor reward from shutting out an item or an action."""

import numpy as np

from combandit.service.learning.arrays import Floats
from combandit.service.learning.frame import Frame
from combandit.service.learning.memory.grouping import distinct, sum_by
from combandit.service.learning.model.noise import Noise
from combandit.service.learning.model.rows import Rows

FAR_BEHIND = 2.0
"""An item is far behind if the middle one leads it by so many times as much as the best leads the middle."""
FLUKE_DEVIATIONS = 3.0
"""Ordinary noise seldom puts a reward further behind its item's others."""
FLUKE_WEIGHT = 0.01
"""What a reward that is set aside still counts for."""


def possible_flukes(rows: Rows, exposure: Floats, gain: Floats, noise: Noise, frame: Frame) -> Floats:
    """For each item, how much one poor reward may have taken from its total, as a slow first answer does.

    It may be one if it lies far behind its item's others, or if it has no others, far behind the other items.
    """
    merit, item_exposure = frame.sign * gain, rows.by_item(exposure) + 1e-300
    item_merit = rows.by_item(merit)
    means = item_merit / item_exposure
    best, middle = means.max(), np.quantile(means, 0.5, method="higher")
    is_single = rows.by_item(rows.plain_count) < 2
    is_behind = is_single & (middle - means > FAR_BEHIND * (best - middle))
    flukes: Floats = is_behind * (frame.sign * noise.mean - means).clip(0)

    first, kind = distinct(np.array([rows.item, rows.magnitude]))
    count, own_exposure, own_merit = sum_by(kind, np.array([rows.plain_count, exposure, merit]), len(first))
    item = rows.item[first]
    rest = np.maximum(item_exposure[item] - own_exposure, own_exposure + 1e-300)
    shortfall = (item_merit[item] - own_merit) / rest * own_exposure - own_merit
    deviation = noise.mean * (noise.rarity - 1) ** 0.5
    is_lone = (count < 2) & ~is_single[item]
    is_far = is_lone & (shortfall > FLUKE_DEVIATIONS * deviation)
    np.maximum.at(flukes, item[is_far], shortfall[is_far])
    return flukes


def weights_without_fluke(rows: Rows, exposure: Floats, gain: Floats, noise: Noise, frame: Frame) -> Floats:
    """For a regression, which has no doubt of its own for each action: the likeliest fluke hardly counts.

    Only one reward is set aside, so a second like it shows that it was none.
    """
    weights, flukes = np.ones(len(gain)), possible_flukes(rows, exposure, gain, noise, frame)
    doubted = int(np.argmax(flukes / rows.by_item(rows.plain_count).clip(1)))
    singles = np.flatnonzero((rows.item == doubted) & (rows.plain_count < 2))
    if flukes[doubted] > 0 and len(singles):
        weights[singles[np.argmin(frame.sign * rows.total[singles] / rows.shown[singles])]] = FLUKE_WEIGHT
    return weights
