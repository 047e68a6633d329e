"""Each quota's use, pace and price, and the notice for one that cannot be met."""

import asyncio
import math

import numpy as np

from combandit.service.learning.arrays import Floats, Indices
from combandit.service.messages.fields import instant
from combandit.service.messages.quotas import QuotaGroup, QuotaList, QuotaQuery, QuotaStanding, QuotaState
from combandit.service.messages.sessions import Notice
from combandit.service.quotas.book import REWARD, SPREAD, QuotaBook
from combandit.service.quotas.meter import Meter
from combandit.service.quotas.prices import COLUMNS, MOST_PRESSURE, ROUNDING, STORED, WHOLE, standings

_STATES: tuple[QuotaState, ...] = ("ok", "exhausted", "unmet")
_OK, _EXHAUSTED, _UNMET = range(3)
_FEW = 10
_NO_LIMITS = np.zeros(0)


async def quota_list(book: QuotaBook | None, now: float, query: QuotaQuery) -> QuotaList:
    if book is None:
        return QuotaList(quotas=[])
    views = (_Standing(book, meter, now).view(query.offset, query.limit) for meter in book.meters)
    return QuotaList(quotas=await asyncio.to_thread(list, views))


async def quota_notices(book: QuotaBook | None, now: float) -> list[Notice]:
    if book is None:
        return []
    found = (_Standing(book, meter, now).notice() for meter in book.meters if meter.has_goal)
    return await asyncio.to_thread(list, filter(None, found))


