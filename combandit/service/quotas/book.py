"""A session's quotas in memory, to choose by. Only the store's counts decide what is admitted."""

import math
from collections.abc import Iterable, Sequence
from copy import copy

from combandit.service.domain.decision import Decision
from combandit.service.domain.quota import Quota, QuotaRecord, identities
from combandit.service.learning.arrays import Indices
from combandit.service.quotas.claims import Claims
from combandit.service.quotas.meter import Meter
from combandit.service.quotas.prices import STORED, USED, VERSION
from combandit.service.store.quotas import Tallies
from combandit.solvers import limits
from combandit.solvers.errors import InvalidProblem
from combandit.solvers.model.catalogue import Catalogue
from combandit.solvers.query import NO_ITEMS

Count = list[float]
"""The stored columns of one counter."""

SPREAD, REWARD = "0:spread", "0:reward"
"""Two counters hold running means of logarithms: of the spread of weights, and of an item's reward.

They give prices their unit. They are stored so that a price is the same for every visitor and replica.
"""
_SERVED_BITS = 2**20
_LARGEST_LOG = 100.0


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
        self.closed_lately: Indices = NO_ITEMS
        """The items that had no room when a select last looked at all of them."""
        self._served = bytearray(_SERVED_BITS // 8)
        """A bit for the hash of each unit that this process has served."""
        if not records.keys() >= set(names := identities(quotas)):
            raise InvalidProblem("the session's quotas do not match its records of them")
        numbered = enumerate(zip(quotas, names, strict=True), 1)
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
        self._by_number = {meter.number: meter for meter in self.meters}
        self.shared_meters = [meter for meter in self.meters if not meter.per_unit]
        self.unit_meters = [meter for meter in self.meters if meter.per_unit]
        self.has_prices = any(meter.priced for meter in self.meters)
        self._reads_every_unit = any(
            each.priced or each.of_rewards or not each.per_id for each in self.unit_meters
        )
        self.claims = Claims(self.meters)

    def meter_of(self, key: str) -> Meter | None:
        """None if the session no longer has the counter's quota."""
        return self._by_number.get(key.partition(":")[0])

    def note_unit(self, unit: str) -> bool:
        """Note a visit. False if the unit's tallies are most likely not worth reading before the draw.

        A unit that is new here has seldom reached a cap elsewhere. If it has, its draft is refused.
        """
        byte, bit = divmod(hash(unit) % _SERVED_BITS, 8)
        was_served = self._served[byte] >> bit & 1
        self._served[byte] |= 1 << bit
        return bool(was_served or self._reads_every_unit)

    def has_left(self, items: Sequence[int], own: Tallies, now: float) -> bool:
        """Whether reported rewards have taken one of these items out. `own` are the unit's tallies."""
        return any(counter.used(own, now) > counter.most for counter in self.claims.of(items).awaited)

    @staticmethod
    def hold(drafts: Iterable[Decision], sign: int) -> None:
        """Count drafts until their commit ends, so that the selects of a batch see one another."""
        for draft in drafts:
            uses = draft.claim.shared.items() if draft.claim else ()
            if sign > 0:
                for counter, amount in uses:
                    counter.cells[counter.held_at] += amount
                continue
            for counter, amount in uses:
                held = counter.cells[counter.held_at] - amount
                # Fractions that are added and taken back must leave no trace.
                counter.cells[counter.held_at] = held if held > 1e-9 * amount else 0.0

    def learn(self, key: str, version: int, count: Count) -> None:
        """Take a counter as that commit left it, unless memory has a later state."""
        if key in (SPREAD, REWARD):
            self.scales[key] = math.exp(min(count[USED], _LARGEST_LOG))
        elif meter := self.meter_of(key):
            if (group := meter.group_of(key)) is None:
                self._unplaced[key] = version, count
            elif version >= meter.counts.item(group, VERSION):
                meter.counts[group, : STORED + 1] = (*count, version)

    def learn_own(self, version: int, counts: dict[str, Count]) -> None:
        for key, count in counts.items():
            self.learn(key, version, count)
        if version == self.version + 1:
            self.version = version

    def unplaced_counts(self, meter: Meter) -> list[Count]:
        """Of the quota's groups that this revision does not know."""
        return [count for key, (_, count) in list(self._unplaced.items()) if self.meter_of(key) is meter]

    def place_returning_groups(self) -> None:
        """A change of items may bring back a group that was counted before."""
        unplaced, self._unplaced = self._unplaced, {}
        for key, (version, count) in unplaced.items():
            self.learn(key, version, count)
