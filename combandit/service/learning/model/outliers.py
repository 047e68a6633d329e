"""Keeps one reward, or one unit, from deciding what is believed of an item."""

from typing import NamedTuple

import numpy as np

from combandit.service.learning.arrays import Floats, Indices, Mask
from combandit.service.learning.frame import Frame
from combandit.service.learning.memory.grouping import distinct, sum_by
from combandit.service.learning.memory.lessons import MAGNITUDES, UNIT_GROUPS, largest_of
from combandit.service.learning.model.noise import Noise
from combandit.service.learning.model.rows import Rows

RARE_SHARE = 0.05
"""A size of reward is common if more than this share of the rewards that are not 0 reach it."""
LONE_REWARD_SHOWINGS = 150
"""A reward that was far out is a reason to try its item about so many more times, to see if it repeats."""
UNSEEN_SALES = 70
"""So many usual sales are staked, over all items, on finding one whose sales are rare and large."""
FAR_BEHIND = 2.0
"""An item is far behind if the middle one leads it by so many times as much as the best leads the middle."""
FLUKE_DEVIATIONS = 3.0
"""Ordinary noise seldom puts a reward further behind its item's others."""
UNIT_SPREAD = 0.25
"""Honest units are taken to differ in what they give an item by about this share of it."""
DOUBTED_DEVIATIONS = 4.0
"""A group of frequent units that lies this far from all others counts half, and further out hardly at all."""
MOST_KEENNESS = 3.0
"""Frequent visitors may give all items up to so many times what others do."""
FEWEST_WITNESSES = 20
"""Fewer showings to other units cannot overrule a frequent one."""


class Capped(NamedTuple):
    ceiling: float
    """Larger rewards are not common."""
    usual: float
    """A size that nine in ten of the rewards that are not 0 reach."""
    excess: Floats
    """What was cut from each item's total."""


NOTHING_CAPPED = Capped(np.inf, 0.0, np.zeros(1))


def cap_lone_rewards(rows: Rows) -> Capped:
    """A reward far above the common sizes counts as a common one, until another unit repeats it."""
    excess, units = np.zeros(len(rows.seen)), _units(rows)
    by_size = _count_by_unit(rows.magnitude, units, rows.plain_count)[:0:-1].cumsum(axis=0)
    counts = by_size.sum(axis=1)
    if not len(counts) or counts[-1] < 2:
        return Capped(np.inf, 0.0, excess)
    is_common = (counts > max(1, RARE_SHARE * counts[-1])) & _has_several_units(by_size)
    common = len(counts) - int(np.argmax(is_common if is_common.any() else counts == counts[-1]))
    small = len(counts) - int(np.searchsorted(counts, 0.9 * counts[-1], "right"))
    large = np.flatnonzero(rows.magnitude > common)
    # Sorted by item and size, a reward's neighbours are the only ones that can be like it.
    kinds, kind = np.unique(rows.item[large] * MAGNITUDES + rows.magnitude[large], return_inverse=True)
    own, adjacent = (
        _count_by_unit(kind, units[large], rows.plain_count[large]),
        np.flatnonzero(np.diff(kinds) == 1),
    )
    alike = own.copy()
    alike[adjacent] += own[adjacent + 1]
    alike[adjacent + 1] += own[adjacent]
    is_cut = ~_has_several_units(alike)[kind] & (rows.magnitude[large] > common + 1)
    cut = large[is_cut]
    # However often one unit repeats it, it counts once.
    rows.shown[cut] /= alike.sum(axis=1)[kind[is_cut]]
    capped = np.sign(rows.total[cut]) * rows.shown[cut] * largest_of(common)
    np.add.at(excess, rows.item[cut], rows.total[cut] - capped)
    rows.delay[cut] *= np.abs(capped) / (np.abs(rows.total[cut]) + np.abs(capped))
    rows.total[cut], rows.squares[cut] = capped, capped**2 / rows.shown[cut]
    return Capped(largest_of(common + 1), largest_of(small) / 2, excess)


def _units(rows: Rows) -> Indices:
    """Each cell's `unit_hash`. A unit with most of the showings stands for many visitors, so it gets 0."""
    busiest = np.bincount(rows.unit_hash, rows.plain_count) > rows.plain_count.sum() / 2
    return np.where(busiest[rows.unit_hash], 0, rows.unit_hash)


def _count_by_unit(kind: Indices, units: Indices, counts: Floats) -> Floats:
    """A row for each kind, and a column for each hash."""
    kinds, width = int(kind.max(initial=0)) + 1, int(units.max(initial=0)) + 1
    return sum_by(kind * width + units, counts[np.newaxis], kinds * width).reshape(kinds, width)


def _has_several_units(by_unit: Floats) -> Mask:
    several: Mask = by_unit[:, 0] + np.count_nonzero(by_unit[:, 1:], axis=1) >= 2
    return several


