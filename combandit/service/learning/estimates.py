"""What reports say of the items: plain sums and averages, and the model's estimates with their intervals."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from combandit.service.learning.arrays import NEGLIGIBLE, Floats, Indices, Mask
from combandit.service.learning.frame import Frame
from combandit.service.learning.intervals import estimate_intervals, mean_intervals
from combandit.service.learning.memory import lessons
from combandit.service.learning.memory.audiences import LONGEST_CATEGORY, MISSING
from combandit.service.learning.memory.grouping import sum_by
from combandit.service.learning.memory.lessons import Audience
from combandit.service.learning.memory.statistics import Statistics, totals
from combandit.service.learning.model import dynamics, posterior
from combandit.service.learning.model.refitting import Snapshot
from combandit.service.learning.scores import Scores

PRIOR_DRIFT = 3.0
"""Where items drift, the prior of neglected ones may have moved too, by so many of its variances."""


class Averages(NamedTuple):
    """Each item's plain rewards, as if all were earned in the best slot."""

    exposure: Floats
    mean: Floats
    """NaN where an item has no observation."""
    scatter: Floats


class TrendPoint(NamedTuple):
    time: float
    level: float
    """What a typical item earned."""
    estimate: float | None
    interval: list[float] | None


class Estimates:
    """A fit of its own to all that was learned at one moment, so that reports never disturb choices."""

    def __init__(self, snapshot: Snapshot, frame: Frame) -> None:
        self._frame, self._slots = frame, frame.places_of(snapshot.slots)
        self._cells, self.fit = snapshot.fitted(frame)
        self._origin, self._span = self.fit.posterior.common[[posterior.ORIGIN, posterior.SPAN]]
        items, common = self.fit.posterior
        self.level_variance = float(common[posterior.LEVEL_VARIANCE])
        """Of the factor that all items share, over its square."""
        self._one_event, self._least_deviation = 1e-150, 0.0
        count = items[posterior.COUNT] + (0 if frame.priors is None else frame.priors.strength)
        if (shown := count.sum()) >= 1:
            # Every estimate leans on the mean of all items, which early on rests on a few events, or none.
            self._one_event = min(count @ items[posterior.DISPERSION] / shown / (shown + 2), self._span / 2)
            pooled = count @ self.gain_of(self.beliefs(None)[0]) / shown
            self.level_variance += self._one_event / pooled * (1 - pooled / self._span)
            if min(pooled, self._span - pooled) < 2 * self._one_event:
                self._least_deviation = self._one_event  # Nothing then says that the items are alike either.

    @cached_property
    def has_observations(self) -> bool:
        return bool((self._cells.keys[lessons.STATUS] <= lessons.REPORTED).any())

    @property
    def informed(self) -> bool:
        """Whether anything but silence has been learned: a reward other than the default, or a prior."""
        rewarded = self._cells.keys[lessons.STATUS] <= lessons.REPORTED
        count, total = self._cells.sums[lessons.PLAIN_COUNT :, rewarded]
        default = self._frame.default
        silent = not len(count) if default is None else np.allclose(total, default * count, rtol=1e-9, atol=0)
        return not silent or self._frame.priors is not None

    def statistics(self, audience: Audience | None) -> Statistics:
        """Of the visitors who had all these values, or of everyone."""
        statistics = Statistics(len(self._frame.active))
        statistics.table[:] = totals(self._cells, len(self._frame.active), self._among(audience))
        return statistics

    def averages(self, audience: Audience | None) -> Averages:
        """An open decision counts, as it stands, once a later one that holds the item has closed.

        Otherwise clicks that close their decisions early would be averaged without the silences beside them.
        """
        period, _, slot, item, status, *_ = self._cells.keys.astype(np.intp)
        among, last_closed = self._among(audience), np.full(len(self._frame.active), -1)
        closed = among & (status <= lessons.LATE)
        last_closed[item[closed]] = period[closed]  # Periods are in order, so the last one stays.
        default = self._frame.default
        counts = lessons.REPORTED if default is None else lessons.REPEATED
        used = among & ((status <= lessons.HISTORY) | ((status <= counts) & (period <= last_closed[item])))
        count, total, squares = self._cells.sums[:3] * used
        silent = count * (status >= lessons.WAITING) * (default or 0)
        effect = self.fit.slot_effects[self._slots[slot]]
        rows = np.array([count, count * effect, total + silent, squares + silent * (default or 0)])
        count, exposure, total, squares = sum_by(item, rows, len(last_closed))
        known = count > NEGLIGIBLE
        count, exposure = np.where(known, (count, exposure), np.nan)
        scatter = squares - total**2 / count
        # Where rounding has swallowed the scatter, the model's estimate of the noise stands in for it.
        scatter = np.where(scatter > 1e-12 * squares, scatter, 0) * count / exposure
        return Averages(
            exposure, np.clip(total / exposure, *(self._frame.range or (-np.inf, np.inf))), scatter
        )

    @cached_property
    def _gains(self) -> Floats:
        gains: Floats = self.beliefs(None)[0] - self._origin
        return gains

    def mean_intervals(self, averages: Averages, items: Indices) -> Floats:
        count, mean, scatter = (each[items] for each in averages)
        # An item that has yet to see a rare purchase may still vary as the others do.
        gains = self._gains
        gain = np.maximum(gains[items], max(gains.mean(), 0))
        noise = self.fit.posterior.items[posterior.DISPERSION, items] * gain
        return mean_intervals(
            count, mean, scatter, noise, np.nansum(np.maximum(averages.exposure - 1, 0)), self._frame
        )

    def beliefs(self, audience: Audience | None) -> tuple[Floats, Floats]:
        """What each item is expected to earn now, in the best slot, and the standard deviation of that.

        Doubt about the level, which all items share, is not in the deviation.
        """
        effects, size = self.fit.effects, len(self._frame.active)
        if effects is None:
            factors = posterior.no_audience(size)
        else:
            factors = effects.for_audience(audience) if audience is not None else effects.for_everyone
        if self.fit.curve:
            factors = self.fit.curve.without_scores(factors)
        gain, deviation, *_ = posterior.beliefs(*self.fit.posterior, np.zeros((2, size)), factors, 1.0)
        items, common = self.fit.posterior
        from_prior = items[posterior.PRIOR_STRENGTH] / (
            items[posterior.PRIOR_STRENGTH] + items[posterior.COUNT]
        )
        deviation *= np.sqrt(1 + PRIOR_DRIFT * from_prior * (1 - common[posterior.REMEMBERED]))
        mean = np.clip(self._origin + gain, *(self._frame.range or (-np.inf, np.inf)))
        return mean, deviation.clip(self._least_deviation)

    def gain_of(self, mean: Floats) -> Floats:
        """Above the origin, and at least one event away from either end, so that it can have a variance."""
        gain: Floats = np.clip(mean - self._origin, self._one_event, self._span - self._one_event)
        return gain

    def intervals(self, mean: Floats, deviation: Floats) -> Floats:
        """Two rows: the ends of 95% intervals for these beliefs."""
        gain = self.gain_of(mean)
        variance = deviation**2 + self.level_variance * (gain**2 + deviation**2)
        ends = self._origin + estimate_intervals(gain, variance, self._span)
        low, high = self._frame.range or (-np.inf, np.inf)
        return np.array([ends[0].clip(low, mean), ends[1].clip(mean, high)])

    def best_scores(self, audience: Audience | None, values: Floats | float = 1.0) -> Scores:
        """The estimates times the items' `values` as weights, with no exploration."""
        weights = self._frame.sign * values * self.beliefs(audience)[0]
        return Scores(np.minimum(weights, 0) if self._frame.floored else weights)

    def trend(self, item: int | None) -> list[TrendPoint]:
        """What was believed at the end of each period whose rewards have arrived."""
        course = self.fit.course
        if course is None:
            return []
        place = int(np.searchsorted(course.seen, item or 0))
        watched = item is not None and place < len(course.seen) and course.seen[place] == item
        track = dynamics.follow(course.history, course.prior, course.shortest, place if watched else 0)
        gain = track.level * track.watched_mean
        variance = (
            gain * track.level * track.watched_inverse * course.prior.dispersion[place if watched else 0]
        )
        low, high = self._origin + estimate_intervals(
            gain, variance + gain**2 * track.level_variance, self._span
        )
        levels, ends = self._origin + track.level * np.median(course.prior.mean), self._cells.periods.end
        points = np.clip([levels, self._origin + gain, low, high], *(self._frame.range or (-np.inf, np.inf)))
        periods = np.flatnonzero(np.diff(course.history.starts)[: course.present + 1])
        return [
            TrendPoint(time, level, estimate if watched else None, interval if watched else None)
            for time, level, estimate, *interval in sorted(np.vstack([ends, points]).T[periods].tolist())
        ]

    def categories(self, feature: str) -> list[str]:
        """Those that were seen and are kept whole, busiest first."""
        columns, codes = self._cells.audiences.declared({feature: "categorical"})
        if not columns:
            return []
        code = codes[self._cells.keys[lessons.AUDIENCE], 0]
        known, given = columns[0].categories, code != MISSING
        visits = np.bincount(
            code[given].astype(np.intp), self._cells.sums[lessons.PLAIN_COUNT, given], len(known)
        )
        names = (name for name in known if visits[known[name]] and len(name) <= LONGEST_CATEGORY)
        return sorted(names, key=lambda name: -visits[known[name]])

    def _among(self, audience: Audience | None) -> Mask:
        columns, codes = self._cells.audiences.declared(self._frame.features)
        matches = np.full(len(codes), set(audience or ()) <= {column.name for column in columns})
        for column, values in zip(columns, codes.T, strict=True):
            if audience and column.name in audience:
                matches &= values == column.rounded(np.array([column.code(audience[column.name])], float))
        among: Mask = matches[self._cells.keys[lessons.AUDIENCE]]
        return among
