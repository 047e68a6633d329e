"""The model as lessons arrive. New rewards count at once for their own item; all else waits for a fit."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor, Future

import numpy as np

from combandit.service.learning.arrays import Floats, Indices
from combandit.service.learning.frame import Frame
from combandit.service.learning.memory import statistics
from combandit.service.learning.memory.cells import NO_CELLS, Cells
from combandit.service.learning.memory.lessons import SCORE_BIN, AnyLesson, Batch
from combandit.service.learning.memory.statistics import RecentRule, Statistics
from combandit.service.learning.model.fit import Fit
from combandit.service.learning.model.priors import with_stated
from combandit.service.learning.model.recent import Recent
from combandit.service.learning.model.refitting import Pending, Snapshot
from combandit.service.learning.model.schedule import OVERDUE, WORK_WAITED_FOR, Schedule

BACKGROUND_WORK = 15_000
"""From this much work, some 3 ms of it, the next fit is made in the background."""
MOST_RECORDS = 500_000
"""So many numbers of lessons may wait while no choice needs a fit."""
RECORDS_PER_CELL = 6
"""In a large model, so many may wait for each cell. Fits would otherwise take half of an import's time."""
MOST_UNTALLIED = 20_000
FADED_AT_ONCE = 8_000
FADING_STEP = 1e-4
"""Half-lives. With more items than `FADED_AT_ONCE`, the sums fade in such steps, and not at each choice."""


