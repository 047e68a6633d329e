"""What is believed of the items' parts now, and so of any action."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from combandit.service.learning.actions.conditions import Conditions
from combandit.service.learning.actions.design import (
    BASE,
    FIRST_PAIR,
    SIZE,
    Design,
    Matrix,
    matrix_of,
    place_among,
)
from combandit.service.learning.actions.regression import Solution
from combandit.service.learning.actions.shown import keys_of
from combandit.service.learning.arrays import Floats
from combandit.service.learning.frame import Frame
from combandit.service.learning.memory.lessons import Audience

KEPT_VIEWS = 256
LEAST_COST = 1e-3
"""Of the largest. Costs that were floored at exactly 0 would tie."""


class Scale(NamedTuple):
    """Parts add up to an action's *score*, and this turns a score into an expected reward."""

    odds: bool
    """Whether scores are log odds. Otherwise they are gains above the origin."""
    origin: float
    bounds: tuple[float, float]
    """Of a reward."""
    level: float = 1.0
    """The present one, over that which the scores are for."""

    def gain(self, score: Floats) -> Floats:
        return np.exp(-np.logaddexp(0, -score)) if self.odds else score

    def score(self, gain: Floats) -> Floats:
        return np.log(gain / (1 - gain)) if self.odds else gain

    def slope(self, gain: Floats) -> Floats:
        """Of the gain against the score."""
        return gain * (1 - gain) if self.odds else np.ones_like(gain)

    def reward(self, score: Floats) -> Floats:
        return np.clip(self.origin + self.level * self.gain(score), *self.bounds)


class Linear(NamedTuple):
    """Scores that are `matrix @ coefficients + offset`, each with an independent `variance` besides."""

    matrix: Matrix
    offset: Floats
    variance: Floats

    def at(self, coefficients: Floats) -> Floats:
        """For one row of coefficients, or for many."""
        scores: Floats = (self.matrix @ coefficients.T).T + self.offset
        return scores


class View(NamedTuple):
    """The coefficients as one audience has them."""

    matrix: Matrix
    """From all the coefficients to those of the design's columns."""
    parts: Matrix
    """From all the coefficients to the part of each item in play."""
    offset: float


class Ages(NamedTuple):
    """How long there has been to learn."""

    overall: float
    """Since the session began, or since its items last clearly changed."""
    items: Floats
    """For each item in play, since it was first shown."""


