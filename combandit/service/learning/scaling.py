"""From a policy's weights for the items' means to what the items are worth in one request."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from combandit.service.learning.arrays import Floats, Indices
from combandit.service.learning.evidence import Evidence
from combandit.service.learning.model.posterior import ORIGIN
from combandit.service.learning.model.score_curve import ScoreCurve
from combandit.service.learning.scores import Scores


class Scored(NamedTuple):
    """The caller's scores for the items in play."""

    curve: ScoreCurve
    items: Indices
    standard: Floats
    sizes: list[int] | None = None
    """If the items of several requests stand end to end: how many each has."""


def scale_by_scores(scores: Scores, evidence: Evidence, scored: Scored, rng: Generator | None) -> None:
    """With `rng`, each row or request draws a slope of its own, so that trust is explored too."""
    curve, items, standard, sizes = scored
    rows = 1 if rng is None else scores.weights.size // len(items)
    sizes = sizes or [len(items)]
    shape = rows, len(sizes)
    tilts = np.zeros(shape) if rng is None else rng.normal(0, curve.slope_noise, shape)
    multipliers = curve.multipliers(items, standard, tilts.repeat(sizes, axis=1))
    if rows == 1:
        multipliers = multipliers[0]
    origin = evidence.frame.sign * evidence.posterior.common[ORIGIN]
    scores.weights = (
        origin + (scores.weights - origin) * multipliers if origin else scores.weights * multipliers
    )
    if scores.bonus is not None:
        scores.bonus = scores.bonus * multipliers**2


def turn_optimism(scores: Scores, means: Floats, values: Floats) -> None:
    """Where an item's value is below 0, it is a low mean that would be good news."""
    scores.weights = np.where(values < 0, 2 * means - scores.weights, scores.weights)


def scale_by_values(scores: Scores, values: Floats) -> None:
    scores.weights = scores.weights * values
    if scores.bonus is not None:
        scores.bonus = scores.bonus * values**2
