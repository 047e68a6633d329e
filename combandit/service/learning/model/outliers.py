"""Keeps one reward, or one unit, from deciding what is believed of an item."""

from typing import NamedTuple

import numpy as np

from combandit.service.learning.arrays import Floats, Indices
from combandit.service.learning.frame import Frame
from combandit.service.learning.memory.lessons import MAGNITUDES, UNIT_GROUPS, largest_of
from combandit.service.learning.model.noise import Noise
from combandit.service.learning.model.rows import Rows

RARE_SHARE = 0.05
"""A size of reward is common if more than this share of the rewards that are not 0 reach it."""
LONE_REWARD_SHOWINGS = 150
"""A reward that was far out is a reason to try its item about so many more times, to see if it repeats."""
UNSEEN_SALES = 70
"""So many usual sales are staked, over all items, on finding one whose sales are rare and large."""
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
    """A reward far above the common sizes counts as a common one, until its item earns another like it."""
    counts = np.bincount(rows.magnitude, rows.plain_count, 1)[:0:-1].cumsum()
    excess = np.zeros(len(rows.seen))
    if not len(counts) or counts[-1] < 2:
        return Capped(np.inf, 0.0, excess)
    common = len(counts) - int(np.searchsorted(counts, max(1, RARE_SHARE * counts[-1]), "right"))
    small = len(counts) - int(np.searchsorted(counts, 0.9 * counts[-1], "right"))
    large = np.flatnonzero(rows.magnitude > common)
    # Sorted by item and size, a reward's neighbours are the only ones that can be like it.
    kinds, kind = np.unique(rows.item[large] * MAGNITUDES + rows.magnitude[large], return_inverse=True)
    alike = np.diff(kinds) == 1
    lone = (
        (np.bincount(kind, rows.plain_count[large]) < 2) & ~np.append(alike, False) & ~np.append(False, alike)
    )
    cut = large[lone[kind] & (rows.magnitude[large] > common + 1)] if len(large) else large
    capped = np.sign(rows.total[cut]) * rows.shown[cut] * largest_of(common)
    np.add.at(excess, rows.item[cut], rows.total[cut] - capped)
    rows.total[cut], rows.squares[cut] = capped, capped**2 / rows.shown[cut]
    return Capped(largest_of(common + 1), largest_of(small) / 2, excess)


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
