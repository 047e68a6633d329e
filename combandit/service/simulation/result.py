"""What a simulation measured."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from combandit.service.learning.arrays import Floats, Indices


@dataclass(frozen=True)
class Result:
    """One policy's regret: what the best action would have earned more, on the true means."""

    rounds: Indices
    """The rounds after which regret was noted."""
    curves: Floats
    """Regret so far, of shape (runs, len(rounds))."""

    @property
    def mean(self) -> float:
        return float(self.curves[:, -1].mean())

    @property
    def median(self) -> float:
        return float(np.median(self.curves[:, -1]))

    @property
    def worst(self) -> float:
        return float(self.curves[:, -1].max())

    @property
    def band(self) -> tuple[Floats, Floats] | None:
        """Student's 95% interval of the mean curve; a single run has none."""
        runs = len(self.curves)
        if runs < 2:
            return None
        mean = self.curves.mean(axis=0)
        margin = stdtrit(runs - 1, 0.975) * self.curves.std(axis=0, ddof=1) / np.sqrt(runs)
        # Regret is below 0 only where a run has gone past a quota that the best plan keeps.
        least = np.where(self.curves.min(axis=0) < 0, -np.inf, 0)
        return np.maximum(mean - margin, least), mean + margin

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% interval of `mean`."""
        band = self.band
        return None if band is None else (float(band[0][-1]), float(band[1][-1]))
