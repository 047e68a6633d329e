"""Draws of all the coefficients, as in Thompson sampling, but narrower as a session ages.

Plain Thompson sampling explores as if the session would never end. What is found early is used for longest.
"""

import numpy as np
from numpy.random import Generator

from combandit.service.learning.actions.parts import Parts
from combandit.service.learning.arrays import Floats
from combandit.service.learning.frame import Frame

NARROWEST = 0.4
"""Draws shrink from the posterior's own width to this share of it."""
HALFWAY_EVENTS = 1_000
FULL_DRAWS = 0.03
"""This share of draws keeps the full width, so that an unlucky item is not left out for good."""


class Draws:
    """For one fit."""

    def __init__(self, parts: Parts, frame: Frame) -> None:
        self.parts = parts
        # On a route one trip tells much, so exploring is cheap and the draws keep their width.
        narrowest = 1.0 if frame.floored and not frame.binary else NARROWEST
        widths = narrowest + (1 - narrowest) / (1 + np.append(*parts.ages) / HALFWAY_EVENTS)
        self._width = float(widths[0])
        # An item that joined late is as young as a new session, so it gets noise of its own on top.
        lacking = widths[1:] ** 2 - self._width**2
        young = np.flatnonzero(lacking > 0.01)
        self._young = parts.design.first_item + young
        self._young_deviations = np.sqrt(lacking[young] / parts.solution.precision[self._young])

    def coefficients(self, rng: Generator, draws: int | None) -> Floats:
        """One row, or so many."""
        solution, rows = self.parts.solution, () if draws is None else (draws,)
        width = self._width + (1 - self._width) * (rng.random(draws and (draws, 1)) < FULL_DRAWS)
        drawn: Floats = (width * rng.standard_normal((*rows, len(solution.mean)))).dot(solution.root.T)
        if len(self._young):
            drawn[..., self._young] += self._young_deviations * rng.standard_normal((*rows, len(self._young)))
        drawn += solution.mean
        return drawn
