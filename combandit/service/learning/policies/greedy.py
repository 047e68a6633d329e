"""No exploration: each weight is the item's posterior mean."""

import numpy as np
from numpy.random import Generator

from combandit.service.learning.arrays import Shape
from combandit.service.learning.evidence import Evidence
from combandit.service.learning.model.posterior import ORIGIN
from combandit.service.learning.scores import Scores


def weigh(evidence: Evidence, _: Generator, shape: Shape) -> Scores:
    frame, posterior = evidence.frame, evidence.posterior
    gain = evidence.beliefs()[0]
    weights = frame.sign * evidence.within_range(posterior.common[ORIGIN] + gain)
    return Scores(np.broadcast_to(weights, shape).copy())
