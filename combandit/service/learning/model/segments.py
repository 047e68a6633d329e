"""The ways in which audiences are grouped.

A term is one such way: by nothing, by one feature, or by two together. Its groups are segments. Numbers are
cut at quantiles of the traffic, coarsely and finely, so that neighbouring values share what is learned.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from combandit.service.learning.arrays import Floats, Indices
from combandit.service.learning.memory.audiences import MISSING, Column
from combandit.service.learning.memory.lessons import Audience

RANGES = 16
WIDTHS_ALONE = (8, 4, 1)
"""A number alone is cut into halves, quarters and sixteenths."""
WIDTH_IN_A_PAIR = 4
ODDS_PER_REFINEMENT = 0.3
"""A second feature, or the finest cut, makes a term this much less likely to matter."""

Term = tuple[tuple[int, int], ...]
"""For each of its features: its place, and how many of its ranges make one."""


class Feature:
    """Numbers a feature's values from 0: by category, or by range. A missing value is the last."""

    def __init__(self, column: Column, codes: Floats, traffic: Floats) -> None:
        self.column = column
        self.size = RANGES + 1 if column.kind == "numeric" else len(column.categories) + 2
        if column.kind == "numeric":
            values, place = np.unique(codes[codes != MISSING], return_inverse=True)
            visits = np.bincount(place, traffic[codes != MISSING]) + 1e-300
            ranges = RANGES * (np.cumsum(visits) - visits / 2) / visits.sum()
            self._ranges = np.append(np.minimum(ranges, RANGES - 1), RANGES).astype(np.intp)
            self._borders: list[float] = ((values[1:] + values[:-1]) / 2).tolist()

    def of(self, codes: Floats) -> Indices:
        if self.column.kind == "numeric":
            return np.where(codes == MISSING, RANGES, self._ranges[np.searchsorted(self._borders, codes)])
        return np.where(codes == MISSING, self.size - 1, codes + 1).astype(np.intp)

    def of_one(self, audience: Audience) -> int:
        code = self.column.code(audience.get(self.column.name))
        if code == MISSING:
            return self.size - 1
        if self.column.kind == "numeric":
            return self._ranges.item(bisect_left(self._borders, code))
        return int(code) + 1


def terms_of(features: Sequence[Feature], paired: Sequence[int]) -> list[Term]:
    """Everyone, each feature alone, and each two of those that are `paired`."""
    numeric = [feature.column.kind == "numeric" for feature in features]
    terms: list[Term] = [()]
    terms += [((f, width),) for f in range(len(features)) for width in (WIDTHS_ALONE if numeric[f] else (1,))]
    return terms + [
        tuple((f, WIDTH_IN_A_PAIR if numeric[f] else 1) for f in pair) for pair in combinations(paired, 2)
    ]


class Segments:
    """Numbers the `most` busiest segments of each term. A last one holds all others, seen or not."""

    def __init__(
        self, features: Sequence[Feature], terms: list[Term], values: Indices, traffic: Floats, most: int
    ) -> None:
        """`values` has a row for each feature, and a column for each audience."""
        self.terms, self._sizes = terms, [feature.size for feature in features]
        self._numbers: list[dict[int, int]] = []
        self.of_audiences: Indices = np.zeros((len(terms), len(traffic)), np.intp)
        bounds = [0, 1]
        for term, segments in zip(terms[1:], self.of_audiences[1:], strict=True):
            keys, place = np.unique(self._key(term, values), return_inverse=True)
            busiest = np.argsort(-np.bincount(place, traffic), kind="stable")[:most]
            numbers = np.full(len(keys), bounds[-1] + len(busiest))
            numbers[busiest] = bounds[-1] + np.arange(len(busiest))
            segments[:] = numbers[place]
            self._numbers.append(dict(zip(keys[busiest].tolist(), numbers[busiest].tolist(), strict=True)))
            bounds.append(bounds[-1] + len(busiest) + 1)
        self.bounds: Indices = np.array(bounds)
        """Term t numbers its segments from bounds[t] up to bounds[t + 1]."""
        finest = [((f, 1),) for f, feature in enumerate(features) if feature.column.kind == "numeric"]
        refined = [len(term) > 1 or term in finest for term in terms]
        self.odds: Floats = np.where(refined, ODDS_PER_REFINEMENT, 1.0)
        """That each term matters, relative to one feature."""

    def of_one(self, values: Sequence[int]) -> Indices:
        """The segment that an audience is in, in each term but the first."""
        parts = zip(self.terms[1:], self._numbers, self.bounds[2:].tolist(), strict=True)
        return np.array([known.get(self._key(term, values), end - 1) for term, known, end in parts], np.intp)

    def _key(self, term: Term, values: Any) -> Any:
        key = 0
        for feature, width in term:
            key = key * self._sizes[feature] + values[feature] // width
        return key
