"""Whether a row that an earlier file had is surely the same event."""

import math
from dataclasses import dataclass

from combandit.service.imports.rewards import Row

_EITHER_READING = (
    "set `cumulative` if the file repeats earlier ones, give it a new `label` if all its rows are new, "
    "or add a column of times or event ids"
)


@dataclass(frozen=True)
class Repeats:
    """How one file's rows are compared with earlier ones."""

    cumulative: bool
    summed: bool
    """Whether the rows are rewards under `combine: sum`, where a second event is more than the first."""

    def doubt(self, row: Row, earlier_reward: float, earlier_decision: str | None) -> str | None:
        """Why the row cannot be taken for a repeat. Its `decision` is the one that it would go to if new."""
        if row.event and earlier_reward != row.reward and not math.isnan(earlier_reward):
            advice = "undo that import if this row corrects it, or give the file a new `label` if both count"
            return f"an earlier file gave this event id the reward {earlier_reward:.15g}; {advice}"
        if row.event or row.latest is not None or self.cumulative:
            return None
        if row.unit and (row.decision or "") > (earlier_decision or ""):
            return f"an earlier file had this row, but the unit was shown the item again; {_EITHER_READING}"
        if self.summed and row.reward:
            return f"an earlier file had this row, so it may be that event or a second one; {_EITHER_READING}"
        return None
