"""Puts one request's scores on a common scale, whether they are probabilities, logits or ranks."""

import math

import numpy as np

from combandit.service.learning.arrays import Floats, Indices
from combandit.service.learning.memory.lessons import SCORE_BINS
from combandit.solvers.native.jit import entry, inner

BINS_PER_DEVIATION = 3
_MIDDLE_BIN = SCORE_BINS // 2
FARTHEST = (_MIDDLE_BIN - 1) / BINS_PER_DEVIATION
BIN_CENTRES: Floats = (np.arange(SCORE_BINS) - _MIDDLE_BIN) / BINS_PER_DEVIATION
MOST_DISAGREEMENT = 0.75
"""In deviations: how far the size of a score may move it from where its rank puts it."""
LEAST_CORRELATION = 0.8
"""Sizes that follow the ranks less closely than this are ruled by an outlier, such as -1e9 for "never"."""


def bin_of(standard: float) -> int:
    return _MIDDLE_BIN + round(standard * BINS_PER_DEVIATION)


@entry
def standardized_among(scores: Floats, positions: Indices, items: Indices) -> Floats:
    """For each of the rising `items`, the standardized score that has its position, or else 0."""
    standard, lined_up = _standardized(scores), np.zeros(len(items))
    for given, position in enumerate(positions):
        place = np.searchsorted(items, position)
        if place < len(items) and items[place] == position:
            lined_up[place] = standard[given]
    return lined_up


def standardized(scores: Floats) -> Floats:
    places = np.arange(len(scores))
    return standardized_among(scores, places, places)


@inner
def _standardized(scores: Floats) -> Floats:
    """In standard deviations from the request's mean. The order, and any ties, stay as they are."""
    by_rank = _normal_scores(scores)
    by_size = _z_scores(scores)
    if scores.min() > 0:
        # Probabilities differ by factors, which their logarithms show. Ranks are better left as they are.
        by_logarithm = _z_scores(np.log(scores))
        if (by_logarithm * by_rank).sum() > (by_size * by_rank).sum():
            by_size = by_logarithm
    trusted = (by_size * by_rank).mean() >= LEAST_CORRELATION
    for i, rank in enumerate(by_rank):
        # A tenth of the rank keeps apart the scores that an outlier has squeezed together.
        shift = min(max(0.9 * (by_size[i] - rank), -MOST_DISAGREEMENT), MOST_DISAGREEMENT) if trusted else 0.0
        by_rank[i] = min(max(rank + shift, -FARTHEST), FARTHEST)
    return by_rank


@inner
def _z_scores(values: Floats) -> Floats:
    width = values.max() - values.min()
    if width == 0:
        return np.zeros(len(values))
    # Scaling comes first, since the squares of tiny differences would round to 0.
    scaled = (values - values.min()) / width
    scaled -= scaled.mean()
    z_scores: Floats = scaled / math.sqrt((scaled * scaled).mean())
    return z_scores


@inner
def _normal_scores(scores: Floats) -> Floats:
    """The normal quantile of each rank, by Tukey's approximation. Equal scores share their middle rank."""
    order, quantiles, first = np.argsort(scores), np.empty(len(scores)), 0
    for end in range(1, len(scores) + 1):
        if end == len(scores) or scores[order[end]] > scores[order[first]]:
            share = (first + end) / 2 / len(scores)
            quantile = 4.91 * (share**0.14 - (1 - share) ** 0.14)
            for place in range(first, end):
                quantiles[order[place]] = quantile
            first = end
    return quantiles
