"""What a policy decides from, and the estimates that several policies share."""

from dataclasses import dataclass, replace

import numpy as np

from combandit.service.learning.arrays import NEGLIGIBLE, Floats, Indices, Mask
from combandit.service.learning.frame import Frame, Priors
from combandit.service.learning.memory.statistics import RECENT, Statistics
from combandit.service.learning.model.posterior import ORIGIN, Posterior, beliefs
from combandit.service.learning.variance import variances


@dataclass(slots=True)
class Evidence:
    """Arrays have an entry for each item in play, and are in the user's units and sign.

    In the simulator, those that differ between runs have an axis of runs before the items.
    """

    count: Floats
    total: Floats
    squares: Floats
    selected: Floats
    pending: Floats
    recent: Floats
    active: Mask
    portions: Floats
    priors: Priors | None
    """Those that are not yet in `count` and `total`."""
    posterior: Posterior
    audience: Floats
    """What the visitor's audience multiplies each item's mean by, and that factor's relative variance.

    For a policy with `of_normals`, there may be such a pair of rows for each draw.
    """
    t: int
    """The number of this decision."""
    level: Floats
    """For each run, the factor by which the level has moved since the fit."""
    counted: Floats
    """For each run, the showings that the fit remembers, of all items in the catalogue."""
    frame: Frame
    """Its arrays are for the whole catalogue, so a policy reads only its settings."""

    @classmethod
    def of(
        cls,
        statistics: Statistics,
        frame: Frame,
        posterior: Posterior,
        audience: Floats,
        level: Floats,
        counted: Floats,
        items: Indices | None = None,
    ) -> "Evidence":
        """About these `items`, or about all. `audience` is already for those alone."""
        s, active, portions, priors = statistics, frame.active, frame.portions, frame.priors
        if items is None:
            sums = (s.count, s.total, s.squares, s.selected, s.pending, s.recent)
        else:
            table = s.table.take(items, axis=1)
            sums = (table[0], table[1], table[2], table[5], table[6], table[RECENT])
            active, portions = active[items], portions[items]
            priors = priors and Priors(priors.mean[items], priors.strength[items])
            posterior = Posterior(posterior.items.take(items, axis=1), posterior.common)
        return cls(*sums, active, portions, priors, posterior, audience, s.rounds + 1, level, counted, frame)

    def beliefs(self) -> Floats:
        """A row for each field of `Belief`."""
        return beliefs(*self.posterior, self.recent, self.audience, self.level[0])

    def by_the_model(self) -> "Evidence":
        """With each item's count and mean those of its posterior, which allows for slots and audiences."""
        mean, deviation, _, _, count = self.beliefs()
        mean += self.posterior.common[ORIGIN]
        squares = count * (mean**2 + np.maximum(count - 1, 0) * deviation**2)
        return replace(self, count=count, total=count * mean, squares=squares, priors=None)

    def with_priors(self) -> tuple[Floats, Floats]:
        """Count and total, with each item's prior as so many more observations."""
        if self.priors is None:
            return self.count, self.total
        return self.count + self.priors.strength, self.total + self.priors.strength * self.priors.mean

    def estimates(self) -> tuple[Floats, Floats]:
        """N and μ̂ of the formulas. An item that is not yet observed has the pooled mean."""
        count, total = self.with_priors()
        if count.min() >= 1:
            return count, total / count
        mean = np.where(count > NEGLIGIBLE, total / np.maximum(count, NEGLIGIBLE), self.pooled_mean())
        return count, self.within_range(mean)

    def within_range(self, mean: Floats) -> Floats:
        return mean if self.frame.range is None else mean.clip(*self.frame.range)

    def untried(self) -> Mask | None:
        """Items never selected and of which nothing is known; None if there are none."""
        if self.selected.min() > 0:
            return None
        untried: Mask = (self.selected <= 0) & (self.with_priors()[0] <= NEGLIGIBLE) & self.active
        return untried if untried.any() else None

    def pooled_mean(self) -> Floats:
        """The mean of all rewards of items in play; without any, the middle of the range, or 0."""
        count, total = (self._pool(values) for values in self.with_priors())
        middle = sum(self.frame.range or ()) / 2
        return self.within_range(np.where(count > NEGLIGIBLE, total / np.maximum(count, NEGLIGIBLE), middle))

    def variance(self) -> Floats | float:
        """σ²: as stated, or from half the range, or else per item and shrunk to the pooled value."""
        if self.frame.sigma is not None:
            return self.frame.sigma**2
        if self.frame.range is not None:
            return ((self.frame.range[1] - self.frame.range[0]) / 2) ** 2
        by_run = np.atleast_2d(self.count, self.total, self.squares)
        return variances(by_run[0], by_run[1], by_run[2], self.active).reshape(self.count.shape)

    def _pool(self, values: Floats) -> Floats:
        return np.asarray(values @ self.active)[..., None]
