"""What has happened since the last fit: which items have changed, and how far the level has moved.

Both are kept up to date lesson by lesson, so that a choice among a few items need not read the others.
"""

import numpy as np

from combandit.service.learning.arrays import Floats, Indices, Mask
from combandit.service.learning.memory.lessons import record_end, showing_at, showings_in
from combandit.service.learning.memory.statistics import Statistics
from combandit.service.learning.model.posterior import PENDING, Posterior, level_of, level_sums
from combandit.solvers.model.splicing import padded
from combandit.solvers.native.jit import entry

BLOCK = 64
"""The level's sums are kept for blocks of so many items. Each is added anew, so no rounding builds up."""
HELD_WITHIN = 1.1
"""Once settled, the level is held until it has moved by this factor. It is seldom known better than that."""


class Recent:
    def __init__(self, posterior: Posterior, statistics: Statistics) -> None:
        """For a fit that has just been adopted, before any lesson counts as recent."""
        self._posterior, self._recent = posterior, statistics.recent
        self.changed: Mask = statistics.pending > posterior.items[PENDING]
        """The items whose weights may follow another distribution than when the `epoch` began."""
        self.epoch = 0
        self._last_changed = np.zeros(0, np.int32)
        """For each item, the number of epochs up to the last in which it changed."""
        self._settled = False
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

    def settle(self) -> None:
        """Begin an epoch in which no item has changed yet.

        The level bears on every item that was shown since the fit, so it is held from now on.
        """
        self.epoch += 1
        self._last_changed = padded(self._last_changed, len(self.changed))
        self._last_changed[self.changed] = self.epoch
        self.changed, self._settled = np.zeros_like(self.changed), True

    def changed_since(self, epoch: int) -> Indices:
        """The items that changed in that epoch or a later one, apart from the present one."""
        return np.flatnonzero(self._last_changed > epoch)

    def _update(self, items: Indices) -> None:
        level = _update(items, *self._posterior, self._recent, self.changed, self._sums)
        if not self._settled:
            self.level[0] = level
        elif not 1 / HELD_WITHIN < level / self.level[0] < HELD_WITHIN:
            self.level[0] = level
            self.changed |= self._recent[0] != 0
            self.settle()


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
