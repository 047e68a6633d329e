"""One transaction's view of a session's counts. Under the session's lock, they are exact."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Protocol

from combandit.service.domain.decision import Decision
from combandit.service.domain.lifecycle import Rewards
from combandit.service.quotas.book import Count, QuotaBook
from combandit.service.quotas.meter import Meter
from combandit.service.quotas.prices import BASE, FORGIVEN, SIZE, START, STORED, USED, WHOLE
from combandit.service.store.quotas import UnitCounts

MOST_OWED = 5_000
"""In typical uses. A share that falls further behind is forgiven the rest, or it would take over for long."""
SCALE_MEMORY = 50
"""Decisions over which the unit of prices is averaged."""
SIZE_MEMORY = 10

Address = tuple[str | None, str]
"""A unit, or None for the whole session, and a counter's key."""


class Counts(Protocol):
    """Where the counts are kept. What was never counted is left out of an answer."""

    def shared(self, keys: set[str]) -> dict[str, Count]: ...

    def of_units(self, units: set[str]) -> dict[str, UnitCounts]: ...


class Ledger:
    """Reads each count once. `settle` then leaves what must be written in `changed` and `changed_units`."""

    def __init__(self, book: QuotaBook, source: Counts, now: float) -> None:
        self._book, self._source, self._now = book, source, now
        self._shared: dict[str, Count] = {}
        self._units: dict[str, UnitCounts] = {}
        self._periods = {meter: meter.period(now) for meter in book.meters}
        self._later: list[tuple[str | None, str, float, float]] = []
        """Rewards and voids: a unit, a counter, an amount, and the time in whose period it counts."""
        self.changed: dict[str, Count] = {}
        self.changed_units: dict[str, UnitCounts] = {}

    def prefetch(self, drafts: Iterable[Decision]) -> None:
        """Read in two queries all that these drafts may need."""
        wanted, units = set[str](), set()
        for draft in drafts:
            wanted.update(draft.charges or (), draft.scales or (), *(draft.reward_charges or {}).values())
            units.add(draft.unit)
        self._fetch(wanted, units)

    def _fetch(self, keys: set[str], units: set[str | None]) -> None:
        if keys := {key for key in keys if key not in self._shared and not self._is_per_unit(key)}:
            found = self._source.shared(keys)
            self._shared |= {key: found.get(key) or [0.0] * STORED for key in keys}
        if self._book.has_units and (named := {each for each in units if each and each not in self._units}):
            stored = self._source.of_units(named)
            self._units |= {unit: stored.get(unit) or UnitCounts() for unit in named}

    def _is_per_unit(self, key: str) -> bool:
        found = self._book.counter(key)
        return found is not None and found[0].per_unit

    def _count(self, meter: Meter, key: str, unit: str | None) -> Count | None:
        """The counter in its present period and plan. A visitor without a unit has none of their own."""
        if not meter.per_unit:
            count = self._shared[key]
        elif unit is None:
            return None
        else:
            count = self._units[unit].counts.setdefault(key, [])
            count += [0.0] * (STORED - len(count))
        period_start = self._periods[meter][0]
        plan_start = max(period_start, meter.record.changed)
        # A replica whose clock is behind counts in the later period that another has begun.
        if count[START] < plan_start:
            used = count[USED] if count[START] >= period_start else 0.0
            count[START], count[USED], count[BASE], count[FORGIVEN] = plan_start, used, used, 0.0
        return count

    def take(self, draft: Decision, taken: defaultdict[Address, float]) -> bool:
        """Whether a prefetched draft fits every `max` on top of what is `taken`. If so, add it to that."""
        wanted = []
        awaiting = [(key, 0.0) for links in (draft.reward_charges or {}).values() for key in links]
        for key, amount in (*(draft.charges or {}).items(), *awaiting):
            if (found := self._book.limited(key)) is None:
                continue
            meter, group = found
            if (count := self._count(meter, key, draft.unit)) is not None:
                address = draft.unit if meter.per_unit else None, key
                if meter.is_over(group, count[USED] + taken[address] + amount):
                    return False
                wanted.append((address, amount))
        for address, amount in wanted:
            taken[address] += amount
        return True

    def charge(self, decision: Decision) -> None:
        """Count a new decision, which was prefetched."""
        decision.charged = self._now
        for key, amount in (decision.charges or {}).items():
            self._add(decision.unit, key, amount, self._now)
        for key, scale in (decision.scales or {}).items():
            count = self.changed[key] = self._shared[key]
            count[BASE] = min(count[BASE] + 1, SCALE_MEMORY)
            count[USED] += (math.log(scale) - count[USED]) / count[BASE]

    def note_change(self, decision: Decision, rewards: Rewards, *, void: bool = False) -> None:
        """Call this before the decision changes. A difference in its rewards counts in the present period."""
        if void and not decision.void:
            for key, amount in (decision.charges or {}).items():
                self._later.append((decision.unit, key, -amount, decision.charged or decision.created))
        before = decision.rewards or {}
        for item, links in (decision.reward_charges or {}).items():
            if gain := (rewards.get(item) or 0.0) - (before.get(item) or 0.0):
                self._later += [(decision.unit, key, gain * each, self._now) for key, each in links.items()]

    def settle(self) -> bool:
        """Call this once, last. True if any count has changed."""
        if self._later:
            self._fetch({entry[1] for entry in self._later}, {entry[0] for entry in self._later})
            for entry in self._later:
                self._add(*entry)
        for held in self.changed_units.values():
            held.counts = {
                key: _brief(count) for key, count in held.counts.items() if self._lasts(key, count)
            }
        return bool(self.changed or self.changed_units)

    def _lasts(self, key: str, count: Count) -> bool:
        found = self._book.counter(key)
        return found is None or (count[START] >= self._periods[found[0]][0] and any(count[USED:]))

    def _add(self, unit: str | None, key: str, amount: float, time: float) -> None:
        meter, group = self._book.counter(key) or (None, None)
        if meter is None or (count := self._count(meter, key, unit)) is None:
            return
        if amount < 0 and meter.period(time)[1] <= count[START]:
            return  # It was counted in a period that is over.
        if meter.has_share and group != WHOLE and amount > 0:
            self._forgive(meter, count, unit)
        count[USED] = max(count[USED] + amount, 0.0)
        if time < meter.record.changed:
            count[BASE] = max(count[BASE] + amount, 0.0)
        if meter.of_rewards and amount > 0:
            count[SIZE] += (amount - count[SIZE]) / (SIZE_MEMORY if count[SIZE] else 1)
        if meter.per_unit and unit is not None:
            held = self.changed_units[unit] = self._units[unit]
            held.expires = max(held.expires, self._periods[meter][1])
        else:
            self.changed[key] = count

    def _forgive(self, meter: Meter, count: Count, unit: str | None) -> None:
        """Each charge of a share also charges its whole, so that count has been read."""
        whole, quota = self._count(meter, meter.whole_key, unit), meter.quota
        assert whole is not None
        total, own = whole[USED] - whole[BASE], count[USED] - count[BASE] + count[FORGIVEN]
        most = MOST_OWED * (whole[SIZE] or meter.typical)
        if quota.min_share and (owed := quota.min_share * total - own) > most:
            count[FORGIVEN] += owed - most
        elif quota.max_share is not None and (excess := own - quota.max_share * total) > most:
            count[FORGIVEN] -= excess - most


def _brief(count: Count) -> Count:
    """A unit's counts are stored without the zeros at their ends."""
    return count if any(count[BASE:]) else count[:BASE]
