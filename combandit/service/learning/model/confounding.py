"""While one item has all the traffic, a change in what it earns may be its own or the level's.

Only showing the others can tell which. Until then they get the benefit of the doubt: they share in part of a
newcomer's rise, and are spared part of a fall. Nothing is forgotten, so showing them puts everything right.

The same question arises when live traffic follows imported history, which may be from another level. Items
that the history lacks are tried first, and would otherwise take the credit or the blame for the difference.

The open question is one factor. It multiplies the level, and divides each item's mean as far as the item is
*tied* to it, by what was learned of the item since the question arose. Rises and falls are logarithms.
"""

import math
from typing import NamedTuple

from combandit.service.learning.arrays import Floats, Indices
from combandit.solvers.native.jit import in_place

CONCENTRATION_POWER = 10
"""Of the chance that two showings are of one item. A tenth of the traffic on others leaves little doubt."""
TURNS = 10.0
"""Shares are of about so many decisions, since items that take turns do tell the level."""
FALL_SPARED, FALL_VARIANCE = 0.5, 0.4
"""Either cause of a fall is about as likely."""
RISE_SHARED, RISE_VARIANCE = 0.7, 1.5
"""A newcomer's rise is doubted more, since it would keep the traffic if it were believed wrongly."""
MOST_VARIANCE = 0.7
SLIGHT = 0.05
"""A variance, or the square of a rise, that is too small to matter. Smaller ones count far less."""


class Doubt(NamedTuple):
    variance: float
    """Of the factor's logarithm."""
    fall: float
    """The part of the question that a recovery of the level would take back."""


@in_place
def aloneness(shares: Floats, shown: Indices, exposure: Floats, duration: float) -> float:
    """From 0 to 1, how far one item has all the traffic. Adds a period to each item's `shares` of it."""
    kept, total, concentration = math.exp(-duration / TURNS), exposure.sum(), 0.0
    for i in range(len(shares)):
        shares[i] *= kept
    for cell, i in enumerate(shown):
        shares[i] += (1 - kept) * exposure[cell] / total
        concentration += shares[i] ** 2
    return concentration**CONCENTRATION_POWER


@in_place
def standing(level: float, variance: float, sign: float) -> float:
    """The level's logarithm where more is better, at the best that chance allows. A jump is read roughly."""
    return sign * math.log(level) + variance / math.sqrt(variance + SLIGHT)


@in_place
def fall_of(before: float, after: float, doubt: Doubt) -> float:
    """Of the level's `standing`. One back to the usual level is none: that is how a sale ends."""
    return max(before - after, -doubt.fall) if after > before else min(before, 0.0) - min(after, 0.0)


@in_place
def beyond_chance(rise: float, events: float) -> float:
    square = max(max(rise, 0.0) ** 2 - 1 / (events + 1), 0.0)
    return square / math.sqrt(square + SLIGHT)


@in_place
def questioned(
    doubt: Doubt, fall: float, rise: float, ties: Floats, shown: Indices, exposure: Floats
) -> tuple[float, Doubt]:
    """The logarithm of the factor to settle on for now, and the new doubt. Ties the items shown to it."""
    added = FALL_VARIANCE * fall + RISE_VARIANCE * rise
    if added > 0:
        share, total = added / (doubt.variance + added), exposure.sum()
        for i in range(len(ties)):
            ties[i] *= 1 - share
        for cell, i in enumerate(shown):
            ties[i] += share * exposure[cell] / total
    variance = min(max(doubt.variance + added, 0.0), MOST_VARIANCE)
    return FALL_SPARED * fall + RISE_SHARED * rise, Doubt(variance, doubt.fall + fall)


@in_place
def answered(
    doubt: Doubt, earned: float, expected: float, level_variance: float
) -> tuple[float, float, Doubt]:
    """The factor, the relative variance that passes to tied items, and the doubt that is left.

    They follow from the events that untied items earned and should have. Once those items set the level, a
    tied item's mean rests only on what it has earned since the question arose, as the level did before.
    """
    left = 1 / (1 + doubt.variance * (earned + expected) / 2)
    factor = (1 + doubt.variance * earned) / (1 + doubt.variance * expected)
    passed_on = (1 - left) / (1 / doubt.variance + 1 / level_variance)
    return factor, passed_on, Doubt(left * doubt.variance, left * doubt.fall)


@in_place
def loosen(means: Floats, inverses: Floats, ties: Floats, variance: float, dispersion: Floats) -> None:
    """Add to the relative variance of each item, as far as it is tied."""
    for i in range(len(ties)):
        for row in range(len(means)):
            inverses[row, i] += variance * ties[i] ** 2 * means[row, i] / dispersion[i]


@in_place
def settle(means: Floats, inverses: Floats, ties: Floats, factor: float) -> None:
    """Multiply the level, which is the last column, and leave what tied items are expected to earn alone."""
    for i in range(len(ties)):
        own = factor ** -ties[i]
        for row in range(len(means)):
            means[row, i] *= own
            inverses[row, i] *= own
    for row in range(len(means)):
        means[row, -1] *= factor


@in_place
def variance_of(doubt: Doubt, tie: float) -> float:
    """What is added to an item's relative variance."""
    return (doubt.variance * (1 - tie)) ** 2 / (doubt.variance + SLIGHT)
