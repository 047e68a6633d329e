"""95% intervals, for an item's plain mean and for its estimate."""

import numpy as np

from combandit.service.learning.arrays import Floats
from combandit.service.learning.frame import Frame
from combandit.service.learning.variance import POOLED_DEGREES
from combandit.solvers import libraries

CONFIDENCE = 0.975
"""On each side."""


def estimate_intervals(gain: Floats, variance: Floats, span: float) -> Floats:
    """Quantiles of the Gamma distribution with these moments, or the Beta one where gains have a `span`."""
    ends, gain = np.array([[1 - CONFIDENCE], [CONFIDENCE]]), np.maximum(gain, 1e-150)
    shape = np.clip(gain**2 / (variance + 1e-300), 1e-3, 1e12)
    if span == np.inf:
        quantiles = libraries.gammaincinv(shape, ends) * gain / shape
    else:
        share = np.minimum(gain / span, 1 - 1e-12)
        strength = np.maximum(shape * (1 - share) / share - 1, 1)
        quantiles = span * libraries.betaincinv(strength * share, strength * (1 - share), ends)
    return np.where(np.isnan(quantiles), gain, quantiles)


def mean_intervals(
    count: Floats, mean: Floats, scatter: Floats, noise: Floats, all_degrees: float, frame: Frame
) -> Floats:
    """Two rows of ends, NaN where the mean is. `noise` is the model's variance of each item's rewards."""
    if frame.range is None:
        degrees = np.maximum(count - 1, 0)
        borrowed = np.clip(all_degrees - degrees, 1, POOLED_DEGREES)
        quantile = (
            libraries.ndtri(CONFIDENCE) if frame.sigma else libraries.stdtrit(degrees + borrowed, CONFIDENCE)
        )
        variance = frame.sigma**2 if frame.sigma else np.maximum(noise, scatter / (degrees + borrowed))
        margin = quantile * np.sqrt(variance / count)
        return np.array([mean - margin, mean + margin])
    low, high = frame.range
    width = high - low
    share = (mean - low) / width
    scatter = count * share * (1 - share) if frame.binary else scatter / width**2
    return np.array(
        [high - width * _upper(count, 1 - share, scatter), low + width * _upper(count, share, scatter)]
    )


def _upper(count: Floats, mean: Floats, scatter: Floats) -> Floats:
    """An upper bound for rewards in [0, 1], which allows for one more reward of 1.

    It is a quantile of the Beta distribution with the moments of those rewards' Bayesian bootstrap.
    For rewards of 0 and 1 that is exactly the Clopper-Pearson bound.
    """
    shortfall = np.maximum(count * (1 - mean) / (count + 1), 1e-300)
    variance = np.maximum((scatter + (1 - mean) * shortfall) / (count + 1), 1e-300)
    strength = np.clip(shortfall * (1 - shortfall) * (count + 2) / variance - 1, count + 1, 1e12)
    bound = libraries.betaincinv(strength * (1 - shortfall), strength * shortfall, CONFIDENCE)
    return np.where(mean >= 1, 1, np.maximum(bound, mean))
