"""Notices units that make far more of the traffic than a visitor does, such as a bot or a shared id.

The counts are this process's own, and are only a reason to sum a unit's rewards apart. The model then decides
from those sums whether to believe them.
"""

from collections.abc import Iterable
from zlib import crc32

from combandit.service.learning.memory.lessons import UNIT_GROUPS

HALVED_EVERY = 2_000
"""Visits. Older ones count for less, which also bounds the number of units that are remembered."""
FREQUENT = 20
REWARD_IN_VISITS = 9
"""A bot does its harm by rewards, so its second one makes it frequent."""
SHARED_VISITS = 30
SHARED_SHARE = 0.1


class FrequentUnits:
    def __init__(self) -> None:
        self._visits: dict[str, float] = {}
        self._rewards: dict[str, float] = {}
        self._all = 0

    def note_visit(self, unit: str) -> int:
        """Gives the group in which the unit's rewards are summed: 0, unless it is frequent."""
        if self._all >= 2 * HALVED_EVERY:
            self._all //= 2
            self._visits, self._rewards = _halved(self._visits), _halved(self._rewards)
        self._all += 1
        visits = self._visits[unit] = self._visits.get(unit, 0) + 1
        if visits + REWARD_IN_VISITS * self._rewards.get(unit, 0) < FREQUENT:
            return 0
        return _hash(unit)

    def note_reward(self, unit: str) -> None:
        if unit in self._visits:
            self._rewards[unit] = self._rewards.get(unit, 0) + 1

    def forget(self, units: Iterable[str]) -> None:
        for unit in units:
            self._visits.pop(unit, None)
            self._rewards.pop(unit, None)

    def has_returned(self, unit: str) -> bool:
        """Whether the unit had a recent visit before the one that was just noted."""
        return self._visits.get(unit, 0) > 1

    def is_shared(self, unit: str) -> bool:
        """Whether the unit comes so often that it must stand for many visitors."""
        return self._visits.get(unit, 0) >= max(SHARED_VISITS, SHARED_SHARE * self._all)

    @property
    def largest_share(self) -> float:
        """Of recent visits, by any one unit that is shared."""
        most = max(self._visits, key=self._visits.__getitem__, default="")
        return self._visits[most] / self._all if self.is_shared(most) else 0.0


def group_for_uncommon_reward(unit: str) -> int:
    """It lets the model tell a reward that recurs from one that a single unit repeats."""
    return UNIT_GROUPS + _hash(unit)


def _hash(unit: str) -> int:
    return 1 + crc32(unit.encode()) % UNIT_GROUPS


def _halved(counts: dict[str, float]) -> dict[str, float]:
    return {unit: count / 2 for unit, count in counts.items() if count >= 1}
