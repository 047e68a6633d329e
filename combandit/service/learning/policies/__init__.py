"""Policies turn evidence into weights for the oracle. A new one is a file here and a line in `POLICIES`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from combandit.service.domain.policy import PolicyName
from combandit.service.learning.arrays import Floats, Shape
from combandit.service.learning.evidence import Evidence
from combandit.service.learning.policies import auto, b_cts, bg_cts, cucb, escb, g_cts, greedy, noise
from combandit.service.learning.scaling import Scored, scale_by_scores, scale_by_values, turn_optimism
from combandit.service.learning.scores import Scores

TIE_NOISE = 1e-10
"""As a share of the largest weight."""


@dataclass(frozen=True, slots=True)
class Policy:
    weigh: Callable[[Evidence, Generator, Shape], Scores]
    deterministic: bool = False
    needs_bonus: bool = False
    favours_untried: bool = False
    """For formulas that divide by N."""
    reads_model: bool = False
    """Whether it reads the posterior. The others read counts and means."""
    blind: bool = False
    """Whether it ignores scores and values, as it does rewards."""
    of_normals: Callable[[Evidence, Floats], Scores] | None = None
    """`weigh` for given standard normals, where each weight is a quadratic in its own. See `Screen`."""

    def scores(
        self,
        evidence: Evidence,
        rng: Generator,
        shape: Shape,
        scored: Scored | None = None,
        values: Floats | None = None,
        drawn: Scores | None = None,
    ) -> Scores:
        """Weights of the given shape, each row an independent draw. They may be `drawn` by `of_normals`."""
        if self.blind:
            scored = values = None
        if scored is not None and self.of_normals is not None:
            drawn = self.of_normals(evidence, rng.normal(0, scored.curve.exploring, shape))
        scores = drawn or self.weigh(evidence, rng, shape)
        if values is not None and values.min() < 0:
            turn_optimism(scores, self._means(evidence, rng), values)
        if scored is not None:
            scale_by_scores(scores, evidence, scored, None if self.deterministic or self is FROZEN else rng)
        if values is not None:
            scale_by_values(scores, values)
        tied = self.deterministic
        if self.favours_untried and (untried := evidence.untried()) is not None:
            scores.weights = np.where(untried, _favour(scores, evidence), scores.weights)
            tied = True
        if evidence.frame.floored and scores.weights.max() >= 0:
            scores.weights = np.minimum(scores.weights, 0)
            tied = True
        return _break_ties(scores, rng, shape) if tied else scores

    def _means(self, evidence: Evidence, rng: Generator) -> Floats:
        """The weights without exploration."""
        if self.reads_model:
            return greedy.weigh(evidence, rng, evidence.count.shape).weights
        return evidence.frame.sign * evidence.estimates()[1]


POLICIES: dict[PolicyName, Policy] = {
    "auto": Policy(auto.weigh, reads_model=True, of_normals=auto.of_normals),
    "cucb": Policy(cucb.weigh, deterministic=True, favours_untried=True),
    "escb": Policy(escb.weigh, deterministic=True, favours_untried=True, needs_bonus=True),
    "b-cts": Policy(b_cts.weigh),
    "g-cts": Policy(g_cts.weigh, favours_untried=True),
    "bg-cts": Policy(bg_cts.weigh, favours_untried=True),
    "random": Policy(noise.weigh, blind=True),
}
FROZEN = Policy(greedy.weigh, reads_model=True)
"""Stands in for the session's policy while its `mode` is `frozen`."""


def _favour(scores: Scores, evidence: Evidence) -> Floats:
    """A weight that puts any action holding it above every action without."""
    m, active = evidence.frame.m, evidence.active
    reach = np.abs(scores.weights)
    if scores.bonus is not None:
        reach = reach + np.sqrt(scores.bonus)
    largest = (reach * active).max(axis=-1, keepdims=True)
    return np.where(largest > 0, 2 * m * largest, 1)


def _break_ties(scores: Scores, rng: Generator, shape: Shape) -> Scores:
    exact, bonus = scores.weights, scores.bonus
    if exact.shape != shape:
        exact = np.broadcast_to(exact, shape)
        bonus = None if bonus is None else np.broadcast_to(bonus, shape)
    largest = np.abs(exact).max(axis=-1, keepdims=True)
    weights = rng.random(shape)
    # Downwards, so that a cost floored at 0 stays a cost.
    weights *= -TIE_NOISE * np.where(largest > 0, largest, 1)
    weights += exact
    return Scores(weights, bonus, exact)
