"""What has happened since the last fit: which items have changed, and how far the level has moved.

Both are kept up to date lesson by lesson, so that a choice among a few items need not read the others.
"""

import numpy as np

from combandit.service.learning.arrays import Floats, Indices, Mask
from combandit.service.learning.memory.lessons import record_end, showing_at, showings_in
from combandit.service.learning.memory.statistics import Statistics
from combandit.service.learning.model.posterior import PENDING, Posterior, level_of, level_sums
from combandit.solvers.native.jit import entry

BLOCK = 64
"""The level's sums are kept for blocks of so many items. Each is added anew, so no rounding builds up."""


class Recent:
    def __init__(self, posterior: Posterior, statistics: Statistics) -> None:
        """For a fit that has just been adopted, before any lesson counts as recent."""
        self._posterior, self._recent = posterior, statistics.recent
        self.changed: Mask = statistics.pending > posterior.items[PENDING]
        """The items whose weights may differ from those that the fit alone gives."""
        self._sums = np.zeros((3, -(-len(self.changed) // BLOCK)))
        self.level = np.ones(1)
        """By what factor the level has moved."""

    def note(self, records: Floats) -> None:
        """Take in records that were just added to the statistics."""
        self._update(_items_of(records))

    def refresh(self, posterior: Posterior, statistics: Statistics, items: Indices) -> None:
        """Take in a change of the catalogue to these items. The arrays may be new ones, and longer."""
        self._posterior, self._recent = posterior, statistics.recent
        if added := len(statistics.pending) - len(self.changed):
            self.changed = np.append(self.changed, np.ones(added, bool))
            missing = -(-len(self.changed) // BLOCK) - self._sums.shape[1]
            self._sums = np.hstack([self._sums, np.zeros((3, missing))])
        self._update(items)

    def _update(self, items: Indices) -> None:
        self.level[0] = _update(items, *self._posterior, self._recent, self.changed, self._sums)


@entry
def _items_of(records: Floats) -> Indices:
    items, count, start = np.empty(len(records) // 3, np.intp), 0, 0
    while start < len(records):
        for place in range(showings_in(records, start)):
            items[count] = showing_at(records, start, place, 1.0).item
            count += 1
        start = record_end(records, start)
    return items[:count]


@entry
def _update(
    positions: Indices, items: Floats, common: Floats, recent: Floats, changed: Mask, sums: Floats
) -> float:
    """Flag the items at these positions, add up their blocks again, and return the level."""
    done = np.zeros(sums.shape[1], np.bool_)
    for item in positions:
        changed[item], block = True, item // BLOCK
        if not done[block]:
            done[block], first, last = True, block * BLOCK, min((block + 1) * BLOCK, len(changed))
            sums[0, block], sums[1, block], sums[2, block] = level_sums(items, common, recent, first, last)
    return level_of(common, sums)
