"""The regression of rewards on actions: its priors, and its steps towards the posterior."""

from typing import NamedTuple

import numpy as np

from combandit.service.learning.actions import regression
from combandit.service.learning.actions.conditions import Conditions
from combandit.service.learning.actions.design import BASE, SIZE, Design, Matrix, matrix_of
from combandit.service.learning.actions.parts import Ages, Parts, Scale
from combandit.service.learning.actions.regression import Spreads
from combandit.service.learning.actions.shown import beside
from combandit.service.learning.arrays import Floats, Indices
from combandit.service.learning.frame import Frame
from combandit.service.learning.model.noise import FINEST, POOLED_EVENTS, Noise
from combandit.service.learning.model.rows import Rows
from combandit.solvers import libraries

# These standard deviations are believed before any reward.
ACTION_SPREAD = 0.6
"""Among actions, in log odds or as a share of the mean gain. The rest are shares of it."""
PAIRS_SHARE = 0.45
"""Of all of an action's pairs together. Expecting too much of pairs costs far less than too little."""
STRONG_PAIR_ODDS = 0.05
"""That a pair matters as much as whole actions differ."""
OWN_SHARE = 0.08
SEGMENT_SHARE = 0.6
ERA_SHARE = 1.0
COST_SPREAD = 0.5
"""Where an action's reward is the sum of its parts, these differ by at least this share of their mean."""

STARTING_EVENTS = 10
"""The first step is taken from each stratum's own rate, shrunk to the pooled one as if by so many events."""
LONGEST_STEP = 1.5
"""In log odds. Newton's method overshoots where a rate is far above the one that it starts from."""

_BASE, _SIZE, _ERA_SHIFT, _PAIR, _ITEM, _SEGMENT_SHIFT, _ERA, _FIRST_TERM = range(8)


class Typical(NamedTuple):
    """What the rewards are like, whichever action earned them."""

    origin: float
    mean: float
    """Of the gains."""
    variance: float
    """Of all gains."""
    noise_variance: float
    size: float
    """Of the average action."""

    @classmethod
    def of(cls, noise: Noise, rows: Rows, exposure: Floats, gain: Floats, usual: Floats) -> "Typical":
        within = float(noise.dispersion[-1]) * noise.mean * (1 - noise.mean / noise.span)
        means = rows.total / rows.shown
        between = np.average((means - np.average(means, weights=rows.shown)) ** 2, weights=rows.shown)
        # Until the first conversion, the mean is as uncertain as one of them is large.
        unseen = max(noise.mean, float(noise.dispersion[-1]) / 2 - gain.sum())
        mean = min((gain.sum() + unseen) / (exposure.sum() + 1), (noise.span + noise.mean) / 2)
        return cls(noise.origin, float(mean), within + float(between), within, max(usual[SIZE], 1))

    @classmethod
    def before_any_reward(cls, frame: Frame) -> "Typical":
        if frame.range:
            origin, mean = frame.range[0], (frame.range[1] - frame.range[0]) / 2
        else:
            stated = frame.priors.mean[frame.priors.strength > 0] if frame.priors else np.zeros(1)
            origin, mean = 0.0, float(np.abs(stated).mean()) or frame.sigma or 1.0
        return cls(origin, mean, mean**2, (frame.sigma or mean / 2) ** 2, 1 if frame.sizes_vary else frame.m)


class Strata(NamedTuple):
    """Each is one action, shown to one class of audiences under the same eras."""

    action: Indices
    classes: Indices
    period: Indices


