"""When a session's next fit is due."""

import math

from combandit.service.learning.frame import Frame
from combandit.service.learning.memory import lessons
from combandit.service.learning.memory.cells import Cells
from combandit.service.learning.model.fit import Fit

AGE_OVER_SERVICE = 8
WORK_PER_ROUND = 30
"""How much of a fit each round pays for."""
WIDE_WORK_PER_ROUND = 300
AGE_OVER_WIDE_SERVICE = 3
FIXED_WORK = 3_000
"""A fit's fixed cost, in cells. Each cell takes about 0.2 µs."""
NARROW = 2_000
"""The work for so many items is taken to be in the fixed cost and the cells'."""
WORK_WAITED_FOR = 300_000
"""Up to this much, a choice waits for a fit that is long overdue, as after an import."""
OVERDUE = 3
RUSH_SECONDS = 1.0
"""While selects arrive together, a fit serves this long, unless the session has outgrown it."""
STALE_HALF_LIVES = 0.25
STALE_CATALOGUE = 60
"""Seconds for which a fit serves on after a change of items, if no lessons bring the next one sooner."""


class Schedule:
    """Its methods take the model's count of lessons, its age in half-lives, and the time."""

    def __init__(self) -> None:
        self.rushed_at = -math.inf
        """When several selects last arrived at once. Under such load, fits are made less often."""
        self.changed_at = math.inf
        """When the items first changed after the last fit was begun."""

    def start(self, cells: Cells, fit: Fit, frame: Frame, fitted_lessons: float, now: float) -> None:
        """A new fit serves from now on."""
        self.work = work_of(cells, fit)
        self._lessons, self._age, self._started = fitted_lessons, cells.age, now
        self._rounds = rounds_served(cells, fit, frame)
        self._outgrown_after = _rounds_in(cells, frame) / AGE_OVER_SERVICE

    @property
    def items_have_changed(self) -> bool:
        return self.changed_at < math.inf

    def is_due(self, count: float, age: float, now: float, patience: float = 1) -> bool:
        """With `patience`, whether the fit has served so many times as long as it should."""
        waited = count - self._lessons
        is_rush = self._started < self.rushed_at <= now < self._started + patience * RUSH_SECONDS
        if is_rush and waited < patience * self._outgrown_after:
            waited = 0
        return waited > patience * self._rounds or age - self._age > patience * STALE_HALF_LIVES

    def items_are_stale(self, now: float) -> bool:
        return now > self.changed_at + STALE_CATALOGUE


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


def rounds_served(cells: Cells, result: Fit, frame: Frame) -> float:
    """A fit serves until the session has grown by a share, or for as many rounds as pay for the next.

    In a large catalogue a fit costs much more and moves each item less, so the share may be larger.
    """
    rounds = _rounds_in(cells, frame)
    budget = WORK_PER_ROUND * (1 + 2 * (result.effects is not None))
    usual = min(rounds / AGE_OVER_SERVICE, work_of(cells, result) / budget)
    return float(max(usual, min(rounds / AGE_OVER_WIDE_SERVICE, _wide_work(result) / WIDE_WORK_PER_ROUND)))
