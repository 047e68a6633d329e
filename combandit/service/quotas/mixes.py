"""Looks for a proof that no mix of actions keeps several shares at once.

A group's *surplus* in an action is how far that action is on the right side of the group's share. The proof
is a price for each group, at which every action has a surplus below 0. The groups that are missed by the best
mix of the actions found so far give the next prices to try.
"""

from collections.abc import Callable, Sequence

import numpy as np

from combandit.service.learning.arrays import Floats, Indices
from combandit.service.quotas.meter import Meter
from combandit.solvers import Answer, libraries

MOST_ACTIONS = 50
MOST_MISSED = 300
"""Groups that the actions found so far miss. Past either limit, nothing is proven."""
_TOLERANCE = 1e-6


class Share:
    """One bound of one quota, with a row for each of its groups. Amounts are in typical uses."""

    def __init__(self, meter: Meter, side: int, share: float) -> None:
        """A `side` of 1 is a least share, and of -1 a greatest."""
        self.meter, self.side, self._share = meter, side, share
        groups, self._row = np.unique(meter.group, return_inverse=True)
        self.rows = len(groups)

    def weights(self, prices: Floats, size: int) -> Floats:
        """What each of so many items adds to the groups' surpluses, at these prices."""
        meter = self.meter
        own = np.bincount(meter.item, meter.amount * prices[self._row], size)
        due = self._share * prices.sum() * meter.whole_amounts(np.arange(size))
        return np.asarray((own - due) * self.side / meter.typical)

    def surplus(self, items: Indices) -> Floats:
        meter = self.meter
        own = np.bincount(self._row, meter.amount * np.isin(meter.item, items), self.rows)
        due = self._share * meter.whole_amounts(items).sum()
        return np.asarray((own - due) * self.side / meter.typical)


def shares_in_conflict(
    shares: Sequence[Share], size: int, best: Callable[[Floats], Answer | None]
) -> list[Meter]:
    """Quotas that are proven not to hold together, or none. `best` weighs `size` items, and may give up."""
    sides = np.concatenate([np.full(share.rows, share.side) for share in shares])
    ends = np.cumsum([share.rows for share in shares])[:-1]
    # Equal prices on one side settle the usual cases at once, however many groups there are.
    untried = [(sides == side).astype(float) for side in np.unique(sides)]
    surpluses: list[Floats] = []
    while len(surpluses) < MOST_ACTIONS:
        if (prices := untried.pop() if untried else _shortfall(surpluses)) is None:
            break
        priced = [pair for pair in zip(shares, np.split(prices, ends), strict=True) if pair[1].any()]
        weights = np.sum([share.weights(own, size) for share, own in priced], axis=0)
        if (answer := best(weights)) is None:
            break
        if answer.value < -_TOLERANCE * max(np.abs(weights).max(), 1):
            return list(dict.fromkeys(share.meter for share, _ in priced))
        surpluses.append(np.concatenate([share.surplus(answer.items) for share in shares]))
    return []


def _shortfall(surpluses: list[Floats]) -> Floats | None:
    """How far the nearest mix of these actions misses each group, with 1 for the farthest.

    None if it misses none, or if there are too many to tell.
    """
    if not surpluses:
        return None
    missed = np.flatnonzero(np.min(surpluses, axis=0) < 0)
    if not 0 < len(missed) <= MOST_MISSED:
        return None
    table = np.array([each[missed] for each in surpluses]).T
    # The unknowns are each action's part in the mix and each group's slack. The parts should add up to 1.
    matrix = np.block([[table, -np.eye(len(missed))], [np.ones(len(surpluses)), np.zeros(len(missed))]])
    try:
        mix = libraries.nnls(matrix, np.append(np.zeros(len(missed)), 1))[0][: len(surpluses)]
    except RuntimeError:  # It did not converge.
        return None
    short = -table @ mix
    if short.max() <= _TOLERANCE:
        return None
    prices = np.zeros(len(surpluses[0]))
    prices[missed] = np.where(short > _TOLERANCE * short.max(), short / short.max(), 0)
    return prices
