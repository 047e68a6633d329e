"""Fits the model to the cells, one factor after another."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from combandit.service.learning.actions.parts import Parts
from combandit.service.learning.arrays import Floats, Indices, Mask
from combandit.service.learning.frame import Frame
from combandit.service.learning.memory import lessons
from combandit.service.learning.memory.audiences import Audiences
from combandit.service.learning.memory.cells import Cells
from combandit.service.learning.memory.grouping import distinct, sum_by
from combandit.service.learning.model import bots, dynamics, flukes, outliers, posterior, priors, slots
from combandit.service.learning.model.dynamics import History, Prior, Track
from combandit.service.learning.model.effects import Effects
from combandit.service.learning.model.joining import periods_that_stay
from combandit.service.learning.model.level import STEP_VARIANCE
from combandit.service.learning.model.maturity import maturity
from combandit.service.learning.model.noise import noise_of
from combandit.service.learning.model.outliers import NOTHING_CAPPED
from combandit.service.learning.model.posterior import Posterior
from combandit.service.learning.model.rows import Rows, rows_of
from combandit.service.learning.model.score_curve import ScoreCurve, learn_curve, pooled_beyond_scores
from combandit.service.learning.model.silences import with_silences

COMPLETE = 0.9
"""A period's level is trusted once this share of its rewards has arrived."""
NOTICING_EVENTS = 150
"""It takes about so many to tell a step of the level from chance."""
FASTEST_EVENTS = 120
"""A drift that is over before an item can earn so many events could not be followed anyway."""
FEWEST_FOR_AUDIENCES = 10
"""Decisions. With fewer, two audiences have seen different items, and would be credited with their merits."""


class Course(NamedTuple):
    """How the fit got to the present."""

    history: History
    prior: Prior
    shortest: float
    seen: Indices
    present: int
    """The latest period whose rewards have arrived."""


@dataclass(frozen=True)
class Fit:
    posterior: Posterior
    slot_effects: Floats
    """The largest is 1, so an item's mean is what it earns in the best slot. The last is their average."""
    opens: Mask
    """The periods that must not be joined to the one before."""
    course: Course | None = None
    """None before any reward."""
    effects: Effects | None = None
    """None without features."""
    ceiling: float = np.inf
    """A larger reward is not common."""
    far_out: int | None = None
    """The item with the largest lone reward that was cut down."""
    doubted_share: float = 0.0
    """The share of all showings that is set aside because frequent units disagree with the others."""
    curve: ScoreCurve | None = None
    """None until a showing with a score is learned from."""
    parts: Parts | None = None
    """Where a decision has one reward in all, this takes the place of the items' `posterior`."""


def fit(
    cells: Cells, frame: Frame, slot_places: Indices, fitting: Callable[..., "Fitting"] | None = None
) -> Fit:
    """`slot_places` has the place, among the session's slots, of each slot that the cells number."""
    shown = cells.sums[lessons.PLAIN_COUNT] * (cells.keys[lessons.STATUS] != lessons.REPEATED)
    durations = np.bincount(cells.keys[lessons.PERIOD], shown, len(cells.periods.start)) / frame.m + 1e-9
    if frame.default:
        rows = rows_of(with_silences(cells, frame.default, _ages(durations)), lessons.WAITING, slot_places)
    else:
        rows = rows_of(cells, frame.last_status, slot_places)
    start = slots.first_slots(frame)
    if len(rows.seen):
        return (fitting or Fitting)(rows, durations, frame, start).finish(cells)
    nothing = np.zeros(len(durations))
    history = History(
        np.zeros(len(nothing) + 1, np.intp), rows.item, rows.shown, rows.total, durations, nothing
    )
    return Fit(
        priors.before_any_reward(frame), start.effects, periods_that_stay(history, nothing, nothing, 0)
    )


def _ages(durations: Floats) -> Floats:
    """Of each period's middle, in decisions."""
    ages: Floats = durations.sum() - durations.cumsum() + durations / 2
    return ages


