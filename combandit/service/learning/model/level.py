"""The level: the factor that all items share at one time. It stays, takes a small step, or jumps."""

import math

from combandit.service.learning.arrays import Floats
from combandit.service.learning.model.gamma import log_evidence
from combandit.solvers.native.jit import in_place

STAY, STEP, JUMP = range(MOVES := 3)
STEP_VARIANCE = 0.04
"""A step is about a fifth of the level, as from a weekday to a weekend."""
JUMP_VARIANCE = 0.7
"""A jump lands anywhere around the usual level, from broken tracking to a sale that triples it."""
FIRST_MOVES, FIRST_DECISIONS = 0.1, 2_000.0
"""Each kind of move is first believed to have happened so often in so many decisions."""
CREDIT = 0.5
"""How much a move that was seen adds to that. One real move often shows as two, in neighbouring periods."""
UNUSUAL_START = 0.3
"""The chance that a session starts at an unusual level, as in a sale or before tracking is connected."""
_MOST_VARIANCE = 10.0


@in_place
def set_chances(chances: Floats, seen: Floats, step: float, elapsed: float) -> None:
    """Of each move within `step` decisions, from how many were `seen` in those `elapsed`."""
    for move in (STEP, JUMP):
        rate = (FIRST_MOVES + CREDIT * seen[move]) / (FIRST_DECISIONS + elapsed)
        chances[move] = min(rate * step, 0.45)
    chances[STAY] = 1 - chances[STEP] - chances[JUMP]


@in_place
def set_first_chances(chances: Floats, concentration: float) -> None:
    """Only many unrelated items that are all off alike can tell that the first level was unusual."""
    chances[STEP], chances[JUMP] = 0, UNUSUAL_START * max(1 - concentration, 0.0) ** 2
    chances[STAY] = 1 - chances[JUMP]


@in_place
def moved_level(
    level: float, variance: float, earned: float, expected: float, chances: Floats, moved: Floats
) -> tuple[float, float, float]:
    """The level's new mean and relative variance, and the log evidence beyond that of knowing this mean.

    `moved` gets each move's chance.
    """
    shapes = (1 / variance, 1 / (variance + STEP_VARIANCE), 1 / JUMP_VARIANCE)
    rates = (shapes[STAY] / level, shapes[STEP] / level, shapes[JUMP])
    for move in range(MOVES):
        moved[move] = math.log(chances[move] + 1e-300) + log_evidence(
            earned, expected, shapes[move], rates[move]
        )
    top, total, mean, scatter = max(moved[STAY], moved[STEP], moved[JUMP]), 0.0, 0.0, 0.0
    for move in range(MOVES):
        moved[move] = math.exp(moved[move] - top)
        total += moved[move]
    for move in range(MOVES):
        moved[move] /= total
        mean += moved[move] * (shapes[move] + earned) / (rates[move] + expected)
    for move in range(MOVES):
        own = (shapes[move] + earned) / (rates[move] + expected)
        scatter += moved[move] * (own**2 / (shapes[move] + earned) + (own - mean) ** 2)
    at_mean = earned * math.log(mean) - expected * mean
    return mean, min(scatter / mean**2, _MOST_VARIANCE), top + math.log(total) - at_mean
