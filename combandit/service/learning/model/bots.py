"""Keeps a frequent unit that disagrees with all others from deciding what is believed of an item."""

import numpy as np

from combandit.service.learning.arrays import Floats
from combandit.service.learning.memory.lessons import UNIT_GROUPS
from combandit.service.learning.model.noise import Noise
from combandit.service.learning.model.rows import Rows

UNIT_SPREAD = 0.25
"""Honest units are taken to differ in what they give an item by about this share of it."""
DOUBTED_DEVIATIONS = 4.0
"""A group of frequent units that lies this far from all others counts half, and further out hardly at all."""
MOST_KEENNESS = 3.0
"""Frequent visitors may give all items up to so many times what others do."""
FEWEST_WITNESSES = 20
"""Fewer showings to other units cannot overrule a frequent one."""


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
