"""All that a session has learned: one cell of sums for each key that has had a showing."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from combandit.service.learning.arrays import Floats, Keys, Mask
from combandit.service.learning.memory.audiences import MISSING, NO_AUDIENCES, Audiences
from combandit.service.learning.memory.grouping import distinct, sum_by
from combandit.service.learning.memory.lessons import (
    AUDIENCE,
    COUNT,
    FADING,
    KEYS,
    PERIOD,
    PLAIN_COUNT,
    SUMS,
    AudienceColumns,
    rows_of,
)
from combandit.service.learning.memory.periods import NO_PERIODS, Periods

MOST_CELLS = 250_000
"""Past this, the oldest periods stop telling apart the values of the features that matter least."""

NamedAudiences = Collection[Iterable[tuple[str, str | float]]]


class Cells(NamedTuple):
    """Never changed, so that any thread may read it. Cells are in the order of their periods."""

    keys: Keys
    sums: Floats
    periods: Periods
    audiences: Audiences
    age: float
    """The age, in half-lives, at which a showing has weight 1."""

    def with_records(
        self,
        records: Floats,
        audiences: NamedAudiences,
        age: float,
        now: float,
        blocks: Sequence[AudienceColumns] = (),
    ) -> "Cells":
        times, keys, sums = rows_of(records, age)
        if blocks:
            keys[AUDIENCE] = np.where(keys[AUDIENCE] < 0, len(audiences) - 1 - keys[AUDIENCE], keys[AUDIENCE])
        return self.with_rows(times, keys, sums, audiences, age, now, blocks)

    def with_rows(
        self,
        times: Floats,
        keys: Keys,
        sums: Floats,
        audiences: NamedAudiences,
        age: float,
        now: float,
        blocks: Sequence[AudienceColumns] = (),
    ) -> "Cells":
        """In `keys`, a period is a place in `times`, and an audience one in `audiences` and then `blocks`."""
        known, old = self.audiences.extended(audiences, blocks), len(self.keys[PERIOD])
        periods, place_of_period, place_of_time = self.periods.covering(times, len(known.columns), now)
        keys, sums = np.concatenate([self.keys, keys], axis=1), np.concatenate([self.sums, sums], axis=1)
        keys[PERIOD, :old] = place_of_period[keys[PERIOD, :old]]
        keys[PERIOD, old:] = place_of_time[keys[PERIOD, old:]]
        keys[AUDIENCE, old:] += len(self.audiences.codes)
        if age != self.age:
            sums[:FADING, :old] *= 2.0 ** (self.age - age)
        return _regrouped(keys, sums, periods, known, age)

    def compacted(self, opens: Mask, importance: Mapping[str, float], most: int | None = None) -> "Cells":
        """Joins each period that `opens` none to the one before, and keeps to the limit on cells."""
        most = most or MOST_CELLS
        if opens.all() and len(self.keys[PERIOD]) <= most:
            return self
        (periods, place), keys = self.periods.joined(opens), self.keys.copy()
        keys[PERIOD] = place[keys[PERIOD]]
        cells = _regrouped(keys, self.sums, periods, self.audiences, self.age)
        columns = cells.audiences.columns
        for feature in sorted(range(len(columns)), key=lambda f: importance.get(columns[f].name, -1)):
            for share in (0.25, 0.5, 0.75):
                if (size := len(cells.keys[PERIOD])) <= most:
                    return cells
                cells = cells._forgetting(feature, cells.keys[PERIOD, int(share * size)])
        return cells

    def _forgetting(self, feature: int, last_period: int) -> "Cells":
        forgotten = self.periods.forgotten.copy()
        forgotten[: last_period + 1, feature] = True
        if (forgotten == self.periods.forgotten).all():
            return self
        periods = self.periods._replace(forgotten=forgotten)
        return _regrouped(self.keys.copy(), self.sums, periods, self.audiences, self.age)


def _regrouped(keys: Keys, sums: Floats, periods: Periods, audiences: Audiences, age: float) -> Cells:
    """Adds up the cells that have the same key, and drops those that were taken back. Overwrites `keys`."""
    if periods.forgotten.any():
        first, pair = distinct(keys[[PERIOD, AUDIENCE]])
        forgotten, codes = periods.forgotten[keys[PERIOD, first]], audiences.codes[keys[AUDIENCE, first]]
        audiences, place = audiences.distinct_among(np.where(forgotten, MISSING, codes))
        keys[AUDIENCE] = place[pair]
    elif audiences.columns:
        audiences, place = audiences.distinct_among(audiences.codes)
        keys[AUDIENCE] = place[keys[AUDIENCE]]
    else:
        audiences, keys[AUDIENCE] = Audiences([], np.zeros((1, 0))), 0
    first, cell = distinct(keys)
    sums = sum_by(cell, sums, len(first))
    kept = np.flatnonzero(sums[PLAIN_COUNT] > 0)
    kept = kept[np.argsort(keys[PERIOD, first[kept]].astype(np.uint16), kind="stable")]
    had_cells = np.bincount(keys[AUDIENCE, first], minlength=len(audiences.codes)) > 0
    keys, sums = keys.take(first[kept], axis=1), sums.take(kept, axis=1)
    # An audience goes with its last cell, so that a context which was erased is not stored again.
    stays = ~had_cells | (np.bincount(keys[AUDIENCE], minlength=len(had_cells)) > 0)
    if audiences.columns and not stays.all():
        blank = np.where(stays[:, None], audiences.codes, MISSING)
        audiences, place = audiences.distinct_among(blank)
        keys[AUDIENCE] = place[keys[AUDIENCE]]
    # After the clock has jumped, a lesson can be taken back with more weight than it has left.
    sums[:FADING] *= sums[COUNT] > 0
    used = np.bincount(keys[PERIOD], minlength=len(periods.start)) > 0
    if not used.all():
        periods = Periods(periods.start[used], periods.end[used], periods.forgotten[used])
        keys[PERIOD] = (np.cumsum(used) - 1)[keys[PERIOD]]
    return Cells(keys, sums, periods, audiences, age)


NO_CELLS = Cells(np.zeros((KEYS, 0), np.int32), np.zeros((SUMS, 0)), NO_PERIODS, NO_AUDIENCES, 0.0)
