"""A fit as work that any thread may do, and how long its result serves."""

from collections.abc import Sequence
from typing import NamedTuple

from combandit.service.learning.actions.fitting import fit_actions
from combandit.service.learning.arrays import Floats
from combandit.service.learning.frame import Frame
from combandit.service.learning.memory import lessons
from combandit.service.learning.memory.actions import compacted_actions
from combandit.service.learning.memory.cells import Cells, NamedAudiences
from combandit.service.learning.model.fit import Fit, fit

FIXED_WORK = 3_000
"""A fit's fixed cost, in cells. Each cell takes about 0.2 µs."""
AGE_OVER_SERVICE = 8
WORK_PER_ROUND = 30
"""How much of a fit each round pays for."""
NARROW = 2_000
"""The work for so many items is taken to be in the fixed cost and the cells'."""
WIDE_WORK_PER_ROUND = 300
AGE_OVER_WIDE_SERVICE = 3


class Pending(NamedTuple):
    """A copy of a batch of lessons."""

    records: Floats
    audiences: NamedAudiences
    blocks: Sequence[lessons.AudienceColumns] = ()


class Snapshot(NamedTuple):
    """All that a session has learned at one moment. Any thread may work on it."""

    cells: Cells
    batches: Sequence[Pending]
    slots: list[str]
    age: float
    shift: float
    """By how much `age` is ahead of the session's own, after corrections of the clock."""
    now: float

    def merged(self) -> Cells:
        cells = self.cells
        for records, audiences, blocks in self.batches:
            cells = cells.with_records(records, audiences, self.age, self.now, blocks)
        return cells

    def stored(self) -> Cells:
        """As of the session's own age."""
        return self.merged()._replace(age=self.age - self.shift)

    def fitted(self, frame: Frame) -> tuple[Cells, Fit]:
        cells = self.merged()
        if frame.design is not None:
            return cells, fit_actions(cells, frame, frame.design, self.slots)
        return cells, fit(cells, frame, frame.places_of(self.slots))

    def compacted(self, frame: Frame) -> tuple[Cells, Fit]:
        cells, result = self.fitted(frame)
        if result.parts is not None:
            return compacted_actions(cells, result.opens, self.slots), result
        return cells.compacted(result.opens, result.effects.importance if result.effects else {}), result


def work_of(cells: Cells, result: Fit) -> float:
    """What the next fit will cost, in cells."""
    if result.parts is not None:
        return result.parts.work + 3 * len(cells.keys[0])
    seen = 0 if result.course is None else len(result.course.seen)
    terms = 1 + len(cells.audiences.columns) / 3
    return (
        FIXED_WORK * (1 + 2 * (result.effects is not None))
        + terms * len(cells.keys[0])
        + seen * len(cells.periods.start) / 15
        + _wide_work(result)
    )


def _wide_work(result: Fit) -> float:
    """What a large catalogue adds: a pass over its items, and a multiplier for each segment and item seen."""
    seen = 0 if result.course is None else len(result.course.seen)
    segments = 0 if result.effects is None else result.effects.segments
    return max(result.posterior.items.shape[1] - NARROW, 0) / 4 + 1.3 * segments * max(seen - NARROW, 0)


def _rounds_in(cells: Cells, frame: Frame) -> float:
    return float(cells.sums[lessons.COUNT].sum() / frame.m)


def rounds_to_outgrow(cells: Cells, frame: Frame) -> float:
    return _rounds_in(cells, frame) / AGE_OVER_SERVICE


def rounds_served(cells: Cells, result: Fit, frame: Frame) -> float:
    """A fit serves until the session has grown by a share, or for as many rounds as pay for the next.

    In a large catalogue a fit costs much more and moves each item less, so the share may be larger.
    """
    rounds = _rounds_in(cells, frame)
    budget = WORK_PER_ROUND * (1 + 2 * (result.effects is not None))
    usual = min(rounds / AGE_OVER_SERVICE, work_of(cells, result) / budget)
    return float(max(usual, min(rounds / AGE_OVER_WIDE_SERVICE, _wide_work(result) / WIDE_WORK_PER_ROUND)))
