"""Puts rewards of any kind on one scale: gains above an origin, whose variance follows from their mean."""

from typing import NamedTuple

import numpy as np

from combandit.service.learning.arrays import Floats, Indices
from combandit.service.learning.frame import Frame
from combandit.service.learning.memory.grouping import distinct, sum_by
from combandit.service.learning.model.rows import Rows

POOLED_EVENTS = 4.0
"""An item's own variance is shrunk to the pooled one as if by so many rewards that are not 0."""
UNSEEN_SIZE = 10.0
"""`bounded` rewards may yet show an end of their range, if it is at most so many typical rewards away."""
FARTHEST_ORIGIN = 1_000.0
"""In standard deviations. Further from 0, rewards are measured from just below the lowest one."""
ALIKE_WITHIN = 4.0
"""An item whose mean is over so many times the usual one is taken to be noisier in proportion."""
ALMOST = 1 - 1e-9
"""A mean stays this far inside its range, where its variance would be 0."""
FINEST = 1e-5
"""Sums of squares cannot resolve a standard deviation below this share of the mean."""


class Noise(NamedTuple):
    """The variance of a gain with the mean m is dispersion × m × (1 − m / span)."""

    origin: float
    span: float
    """The largest gain."""
    mean: float
    """Of all gains."""
    dispersion: Floats
    """Of each item with rewards, and last of any other."""
    means: Floats
    """Each of those items' mean gain, roughly."""
    per_event: float = 1.0
    """Where the origin is not 0, the number of showings for each reward other than the default."""

    def spread_of(self, items: Indices | slice) -> Floats:
        """The variance of these items' gains over their mean."""
        return self.dispersion[items] * (1 - self.means[items] / self.span)

    @property
    def rarity(self) -> float:
        """How many showings it takes to see one event, such as a click. Near 1 where nothing is rare."""
        return 1 + float(self.dispersion[-1]) * (1 - self.mean / self.span) / self.mean


def noise_of(rows: Rows, frame: Frame, slot_effects: Floats) -> Noise:
    shown = float(rows.shown.sum())
    if frame.binary:
        mean = min((float(rows.total.sum()) + 0.5) / (shown + 1), ALMOST)
        return Noise(0.0, 1.0, mean, np.ones(len(rows.seen) + 1), _rough_means(rows, rows.total, mean, 1.0))
    means = rows.total / rows.shown
    centre = float(rows.total.sum()) / shown
    between = rows.shown * (means - centre) ** 2
    within, draws = np.maximum(rows.squares - rows.total * means, 0), rows.shown
    if between.sum() + within.sum() < shown * (FINEST * centre) ** 2:
        within, draws = 0 * within, np.minimum(draws, 1)  # Each cell's mean then counts as one draw.
    variance = float(between.sum() + within.sum()) / float(draws.sum())
    # Where all rewards are equal, their size is the only scale there is.
    if variance <= (1e-15 * centre) ** 2 or variance < 1e-200:
        variance = centre**2 if abs(centre) > 1e-100 else float(np.ptp(frame.range or (0, 1))) ** 2
    # Slots that are taken to differ set equal rewards far apart.
    in_best_slot = means / slot_effects[rows.slot]
    apart = float(np.abs(in_best_slot - means).max())
    origin = _origin(float(in_best_slot.min()), max(variance**0.5, apart / FARTHEST_ORIGIN**0.5), frame)
    gain = rows.total - origin * rows.shown * slot_effects[rows.slot]
    span = np.inf if frame.range is None else max(frame.range[1] - origin, variance**0.5)
    mean = min(
        (float(gain.sum()) + variance**0.5 / 2) / (shown + 1), span * min(1 - 0.5 / (shown + 1), ALMOST)
    )
    rough = _rough_means(rows, gain, mean, span)
    per_event = 1.0
    if origin:
        is_event = ~np.isclose(means, frame.default or 0, rtol=1e-9, atol=0)
        per_event = (shown + 1) / (float(rows.shown @ is_event) + 1)
    if frame.sigma:
        variances = np.full(len(rough), frame.sigma**2)
    else:
        variances = _variances(rows, gain, within, draws, rough / mean, variance, mean, span, per_event)
    dispersion = np.maximum(variances, (FINEST * mean) ** 2) / (rough * (1 - rough / span))
    return Noise(origin, span, mean, np.minimum(dispersion, span), rough, per_event)


def _origin(lowest: float, deviation: float, frame: Frame) -> float:
    if frame.priors is not None and (frame.range is None or frame.range[0] < 0):
        # A prior's mean must lie above the origin, or the item would have no variance.
        lowest = min(lowest, frame.priors.mean[frame.priors.strength > 0].min() - 1e-9 * deviation)
    # Where silence earns 0, a range that reaches below it is most often only there to allow for refunds.
    starts_at_zero = frame.range is None or frame.range[0] >= 0 or (frame.default == 0 < frame.range[1])
    if 0 <= lowest <= FARTHEST_ORIGIN * deviation and starts_at_zero:
        return 0.0
    return lowest - 3 * deviation


def _rough_means(rows: Rows, gain: Floats, mean: float, span: float) -> Floats:
    means = (rows.by_item(gain) + 2 * mean) / (rows.by_item(rows.shown) + 2)
    return np.append(means.clip((1 - ALMOST) * mean, ALMOST * span), mean)


def _variances(
    rows: Rows,
    gain: Floats,
    within: Floats,
    draws: Floats,
    relative: Floats,
    variance: float,
    mean: float,
    span: float,
    per_event: float,
) -> Floats:
    """Of each item's rewards about its own mean in one slot, less what the passing of time explains."""

    def scatter(*keys: Indices) -> tuple[Floats, Floats]:
        first, group = distinct(np.array(keys))
        shown, total, seen = sum_by(group, np.array([rows.shown, gain, draws]), len(first))
        squares = within + rows.shown * (gain / rows.shown - (total / shown)[group]) ** 2
        degrees = np.bincount(rows.item[first], np.maximum(seen - 1, 0), len(relative))
        return np.append(rows.by_item(squares), 0), degrees.astype(float)

    own, degrees = scatter(rows.item, rows.slot)
    sizes = np.maximum(relative / ALIKE_WITHIN, 1) ** 2
    # One degree of freedom at the variance of all rewards serves until some item has two of them.
    pooled = ((own / sizes).sum() + variance / sizes.max()) / (degrees.sum() + 1)
    # Each item is measured by its own scatter, or one very noisy item would make all noise pass for drift.
    in_periods, period_degrees = (each[own > 0] for each in scatter(rows.item, rows.slot, rows.period))
    explicable = in_periods / own[own > 0] @ degrees[own > 0]
    unexplained = (explicable + POOLED_EVENTS**2) / (period_degrees.sum() + POOLED_EVENTS**2)
    # Rewards that are mostly 0 vary with their mean, and an item that has yet to earn one shows no variance.
    rarity = 1 + pooled / mean**2
    # Gains above a far origin are never 0, so only the count shows how rare sales are.
    borrowed = POOLED_EVENTS * max(rarity, per_event)
    own = own + borrowed * pooled * relative ** (1 - 1 / rarity) * sizes ** (1 / rarity)
    unseen = 0.0 if span == np.inf else min(span, UNSEEN_SIZE * mean * rarity) ** 2 / 2
    variances: Floats = (min(unexplained, 1) * own + unseen) / (degrees + borrowed)
    return variances
