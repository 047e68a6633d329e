"""Vowpal Wabbit as a player: SquareCB, with each item's id and a constant as its features.

Visits have no context and the model stands still during a batch, so one prediction serves the whole batch.
Each shown item is learned as one example. The other items are left out of that example, because SquareCB
updates only the chosen one.
"""

import numpy as np
import pylibvw
import vowpalwabbit

from benchmarks.traffic.worlds import World


def _constant(gamma: int, rate: float) -> str:
    """Neither exploration nor the learning rate decays, as a moving world needs."""
    return f"--gamma_scale {gamma} --gamma_exponent 0 --sgd --power_t 0 -l {rate}"


# A good `gamma_scale` grows with the number of items and shrinks with the gaps, so each kind has its list.
SIMULATED_SETTINGS = (
    "--gamma_scale 100 --coin",
    "--gamma_scale 100 -l 0.2",
    "--gamma_scale 100 --sgd --power_t 0 -l 0.0005",
    _constant(10_000, 0.002),
    _constant(30_000, 0.001),
    _constant(30_000, 0.003),
    _constant(100_000, 0.002),
)
RETAIL_SETTINGS = (
    "--gamma_scale 1000 -l 0.2",
    _constant(30_000, 0.005),
    _constant(100_000, 0.005),
    _constant(100_000, 0.015),
    _constant(1_000_000, 0.005),
)
HEADLINE_SETTINGS = (
    "--gamma_scale 30 --coin",
    "--gamma_scale 30 -l 0.02",
    "--gamma_scale 100 -l 0.02",
    "--gamma_scale 300 -l 0.02",
)


def filled_in_turn(chances: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """For each row of SquareCB's chances, fill places from what is left, as `--ccb_explore_adf` does."""
    visits, offered, places = np.arange(len(chances)), chances.shape[1], []
    # SquareCB gives each item but the best a chance of 1 / (items + gap), so the gaps can be read back.
    gaps = np.maximum(1 / chances - offered, 0)
    gaps[visits, chances.argmax(axis=1)] = 0
    gaps += 1e-9 * rng.random(gaps.shape)
    for left in range(offered, offered - size, -1):
        best = gaps.argmin(axis=1)
        chances = 1 / (left + gaps - gaps[visits, best, None])
        chances[visits, best] += 1 - chances.sum(axis=1)
        places.append((chances / rng.exponential(size=gaps.shape)).argmax(axis=1))
        gaps[visits, places[-1]] = np.inf
    return np.transpose(places)


class Vowpal:
    def __init__(self, world: World, seed: int, setting: str) -> None:
        self._world, self._rng = world, np.random.default_rng([seed, 2])
        self._workspace = vowpalwabbit.Workspace(f"--cb_explore_adf --squarecb --quiet {setting}")
        parse, items = self._workspace.example, range(world.available.shape[1])
        self._offers = [parse(f"|A item{item}") for item in items]
        self._outcomes = [[parse(f"0:{cost}:1 |A item{item}")] for item in items for cost in (0, -1)]

    def choose(self, batch: int) -> np.ndarray:
        offered = np.flatnonzero(self._world.available[batch])
        chances = np.array(self._workspace.predict([self._offers[item] for item in offered]))
        chances = np.tile(chances, (self._world.visits[batch], 1))
        return offered[filled_in_turn(chances, self._world.chosen, self._rng)]

    def close(self, batch: int, shown: np.ndarray, clicks: np.ndarray) -> None:
        # The wrapper's `learn` takes longer to check its argument than the compiled call takes to learn it.
        learn, workspace, outcomes = pylibvw.vw.learn_multi, self._workspace, self._outcomes
        for outcome in (2 * shown + clicks).ravel().tolist():
            learn(workspace, outcomes[outcome])

    def click_late(self, batch: int, made: int, visit: int, item: int) -> None:
        """An example cannot be taken back, so the click is one more."""
        self._workspace.learn(self._outcomes[2 * item + 1])