class OnlineModel:
    """With a `background`, a fit is made when a choice needs it, and a large one while the last serves on.

    Without one, fits are made as lessons are added. The same lessons then always lead to the same state.
    """

    def __init__(self, frame: Frame, background: Executor | None, *, eager: bool) -> None:
        """Unless it is `eager`, choices do not read the fit, and fits only keep the cells compact.

        It turns eager once it has lessons with scores, since every policy reads their worth from the fit.
        """
        self._frame, self._background, self._eager = frame, background, eager
        self._statistics = Statistics(len(frame.active))
        self._fading_step = FADING_STEP if len(frame.active) > FADED_AT_ONCE else 0.0
        self.lessons = 0.0
        """Grows with every lesson, as `Batch.lessons` does."""
        self._coming: Future[tuple[Cells, Fit, Floats]] | None = None
        self._schedule = Schedule()
        self.start_from(Snapshot(NO_CELLS, [], [""], 0.0, 0.0, 0.0))

    def start_from(self, snapshot: Snapshot) -> None:
        """Take over what was learned earlier. Call it before `add`."""
        self._slots = {name: number for number, name in enumerate(snapshot.slots)}
        self._now, self._age, self._shift = snapshot.now, snapshot.age, snapshot.shift
        self._batches, self._tallied, self._inexact = [Batch()], 0, False
        self.basis = snapshot
        """What the fit was made from."""
        cells, fit, totals = _fitted(snapshot, self._frame)
        self._eager |= bool(cells.keys[SCORE_BIN].any())
        self._statistics.table[:] = totals
        self._adopt(cells, fit, totals)

    def note_rush(self) -> None:
        """Several selects have arrived at once."""
        self._schedule.rushed_at = self._now

    def change_items(self, frame: Frame, items: Indices) -> None:
        """Go on with a frame of the same size, in which these items differ. None may have lost its prior.

        A stated prior counts at once. What an item's attributes say of its mean waits for the next fit.
        """
        if frame.priors is not self._frame.priors:
            with_stated(frame, self.fit.posterior)
        self._frame, self._schedule.changed_at = frame, min(self._schedule.changed_at, self._now)
        self.recent.refresh(self.fit.posterior, self._statistics, items)

    def fit_changed_items(self) -> bool:
        """Without a `background`: fit at once if items have changed since the last fit. True if they had."""
        if is_due := self._schedule.items_have_changed:
            self._refit()
        return is_due

    @property
    def statistics(self) -> Statistics:
        self._tally()
        if self._inexact:
            self._refit()
        return self._statistics

    @property
    def age(self) -> float:
        """The session's, in half-lives."""
        return self._age - self._shift

    @property
    def cells(self) -> int:
        return int(self._cells.keys.shape[1])

    @property
    def is_small(self) -> bool:
        """Whether a fit is quick enough to be made on the event loop."""
        return self._schedule.work + len(self._batches[-1].records) / 3 < BACKGROUND_WORK

    def advance(self, now: float, age: float) -> None:
        """Fade the sums so that a decision made `now`, at this `age` in half-lives, has weight 1."""
        self._now, age = now, age + self._shift
        if age > self._age + self._fading_step:
            self.statistics.fade(2.0 ** (self._age - age))
            self._age = age
        elif age < self._age - 1:
            # The clock was ahead and has been corrected. What has faded meanwhile stays faded.
            self._shift += self._age - age

    def add(self, lessons: Sequence[AnyLesson]) -> None:
        batch = self._batches[-1]
        before = batch.lessons
        # Another replica's clock may be ahead, but no lesson gets more than twice the weight of a new one.
        batch.add(lessons, self._slots, self.age + 1, self._shift)
        self.lessons += batch.lessons - before
        self._eager |= batch.has_scores
        if self._background is None or len(batch.records) - self._tallied > MOST_UNTALLIED:
            self._tally()
        # A fit is best made after rewards have come, and not while the newest decisions all wait for theirs.
        rewarded = batch.lessons - before > len(lessons) / 4
        # Taking a fit on tallies the waiting lessons again, so it must not wait for many more of them.
        if (fit := self.backlog) and (fit.done() or len(batch.records) > 2 * MOST_RECORDS):
            self._finish()
        if len(batch.records) > max(MOST_RECORDS, RECORDS_PER_CELL * self.cells) or (
            self._background is None and lessons and self._is_stale(1 if rewarded else OVERDUE)
        ):
            self._refit(for_choice=False)

    @property
    def backlog(self) -> Future[tuple[Cells, Fit, Floats]] | None:
        """A fit that an import should wait for. Otherwise `add` would soon have to."""
        return self._coming if len(self._batches[-1].records) > MOST_RECORDS else None

    def overdue_fit(self) -> Future[tuple[Cells, Fit, Floats]] | None:
        """A fit in the background for a choice to wait for. Otherwise `current` would make it at once."""
        if self._coming and self._coming.done():
            self._finish()
        if self._background is None or not self._is_urgent() or self.is_small:
            return None
        self._refit(for_choice=False)
        return self._coming

    def current(self) -> Fit:
        """The fit to choose by."""
        self._tally()
        if self._background is not None:
            if self._coming and self._coming.done():
                self._finish()
            if self._is_stale(1) or (self._eager and self._schedule.items_are_stale(self._now)):
                self._refit()
        return self.fit

    def snapshot(self, *, closing: bool = False) -> Snapshot:
        """Only a batch that may still grow is copied. None may if the last one is `closing`."""
        batches = []
        for each in self._batches:
            is_closed = each.records and (closing or each is not self._batches[-1])
            records = np.frombuffer(each.records) if is_closed else np.array(each.records)
            batches.append(Pending(records, list(each.audiences), [*each.audience_columns]))
        return Snapshot(self._cells, batches, list(self._slots), self._age, self._shift, self._now)

    def _is_stale(self, patience: float) -> bool:
        is_due = self._eager and self._schedule.is_due(self.lessons, self._age, self._now, patience)
        return is_due or self._inexact

    def _is_urgent(self) -> bool:
        return self._eager and self._schedule.work < WORK_WAITED_FOR and self._is_stale(OVERDUE)

    def _refit(self, *, for_choice: bool = True) -> None:
        urgent = for_choice and self._is_urgent()
        if self._coming and urgent:
            self._coming.cancel()  # It may be queued behind another session's.
            self._coming = None
        elif self._coming:
            if len(self._batches[-1].records) <= 2 * MOST_RECORDS and not self._coming.done():
                return
            self._finish()
        self._tally()
        at_once = urgent or self.is_small
        self.basis, self._inexact, self._schedule.changed_at = self.snapshot(closing=True), False, math.inf
        self._batches, self._tallied = [*self._batches, Batch()], 0
        if self._background is None or at_once:
            self._adopt(*_fitted(self.basis, self._frame))
        else:
            self._coming = self._background.submit(_fitted, self.basis, self._frame)

    def _finish(self) -> None:
        assert self._coming is not None
        coming, self._coming = self._coming, None
        cells, fit, totals = coming.result()
        if self._schedule.items_have_changed and self._frame.priors:
            with_stated(self._frame, fit.posterior)
        self._adopt(cells, fit, totals)

    def _adopt(self, cells: Cells, fit: Fit, totals: Floats) -> None:
        """The last batch holds the lessons that came too late for this fit."""
        self._tally()
        self._cells, self.fit, self._batches = cells, fit, self._batches[-1:]
        self._schedule.start(cells, fit, self._frame, self.lessons - self._batches[0].lessons, self._now)
        since = float(cells.periods.end[-1]) if fit.course else math.inf
        self._rule: RecentRule = (since, self._frame.last_status, fit.ceiling)
        self._slot_effects = fit.slot_effects[self._frame.places_of(list(self._slots))]
        table = self._statistics.table
        table[statistics.OBSERVATIONS] = 0  # Items may have been added while the fit was made.
        table[statistics.OBSERVATIONS, : totals.shape[1]] = totals[statistics.OBSERVATIONS]
        table[statistics.RECENT], self._tallied = 0, 0
        self._statistics.fade(2.0 ** (cells.age - self._age))
        self.counted = fit.posterior.counted(self._frame.active)
        self.recent = Recent(fit.posterior, self._statistics)
        self._tally(choices=False)

    def _tally(self, *, choices: bool = True) -> None:
        records = self._batches[-1].records
        if self._tallied < len(records):
            new, self._tallied = np.frombuffer(records)[np.newaxis, self._tallied :], len(records)
            exact = statistics.tally(
                self._statistics.table, new, self._age, self._slot_effects, self._rule, choices
            )
            self._inexact |= not exact
            if self._eager:
                self.recent.note(new[0])


def _fitted(snapshot: Snapshot, frame: Frame) -> tuple[Cells, Fit, Floats]:
    """With each item's totals, which take too long to add up on the event loop."""
    cells, fit = snapshot.compacted(frame)
    return cells, fit, statistics.totals(cells, len(frame.active))