@dataclass(frozen=True)
class Parts:
    design: Design
    solution: Solution
    keys: Floats
    """Of the actions that have an effect of their own in the `solution`."""
    own_spread: float
    """The variance of any other action's own effect."""
    strong_pair_spread: float
    """The variance of a pair that stands out from the others."""
    conditions: Conditions
    scale: Scale
    usual: Floats
    """The row of the average action that was shown, in the design's columns."""
    ages: Ages
    """In rewards of note, such as conversions."""
    _views: dict[tuple[int, ...] | None, View] = field(default_factory=dict)

    @property
    def work(self) -> float:
        """What fitting it again will cost, in the cells of `model/refitting.py`."""
        columns, entries = len(self.solution.mean), self.solution.own_slope.nnz
        return float(
            50_000 + columns**3 / 1_500 + 4 * columns**2 / 10 + entries**2 / (len(self.keys) + 1) / 8
        )

    @cached_property
    def slope(self) -> float:
        """What a small step in score adds to the reward of a usual action."""
        score = self.usual @ (self.view(None).matrix @ self.solution.mean) + self.view(None).offset
        return max(self.scale.level * float(self.scale.slope(self.scale.gain(score))), 1e-100)

    def weights(self, view: View, frame: Frame, coefficients: Floats) -> Floats:
        """For the oracle, from one row of coefficients or many. Like prices, they are in reward units."""
        weights = np.zeros((*coefficients.shape[:-1], len(frame.active)))
        weights[..., self.design.items] = frame.sign * self.slope * (view.parts @ coefficients.T).T
        if frame.floored:
            weights = np.minimum(weights, -LEAST_COST * np.abs(weights).max(axis=-1, keepdims=True))
        return weights

    def view(self, audience: Audience | None) -> View:
        """Without an audience, it is for all visitors together."""
        segments = None if audience is None else self.conditions.segmentation.segments_of(audience)
        view = self._views.get(segments)
        if view is None:
            shares = np.bincount(segments or (), minlength=self.conditions.size).astype(float)
            view = self._for_everyone() if segments is None else self._view(shares, 0.0)
            if len(self._views) < KEPT_VIEWS:
                self._views[segments] = view
        return view

    def _view(self, shares: Floats, offset: float) -> View:
        design, detailed, width = self.design, self.conditions.detailed, len(self.solution.mean)
        every, items = np.arange(design.width), np.arange(len(design.items))
        details = width - len(detailed) * len(items) + np.arange(len(detailed) * len(items))
        shifts = width - len(details) - len(shares) + np.arange(len(shares))
        values = np.concatenate([np.ones(design.width), shares, shares[detailed].repeat(len(items))])
        rows = np.concatenate(
            [every, np.full(len(shares), BASE), design.first_item + np.tile(items, len(detailed))]
        )
        columns, used = np.concatenate([every, shifts, details]), values > 0
        matrix = matrix_of(values[used], rows[used], columns[used], (design.width, width))
        return View(matrix, matrix[design.first_item :] + matrix[np.full(len(items), SIZE)], offset)

    def _for_everyone(self) -> View:
        """Log odds do not average. So audiences weigh by their slopes, and an offset makes up the rest."""
        segmentation, design = self.conditions.segmentation, self.design
        if not len(segmentation.term):
            return self._view(np.zeros(self.conditions.size), 0.0)
        classes, mean = np.arange(len(segmentation.traffic)), self.solution.mean
        held = self.conditions.held_by(classes, np.full(len(classes), np.iinfo(np.intp).max))
        shifts = mean[len(mean) - self.conditions.size - len(self.conditions.detailed) * len(design.items) :]
        shifts, details = shifts[: self.conditions.size].copy(), shifts[self.conditions.size :]
        shifts[self.conditions.detailed] += (
            details.reshape(len(self.conditions.detailed), len(design.items))
            @ self.usual[design.first_item :]
        )
        scores = self.usual @ mean[: design.width] + held @ shifts
        gains, traffic = self.scale.gain(scores), segmentation.traffic + 1e-300
        weights = traffic * self.scale.slope(gains)
        weights /= weights.sum()
        offset = self.scale.score(np.array(gains @ traffic / traffic.sum())) - weights @ scores
        return self._view(weights @ held, float(offset))

    def scores_of(self, rows: Matrix, view: View) -> Linear:
        """For actions with these rows in the design."""
        own = self._own_effects(rows)
        return Linear(rows @ view.matrix + own.matrix, own.offset + view.offset, own.variance)

    @cached_property
    def extras(self) -> Linear:
        """Those of the listed actions."""
        return self.extras_of(self.design.listed_rows)

    def extras_of(self, rows: Matrix) -> Linear:
        """What each action scores beyond its items' parts: its pairs, and its own effect."""
        own, pairs = self._own_effects(rows), np.arange(FIRST_PAIR, self.design.first_item)
        only_pairs = matrix_of(1.0, pairs, pairs, (self.design.width, len(self.solution.mean)))
        return own._replace(matrix=rows @ only_pairs + own.matrix)

    def _own_effects(self, rows: Matrix) -> Linear:
        solution, keys = self.solution, keys_of(rows)
        place = place_among(self.keys, keys)
        known = np.flatnonzero(place >= 0)
        picked = matrix_of(1.0, known, place[known], (len(keys), len(self.keys)))
        variance = np.full(len(keys), self.own_spread)
        variance[known] = solution.own_variance[place[known]]
        return Linear(-(picked @ solution.own_slope), picked @ solution.own_mean, variance)
