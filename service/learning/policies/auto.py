"""The default policy: an optimistic draw from each item's posterior, under a prior fitted to all items.

    θ = mean + deviation × z + skew × z²,    z = bonus + spread × Normal(0, 1)

Where a better action may need `swap` items changed at once, the prior is divided by `swap` and the bonus by
its root. A large set then gets one prior and one bonus in all, not one for each item: too much prior is what
makes B-CTS stick, and too much bonus is what makes CUCB slow.

docs/policies.md says how the constants were set.
"""

from math import log, sqrt
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from combandit.service.learning.arrays import Floats, Mask, Shape
from combandit.service.learning.evidence import Evidence
from combandit.service.learning.native import formula
from combandit.service.learning.pool import Pool, Scale, fit_pool, widest_variance
from combandit.service.learning.posterior import (
    Posterior,
    Rewards,
    own_prior,
    pooled_prior,
    posterior,
    rewards_of,
    shifted,
    shrunk_mean,
)
from combandit.service.learning.scores import Scores
from combandit.solvers.native.jit import entry

SPREAD = 0.4
WIDE_SPREAD = 0.625
"""Where more than two items may change at once. If only one needs to, this makes up for its small bonus."""
NEGLECT_BONUS = 0.25
"""Times ln(1 + an average item's count / this item's). It grows without end, so nothing is left for good."""
FEW_CHOICES_BONUS = 2.0
"""Divided by the number of alternatives: among few, exploring is cheap and one mistake is dear."""

_NO_PRIORS = np.zeros(0)


class _Setting(NamedTuple):
    scale: Scale
    sign: float
    swap: int
    floored: bool
    own_share: float
    """The share of an item's own prior that pulls at its mean; 0 if no item has one."""


def weigh(evidence: Evidence, rng: Generator, shape: Shape) -> Scores:
    frame = evidence.frame
    theta = rng.standard_normal(shape)
    own_share = 1 / frame.swap if evidence.priors and evidence.priors.learned else 1.0
    _draw(theta, evidence.pending, frame.sign, frame.swap, frame.floored, own_share, *_known(evidence))
    return Scores(theta)


def means(evidence: Evidence) -> Floats:
    """Each item's mean, shrunk to the pooled mean or to its own prior."""
    return _means(*_known(evidence))


def _known(
    evidence: Evidence,
) -> tuple[Floats, Floats, Floats, Floats, Floats, Mask, tuple[float, float, bool, float]]:
    """In the plain types that Numba takes fastest."""
    frame, priors = evidence.frame, evidence.priors
    low, high = frame.range or (0.0, 0.0)
    scale = (float(low), float(high), frame.binary, float(frame.sigma or 0) ** 2)
    mean, strength = (priors.mean, priors.strength) if priors else (_NO_PRIORS, _NO_PRIORS)
    return evidence.count, evidence.total, evidence.squares, mean, strength, frame.active, scale


@entry
def _draw(
    normals: Floats,
    pending: Floats,
    sign: float,
    swap: int,
    floored: bool,
    own_share: float,
    count: Floats,
    total: Floats,
    squares: Floats,
    prior_mean: Floats,
    prior_strength: Floats,
    active: Mask,
    stated: tuple[float, float, bool, float],
) -> None:
    """Turn `normals` into weights, in place. Either each run has one row of them, or one run has all."""
    scale, d = Scale(*stated), len(active)
    theta, runs = normals.reshape(-1, d), count.size // d
    counts, totals, all_squares = count.reshape(runs, d), total.reshape(runs, d), squares.reshape(runs, d)
    waiting, draws = pending.reshape(runs, d), len(theta) // runs
    terms = np.empty((3, d))
    for run in range(runs):
        pool = fit_pool(counts[run], totals[run], all_squares[run], active, scale)
        sums = (counts[run], totals[run], all_squares[run], waiting[run])
        if scale.binary and not floored and not len(prior_strength):
            # The same call with constants, which the compiler makes into a loop without branches.
            clicks = _Setting(Scale(0.0, 1.0, True, 0.0), sign, swap, False, 0.0)
            _fill_terms(terms, sums, prior_mean, prior_strength, pool, clicks)
        else:
            setting = _Setting(scale, sign, swap, floored, own_share if len(prior_strength) else 0.0)
            _fill_terms(terms, sums, prior_mean, prior_strength, pool, setting)
        for row in range(run * draws, (run + 1) * draws):
            for i in range(d):
                theta[row, i] = _weight(terms[0, i], terms[1, i], terms[2, i], theta[row, i], floored)