class Estimator:
    def __init__(
        self, frame: Frame, design: Design, actions: Matrix, former_pairs: int, typical: Typical
    ) -> None:
        """The last columns of `actions` are so many `former_pairs`."""
        self._former_pairs = former_pairs
        self._frame, self._design, self._actions, self._typical = frame, design, actions, typical
        # A path's costs must not go below 0, which log odds would.
        self.scale = Scale(
            frame.binary and not frame.floored, typical.origin, frame.range or (-np.inf, np.inf)
        )
        self._summed = is_summed(frame, design)
        self.noise_variance, self._degrees = typical.noise_variance, 0.0
        self._spreads: Spreads | None = None
        self.gains = np.zeros(0)
        """What each stratum is expected to gain."""

    @property
    def item_variance(self) -> float:
        assert self._spreads is not None
        return float(self._spreads.current[_ITEM])

    def arrange(self, strata: Strata, conditions: Conditions) -> None:
        """Lay out the rows and columns for these strata. What was learned of the spreads stays."""
        design, typical, segmentation = self._design, self._typical, conditions.segmentation
        rows, held = self._actions[strata.action], conditions.held_by(strata.classes, strata.period)
        if conditions.size:
            rows = beside(rows, conditions.columns(held, rows[:, design.first_item : design.width]))
        stated, self._stated_sums = self._stated_priors(rows.shape[1])
        self._rows, self._conditions = libraries.vstack([rows, stated], format="csr"), conditions
        self._action = np.append(strata.action, self._actions.shape[0] + np.arange(stated.shape[0]))
        self._scores: Floats | None = None

        self._centre = np.zeros(rows.shape[1])
        if self._summed:
            self._centre[[BASE, SIZE]] = -typical.origin, (typical.origin + typical.mean) / typical.size
        else:
            self._centre[BASE] = self.scale.score(np.array(typical.mean))
        is_era = np.arange(conditions.size) >= len(segmentation.term)
        details = np.append(_FIRST_TERM + segmentation.term, np.full(is_era.sum(), _ERA))[conditions.detailed]
        block = np.concatenate([
            [_BASE, _SIZE],
            np.full(len(design.pairs), _PAIR),
            np.full(self._actions.shape[1] - design.first_item - self._former_pairs, _ITEM),
            np.full(self._former_pairs, _PAIR),
            np.where(is_era, _ERA_SHIFT, _SEGMENT_SHIFT),
            details.repeat(len(design.items)),
        ])  # fmt: skip
        guessed = self._guessed_spreads(segmentation.term.max(initial=-1) + 1) ** 2
        current = guessed.copy() if self._spreads is None else self._spreads.current
        added = np.zeros(len(block))
        if self._spreads is not None:
            kept = slice(self._actions.shape[1])
            added[kept] = (self._spreads.by_column - current[self._spreads.block])[kept]
        self._spreads = Spreads(block.astype(np.intp), guessed, current, _PAIR, added)

    def _guessed_spreads(self, terms: int) -> Floats:
        """The standard deviation in each block."""
        typical, size = self._typical, self._typical.size
        if self.scale.odds:
            wide, total = 1.5, ACTION_SPREAD
        else:
            wide = max(typical.variance**0.5, typical.mean)
            total = max(min(typical.variance**0.5, ACTION_SPREAD * typical.mean), FINEST * typical.mean)
        item = total / size**0.5
        if self._summed:
            item = max(item, COST_SPREAD * abs(typical.origin + typical.mean) / size)
        base, by_size = (
            (FINEST * total if self._frame.floored else wide),
            (2 * item if self._summed else item),
        )
        pair = PAIRS_SHARE * total / max(size * (size - 1) / 2, 1) ** 0.5
        fixed = [base, by_size, total / 2]
        return np.array(
            [*fixed, pair, item, total, ERA_SHARE * item, *[SEGMENT_SHARE * item] * terms, OWN_SHARE * total]
        )

    def _stated_priors(self, width: int) -> tuple[Matrix, Floats]:
        """Each counts as showings: of the item alone where parts are summed, or else in a usual action."""
        design, priors = self._design, self._frame.priors
        if priors is None:
            return matrix_of(1.0, [], [], (0, width)), np.zeros((2, 0))
        place = np.flatnonzero(priors.strength[design.items] > 0)
        strength, mean = priors.strength[design.items[place]], priors.mean[design.items[place]]
        columns = np.column_stack([np.full((len(place), 2), [BASE, SIZE]), design.first_item + place])
        values = np.tile([1, 1 if self._summed else self._typical.size, 1], len(place))
        rows = matrix_of(values, np.arange(len(place)).repeat(3), columns.ravel(), (len(place), width))
        return rows, np.array([strength, strength * (mean - self.scale.origin)])

    def precision(self, gains: Floats) -> Floats:
        """Of the score, from one showing."""
        return self.scale.slope(gains) if self.scale.odds else np.full(len(gains), 1 / self.noise_variance)

    def turn(self, exposure: Floats, gain: Floats) -> None:
        """One step of Newton's method for the coefficients, and one for their spreads."""
        assert self._spreads is not None
        scale, strata = self.scale, len(exposure)
        exposure, gain = np.hstack([[exposure + 1e-100, gain], self._stated_sums])
        if scale.odds:
            gain = np.minimum(gain, exposure)
        if self._scores is None:
            borrowed = STARTING_EVENTS / min(self._typical.mean, 1 - self._typical.mean) if scale.odds else 0
            self._scores = scale.score((gain + borrowed * self._typical.mean) / (exposure + borrowed))
        around = self._scores if scale.odds else np.zeros(len(gain))
        expected = scale.gain(around)
        target = around + (gain / exposure - expected) / scale.slope(expected) - self._rows @ self._centre
        weight, actions = exposure * self.precision(expected), self._actions.shape[0] + len(gain) - strata
        self._own_spread = float(self._spreads.current[-1])
        self._solution = regression.solve(self._rows, self._action, actions, weight, target, self._spreads)
        self._degrees = regression.update(self._spreads, self._solution)
        self._widen_strong_pairs(self._spreads)
        scores = self._rows @ (self._centre + self._solution.mean) + self._solution.own[self._action]
        if scale.odds:
            scores = scores.clip(around - LONGEST_STEP, around + LONGEST_STEP).clip(-30, 30)
        self._scores, self.gains = scores, scale.gain(scores[:strata])

    def _widen_strong_pairs(self, spreads: Spreads) -> None:
        """One spread for all pairs would hide a strong one among many that do nothing."""
        usual = float(spreads.current[_PAIR])
        wide = self._strong_pair = float(max(spreads.guessed[_SEGMENT_SHIFT], usual))
        chance = regression.chance_of_standing_out(self._solution, usual, wide, STRONG_PAIR_ODDS)
        spreads.added = (spreads.block == _PAIR) * (chance - STRONG_PAIR_ODDS).clip(0) * (wide - usual)

    def learn_noise(self, squares: float, showings: float) -> None:
        """From the squared residuals. Where actions seldom repeat, only the regression can measure it."""
        typical = self._typical
        if not (self._frame.binary or self._frame.sigma):
            borrowed = POOLED_EVENTS * (1 + typical.noise_variance / typical.mean**2)
            degrees = max(showings - self._degrees, 0)
            variance = (squares + borrowed * typical.noise_variance) / (degrees + borrowed)
            self.noise_variance = max(variance, (FINEST * typical.mean) ** 2)

    def parts(self, keys: Floats, shown: Floats, level: float, ages: Ages) -> Parts:
        """`keys` and `shown` have each action's key, and how often it was shown. `ages` are in showings."""
        design, found, own = self._design, self._solution, slice(len(keys))
        solution = found._replace(
            mean=found.mean + self._centre,
            own_mean=(found.own_mean + found.own_slope @ self._centre)[own],
            own_slope=found.own_slope[own],
            own_variance=found.own_variance[own],
        )
        usual = (shown @ self._actions)[: design.width] / (shown.sum() + 1e-300)
        usual[BASE] = 1
        showings_per_event = 1 + self._typical.noise_variance / self._typical.mean**2
        return Parts(
            design=design,
            solution=solution,
            keys=keys,
            own_spread=self._own_spread,
            strong_pair_spread=self._strong_pair,
            conditions=self._conditions,
            scale=self.scale._replace(level=level),
            usual=usual,
            ages=Ages(ages.overall / showings_per_event, ages.items / showings_per_event),
        )


def is_summed(frame: Frame, design: Design) -> bool:
    """Whether an item's part is an amount of the reward in its own right, as the time on one road is."""
    return frame.floored or not (frame.binary or design.has_one_size)