class _Standing:
    """Arrays have an entry for each group that has items. A quota without `per` always has its one."""

    def __init__(self, book: QuotaBook, meter: Meter, now: float) -> None:
        self._book, self._meter, self._now, quota = book, meter, now, meter.quota
        smallest = np.full(len(meter.limits), math.inf)
        np.minimum.at(smallest, meter.group, meter.amount)
        self._groups: Indices = np.flatnonzero(np.isfinite(smallest) | (not quota.per))
        self._empty = np.isinf(smallest[self._groups])
        terms = meter.terms(now)
        self._since, progress = terms[1], terms[2]
        table = self._table = standings(meter.limits, meter.counts, terms)
        self._whole = float(table[0, WHOLE] - table[1, WHOLE])
        self._used, self._base, self._down, self._up, price = table[:, self._groups]
        self._limits = meter.limits[self._groups]
        unit = book.scales.get(SPREAD, 0.0) / (book.scales.get(REWARD, 1.0) if meter.of_rewards else 1.0)
        self._price = price * unit + 0.0
        self._plan_for_min = self._plan(quota.min or 0, terms[3] if meter.has_plan_for_min(now) else math.nan)
        self._planned = self._plan_for_min if math.isnan(progress) else self._plan(self._limits, progress)
        if meter.of_rewards:
            self._exhausted = self._used * ROUNDING >= self._limits
        else:
            self._exhausted = ~self._empty & (self._used + smallest[self._groups] > self._limits * ROUNDING)
        self._states = np.where(self._unmet(), _UNMET, np.where(self._exhausted, _EXHAUSTED, _OK))
        if meter.per_unit:
            self._states[:] = _OK

    def _plan(self, total: Floats | float, progress: float) -> Floats:
        return np.asarray(self._base + np.maximum(total - self._base, 0) * progress)

    def _unmet(self) -> Floats:
        """The groups that are behind a goal, and that no price can help."""
        meter, quota, own = self._meter, self._meter.quota, self._used - self._base
        below_min = self._used * ROUNDING < (quota.min or 0)
        below_share = own * ROUNDING < (quota.min_share or 0) * self._whole
        stuck = self._exhausted | self._empty
        # The first few uses of a small share can reach the highest price, and mean nothing yet.
        margin = _FEW * meter.typical
        far_below = (quota.min_share or 0) * self._whole - own > margin
        far_above = own - (math.inf if quota.max_share is None else quota.max_share * self._whole) > margin
        far_behind = self._plan_for_min - self._used > min(margin, (quota.min or 0) / _FEW)
        spent = self._up >= MOST_PRESSURE
        # A `min` without a deadline has the highest price from the start, so there that says nothing.
        late = self._now >= meter.until or (meter.has_plan_for_min(self._now) & spent & far_behind)
        unmet = below_min & (stuck | late) | far_above & (self._down >= MOST_PRESSURE)
        if self._now < meter.until:
            unmet |= below_share & stuck | far_below & spent
        return np.asarray(unmet)

    def notice(self) -> Notice | None:
        meter, quota = self._meter, self._meter.quota
        if not len(unmet := np.flatnonzero(self._states == _UNMET)):
            return None
        first, which = int(unmet[0]), ""
        if quota.per:
            others = f" and {len(unmet) - 1:,} more" if len(unmet) > 1 else ""
            which = f" for {meter.value(int(self._groups[first]))!r}{others}"
        standing = f"It has counted {self._used[first]:,.15g}"
        if (share := self._share(self._used[first] - self._base[first])) is not None:
            standing += f", a share of {share:.1%}"
        if self._now >= meter.until and self._used[first] < (quota.min or 0):
            cause = "its `until` has passed"
        elif self._empty[first]:
            cause = "none of its items is in play"
        elif self._exhausted[first]:
            cause = "its `max` is used up"
        else:
            cause = "the highest price does not help. Check the traffic, the rules and what requests allow"
        label = meter.label[0].upper() + meter.label[1:]
        return Notice(code="quota_unmet", detail=f"{label} cannot be met{which}. {standing}, and {cause}.")

    def _share(self, own: float) -> float | None:
        return float(own / self._whole) if self._meter.has_share and self._whole > 0 else None

    def _use(self, among: Indices, former: float = 0.0, former_base: float = 0.0) -> dict[str, float | None]:
        """The amounts of these groups, taken together with what `former` ones have used."""
        used, limit, planned = (
            float(each[among].sum()) + former for each in (self._used, self._limits, self._planned)
        )
        if self._meter.per_unit:
            stated = self._meter.quota.max
            unknown = dict.fromkeys(("used", "share", "planned", "pace", "price"))
            return unknown | {"max": stated if isinstance(stated, float) else None}
        prices = self._price[among]
        is_paced = len(among) > 0 and math.isfinite(planned)
        return {
            "used": used,
            "max": limit if self._meter.has_max and math.isfinite(limit) else None,
            "share": self._share(used - float(self._base[among].sum()) - former_base),
            "planned": planned if is_paced else None,
            "pace": used / planned if is_paced and planned > 0 else None,
            "price": float(prices[np.abs(prices).argmax()]) if len(among) else 0.0,
        }

    def _of_former_groups(self) -> tuple[float, float]:
        """The use and base of the groups whose items have all left. They still count for the quota."""
        counts = self._book.unplaced_counts(self._meter)
        rows = np.zeros((len(counts), COLUMNS))
        rows[:, :STORED] = np.reshape(counts, (-1, STORED))
        unplaced = standings(_NO_LIMITS, rows, self._meter.terms(self._now))[:2]
        emptied = np.delete(self._table[:2, :WHOLE], self._groups, axis=1)
        used, base = (emptied.sum(axis=1) + unplaced.sum(axis=1)).tolist()
        return used, base

    def view(self, offset: int, limit: int) -> QuotaStanding:
        meter, quota, states = self._meter, self._meter.quota, self._states
        listed = quota.per is not None and not meter.per_unit
        shown = np.lexsort((-self._used, -states))[offset : offset + limit].tolist() if listed else []
        exhausted = 0 if meter.per_unit else int(self._exhausted.sum())
        overall = _UNMET if _UNMET in states else _EXHAUSTED if 0 < exhausted == len(states) else _OK
        period_end = meter.period(self._now)[1]
        return QuotaStanding(
            state=_STATES[overall],
            **self._use(np.arange(len(states)), *self._of_former_groups()),
            name=meter.name,
            counts=quota.counts,
            per=quota.per,
            per_unit=quota.per_unit,
            min=quota.min,
            min_share=quota.min_share,
            max_share=quota.max_share,
            since=instant(self._since),
            resets_at=instant(period_end) if math.isfinite(period_end) else None,
            until=quota.until,
            group_count=len(states) if quota.per else 0,
            exhausted_count=exhausted if quota.per else 0,
            groups=[
                QuotaGroup(
                    state=_STATES[states[at]],
                    **self._use(np.array([at])),
                    value=meter.value(int(self._groups[at])),  # type: ignore[arg-type]
                )
                for at in shown
            ],
        )
