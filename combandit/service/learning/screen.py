"""Drawing only the items of a large catalogue whose weights can reach the top.

An item's weight is a quadratic in its own standard normal Z. So for any ceiling it has a radius r, such that
its weight stays below the ceiling while |Z| ≤ r. A draw finds the few items with |Z| > r without visiting the
others. If these must be known after all, their Z is drawn within their radius. Either way each Z is standard
normal, and independent of the others.

The tail is drawn as in Marsaglia's method (1964). An item is picked with probability 2φ(r) / r, gets
|Z| = √(r² + 2E) with E exponential, and is kept with probability r / |Z|. The product is the density 2φ(|Z|).
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from combandit.service.learning.arrays import Floats, Indices, Mask
from combandit.solvers.model.splicing import padded
from combandit.solvers.native.jit import entry
from combandit.solvers.placing.bands import Bands

Bytes = NDArray[np.uint8]

_STEP = 1 / 16
_RADII = np.append(np.inf, np.arange(1, 6.5, _STEP))
"""Radii are rounded down to these tiers. Tier 0 is drawn outright, or never if its item is not usable."""
_MARGIN = 1 / 32
"""Taken off each radius. It covers rounding, and the drift that `Screening` lets pass."""
_PICKED = np.sqrt(2 / math.pi) * np.exp(-(_RADII**2) / 2) / _RADII
_HAZARD = -np.log1p(-_PICKED)
"""With so many Poisson picks on average, an item gets at least one with the probability `_PICKED`."""
PROBED_AT_ONCE = 16_381
"""Items, in under a millisecond. It is a prime, so that no pattern in a catalogue meets the same normals."""
_SOME_NORMALS = np.random.default_rng(0).standard_normal(PROBED_AT_ONCE)


class Probes:
    """Some items' weights at Z = -1, 0 and 1, and at a typical Z. They are found a block at a time."""

    def __init__(self, weigh: Callable[[Indices, Floats], Floats], items: Indices) -> None:
        """`weigh` turns rows of normals into weights."""
        self.items, self.weights = items, np.empty((4, len(items)))
        self._weigh, self._done = weigh, 0

    def extend(self) -> bool:
        """True while there are more items to probe."""
        block = slice(self._done, self._done + PROBED_AT_ONCE)
        if count := len(items := self.items[block]):
            normals = np.empty((4, count))
            normals[0], normals[1], normals[2], normals[3] = -1, 0, 1, _SOME_NORMALS[:count]
            self.weights[:, block], self._done = self._weigh(items, normals), self._done + count
        return self._done < len(self.items)


class Screen:
    """For one audience, and for the items whose weights keep their distribution."""

    def __init__(self, probes: Probes, usable: Mask, bands: Bands, contenders: int) -> None:
        """The probes are of all items but any that were added since. About so many `contenders` will pass."""
        count = len(probes.items)
        probed = bands._replace(of_item=bands.of_item[:count])
        self.ceilings = probed.ceilings(probes.weights[3], usable[:count], contenders)
        """They bound the weights of the items that a draw leaves out."""
        self._tier = np.zeros(0, np.uint8)
        self.update(probes, usable, bands)

    def update(self, probes: Probes, usable: Mask, bands: Bands) -> None:
        """Take in the items whose weights have another distribution now. The ceilings stay."""
        self._tier = padded(self._tier, len(usable))
        _set_tiers(self._tier, probes.items, probes.weights, usable, bands.of_item, self.ceilings.weights)
        self._by_tier, self._sizes = _sorted_by_tier(self._tier, usable)
        self._starts, self._picks = self._sizes.cumsum() - self._sizes, self._sizes * _HAZARD
        self.outright = self._by_tier[: self._sizes[0]]

    def draw(self, rng: Generator, outright: Mask) -> tuple[Indices, Floats]:
        """The rising positions of the items that may pass their ceilings, and their normals.

        The screen is not trusted with the items marked `outright`. Those are all drawn. The mask is used up.
        """
        outright[self.outright] = True
        tier = np.arange(len(_RADII)).repeat(rng.poisson(self._picks))
        picks = self._by_tier[
            self._starts[tier] + (rng.random(len(tier)) * self._sizes[tier]).astype(np.intp)
        ]
        picks = np.sort(picks[~outright[picks]])
        picks = picks[np.diff(picks, prepend=-1) > 0]  # Several times as quick as `np.unique`.
        radius = _RADII[self._tier[picks]]
        far = np.sqrt(radius**2 + 2 * rng.standard_exponential(len(picks)))
        signed = rng.uniform(-1, 1, len(picks))  # Its size decides who is kept, and its sign gives Z's.
        kept = np.abs(signed) * far < radius
        outright[picks[kept]] = True
        items = np.flatnonzero(outright)
        normals = rng.standard_normal(len(items))
        normals[items.searchsorted(picks[kept])] = np.copysign(far, signed)[kept]
        return items, normals

    def complete(self, rng: Generator, items: Indices, normals: Floats, count: int) -> Floats:
        """The normals of all `count` items, in the draw that gave these `items` these `normals`."""
        radius = np.full(count, np.inf)
        radius[: len(self._tier)] = _RADII[self._tier]
        radius[items] = np.inf
        every = rng.standard_normal(count)
        outside = np.flatnonzero(np.abs(every) > radius)
        while len(outside):
            every[outside] = rng.standard_normal(len(outside))
            outside = outside[np.abs(every[outside]) > radius[outside]]
        every[items] = normals
        return every


@entry
def _set_tiers(
    tier: Bytes, items: Indices, weights: Floats, usable: Mask, band: Bytes, ceilings: Floats
) -> None:
    """From these items' weights at Z = -1, 0 and 1."""
    for k, i in enumerate(items):
        room, slope = max(ceilings[band[i]] - weights[1, k], 0.0), abs(weights[2, k] - weights[0, k]) / 2
        curve = max((weights[2, k] + weights[0, k]) / 2 - weights[1, k], 0.0)
        # The root of slope × r + curve × r² = room.
        radius = 2 * room / (slope + math.sqrt(slope**2 + 4 * curve * room) + 1e-300)
        above = min(radius - _MARGIN, _RADII[-1]) - _RADII[1]
        tier[i] = np.uint8(1 + above / _STEP) if usable[i] and above >= 0 else 0


@entry
def _sorted_by_tier(tier: Bytes, usable: Mask) -> tuple[NDArray[np.int32], Indices]:
    """The usable items, and the size of each tier."""
    sizes = np.zeros(len(_RADII), np.intp)
    for i in range(len(usable)):
        sizes[tier[i]] += usable[i]
    by_tier, ends = np.empty(len(usable), np.int32), np.zeros(len(sizes), np.intp)
    for number in range(1, len(sizes)):
        ends[number] = ends[number - 1] + sizes[number - 1]
    for i in range(len(usable)):
        if usable[i]:
            by_tier[ends[tier[i]]] = i
            ends[tier[i]] += 1
    return by_tier, sizes
