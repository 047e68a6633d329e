"""The default policy: Thompson sampling under a prior that is fitted to all items."""

from math import sqrt

import numpy as np
from numpy.random import Generator

from combandit.service.learning.arrays import Floats, Shape
from combandit.service.learning.evidence import Evidence
from combandit.service.learning.policies import g_cts
from combandit.service.learning.scores import Scores


def weigh(evidence: Evidence, rng: Generator, shape: Shape) -> Scores:
    frame = evidence.frame
    if frame.range is None:
        return g_cts.weigh(evidence, rng, shape)
    low, high = frame.range
    a, b = _posterior(evidence, low, high)
    theta = frame.sign * (low + (high - low) * (0.75 * rng.beta(a, b, shape) + 0.25 * a / (a + b)))
    guard = rng.random((*shape[:-1], 1)) < 1 / sqrt(evidence.t)
    return Scores(np.where(guard, g_cts.weigh(evidence, rng, shape).weights, theta) if guard.any() else theta)


def means(evidence: Evidence) -> Floats:
    """Each item's mean, shrunk to the pooled mean."""
    if evidence.frame.range is None:
        count, total = evidence.with_priors()
        return (total + evidence.pooled_mean()) / (count + 1)
    low, high = evidence.frame.range
    a, b = _posterior(evidence, low, high)
    return low + (high - low) * a / (a + b)


def _posterior(evidence: Evidence, low: float, high: float) -> tuple[Floats, Floats]:
    count, total = evidence.with_priors()
    successes = np.maximum((total - low * count) / (high - low), 0)
    failures = np.maximum(count - successes, 0)
    p = (successes.sum(-1, keepdims=True) + 1) / ((successes + failures).sum(-1, keepdims=True) + 2)
    strength = 1 / np.minimum(p, 1 - p)
    return strength * p + successes, strength * (1 - p) + failures
