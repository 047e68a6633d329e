"""Fits the parts to the cells of whole actions, in turns with the level."""

from dataclasses import replace
from functools import partial

import numpy as np

from combandit.service.learning.actions.conditions import MOST_DETAIL, Conditions, Residuals, Segmentation
from combandit.service.learning.actions.design import Design, matrix_of
from combandit.service.learning.actions.estimator import Estimator, Strata, Typical
from combandit.service.learning.actions.parts import Ages
from combandit.service.learning.actions.shown import Shown, shown_in
from combandit.service.learning.arrays import Floats, Indices
from combandit.service.learning.frame import Frame
from combandit.service.learning.memory.audiences import Audiences
from combandit.service.learning.memory.cells import Cells
from combandit.service.learning.memory.grouping import distinct, sum_by
from combandit.service.learning.model import dynamics, flukes, posterior, priors
from combandit.service.learning.model.dynamics import History, Prior, Track
from combandit.service.learning.model.fit import Course, Fit, Fitting, fit
from combandit.service.learning.model.joining import periods_that_stay
from combandit.service.learning.model.rows import Rows
from combandit.service.learning.model.slots import Slots

FIRST_TURNS, LAST_TURNS = 2, 2
"""Before and after the conditions are chosen."""
LEVEL_PRIOR_EVENTS = 20
ERA_EVIDENCE = 7.0
"""The log Bayes factor from which the items are taken to have changed.

Every fit tests every period. With less, most sessions in which nothing changes would doubt their past.
"""
LEVEL_STEP = 0.15
"""In the level's logarithm. From this size, a step is fitted again together with the parts."""
STEP_EVIDENCE = 9.0
"""The log likelihood ratio from which the level is taken to have stepped."""
MOST_STEPS = 6
_NONE: Indices = np.zeros(0, np.intp)


def fit_actions(cells: Cells, frame: Frame, design: Design, slots: list[str]) -> Fit:
    shown = shown_in(cells, frame, design, slots)
    design = shown.design
    # Up to its last step, the model takes each action for one item in a session that chooses one.
    single = replace(frame, m=1, slot_names=(), slot_effects=np.ones(1), knows_slots=True)
    result = fit(shown.cells, single, np.zeros(len(slots), np.intp), partial(_Fitting, shown, frame))
    if result.parts is None:
        nobody = Conditions(Segmentation(Audiences([], np.zeros((1, 0))), np.ones(1)), _NONE, _NONE)
        estimator = Estimator(
            frame, design, shown.rows[:0], shown.former_pairs, Typical.before_any_reward(frame)
        )
        estimator.arrange(Strata(_NONE, _NONE, _NONE), nobody)
        estimator.turn(np.zeros(0), np.zeros(0))
        ages = Ages(0.0, np.zeros(len(design.items)))
        result = replace(result, parts=estimator.parts(np.zeros(0), np.zeros(0), 1.0, ages))
    assert result.parts is not None
    if design.listed is not None:
        _ = result.parts.extras, result.parts.slope  # A choice must find them ready.
    return replace(result, slot_effects=np.append(frame.slot_effects, 1))


