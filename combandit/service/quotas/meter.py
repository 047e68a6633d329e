"""One quota over one revision of the catalogue: which items it counts, and a copy of its counts."""

import math
from bisect import bisect_left
from copy import copy
from functools import cached_property
from hashlib import blake2b
from operator import attrgetter
from typing import Any

import numpy as np
from pydantic_core import to_json

from combandit.service.domain.quota import Quota, QuotaRecord
from combandit.service.learning.arrays import Floats, Indices
from combandit.service.quotas.prices import (
    COLUMNS,
    HELD,
    MOST_OWED_AT_FIRST,
    ROUNDING,
    START,
    USED,
    WHOLE,
    Terms,
)
from combandit.service.store.quotas import Tallies
from combandit.solvers.errors import InvalidProblem
from combandit.solvers.model.catalogue import Catalogue
from combandit.solvers.model.scope import Counted, count_items
from combandit.solvers.spec import Value

_LONGEST_KEY = 40
_SKIP_ADVICE = '; give it one, or set `missing: "skip"` to leave out the items without'


class Meter:
    """A group is what `per` repeats the quota for. Under `per: "id"` its number is the item's position.

    Each group has a counter, whose key names it in the store and in decisions.
    """

    def __init__(self, quota: Quota, place: int, record: QuotaRecord, catalogue: Catalogue) -> None:
        """`place` is the quota's in the document, from 1."""
        self.quota, self.record, self.number = quota, record, str(record.number)
        self.name = quota.name or f"quota {place}"
        self.label = quota.label(place)
        self.per_unit, self.of_rewards = quota.per_unit, quota.counts == "rewards"
        self.has_share, self.has_max = quota.has_share, quota.max is not None
        self.until = math.inf if quota.until is None else quota.until.timestamp()
        self.has_goal = bool(quota.has_share or quota.min)
        self.priced = self.has_goal or quota.until is not None
        """A `max` with no time to last until has no plan, and so no price."""
        self.per_id = catalogue.means_id(quota.per or "")
        self._scope = quota.model_copy(update={"per": None}) if self.per_id else quota
        self._measure(count_items(self._scope, catalogue, self.label), catalogue)
        self._keep_counts(self._new_counts())
        self.whole_key = self.key(WHOLE)

    def changed(self, catalogue: Catalogue, items: Indices) -> "Meter":
        """After a change of these rising items. The two meters share their counts where they can."""
        meter = copy(self)
        meter._measure(self._counted.changed(self._scope, catalogue, items, self.label), catalogue)
        counts = self.counts
        # Two changes of one revision may give one number to different values. Positions are always alike.
        if len(meter.limits) > (len(counts) - 1 if self.per_id else len(self.limits)):
            vars(meter).pop("_groups", None)
            counts = meter._new_counts()
            if not self.per_unit:
                counts[: len(self.limits), :HELD] = self.counts[: len(self.limits), :HELD]
                counts[WHOLE, :HELD] = self.counts[WHOLE, :HELD]
        meter._keep_counts(counts)
        return meter

    def _keep_counts(self, counts: Floats) -> None:
        self.counts, self.cells = counts, _view(counts.reshape(-1))
        self._counters: dict[int, Counter] = {}

    def _measure(self, counted: Counted, catalogue: Catalogue) -> None:
        self._counted, self._catalogue = counted, catalogue
        self.item, self.amount = counted.item, counted.amount
        self.group = counted.item if self.per_id else counted.group
        if len(negative := self.item[self.amount < 0]):
            raise InvalidProblem(
                f"{self.label} adds {self.quota.sum!r}, which is negative for item "
                f"{catalogue.ids[negative[0]]!r}; a quota only counts up"
            )
        self.typical = float(self.amount.sum()) / max(int(np.count_nonzero(self.amount)), 1) or 1.0
        groups = len(catalogue) if self.per_id else 1 if counted.values is None else len(counted.values)
        self.limits = self._limits(groups, catalogue)
        self.safe_use = float(self.limits.min(initial=math.inf) - self.amount.max(initial=1))
        """A group that has used less than this has room for any one item."""
        self._entries = _view(self.item), _view(self.group), _view(self.amount)
        self._moves = bool(self.quota.period or self.quota.until)
        self._last_terms = self.record.changed, self._terms_at(self.record.changed)

    def _limits(self, groups: int, catalogue: Catalogue) -> Floats:
        """A group whose items differ in the attribute gets the smallest, so that none is exceeded."""
        bound = self.quota.max
        if not isinstance(bound, str):
            return np.full(groups, math.inf if bound is None else bound)
        stated, limits = self.stated_limits(), np.full(groups, math.inf)
        if len(faulty := self.item[np.isnan(stated)]):
            if np.isnan(catalogue.numbers(bound)).all():
                raise InvalidProblem(
                    f"{self.label} takes its `max` from the attribute {bound!r}, and the items have no "
                    "number there; check its spelling, or send a fixed `max` as a number, without quotes"
                )
            raise InvalidProblem(
                f"{self.label} takes its `max` from the attribute {bound!r}, and item "
                f"{catalogue.ids[faulty[0]]!r} has no number there{_SKIP_ADVICE}"
            )
        np.minimum.at(limits, self.group, np.maximum(stated, 0))
        return limits

    def stated_limits(self) -> Floats:
        """For a `max` that names an attribute: its value for each entry."""
        return self._catalogue.numbers(str(self.quota.max))[self.item]

    def _new_counts(self) -> Floats:
        """The last row is the `WHOLE`. Under `per: "id"` there are rows to spare for new items."""
        spare = len(self.limits) // 16 + 16 if self.per_id else 0
        return np.zeros((len(self.limits) + spare + 1, COLUMNS))

    def value(self, group: int) -> Value | None:
        """The group's value of `per`."""
        if self.per_id:
            return self._catalogue.ids[group]
        return None if self._counted.values is None else self._counted.values[group]

    def key(self, group: int) -> str:
        """Stored, so its forms must not change."""
        if group == WHOLE:
            name = "*"
        elif self.per_id:
            name = f"#{group}"
        else:
            name = _name_of(self.value(group))
        return f"{self.number}:{name}"

    def group_of(self, key: str) -> int | None:
        """None if this revision has no such group."""
        name = key.partition(":")[2]
        if name == "*":
            return WHOLE
        if not self.per_id:
            return self._groups.get(key)
        return int(name[1:]) if name[:1] == "#" and int(name[1:]) < len(self.limits) else None

    @cached_property
    def _groups(self) -> dict[str, int]:
        return {self.key(group): group for group in range(len(self.limits))}

    def uses_of(self, item: int) -> list[tuple["Counter", float]]:
        """The counters that the item adds to, each with its amount. A plain count of all is left out."""
        items, groups, amounts = self._entries
        found, entry = [], bisect_left(items, item)
        while entry < len(items) and items[entry] == item:
            found.append((self.counter(groups[entry]), amounts[entry]))
            entry += 1
        if self.has_share and (self.quota.sum or self.of_rewards):
            found.append((self.counter(WHOLE), self.whole_amounts(item).item()))
        return found

    def counter(self, group: int) -> "Counter":
        """Items that share a group get one object, so that their amounts add up in a claim."""
        if self.per_id and group != WHOLE:
            return Counter(self, group)
        return self._counters.get(group) or self._counters.setdefault(group, Counter(self, group))

    def whole_amounts(self, items: Indices | int) -> Floats:
        """What items add to the whole that a share is of, whether or not they are in the quota."""
        if not self.quota.sum:
            return np.ones_like(items, float)
        return np.asarray(np.fmax(self._catalogue.numbers(self.quota.sum)[items], 0))

    def period(self, now: float) -> tuple[float, float]:
        """When it starts and ends. One period's end is exactly the next one's start."""
        made, length = self.record.made, self.quota.period
        if length is None:
            return made, math.inf
        number = max((now - made) // length, 0)
        return made + number * length, made + (number + 1) * length

    def tally(self, own: Tallies, now: float) -> dict[str, float]:
        """What a unit has used in the present period, by the counters' keys."""
        start, used = own.get(self.number) or (-math.inf, {})
        return used if start >= self.period(now)[0] else {}

    def has_plan_for_min(self, now: float) -> bool:
        return bool(self.quota.min and (self.quota.until or self.quota.period) and now < self.until)

    def terms(self, now: float) -> Terms:
        instant, terms = self._last_terms
        if self._moves and now != instant:
            self._last_terms = now, (terms := self._terms_at(now))
        return terms

    def _terms_at(self, now: float) -> Terms:
        """After `until` a quota keeps its limits, and drops its pacing and its goals to reach."""
        quota, (period_start, period_end) = self.quota, self.period(now)
        # A unit's tallies do not record a change of terms, so its plan runs from the start of the period.
        start, progress = period_start if self.per_unit else max(period_start, self.record.changed), math.nan
        least = min_share = math.nan
        if now < self.until:
            end = min(self.until, period_end)
            if start < end < math.inf:
                progress = max(now - start, 0.0) / (end - start)
            least, min_share = quota.min or math.nan, quota.min_share or math.nan
        return (
            period_start,
            start,
            progress if self.has_max and quota.until else math.nan,
            # A unit may never come again, so its `min` cannot wait.
            1.0 if self.per_unit or math.isnan(progress) else progress,
            least,
            min_share,
            math.nan if quota.max_share is None else quota.max_share,
            self.typical,
            MOST_OWED_AT_FIRST if quota.per else math.nan,
        )


class Counter:
    """One group of one quota. A select touches a dozen of these, so each keeps what it needs at hand."""

    __slots__ = ("cells", "group", "held_at", "is_limited", "key", "meter", "most")

    def __init__(self, meter: Meter, group: int) -> None:
        self.meter, self.group, self.key = meter, group, meter.key(group)
        self.cells, self.held_at = meter.cells, group * COLUMNS + HELD
        limit = math.inf if group == WHOLE else meter.limits.item(group)
        # Rewards are not known at the choice, so an item leaves when they have reached the limit.
        self.most = math.nextafter(limit / ROUNDING, -1) if meter.of_rewards else limit * ROUNDING
        """No action is chosen if the use, with that action's own, would be above this."""
        self.is_limited = limit < math.inf

    def used(self, own: Tallies, now: float) -> float:
        """In memory, with the drafts that are held; or in the unit's `own` tallies."""
        if self.meter.per_unit:
            return self.meter.tally(own, now).get(self.key, 0.0)
        cells, row = self.cells, self.held_at - HELD
        is_current = cells[row + START] >= self.meter.period(now)[0]
        return float(cells[row + HELD] + (cells[row + USED] if is_current else 0.0))


key_of, is_limited = attrgetter("key"), attrgetter("is_limited")
"""With `map` and `filter`, these go through a claim's counters several times as fast as a loop does."""


def _view(array: Floats | Indices) -> "memoryview[Any]":
    """For single numbers, this is several times quicker than the array."""
    return array.data


def _name_of(value: Value | None) -> str:
    if value is None:
        return ""
    text = to_json(int(value) if isinstance(value, float) and value.is_integer() else value)
    return text.decode() if len(text) <= _LONGEST_KEY else f"~{blake2b(text, digest_size=12).hexdigest()}"
