"""One transaction's view of a session's counts. Under the session's lock, they are exact."""

import math
from collections.abc import Iterable, Sequence
from typing import Protocol

from combandit.service.domain.decision import Decision
from combandit.service.domain.lifecycle import Rewards
from combandit.service.quotas.book import Count, QuotaBook
from combandit.service.quotas.claims import Claim, with_drafts
from combandit.service.quotas.meter import Meter, is_limited, key_of
from combandit.service.quotas.prices import BASE, FORGIVEN, MOST_OWED_AT_FIRST, SIZE, START, STORED, USED
from combandit.service.store.quotas import UnitCounts

MOST_OWED = 5_000
"""In typical uses. A share that falls further behind is forgiven the rest, or it would take over for long."""
SCALE_MEMORY = 50
"""Decisions over which the unit of prices is averaged."""
SIZE_MEMORY = 10

Taken = dict[str, float]
"""What the admitted drafts of one batch will add to the session's counters, by their keys."""


class Counts(Protocol):
    """Where the counts are kept. What was never counted is left out of an answer."""

    def shared(self, keys: set[str]) -> dict[str, Count]: ...

    def of_units(self, units: set[str]) -> dict[str, UnitCounts]: ...


class Ledger:
    """Reads each count once. `settle` then leaves what must be written in `changed` and `changed_units`."""

    def __init__(self, book: QuotaBook, source: Counts, now: float) -> None:
        self._book, self._source, self._now = book, source, now
        self._fetched: set[str] = set()
        self._shared: dict[str, Count] = {}
        self._units: dict[str, UnitCounts] = {}
        self._periods = {meter: meter.period(now) for meter in book.meters}
        self._later: list[tuple[str | None, str, float, float]] = []
        """Rewards and voids: a unit, a counter's key, an amount, and when the decision was counted."""
        self.changed: dict[str, Count] = {}
        self.changed_units: dict[str, UnitCounts] = {}

    def prefetch(self, drafts: Iterable[Decision]) -> None:
        """Read in two queries all that these drafts may need."""
        keys, units = set[str](), set()
        for draft in drafts:
            if claim := draft.claim:
                keys.update(
                    claim.scales, map(key_of, claim.shared), map(key_of, filter(is_limited, claim.awaited))
                )
                units.add(draft.unit)
        self._fetch(keys, units)

    def _fetch(self, keys: set[str], units: set[str | None]) -> None:
        if keys := keys - self._fetched:
            self._fetched |= keys
            for key, count in self._source.shared(keys).items():
                self._shared[key] = self._renewed(count, self._book.meter_of(key))
        if self._book.unit_meters and (named := {each for each in units if each and each not in self._units}):
            stored = self._source.of_units(named)
            self._units |= {unit: stored.get(unit) or UnitCounts({}) for unit in named}

    def _renewed(self, count: Count, meter: Meter | None) -> Count:
        """In its present period and plan. A replica whose clock is behind goes on in another's later one."""
        if meter is not None:
            period_start = self._periods[meter][0]
            if count[START] < (plan_start := max(period_start, meter.record.changed)):
                used = count[USED] if count[START] >= period_start else 0.0
                count[START], count[USED], count[BASE], count[FORGIVEN] = plan_start, used, used, 0.0
        return count

    def _count(self, key: str, meter: Meter | None) -> Count:
        """Of a counter that was fetched."""
        if (count := self._shared.get(key)) is None:
            count = self._shared[key] = self._renewed([0.0] * STORED, meter)
        return count

    def take(self, draft: Decision, taken: Taken, earlier: Sequence[Decision]) -> bool:
        """Whether a prefetched draft fits every `max` on top of what is `taken`. If so, add it to that.

        `earlier` are the batch's admitted drafts of the same unit.
        """
        claim: Claim = draft.claim
        shared, more = self._shared, Taken()
        for counter in filter(is_limited, claim.shared):
            more[key] = total = taken.get(key := counter.key, 0.0) + claim.shared[counter]
            if total + (shared[key][USED] if key in shared else 0.0) > counter.most:
                return False
        for counter in claim.awaited:
            if counter.key in shared and shared[counter.key][USED] > counter.most:
                return False
        # An allowance lets no draft pass a `max` all by itself, so a unit with no use needs no check.
        if (held := self._units.get(draft.unit or "")) and (held.tallies or earlier):
            own = with_drafts(held.tallies, earlier, self._now)
            for counter in (*claim.own, *claim.awaited):
                use = claim.own.get(counter, 0.0)
                if counter.meter.per_unit and counter.used(own, self._now) + use > counter.most:
                    return False
        taken |= more
        return True

    def charge(self, decision: Decision) -> None:
        """Count a new decision, which was prefetched."""
        claim: Claim = decision.claim
        decision.charged = self._now
        changed = self.changed
        for counter, amount in claim.shared.items():
            (changed.get(counter.key) or self._changing(counter.meter, counter.key))[USED] += amount
        if decision.unit is not None:
            meter, tally = None, {}
            for counter, amount in claim.own.items():
                if counter.meter is not meter:
                    tally = self._tally(meter := counter.meter, decision.unit)[1]
                tally[counter.key] = tally.get(counter.key, 0.0) + amount
        for key, scale in claim.scales.items():
            count = self.changed[key] = self._count(key, None)
            count[BASE] = min(count[BASE] + 1, SCALE_MEMORY)
            count[USED] += (math.log(scale) - count[USED]) / count[BASE]

    def _changing(self, meter: Meter, key: str) -> Count:
        if (count := self.changed.get(key)) is None:
            # Once in a commit is often enough to keep a debt near its limit.
            count = self.changed[key] = self._count(key, meter)
            if meter.has_share and key != meter.whole_key:
                self._forgive(meter, count)
        return count

    def _forgive(self, meter: Meter, count: Count) -> None:
        """Whatever adds to a share adds to its whole too, so that count has been fetched."""
        whole, quota = self._count(meter.whole_key, meter), meter.quota
        total, own = whole[USED] - whole[BASE], count[USED] - count[BASE] + count[FORGIVEN]
        is_new = quota.per and not own
        most = (MOST_OWED_AT_FIRST if is_new else MOST_OWED) * (whole[SIZE] or meter.typical)
        if quota.min_share and (owed := quota.min_share * total - own) > most:
            count[FORGIVEN] += owed - most
        elif quota.max_share is not None and (excess := own - quota.max_share * total) > most:
            count[FORGIVEN] -= excess - most

    def _tally(self, meter: Meter, unit: str) -> tuple[float, dict[str, float]]:
        """The unit's counts of this quota, about to be changed, and when their period began."""
        held = self.changed_units[unit] = self._units[unit]
        start, end = self._periods[meter]
        if held.expires < end:
            # The small delay rises with time, so the index of expiries grows at its end and not at random.
            held.expires = end + max(self._now - start, 0) / 1_000
        if meter.number not in held.tallies or held.tallies[meter.number][0] < start:
            held.tallies[meter.number] = start, {}
        return held.tallies[meter.number]

    def note_change(self, decision: Decision, rewards: Rewards, *, void: bool = False) -> None:
        """Call this before the decision changes. A difference in its rewards counts in the present period."""
        made = decision.charged or decision.created
        if void and not decision.void:
            for key, amount in (decision.charges or {}).items():
                self._later.append((decision.unit, key, -amount, made))
        before = decision.rewards or {}
        for item, links in (decision.reward_charges or {}).items():
            if gain := (rewards.get(item) or 0.0) - (before.get(item) or 0.0):
                self._later += [(decision.unit, key, gain * each, made) for key, each in links.items()]

    def settle(self) -> bool:
        """Call this once, last. True if any count has changed."""
        if self._later:
            self._fetch({entry[1] for entry in self._later}, {entry[0] for entry in self._later})
        for unit, key, amount, made in self._later:
            if (meter := self._book.meter_of(key)) is None:
                continue
            if not meter.per_unit:
                self._correct(meter, key, amount, made)
            elif unit is not None:
                start, tally = self._tally(meter, unit)
                used = tally.get(key, 0.0)
                tally[key] = used + _counted(meter, amount, used, is_over=meter.period(made)[1] <= start)
        return bool(self.changed or self.changed_units)

    def _correct(self, meter: Meter, key: str, amount: float, made: float) -> None:
        count = self._count(key, meter)
        amount = _counted(meter, amount, count[USED], is_over=meter.period(made)[1] <= count[START])
        if not amount:
            return
        self._changing(meter, key)[USED] += amount
        if not meter.of_rewards and made < meter.record.changed:
            count[BASE] = max(count[BASE] + amount, 0.0)
        if amount > 0:
            count[SIZE] += (amount - count[SIZE]) / (SIZE_MEMORY if count[SIZE] else 1)


def _counted(meter: Meter, amount: float, used: float, *, is_over: bool) -> float:
    """How much of a reward or a void to add to a count. `is_over` is of the period of its decision."""
    if meter.of_rewards and not is_over:
        # A refund may be reported before its sale, so the count may pass below 0 until both are in.
        return amount
    if not meter.of_rewards and is_over:
        return 0.0
    return max(amount, -max(used, 0.0))
