"""Bands of items that take about as much of the tightest budget, such as those of about one price.

Where dear items weigh more, the best action still needs cheap ones. So a shortlist takes the best few of each
band, and the items that it leaves out are bounded band by band.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from combandit.solvers.model.action_set import ActionSet
from combandit.solvers.model.splicing import padded
from combandit.solvers.query import Ceilings, Floats, Indices, Mask

BANDS = 64
_SMALLEST_SHARE = 1 / 200
"""Of the budget. Items that take less are all in the first band."""


class Bands(NamedTuple):
    of_item: NDArray[np.uint8]
    floors: Floats
    """The least that an item of each band takes of the budget. They rise."""
    row: int
    limit: float
    """The budget's row, and its upper bound. Without a budget the row is -1, and there is one band."""

    def ceilings(self, weights: Floats, allowed: Mask, contenders: int) -> Ceilings:
        """Such that about so many of the allowed items weigh more than their band's."""
        from combandit.solvers.native.window import nth_largest

        # A band's ceiling may as well be as high as a cheaper band's, which leaves it fewer contenders.
        each = contenders if self.row < 0 else 2 * contenders // BANDS
        tops = nth_largest(weights, allowed, self.of_item, len(self.floors), each)
        return Ceilings(np.maximum.accumulate(tops), self.floors, self.row, self.limit)


_known: WeakKeyDictionary[ActionSet, Bands] = WeakKeyDictionary()


def bands_of(actions: ActionSet) -> Bands:
    if actions not in _known:
        _known[actions] = _banded(actions)
    return _known[actions]


def carry_bands(earlier: ActionSet, later: ActionSet, items: Indices) -> None:
    """Spare a pass over the catalogue where only these items have changed, and rows keep their numbers."""
    if (bands := _known.get(earlier)) is None:
        return
    rules, of_item = later.by_item, padded(bands.of_item, len(later.ids))
    for item in items.tolist():
        cells = slice(*rules.starts[item : item + 2])
        of_item[item] = bands.floors[1:].searchsorted(
            rules.value[cells] @ (rules.row[cells] == bands.row), "right"
        )
    _known[later] = bands._replace(of_item=of_item)


def _banded(actions: ActionSet) -> Bands:
    rules, count = actions.by_item, len(actions.ids)
    # A row that merely counts is left to the search: a band would hold one group, and all others the rest.
    is_budget = np.bincount(rules.row, rules.value != 1, len(rules.upper)).astype(bool) & (rules.upper > 0)
    use = np.where(is_budget, np.bincount(rules.row, rules.value, len(rules.upper)), 0) / np.where(
        is_budget, rules.upper, 1
    )
    if not (use > 0).any():
        return Bands(np.zeros(count, np.uint8), np.array([-np.inf]), -1, np.inf)
    row = int(use.argmax())
    limit, cells, takes = float(rules.upper[row]), rules.row == row, np.zeros(count)
    takes[np.arange(count).repeat(np.diff(rules.starts))[cells]] = rules.value[cells]
    lowest = max(rules.least[row], _SMALLEST_SHARE * limit)
    edges = np.geomspace(lowest, max(min(rules.most[row], limit), lowest), BANDS + 1)[1:-1]
    edges = np.maximum.accumulate(edges)  # Rounding must not make equal edges fall.
    return Bands(edges.searchsorted(takes, "right").astype(np.uint8), np.append(-np.inf, edges), row, limit)