@formula
def _fill_terms(
    terms: Floats,
    sums: tuple[Floats, Floats, Floats, Floats],
    prior_mean: Floats,
    prior_strength: Floats,
    pool: Pool,
    setting: _Setting,
) -> None:
    """For each item, a column of `_terms`."""
    count, total, squares, pending = sums
    scale, sign, swap, floored, own_share = setting
    spread = SPREAD if swap <= 2 else WIDE_SPREAD
    # Logarithms get a loop of their own, since they would keep the next one from using vector instructions.
    for i in range(len(count)):
        terms[0, i] = _bonus(max(count[i], 0.0), pool, swap)
    for i in range(len(count)):
        rewards = rewards_of(count[i], total[i], squares[i], pool, scale)
        if own_share and prior_strength[i] > 0:
            prior, share = own_prior(rewards, prior_mean[i], prior_strength[i], scale), own_share
        else:
            prior, share = pooled_prior(rewards, pool, scale), 1 / swap
        # Optimism is a reason to try an item, so it is spent by the open decisions that already do.
        known = rewards.n + share * prior.strength
        optimism = known / (known + max(pending[i], 0.0))
        belief = posterior(rewards, shifted(prior, sign * optimism, scale), share, scale)
        bonus = optimism * terms[0, i]
        if floored and scale.high > scale.low:
            belief, bonus = _above_floor(belief, bonus, rewards, known, pool, swap, scale)
        terms[0, i], terms[1, i], terms[2, i] = _terms(belief, sign, bonus, spread)


@formula
def _weight(centre: float, linear: float, square: float, normal: float, floored: bool) -> float:
    noise = linear * normal + square * (normal**2 - 1)
    # A floor alone would cut off only lucky draws, and a long route would pay for that at every step.
    room = max(-centre, 0.0)
    return centre + (min(max(noise, -room), room) if floored else noise)


@formula
def _bonus(count: float, pool: Pool, swap: int) -> float:
    neglect = log(np.float32(1 + (pool.rewards + 1) / pool.items / (count + 1)))
    return (NEGLECT_BONUS * neglect + FEW_CHOICES_BONUS * swap / pool.items) / sqrt(swap)


@formula
def _above_floor(
    belief: Posterior, bonus: float, rewards: Rewards, known: float, pool: Pool, swap: int, scale: Scale
) -> tuple[Posterior, float]:
    """Where costs are rare, most edges are at 0 already, and the few others must carry a route's doubt."""
    deviation = max(belief.deviation, sqrt(rewards.noise * widest_variance(belief.mean, scale) / known))
    edges_per_carrier = min(1 + pool.rarity / (rewards.n + 1), swap)
    return Posterior(belief.mean, deviation, belief.skew), bonus * sqrt(edges_per_carrier)


@formula
def _terms(belief: Posterior, sign: float, bonus: float, spread: float) -> tuple[float, float, float]:
    """The weight's mean, and its coefficients of a standard normal Z and of Z² - 1."""
    deviation, skew = belief.deviation, sign * belief.skew
    if skew < 0:
        # Near the good end of the range, a larger bonus gains less and less, but never turns back.
        deviation, skew = deviation**2 / (deviation - 2 * skew * bonus + 1e-300), 0.0
    centre = sign * belief.mean + deviation * bonus + skew * bonus**2
    return centre, spread * (deviation + 2 * skew * bonus), skew * spread**2


@entry
def _means(
    count: Floats,
    total: Floats,
    squares: Floats,
    prior_mean: Floats,
    prior_strength: Floats,
    active: Mask,
    stated: tuple[float, float, bool, float],
) -> Floats:
    scale, result = Scale(*stated), np.empty(len(active))
    pool = fit_pool(count, total, squares, active, scale)
    for i in range(len(active)):
        rewards = rewards_of(count[i], total[i], squares[i], pool, scale)
        if len(prior_strength) and prior_strength[i] > 0:
            result[i] = shrunk_mean(rewards, prior_mean[i], prior_strength[i])
        else:
            result[i] = shrunk_mean(rewards, pool.mean, pooled_prior(rewards, pool, scale).strength)
    return result