class _Fitting(Fitting):
    def __init__(
        self, shown: Shown, whole: Frame, rows: Rows, durations: Floats, frame: Frame, start: Slots
    ) -> None:
        super().__init__(rows, durations, frame, start)
        self._shown, self._whole, self._design = shown, whole, shown.design
        self._actions = shown.rows[rows.seen]
        self._items = self._actions[:, shown.design.first_item : shown.design.width]
        self._changed_in = 0
        """The period in which the items last clearly changed."""
        self._counted, self._gain = self.exposure, self.gain
        if not frame.binary:
            weights = flukes.weights_without_fluke(rows, self._counted, self._gain, self.noise, frame)
            self._counted, self._gain = weights * self._counted, weights * self._gain
        self._level = np.ones(len(durations))

    def finish(self, cells: Cells) -> Fit:
        rows, noise, frame = self.rows, self.noise, self._whole
        audiences = self._audiences(cells, frame)
        segmentation = Segmentation(
            audiences, np.bincount(rows.audience, rows.shown, len(audiences.codes)).astype(float)
        )
        self._classes = segmentation.class_of[rows.audience]
        shown = rows.by_item(rows.shown)
        typical = Typical.of(noise, rows, self._counted, self._gain, shown @ self._actions / shown.sum())
        self._estimator = estimator = Estimator(
            frame, self._design, self._actions, self._shown.former_pairs, typical
        )

        self._arrange(Conditions(segmentation, _NONE, _NONE))
        for _ in range(FIRST_TURNS):
            course, track = self._turn()
        conditions = self._chosen_conditions(segmentation, track)
        if changed := len(conditions.eras) or len(conditions.detailed):
            self._arrange(conditions)
        for _ in range(LAST_TURNS + bool(changed)):
            course, track = self._turn()

        placeholder = priors.before_any_reward(frame)
        placeholder.common[[posterior.ORIGIN, posterior.SPAN]] = noise.origin, noise.span
        placeholder.common[posterior.LEVEL_VARIANCE] = self._level_variance(course, track)
        placeholder.items[posterior.DISPERSION] = noise.dispersion[-1]
        excess = np.abs(self.capped.excess)
        return Fit(
            placeholder,
            self.slots.effects,
            periods_that_stay(self._history(self._counted), track.earned, track.expected, len(rows.seen)),
            course,
            ceiling=self.capped.ceiling,
            far_out=int(self._shown.named_item[rows.seen[excess.argmax()]]) if excess.any() else None,
            doubted_share=self.doubted_share,
            parts=estimator.parts(
                self._shown.keys[rows.seen], shown, float(self._level[self.present]), self._ages()
            ),
        )

    def _arrange(self, conditions: Conditions) -> None:
        rows = self.rows
        era = np.sort(conditions.eras).searchsorted(rows.period, "right")
        first, self._stratum = distinct(np.array([rows.item, self._classes, era]))
        self._estimator.arrange(
            Strata(rows.item[first], self._classes[first], rows.period[first]), conditions
        )

    def _turn(self) -> tuple[Course, Track]:
        """Fit the parts under the level so far, and then the level under those parts."""
        rows, noise, estimator = self.rows, self.noise, self._estimator
        exposure = self._counted * self._level[rows.period]
        estimator.turn(*sum_by(self._stratum, np.array([exposure, self._gain]), self._stratum.max() + 1))
        expected = estimator.gains[self._stratum].clip(1e-3 * noise.mean)

        # To the filter, all the traffic is one item, whose exposure allows for the actions that were shown.
        sums = sum_by(
            rows.period, np.array([self._counted * expected / noise.mean, self._gain]), len(self._level)
        )
        used = np.diff(self._starts) > 0
        starts, one = np.append(0, used.cumsum()), np.ones(1)
        history = History(
            starts,
            np.zeros(used.sum(), np.intp),
            sums[0, used] + 1e-300,
            sums[1, used],
            self.durations,
            0 * self._level,
        )
        dispersion = max(estimator.noise_variance / noise.mean, 1e-9 * noise.mean)
        prior = Prior(
            noise.mean * one,
            LEVEL_PRIOR_EVENTS * dispersion / noise.mean * one,
            dispersion * one,
            np.inf,
            one,
            self.frame.sign,
            noise.per_event,
        )
        track = dynamics.follow(history, prior, np.inf)
        self._level = track.level / np.average(track.level, weights=sums[0] + 1e-300)

        means = (noise.origin + expected * self._level[rows.period]) * self.arrived[rows.period]
        within = np.maximum(rows.squares - rows.total**2 / rows.shown, 0)
        squares = within + rows.shown * (rows.total / rows.shown - means) ** 2
        believed = self._counted / (rows.shown * self.arrived[rows.period])
        estimator.learn_noise(float(squares @ believed), float(self._counted.sum()))
        return Course(history, prior, np.inf, _NONE, self.present), track

    def _ages(self) -> Ages:
        """In showings."""
        rows, periods = self.rows, len(self._level)
        since = np.append(np.bincount(rows.period, rows.shown, periods)[::-1].cumsum()[::-1], 0)
        first_of_action, first_of_item = (
            np.full(len(rows.seen), periods),
            np.full(self._items.shape[1], periods),
        )
        np.minimum.at(first_of_action, rows.item, rows.period)
        held = self._items.tocoo()
        np.minimum.at(first_of_item, held.col, first_of_action[held.row])
        return Ages(float(since[self._changed_in]), since[first_of_item])

    def _chosen_conditions(self, segmentation: Segmentation, track: Track) -> Conditions:
        """The segments that most likely rank the items otherwise, and the eras that differ from now."""
        rows, estimator, design = self.rows, self._estimator, self._design
        exposure, expected = self._counted * self._level[rows.period], estimator.gains[self._stratum]
        precision = estimator.precision(expected)
        weights = (
            exposure * precision,
            (self._gain - exposure * expected) * precision / estimator.scale.slope(expected),
        )
        items = self._items[rows.item]
        periods = matrix_of(
            1.0, np.arange(len(rows.period)), rows.period, (len(rows.period), len(self._level))
        )
        until = Residuals(*(each.cumsum(axis=0) for each in Residuals.of(periods, items, *weights)))
        whole = Residuals(until.weight[-1:], until.weighted[-1:])

        detailed = _NONE
        if len(segmentation.term):
            members = segmentation.members[self._classes]
            inside = Residuals.of(members, items, *weights)
            seen = np.flatnonzero(
                (inside.weight[:, -1] > 0) & (inside.weight[:, -1] < 0.999 * whole.weight[0, -1])
            )
            likeliest = np.argsort(-inside.evidence(whole, estimator.item_variance)[seen], kind="stable")
            detailed = np.sort(seen[likeliest[: MOST_DETAIL // max(len(design.items), 1)]])

        steps = _level_steps(track, self.present)
        evidence = until.evidence(whole, 2 * estimator.item_variance)[: self.present]
        changes = {1 + int(evidence.argmax())} if evidence.max(initial=0) > ERA_EVIDENCE else set()
        self._changed_in = max(changes, default=0)
        # Where rewards last fell, the items in use may be the cause. Only trying the others can tell.
        changes |= set([era for era, step in steps.items() if self.frame.sign * step < 0][-1:])
        ordered = np.array(sorted({*steps, *changes}), np.intp)
        changed = len(segmentation.term) + np.flatnonzero(np.isin(ordered, list(changes)))
        return Conditions(segmentation, ordered, np.append(detailed, changed))


def _level_steps(track: Track, present: int) -> dict[int, float]:
    """The periods in which the level clearly stepped, rising, each with the step in its logarithm."""
    moves = np.abs(np.diff(np.log(track.level[: present + 1])))
    largest = np.argsort(-moves)[:MOST_STEPS]
    starts = np.sort(1 + largest[moves[largest] > LEVEL_STEP / 2])
    while len(starts):
        earned, expected = np.add.reduceat([track.earned, track.expected], np.append(0, starts), axis=1)
        earned, expected = earned + 0.5, expected + 0.5
        rates = np.log(earned / expected)
        pooled = np.log((earned[1:] + earned[:-1]) / (expected[1:] + expected[:-1]))
        # This is Poisson's likelihood ratio. A normal approximation takes a few lucky events for a step.
        evidence = earned[1:] * (rates[1:] - pooled) + earned[:-1] * (rates[:-1] - pooled)
        steps = np.diff(rates)
        clarity = np.minimum(evidence / STEP_EVIDENCE, np.abs(steps) / LEVEL_STEP)
        if clarity.min() >= 1:
            return dict(zip(starts.tolist(), steps.tolist(), strict=True))
        starts = np.delete(starts, clarity.argmin())
    return {}
