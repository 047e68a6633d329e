"""What reports say of items and pairs where a decision has one reward in all.

A part alone says little, since a constant can move from every headline to every image. So an item's *effect*
is measured against its alternatives, and a pair's against what its two items' effects add up to.
"""

from typing import NamedTuple

import numpy as np

from combandit.service.learning.actions.design import BASE, FIRST_PAIR, SIZE, matrix_of
from combandit.service.learning.actions.estimator import is_summed
from combandit.service.learning.actions.parts import Parts, View
from combandit.service.learning.actions.regression import under_wider_priors
from combandit.service.learning.actions.shown import beside
from combandit.service.learning.arrays import Floats
from combandit.service.learning.estimates import Estimates
from combandit.service.learning.frame import Frame
from combandit.service.learning.memory import lessons
from combandit.service.learning.memory.actions import CREDITED
from combandit.service.learning.memory.lessons import Audience
from combandit.service.learning.model.posterior import LEVEL_VARIANCE
from combandit.service.learning.model.refitting import Snapshot

DEVIATIONS = 1.96 * 1.15
"""To each end of a 95% interval. It is widened, because the posterior takes the fitted spreads as known."""
STRONGER = 2.5
"""A pair's interval allows for so many times the variance of a pair that stands out."""


class Contrasts(NamedTuple):
    """Scores that are linear in the coefficients. The last column of each array is a constant."""

    average: Floats
    """Of the average action."""
    items: Floats
    pairs: Floats


class Effects(NamedTuple):
    """In the reward's units. Each array has three rows: the effect, and the ends of its interval."""

    average: float
    items: Floats
    pairs: Floats


class ActionEstimates(Estimates):
    def __init__(self, snapshot: Snapshot, frame: Frame) -> None:
        super().__init__(snapshot, frame)
        self.level_variance = float(self.fit.posterior.common[LEVEL_VARIANCE])
        credited = np.array([name == CREDITED for name in snapshot.slots])[self._cells.keys[lessons.SLOT]]
        self._cells = self._cells._replace(
            keys=self._cells.keys[:, credited], sums=self._cells.sums[:, credited]
        )

    @property
    def parts(self) -> Parts:
        assert self.fit.parts is not None
        return self.fit.parts

    def beliefs(self, audience: Audience | None) -> tuple[Floats, Floats]:
        """What an average action earns with each item in it, or where parts are summed, the item's own part.

        The deviation is that of the score. A retired item has NaN.
        """
        parts, contrasts = self.parts, self._contrasts(self.parts.view(audience), pairs=False)
        summed = is_summed(self._frame, parts.design)
        score, deviation = self._moments(contrasts.items + (0 if summed else contrasts.average))
        rows = np.full((2, len(self._frame.active)), np.nan)
        rows[:, parts.design.items] = (
            parts.scale.level * score if summed else parts.scale.reward(score),
            deviation,
        )
        return rows[0], rows[1]

    def intervals(self, mean: Floats, deviation: Floats) -> Floats:
        scale = self.parts.scale
        if is_summed(self._frame, self.parts.design):
            margin = DEVIATIONS * np.sqrt((scale.level * deviation) ** 2 + self.level_variance * mean**2)
            return np.array([mean - margin, mean + margin])
        gain = (mean - scale.origin) / scale.level
        with np.errstate(invalid="ignore"):  # A retired item's mean is NaN, and so are its ends.
            return self.reward_intervals(
                scale.score(gain.clip(1e-15, 1 - 1e-15) if scale.odds else gain), deviation**2
            )

    def reward_intervals(self, score: Floats, variance: Floats) -> Floats:
        """Two rows of ends, which allow for doubt about the level too."""
        scale = self.parts.scale
        margin = DEVIATIONS * np.sqrt(variance + self.level_variance * (1 if scale.odds else score**2))
        return scale.reward(np.array([score - margin, score + margin]))

    def effects(self, audience: Audience | None) -> Effects:
        """Of the items in play and of the design's pairs, as changes to the average action's reward."""
        scale, contrasts = self.parts.scale, self._contrasts(self.parts.view(audience), pairs=True)
        average = self._moments(contrasts.average[np.newaxis])[0]

        items, pairs = (
            scale.level * (scale.gain(average + scores) - scale.gain(average))
            for scores in (_with_ends(*self._moments(contrasts.items)), self._pair_scores(contrasts.pairs))
        )
        return Effects(float(scale.reward(average)[0]), items, pairs)

    def _pair_scores(self, contrasts: Floats) -> Floats:
        """Three rows, as in `Effects`. Each interval also holds if its pair is the one that stands out.

        Traffic seldom parts the items of a good pair, or joins those of a bad one. The data then cannot
        overrule the belief that most pairs do little, so an interval must not rest on that belief.
        """
        parts, columns = self.parts, FIRST_PAIR + np.arange(len(contrasts))
        score, deviation = under_wider_priors(
            parts.solution, contrasts[:, :-1], columns, STRONGER * parts.strong_pair_spread
        )
        usual, strong = _with_ends(*self._moments(contrasts)), _with_ends(score + contrasts[:, -1], deviation)
        return np.array([usual[0], np.minimum(usual[1], strong[1]), np.maximum(usual[2], strong[2])])

    def _moments(self, contrasts: Floats) -> tuple[Floats, Floats]:
        solution, slopes = self.parts.solution, contrasts[:, :-1]
        return slopes @ solution.mean + contrasts[:, -1], np.linalg.norm(slopes @ solution.root, axis=1)

    def _contrasts(self, view: View, *, pairs: bool) -> Contrasts:
        parts, design = self.parts, self.parts.design
        no_pairs = np.zeros((0, len(parts.solution.mean) + 1))
        if design.listed is None:
            own = np.pad(view.parts.toarray(), ((0, 0), (0, 1)))
            row = parts.usual.copy()
            if design.has_one_size:
                row[design.first_item :] = design.average_action * self._frame.slot_effects.mean()
                row[[BASE, SIZE]] = 1, row[design.first_item :].sum()
            average = np.append(row @ view.matrix, view.offset)
            return Contrasts(average, own if self._frame.floored else design.compared(own), no_pairs)

        # The items' effects are the additive scores that best fit those of all the listed actions.
        rows = design.listed_rows
        scores, count = parts.scores_of(rows, view), rows.shape[0]
        scores_and_constant = beside(
            scores.matrix, matrix_of(scores.offset, np.arange(count), np.zeros(count, int), (count, 1))
        )
        members, average = rows[:, design.first_item :], scores_and_constant.mean(axis=0)
        covariance = (members.T @ scores_and_constant).toarray() / count - np.outer(
            design.average_action, average
        )
        items = np.linalg.pinv(design.listed_scatter, 1e-9, hermitian=True) @ covariance
        if not pairs:
            return Contrasts(average, items, no_pairs)
        holders = rows[:, FIRST_PAIR : design.first_item].T
        held = holders.sum(axis=1)[:, np.newaxis]
        additive = average + ((holders @ members).toarray() / held - design.average_action) @ items
        return Contrasts(average, items, (holders @ scores_and_constant).toarray() / held - additive)


def _with_ends(score: Floats, deviation: Floats) -> Floats:
    with_ends: Floats = score + DEVIATIONS * np.outer([0, -1, 1], deviation)
    return with_ends