def possible_rewards(capped: Capped, seen: Indices, spread: Floats, noise: Noise, frame: Frame) -> Floats:
    """For each item, the size of a good reward that it may have but that its mean leaves out.

    `spread` is the standard deviation of the items' means.
    """
    sizes = np.zeros(len(spread))
    sizes[seen] = np.clip(frame.sign * capped.excess, 0, LONE_REWARD_SHOWINGS * spread[seen])
    # Where sales are rare, any item may have a large one that it has yet to show.
    sparse = (1 - 1 / noise.rarity) ** 2 if frame.sign > 0 else 0.0
    usual = min(capped.usual, 4 * noise.mean * noise.rarity)  # Rewards far from 0 are no large gains.
    return sizes + sparse * min(UNSEEN_SALES * usual / frame.choices, max(noise.span - usual, 0.0))


def possible_flukes(rows: Rows, exposure: Floats, gain: Floats, noise: Noise, frame: Frame) -> Floats:
    """For each item, how much one poor reward may have taken from its total, as a slow first answer does.

    There are two signs of one: a reward far behind its item's others, and an item far behind the other items.
    """
    merit, item_exposure = frame.sign * gain, rows.by_item(exposure) + 1e-300
    item_merit = rows.by_item(merit)
    means = item_merit / item_exposure
    best, middle = means.max(), np.quantile(means, 0.5, method="higher")
    flukes = np.where(middle - means > FAR_BEHIND * (best - middle), frame.sign * noise.mean - means, 0).clip(
        0
    )

    first, kind = distinct(np.array([rows.item, rows.magnitude]))
    count, own_exposure, own_merit = sum_by(kind, np.array([rows.plain_count, exposure, merit]), len(first))
    item = rows.item[first]
    rest = np.maximum(item_exposure[item] - own_exposure, own_exposure + 1e-300)
    shortfall = (item_merit[item] - own_merit) / rest * own_exposure - own_merit
    deviation = noise.mean * (noise.rarity - 1) ** 0.5
    is_far = (
        (count < 2) & (rows.by_item(rows.plain_count)[item] >= 2) & (shortfall > FLUKE_DEVIATIONS * deviation)
    )
    np.maximum.at(flukes, item[is_far], shortfall[is_far])
    return flukes


def unit_weights(rows: Rows, exposure: Floats, gain: Floats, noise: Noise) -> Floats:
    """How much each cell counts. Each group of frequent units is compared, item by item, with all others."""
    pairs, pair = np.unique(rows.item * (UNIT_GROUPS + 1) + rows.unit_group, return_inverse=True)
    item, group = np.divmod(pairs, UNIT_GROUPS + 1)
    own_exposure, own_gain = np.bincount(pair, exposure) + 1e-300, np.bincount(pair, gain)
    others = np.maximum(rows.by_item(exposure)[item] - own_exposure, 1e-300)
    others_gain = np.maximum(rows.by_item(gain)[item] - own_gain, 0)
    all_others = exposure.sum() - np.bincount(group, own_exposure)[group]
    pooled = (gain.sum() - np.bincount(group, own_gain)[group]).clip(0) / np.maximum(all_others, 1)
    # Where few others have seen the item, one event's worth of what they give any item stands in for them.
    borrowed = (noise.rarity - 1) * (others < FEWEST_WITNESSES)
    own, usual = own_gain / own_exposure, (others_gain + borrowed * pooled) / (others + borrowed)
    others += borrowed
    # Frequent visitors may all click more than others. That is allowed for, as far as other groups show it.
    earned, due = (
        np.bincount(group, each * (others >= FEWEST_WITNESSES), UNIT_GROUPS + 1)
        for each in (own_gain, usual * own_exposure)
    )
    steady = FEWEST_WITNESSES * noise.mean * noise.rarity
    keenness = (earned[1:].sum() - earned + steady) / (due[1:].sum() - due + steady)
    usual = usual * np.clip(keenness[group], 1 / MOST_KEENNESS, MOST_KEENNESS)
    tested = (group > 0) & (others >= 1) & (all_others >= FEWEST_WITNESSES)
    own, usual, own_exposure, dispersion = (
        own[tested],
        usual[tested],
        own_exposure[tested],
        noise.spread_of(item[tested]),
    )
    # One click proves nothing, however rare clicks are, so that much of the difference is forgiven.
    difference = np.maximum(np.abs(own - usual) - dispersion / own_exposure, 0)
    chance = dispersion * (usual + noise.mean / 2) * (1 / own_exposure + 1 / others[tested])
    deviations = difference / np.sqrt(chance + (UNIT_SPREAD * np.minimum(own, usual)) ** 2)
    weights = np.ones(len(pairs))
    weights[tested] = 1 / (1 + np.minimum(deviations / DOUBTED_DEVIATIONS, 100) ** 6)
    return weights[pair]
