"""What an action was shown under: the segments of its audience, and the era that it was shown in.

Each condition has a column that shifts all actions alike. A *detailed* one also has a column for each item.
"""

from typing import NamedTuple

import numpy as np

from combandit.service.learning.actions.design import Matrix, matrix_of
from combandit.service.learning.actions.shown import beside
from combandit.service.learning.arrays import Floats, Indices
from combandit.service.learning.memory.audiences import Audiences
from combandit.service.learning.memory.grouping import distinct
from combandit.service.learning.memory.lessons import Audience
from combandit.service.learning.model.segments import Feature, Segments, terms_of

MOST_SEGMENTS = 120
FEWEST_PER_TERM = 3
MOST_DETAIL = 600
"""Columns for the items under detailed segments."""


class Segmentation:
    """Sorts audiences into classes, whose members are in all the same segments."""

    def __init__(self, audiences: Audiences, traffic: Floats) -> None:
        columns = list(zip(audiences.columns, audiences.codes.T, strict=True))
        self._features = features = [Feature(column, codes, traffic) for column, codes in columns]
        values = np.array([each.of(codes) for each, (_, codes) in zip(features, columns, strict=True)])
        # The finest cut of a number would take more columns than one reward a visit can pay for.
        terms = [
            term
            for term in terms_of(features, [])
            if all(width > 1 or features[f].column.kind != "numeric" for f, width in term)
        ]
        most = max(MOST_SEGMENTS // len(terms), FEWEST_PER_TERM)
        self._segments = Segments(features, terms, values.reshape(len(columns), len(traffic)), traffic, most)
        first, self.class_of = distinct(self._segments.of_audiences)
        self.traffic: Floats = np.bincount(self.class_of, traffic, len(first)).astype(float)
        self.term: Indices = np.repeat(np.arange(len(terms) - 1), np.diff(self._segments.bounds[1:]))
        """Of each segment."""
        held = self._segments.of_audiences[1:, first] - 1
        self.members = matrix_of(
            1.0, np.indices(held.shape)[1].ravel(), held.ravel(), (len(first), len(self.term))
        )
        """Classes by segments."""

    def segments_of(self, audience: Audience) -> tuple[int, ...]:
        return tuple((self._segments.of_one([each.of_one(audience) for each in self._features]) - 1).tolist())


class Conditions(NamedTuple):
    """The segments come first, and the eras after them."""

    segmentation: Segmentation
    eras: Indices
    """Each holds the periods before this one, so that none of them holds the present."""
    detailed: Indices

    @property
    def size(self) -> int:
        return len(self.segmentation.term) + len(self.eras)

    def held_by(self, classes: Indices, periods: Indices) -> Matrix:
        row, era = np.nonzero(periods[:, None] < self.eras)
        return beside(
            self.segmentation.members[classes], matrix_of(1.0, row, era, (len(periods), len(self.eras)))
        )

    def columns(self, held: Matrix, items: Matrix) -> Matrix:
        """For rows that are under the conditions `held`, and have these columns of `items`."""
        details, count = held[:, self.detailed].tocoo(), items.shape[1]
        spread = items[details.row].tocoo()
        detail = matrix_of(
            details.data[spread.row] * spread.data,
            details.row[spread.row],
            details.col[spread.row] * count + spread.col,
            (held.shape[0], len(self.detailed) * count),
        )
        return beside(held, detail)


class Residuals(NamedTuple):
    """Sums over each group of rows. There is a column for each item, and a last one for all the rows."""

    weight: Floats
    weighted: Floats
    """Of weight times residual."""

    @classmethod
    def of(cls, groups: Matrix, items: Matrix, weight: Floats, weighted: Floats) -> "Residuals":
        """`groups` says which groups each row is in."""
        held = beside(
            items.sign(), matrix_of(1.0, np.arange(len(weight)), np.zeros(len(weight), int), (len(weight), 1))
        )
        return cls(*((groups.multiply(each[:, None]).T @ held).toarray() for each in (weight, weighted)))

    def evidence(self, whole: "Residuals", variance: float) -> Floats:
        """For each group, roughly the log Bayes factor that its items differ from the rest by `variance`."""

        def centred(sums: Residuals) -> tuple[Floats, Floats]:
            # Subtraction leaves rounding errors where a group has all the rows.
            weight, weighted = sums.weight.clip(0), sums.weighted
            share = np.minimum(weight[:, :-1], weight[:, -1:]) / (weight[:, -1:] + 1e-300)
            return weight[:, :-1] * (1 - share), weighted[:, :-1] - share * weighted[:, -1:]

        inside, score_inside = centred(self)
        outside, score_outside = centred(
            Residuals(whole.weight - self.weight, whole.weighted - self.weighted)
        )
        total = inside + outside + 1e-300
        information = inside * outside / total
        score = (score_inside * outside - score_outside * inside) / total
        each = (score**2 / (information + 1 / variance) - np.log1p(information * variance)) / 2
        # Either all items differ, or one does.
        evidence: Floats = np.maximum(each.sum(axis=1), each.max(axis=1, initial=0) - np.log1p(each.shape[1]))
        return evidence
