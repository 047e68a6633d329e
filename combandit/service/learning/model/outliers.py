"""Keeps one very large reward, or a few refunds, from deciding what is believed of an item."""

from typing import NamedTuple

import numpy as np

from combandit.service.learning.arrays import Floats, Indices, Mask
from combandit.service.learning.frame import Frame
from combandit.service.learning.memory.grouping import sum_by
from combandit.service.learning.memory.lessons import MAGNITUDES, largest_of
from combandit.service.learning.model.noise import Noise
from combandit.service.learning.model.rows import Rows

RARE_SHARE = 0.05
"""A size of reward is common if more than this share of the rewards that are not 0 reach it."""
LONE_REWARD_SHOWINGS = 150
"""A reward that was far out is a reason to try its item about so many more times, to see if it repeats."""
UNSEEN_SALES = 70
"""So many usual sales are staked, over all items, on finding one whose sales are rare and large."""
FEWEST_OPPOSING = 3
"""With fewer other rewards for the item, one unit's repeats are believed. It may be the item's only user."""
FEW_REFUNDS = 0.2
"""Rewards below 0 are taken for refunds while they are at most this share of all that was earned."""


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
    # The unit with the most rewards of a size counts once, or it could make that size common nearly alone.
    distinct_counts = counts - (by_size[:, 1:].max(axis=1, initial=0) - 1).clip(0)
    is_common = distinct_counts > max(1, RARE_SHARE * distinct_counts[-1])
    common = len(counts) - int(np.argmax(is_common if is_common.any() else counts == counts[-1]))
    small = len(counts) - int(np.searchsorted(counts, 0.9 * counts[-1], "right"))
    large = np.flatnonzero(rows.magnitude > common)
    # Sorted by item and size, a reward's neighbours are the only ones that can be like it.
    kinds, kind = np.unique(rows.item[large] * MAGNITUDES + rows.magnitude[large], return_inverse=True)
    own = _count_by_unit(kind, units[large], rows.plain_count[large])
    adjacent = np.flatnonzero(np.diff(kinds) == 1)
    alike = own.copy()
    alike[adjacent] += own[adjacent + 1]
    alike[adjacent + 1] += own[adjacent]
    times = alike.sum(axis=1)
    is_unopposed = (times >= 2) & (
        rows.by_item(rows.plain_count)[kinds // MAGNITUDES] - times < FEWEST_OPPOSING
    )
    is_cut = ~(_has_several_units(alike) | is_unopposed)[kind] & (rows.magnitude[large] > common + 1)
    cut = large[is_cut]
    # However often one unit repeats it, it counts once.
    rows.shown[cut] /= times[kind[is_cut]]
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


def spread_refunds(rows: Rows) -> None:
    """Take a few rewards below 0 off their items' other rewards. The level can only multiply gains."""
    if not (is_refund := rows.total < 0).any():
        return
    earned, refunded = rows.by_item(rows.total.clip(0)), rows.by_item(-rows.total * is_refund)
    makes_losses = (refunded > earned) & (rows.by_item(rows.plain_count * is_refund) >= 2)
    if refunded.sum() <= FEW_REFUNDS * earned.sum() and not makes_losses.any():
        kept = (earned - refunded).clip(0) / (earned + 1e-300)
        rows.total = rows.total.clip(0) * kept[rows.item]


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