class Fitting:
    def __init__(self, rows: Rows, durations: Floats, frame: Frame, start: slots.Slots) -> None:
        """Decide how much each row counts: by its size, by its age, by its unit and by its slot."""
        self.rows, self.durations, self.frame, self.slots = rows, durations, frame, start
        self.capped = NOTHING_CAPPED if frame.binary else outliers.cap_lone_rewards(rows)
        if frame.default == 0 and not frame.binary:
            outliers.spread_refunds(rows)
        self.noise = noise_of(rows, frame, start.effects)
        self.arrived = np.ones(len(durations))
        if frame.last_status == lessons.REPEATED and self.noise.origin <= 0:
            self.arrived = maturity(rows, rows.shown * self.noise.means[rows.item], _ages(durations))
            rows.counted = rows.shown * self.arrived[rows.period]
        self.total, self.doubted_share = rows.total, 0.0
        if rows.unit_group.any():
            weights = bots.unit_weights(rows, self.exposure, self.gain, self.noise)
            rows.counted, self.total = rows.counted * weights, rows.total * weights
            self.doubted_share = float(1 - weights @ rows.shown / rows.shown.sum())
        if not frame.knows_slots:
            self._learn_slots(rows.audience, rows.counted)
            self.noise = noise_of(rows, frame, self.slots.effects)
        first, self._cell = distinct(np.array([rows.period, rows.item]))
        self._starts, self._item = (
            np.searchsorted(rows.period[first], np.arange(len(durations) + 1)),
            rows.item[first],
        )
        complete = (self.arrived > COMPLETE) & (np.diff(self._starts) > 0)
        self.present = int(np.flatnonzero(complete >= complete.max())[-1])
        """The latest period whose rewards have arrived, or the last if none is known to have."""
        # A file's order, or one decision shown over and over, is not the policy settling on an item.
        unchosen = (rows.status == lessons.HISTORY) | (rows.status == lessons.REPEATED)
        chosen = np.bincount(rows.period, rows.shown * np.where(unchosen, -1, 1), len(durations)) > 0
        self._telling = (complete & chosen).astype(float)
        imported = np.where(rows.status == lessons.HISTORY, rows.plain_count, -rows.plain_count)
        self._first_live = int(np.argmax(np.bincount(rows.period, imported) < 0)) if imported.max() > 0 else 0

    @property
    def exposure(self) -> Floats:
        return self.rows.counted * self.slots.effects[self.rows.slot]

    @property
    def gain(self) -> Floats:
        return (
            np.maximum(self.total - self.noise.origin * self.exposure, 0) if self.noise.origin else self.total
        )

    def finish(self, cells: Cells) -> Fit:
        rows, frame, noise, gain = self.rows, self.frame, self.noise, self.gain
        # A first pass holds the items still, to find the level that the other factors are fitted under.
        prior = priors.for_filtering(rows, self.exposure, gain, np.ones(len(rows.seen)), noise, frame)
        level = dynamics.follow(self._history(self.exposure), prior, np.inf).level
        level = (level / np.average(level, weights=self.durations))[rows.period]

        curve, slot_effects, effects, factors = None, None, None, np.ones(len(rows.item))
        if rows.score_bin.any():
            curve, factors, slot_effects = learn_curve(
                rows, self.exposure * level, gain, noise, frame, self.slots.effects
            )
        if slot_effects is not None:
            # Scores move the items between slots anyway, so doubt about the slots need not add to that.
            self.slots = slots.Slots(slot_effects, np.zeros(len(slot_effects)))
        like, like_variance = np.ones(len(frame.active)), np.zeros(len(frame.active))
        audiences = self._audiences(cells, frame)
        # With scores, an item that is first shown late is more often a poorly scored one than a new one.
        groups = frame.groups if curve else priors.with_cohorts(frame, rows, self.durations)
        if audiences.columns or len(groups.of_items) > 1:
            effects = Effects(rows, self.exposure * level * factors, gain, noise, audiences, groups)
            factors, (like, like_variance) = factors * effects.factors, effects.by_attributes()
        if slot_effects is None and not (frame.knows_slots or noise.origin):
            self._learn_slots(np.zeros_like(rows.item), rows.counted * level * factors)

        exposure = self.exposure * factors
        prior = priors.for_filtering(rows, exposure * level, gain, like[rows.seen], noise, frame)
        history, shortest = self._history(exposure), np.inf if frame.fades else FASTEST_EVENTS * noise.rarity
        track = dynamics.follow(history, prior, shortest)
        course = Course(history, prior, shortest, rows.seen, self.present)
        excess = np.abs(self.capped.excess) * frame.active[rows.seen]
        return Fit(
            self._posterior(course, track, factors, like, like_variance),
            self.slots.effects,
            periods_that_stay(history, track.earned, track.expected, len(rows.seen)),
            course,
            effects if audiences.columns else None,
            self.capped.ceiling,
            int(rows.seen[excess.argmax()]) if excess.any() else None,
            self.doubted_share,
            curve,
        )

    def _audiences(self, cells: Cells, frame: Frame) -> Audiences:
        return cells.audiences.declared(
            frame.features if self.durations.sum() >= FEWEST_FOR_AUDIENCES else {}
        )

    def _learn_slots(self, strata: Indices, exposure: Floats) -> None:
        self.slots = slots.learn_effects(
            self.rows, strata, exposure, self.total, self.noise, self.slots.effects
        )

    def _history(self, exposure: Floats) -> History:
        exposure, gain = sum_by(self._cell, np.array([exposure, self.gain]), len(self._item))
        return History(
            self._starts, self._item, exposure + 1e-300, gain, self.durations, self._telling, self._first_live
        )

    def _level_variance(self, course: Course, track: Track) -> float:
        """The filter's own, and that of the moves that it cannot have noticed yet, going by recent ones."""
        known = slice(course.present + 1)
        durations, steps = (
            self.durations[known],
            np.diff(np.log(track.level[known]), prepend=np.log(track.level[0])),
        )
        recent = durations.cumsum() > durations.sum() / 2
        rate = np.minimum(steps[recent] ** 2, STEP_VARIANCE).sum() / durations[recent].sum()
        unnoticed = (
            self.noise.rarity / self.frame.m * NOTICING_EVENTS + self.durations[course.present + 1 :].sum()
        )
        return float(track.level_variance[course.present] + min(rate * unnoticed, 2 * STEP_VARIANCE))

    def _posterior(
        self, course: Course, track: Track, factors: Floats, like: Floats, like_variance: Floats
    ) -> Posterior:
        rows, frame, noise, seen = self.rows, self.frame, self.noise, self.rows.seen
        level, known = track.level[course.present], np.maximum(1 / track.inverse, course.prior.strength)
        count, gain = (
            known - course.prior.strength,
            known * track.mean - course.prior.strength * course.prior.mean,
        )
        placed = rows.shown * self.slots.effects[rows.slot]
        is_open = (rows.status == lessons.REPORTED) | (rows.status == lessons.WAITING)
        items = np.zeros((posterior.FIELDS, len(like)))
        items[posterior.DISPERSION], items[posterior.USUAL] = noise.dispersion[-1], 1
        for field, values in (
            (posterior.COUNT, count / level),
            (posterior.GAIN, gain.clip(0)),
            (posterior.DOUBT, track.doubt),
            (posterior.DISPERSION, noise.dispersion[:-1]),
            (posterior.AWAITED, rows.by_item(placed * factors * (1 - self.arrived[rows.period]))),
            (posterior.PENDING, rows.by_item(rows.plain_count * is_open)),
            (posterior.USUAL, rows.by_item(placed * factors) / rows.by_item(placed)),
            (
                posterior.PLACING,
                rows.by_item(placed * self.slots.variances[rows.slot]) / rows.by_item(placed),
            ),
        ):
            items[field, seen] = values

        # The prior is fitted again to what is remembered: items differ more at one time than on average.
        if rows.score_bin.any():
            mean, spread = pooled_beyond_scores(rows, count * like[seen], gain, noise, frame)
        else:
            mean, spread = priors.pooled(rows, count * like[seen], gain, noise, frame, priors.CAUTION)
        items[posterior.PRIOR_MEAN] = means = np.minimum(level * mean * like, (noise.span + noise.mean) / 2)
        deviation = means * np.sqrt(spread + like_variance)
        # Drift makes no large reward likelier, so this fades with all of an item's showings.
        ever = rows.by_item(
            self.exposure * factors * track.level[rows.period] * rows.plain_count / rows.shown
        )
        if not frame.binary:
            items[posterior.EXCESS] = outliers.possible_rewards(self.capped, seen, deviation, noise, frame)
            items[posterior.EXCESS, seen] *= np.minimum(known / (ever + course.prior.strength), 1)
            items[posterior.EXCESS, seen] += flukes.possible_flukes(
                rows, self.exposure, self.gain, noise, frame
            )
        deviation = priors.widened(deviation, means + noise.origin, items[posterior.COUNT], frame)
        dispersion = items[posterior.DISPERSION]
        strength = dispersion * means * (1 - means / noise.span) / deviation**2
        # With a range, the prior is never wider than a uniform one.
        items[posterior.PRIOR_STRENGTH] = np.maximum(strength, 2 * dispersion / noise.span + 1e-100)
        remembered = min((count.sum() + 1) / (ever.sum() + 1), 1)
        common = [noise.origin, noise.span, remembered, self._level_variance(course, track), noise.rarity]
        return priors.with_stated(frame, Posterior(items, np.array(common)))
