"""A fit as work that any thread may do."""

from collections.abc import Sequence
from typing import NamedTuple

from combandit.service.learning.actions.fitting import fit_actions
from combandit.service.learning.arrays import Floats
from combandit.service.learning.frame import Frame
from combandit.service.learning.memory import lessons
from combandit.service.learning.memory.actions import compacted_actions
from combandit.service.learning.memory.cells import Cells, NamedAudiences
from combandit.service.learning.model.fit import Fit, fit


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
