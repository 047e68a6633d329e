"""The default policy: an optimistic draw from each item's posterior.

    θ = mean + deviation × z + skew × z²,    z = bonus + NOISE × Normal(0, 1)
    bonus = max(OPTIMISM + NEGLECT × ln(1 + due / count), √(WIDTH × ln(floor / count)))

The second bound is for a few items, as in an A/B test. If the best one begins badly there, no near equal
stands in for it. The floor falls with the square of the number of items, so it plays no part among many.

Where a better action needs several items changed at once, they share the prior and the bonus. A large set
then gets one of each in all, not one for each item: too much prior is what makes B-CTS stick, and too much
bonus is what makes CUCB slow.

docs/policies.md says how the constants were set.
"""

import math

import numpy as np
from numpy.random import Generator

from combandit.service.learning.arrays import Floats, Shape
from combandit.service.learning.evidence import Evidence
from combandit.service.learning.model import posterior
from combandit.service.learning.native import formula, rough_log
from combandit.service.learning.scores import Scores
from combandit.solvers.native.jit import entry

NOISE = 0.25
"""Enough to spread a batch over close items. More of it spends showings on items that have little chance."""
OPTIMISM = 0.5
NEGLECT = 0.3
"""The bonus grows without end while an item is left out, so nothing is left for good."""
DUE_SHARE = 0.1
"""An item's due, as a share of the average item's count."""
HEAD_START = 10_000.0
"""Decisions that the average counts in advance. Exploring costs the same at any time, and pays most early."""
WIDTH = 3.0
"""With 2, the best of two items can be left out for a quarter of 10,000 rounds. More only costs regret."""


def weigh(evidence: Evidence, rng: Generator, shape: Shape) -> Scores:
    return of_normals(evidence, rng.standard_normal(shape))


def of_normals(evidence: Evidence, theta: Floats) -> Scores:
    """The weights for these standard normals, which may be overwritten."""
    frame = evidence.frame
    setting = (frame.sign, frame.floored, frame.m, frame.choices)
    flat = theta.ravel()
    _draw(
        flat,
        *evidence.posterior,
        evidence.recent,
        evidence.audience.ravel(),
        evidence.pending,
        evidence.portions,
        evidence.level,
        evidence.counted,
        setting,
    )
    return Scores(flat.reshape(theta.shape))


@entry
def _draw(
    normals: Floats,
    all_items: Floats,
    all_common: Floats,
    all_recent: Floats,
    all_audiences: Floats,
    all_pending: Floats,
    portions: Floats,
    levels: Floats,
    counted: Floats,
    setting: tuple[float, bool, int, int],
) -> None:
    """Turn `normals` into weights, in place. Either each run has one row of them, or one run has all.

    Either each row has an audience of its own, or all share one.
    """
    d, runs = len(portions), len(levels)
    theta, pending = normals.reshape(-1, d), all_pending.reshape(-1, d)
    items, common = all_items.reshape(runs, -1, d), all_common.reshape(runs, -1)
    audiences = all_audiences.reshape(-1, 2, d)
    terms, recent, draws = np.empty((3, d)), np.empty((2, d)), len(theta) // runs
    for run in range(runs):
        for row in range(2):
            own = all_recent.reshape(2, runs, d)[row, run]
            for i in range(d):
                recent[row, i] = own[i]
        overall = (levels[run], counted[run])
        for row in range(run * draws, (run + 1) * draws):
            if row == run * draws or len(audiences) > 1:
                audience = audiences[row % len(audiences)]
                _fill_terms(
                    terms, items[run], common[run], recent, audience, pending[run], portions, overall, setting
                )
            _fill_weights(theta[row], terms, setting[1])


@formula
def _fill_terms(
    terms: Floats,
    items: Floats,
    common: Floats,
    recent: Floats,
    audience: Floats,
    pending: Floats,
    portions: Floats,
    overall: tuple[float, float],
    setting: tuple[float, bool, int, int],
) -> None:
    """For each item, its weight's mean, and its coefficients of a standard normal Z and of Z² − 1."""
    (level, counted), (sign, _, size, choices) = overall, setting
    # What is learned in a moving world does not last, so there is less to gain by learning it early.
    due = DUE_SHARE * (max(counted, 0.0) + HEAD_START * size * common[posterior.REMEMBERED] ** 2) / choices
    floor = max(counted, 0.0) / (2 * choices**2)
    for i in range(len(pending)):
        mean, deviation, skew, count, known = posterior.belief_of(
            items, common, recent, audience, i, level, items[posterior.SHARE, i]
        )
        # Optimism is a reason to try an item, so it is spent by the showings whose rewards are on their way.
        awaited = items[posterior.AWAITED, i] + max(pending[i] - items[posterior.PENDING, i], 0.0)
        bonus = OPTIMISM + NEGLECT * rough_log(1 + due / (count + 1))
        # The floor is of showings. Doubt about an audience, a slot or the level already widens the deviation.
        tried = max(items[posterior.COUNT, i] + recent[0, i], 0.0)
        tried += items[posterior.SHARE, i] * items[posterior.PRIOR_STRENGTH, i]
        bonus = max(bonus, math.sqrt(WIDTH * rough_log(max(floor / tried, 1.0))))
        bonus *= portions[i] * known / (known + awaited)
        skew *= sign
        if skew < 0 and sign < 0:
            # Doubt about a factor never brings a cost to 0, or the dearest item would seem to promise most.
            skew = min(skew, -(items[posterior.DOUBT, i] + audience[1, i]) * mean / 2)
        if skew < 0:
            # Near the good end of the range, a larger bonus gains less and less, but never turns back.
            deviation, skew = deviation**2 / (deviation - 2 * skew * bonus + 1e-300), 0.0
        terms[0, i] = sign * (common[posterior.ORIGIN] + mean) + deviation * bonus + skew * bonus**2
        terms[1, i], terms[2, i] = NOISE * (deviation + 2 * skew * bonus), skew * NOISE**2


@formula
def _fill_weights(normals: Floats, terms: Floats, floored: bool) -> None:
    for i in range(len(normals)):
        centre, normal = terms[0, i], normals[i]
        noise = terms[1, i] * normal + terms[2, i] * (normal**2 - 1)
        # A floor alone would cut off only lucky draws, and a long route would pay for that at every step.
        room = max(-centre, 0.0)
        normals[i] = centre + (min(max(noise, -room), room) if floored else noise)
