"""The cells that hold rewards, as the arrays that a fit works on."""

from dataclasses import dataclass

import numpy as np

from combandit.service.learning.arrays import NEGLIGIBLE, Floats, Indices
from combandit.service.learning.memory import lessons
from combandit.service.learning.memory.cells import Cells


@dataclass(slots=True)
class Rows:
    """Each array has an entry for each cell, but `seen` has one for each item that they name."""

    period: Indices
    audience: Indices
    slot: Indices
    """A place among the session's slots, or the one after them where the slot is not known."""
    item: Indices
    """A place in `seen`."""
    status: Indices
    unit_group: Indices
    """Above 0 for frequent units."""
    unit_hash: Indices
    """Above 0 for those, and for any unit's uncommon rewards. Cells of one unit have one hash."""
    magnitude: Indices
    score_bin: Indices
    shown: Floats
    """The count of showings, faded by the half-life."""
    total: Floats
    squares: Floats
    delay: Floats
    plain_count: Floats
    seen: Indices
    counted: Floats
    """`shown`, less what has yet to bring its reward, or is not believed."""

    def by_item(self, values: Floats) -> Floats:
        return np.bincount(self.item, values, len(self.seen)).astype(float, copy=False)


def rows_of(cells: Cells, last_status: int, slot_places: Indices) -> Rows:
    kept = np.flatnonzero(
        (cells.keys[lessons.STATUS] <= last_status) & (cells.sums[lessons.COUNT] > NEGLIGIBLE)
    )
    keys = cells.keys.take(kept, axis=1).astype(np.intp)
    period, audience, slot, item, status, group, magnitude, score_bin = keys
    shown, total, squares, delay, plain_count, _ = cells.sums.take(kept, axis=1)
    is_seen, is_frequent = np.bincount(item) > 0, group <= lessons.UNIT_GROUPS
    return Rows(
        *(
            period,
            audience,
            slot_places[slot],
            (np.cumsum(is_seen) - 1)[item],
            status,
            np.where(is_frequent, group, 0),
            np.where(is_frequent, group, group - lessons.UNIT_GROUPS),
            magnitude,
            score_bin,
        ),
        *(shown, total, squares, delay, plain_count, np.flatnonzero(is_seen), shown),
    )
