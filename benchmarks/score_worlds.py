"""Shops whose own recommender scores 50 candidates for each visit, well or badly."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

CANDIDATES = 50


class Visits(NamedTuple):
    """Each array but the last has a row for each visit, and a column for each candidate."""

    candidates: np.ndarray
    scores: np.ndarray
    rates: np.ndarray
    """The chance of a click in the first slot."""
    slot_effects: np.ndarray

    def clicks(self, shown: np.ndarray) -> np.ndarray:
        """Each visit's expected clicks, given the columns that it was shown."""
        return np.take_along_axis(self.rates, shown, axis=1) @ self.slot_effects

    def by(self, weights: np.ndarray) -> np.ndarray:
        return self.clicks(np.argsort(-weights, axis=1, kind="stable")[:, : len(self.slot_effects)])


class World(NamedTuple):
    """An item's log rate is the sum of normal terms. The numbers are their standard deviations."""

    scale: Callable[[np.ndarray], np.ndarray]
    """Turns the recommender's estimates of the log rates into its scores."""
    items: int = 300
    slot_effects: tuple[float, ...] = (1.0, 0.75, 0.6, 0.5)
    rate: float = 0.04
    quality: float = 0.5
    personal: float = 0.5
    """Of the visitor's own taste for each item."""
    knows: float = 1.0
    """1 if the recommender sees the rates, 0 if it sees nothing, and -1 if it has them backwards."""
    bias: float = 0.0
    """Of the recommender's lasting error about each item."""
    noise: float = 0.0
    """Of its error at each visit."""
    retrieved: int = CANDIDATES
    """The candidates are those that it scores highest among so many random items."""

    def visits(self, count: int, seed: int) -> Visits:
        rng = np.random.default_rng([seed, 0])
        quality, bias = rng.normal(0, [[self.quality], [self.bias]], (2, self.items))
        items = np.array(
            [np.sort(rng.choice(self.items, self.retrieved, replace=False)) for _ in range(count)]
        )
        keenness = rng.normal(0, 0.3, (count, 1))
        logs = quality[items] + keenness + rng.normal(0, self.personal, items.shape)
        believed = self.knows * logs + bias[items] + rng.normal(0, self.noise, items.shape)
        kept = np.sort(np.argsort(-believed, axis=1)[:, :CANDIDATES], axis=1)
        items, logs, believed = (np.take_along_axis(each, kept, axis=1) for each in (items, logs, believed))
        scores = self.scale(believed + np.log(self.rate))
        return Visits(items, scores, _chance(logs + np.log(self.rate)), np.array(self.slot_effects))


def _chance(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits))


def _logits(logits: np.ndarray) -> np.ndarray:
    return logits


def _ranks(logits: np.ndarray) -> np.ndarray:
    return logits.argsort(axis=1).argsort(axis=1) + 1.0


def _huge(logits: np.ndarray) -> np.ndarray:
    return 1e12 + 1e9 * logits


GOOD = {
    "probabilities": World(_chance),
    "noisy logits": World(_logits, noise=0.25),
    "ranks, best 50 of 150": World(_ranks, retrieved=150),
    "huge, 2,000 items": World(_huge, items=2_000),
    "fixed for each item": World(_chance, personal=0.0, quality=0.7),
}
BIASED = {
    "probabilities": World(_chance, bias=0.6),
    "ranks": World(_ranks, bias=0.6),
    "logits, 100 items": World(_logits, items=100, bias=0.4),
}
USELESS = {
    "new at each visit": World(_chance, personal=0.0, knows=0.0, noise=0.7),
    "fixed for each item": World(_logits, personal=0.0, knows=0.0, bias=0.7),
    "fixed, the same 50 items": World(_ranks, items=50, personal=0.0, knows=0.0, bias=0.7),
}
