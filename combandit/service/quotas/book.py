"""A session's quotas in memory, to choose by. Only the store's counts decide what is admitted."""

import math
from collections.abc import Iterable, Sequence
from copy import copy

from combandit.service.domain.decision import Decision
from combandit.service.domain.quota import Quota, QuotaRecord, identities
from combandit.service.learning.arrays import Indices
from combandit.service.quotas.meter import Meter
from combandit.service.quotas.prices import HELD, STORED, USED, VERSION, WHOLE
from combandit.solvers import limits
from combandit.solvers.errors import InvalidProblem
from combandit.solvers.model.catalogue import Catalogue

Count = list[float]
"""The stored columns of one counter."""
Counter = tuple[Meter, int | None]
"""A quota, and one of its groups. That is None if no item is in the group any more."""
_Links = list[tuple[str, float]]

SPREAD, REWARD = "0:spread", "0:reward"
"""Two counters hold running means of logarithms: of the spread of weights, and of an item's reward.

They give prices their unit. They are stored so that a price is the same for every visitor and replica.
"""
_MOST_CACHED = 20_000


class QuotaBook:
    """Built in any thread, then changed on the event loop only."""

    def __init__(
        self, quotas: Sequence[Quota], records: dict[str, QuotaRecord], catalogue: Catalogue
    ) -> None:
        self.version = -1
        """Memory includes every commit up to this one."""
        self.scales: dict[str, float] = {}
        self._unplaced: dict[str, tuple[int, Count]] = {}
        """The counts of groups that no item is in now."""
        numbered = enumerate(zip(quotas, identities(quotas), strict=True), 1)
        self._arrange(Meter(quota, place, records[name], catalogue) for place, (quota, name) in numbered)

    def changed(self, catalogue: Catalogue, items: Indices) -> "QuotaBook":
        """After a change of these rising items. Commits made meanwhile are fetched as any others are."""
        book = copy(self)
        book._unplaced = self._unplaced.copy()
        book._arrange(meter.changed(catalogue, items) for meter in self.meters)
        return book

    def _arrange(self, meters: Iterable[Meter]) -> None:
        self.meters: list[Meter] = []
        entries = 0
        for meter in meters:
            self.meters.append(meter)
            if (entries := entries + max(len(meter.item), len(meter.limits))) > limits.COEFFICIENTS:
                raise InvalidProblem(
                    f"{meter.label} passes the limit of {limits.COEFFICIENTS:,} items in all quotas together"
                )
        self._by_number = {str(meter.record.number): meter for meter in self.meters}
        self.has_units = any(meter.per_unit for meter in self.meters)
        self._counters: dict[str, Counter] = {}
        self._links: dict[int, tuple[_Links, dict[str, float]]] = {}

    def counter(self, key: str) -> Counter | None:
        """None if the session no longer has its quota."""
        if (found := self._counters.get(key)) is None:
            if (meter := self._by_number.get(key.partition(":")[0])) is None:
                return None
            if len(self._counters) >= _MOST_CACHED:
                self._counters.clear()
            found = self._counters[key] = meter, meter.group_of(key)
        return found

    def limited(self, key: str) -> tuple[Meter, int] | None:
        """The counter, if it has a `max`."""
        meter, group = self.counter(key) or (None, None)
        return (meter, group) if meter and meter.has_max and group is not None and group != WHOLE else None

    def charges_of(self, items: Iterable[int]) -> tuple[dict[str, float], dict[int, dict[str, float]]]:
        """What choosing these items adds to each counter; and by item, what a reward of 1 will add."""
        charges: dict[str, float] = {}
        by_reward = {}
        for item in items:
            of_choice, of_reward = self._links.get(item) or self._link(item)
            for key, amount in of_choice:
                charges[key] = charges.get(key, 0.0) + amount
            if of_reward:
                by_reward[item] = of_reward
        return charges, by_reward

    def _link(self, item: int) -> tuple[_Links, dict[str, float]]:
        of_choice: _Links = []
        of_reward: _Links = []
        for meter in self.meters:
            links = [(meter.key(group), amount) for group, amount in meter.entries_of(item)]
            (of_reward if meter.of_rewards else of_choice).extend(links)
        if len(self._links) >= _MOST_CACHED:
            self._links.clear()
        found = self._links[item] = of_choice, dict(of_reward)
        return found

    def used(self, meter: Meter, group: int, own: Sequence[float], now: float) -> float:
        """With the drafts that are held. `own` is the unit's count, if it has one."""
        if meter.per_unit:
            return meter.used(own, now)
        count = meter.counts[group].tolist()
        return meter.used(count, now) + float(count[HELD])

    def has_left(self, items: Iterable[int], own: dict[str, Count], now: float) -> bool:
        """Whether reported rewards have taken one of these items out. `own` are the unit's counts."""
        for key in {key for links in self.charges_of(items)[1].values() for key in links}:
            if found := self.limited(key):
                meter, group = found
                if meter.is_over(group, self.used(meter, group, own.get(key, ()), now)):
                    return True
        return False

    def hold(self, drafts: Iterable[Decision], sign: int) -> None:
        """Count drafts until their commit ends, so that the selects of a batch see one another."""
        for draft in drafts:
            for key, amount in (draft.charges or {}).items():
                meter, group = self.counter(key) or (None, None)
                if meter and group is not None and not meter.per_unit:
                    held = meter.counts.item(group, HELD) + sign * amount
                    # Fractions that are added and taken back must leave no trace.
                    meter.counts[group, HELD] = held if held > 1e-9 * amount else 0.0

    def learn(self, key: str, version: int, count: Count) -> None:
        """Take a counter as that commit left it, unless memory has a later state."""
        if key in (SPREAD, REWARD):
            self.scales[key] = math.exp(count[USED])
        elif found := self.counter(key):
            meter, group = found
            if group is None:
                self._unplaced[key] = version, count
            elif version >= meter.counts.item(group, VERSION):
                meter.counts[group, : STORED + 1] = (*count, version)

    def learn_own(self, version: int, counts: dict[str, Count]) -> None:
        for key, count in counts.items():
            self.learn(key, version, count)
        if version == self.version + 1:
            self.version = version

    def place_returning_groups(self) -> None:
        """A change of items may bring back a group that was counted before."""
        unplaced, self._unplaced = self._unplaced, {}
        for key, (version, count) in unplaced.items():
            self.learn(key, version, count)
