"""Simulated visitors to a carousel of three slots, for `benchmarks.context`.

Click rates are logistic in the effects, which is the model of neither learner.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

SLOTS = ("first", "second", "third")
EFFECTS = np.array([1, 0.6, 1 / 3])
CATEGORIES, BRANDS = 8, 12
VISITS = 80_000


class Shop:
    """A random catalogue and its visitors. Effects are on the logit, with shape (rounds, items)."""

    def __init__(self, rng: np.random.Generator, items: int, rounds: int) -> None:
        self.rng = rng
        self.item = np.arange(items)
        self.category = rng.integers(CATEGORIES, size=items)
        self.brand = rng.integers(BRANDS, size=items)
        self.price = rng.lognormal(3, 0.5, items).round(2)
        self.device = rng.choice(3, rounds, p=[0.55, 0.35, 0.1])
        self.region = rng.choice(6, rounds, p=[0.35, 0.25, 0.2, 0.1, 0.07, 0.03])
        self.age = rng.integers(18, 75, rounds)
        self.years = (self.age - 46) / 16.5

    def taste(self, audience: np.ndarray, grouping: np.ndarray) -> np.ndarray:
        """An independent effect for each value of a feature and each group of items."""
        return self.rng.normal(size=(audience.max() + 1, grouping.max() + 1))[audience][:, grouping]

    def quality(self) -> np.ndarray:
        everyone = np.zeros(1, dtype=int)
        return 0.3 * self.taste(everyone, self.category) + 0.4 * self.taste(everyone, self.item)

    def by_attributes(self) -> np.ndarray:
        dearness = (np.log(self.price) - 3) / 0.5
        return (
            0.7 * self.taste(self.device, self.category)
            + 0.4 * self.taste(self.region, self.brand)
            + 0.4 * np.outer(self.years, dearness)
            + 0.2 * self.taste(self.device, self.item)
        )

    def by_items(self) -> np.ndarray:
        return 0.8 * self.taste(self.device, self.item) + 0.3 * self.taste(self.region, self.item)

    def not_linear(self) -> np.ndarray:
        """Each brand has its favourite age, and categories follow the exclusive or of device and age."""
        favourite = self.rng.uniform(-1.5, 1.5, BRANDS)[self.brand]
        either = ((self.device == 0) ^ (self.age < 43)).astype(int)
        return 1.2 * np.exp(-2 * (self.years[:, None] - favourite) ** 2) + 0.8 * self.taste(
            either, self.category
        )

    def usual_features(self) -> dict[str, list]:
        return {"device": _labels(self.device), "region": _labels(self.region), "age": self.age.tolist()}

    def many_features(self) -> dict[str, list]:
        """Adds a near copy of the region and four features that mean nothing."""
        rounds = len(self.age)
        language = np.where(self.rng.random(rounds) < 0.9, self.region, self.rng.integers(6, size=rounds))
        noise = {"weekday": 7, "browser": 4, "campaign": 30}
        return {
            **self.usual_features(),
            "language": _labels(language),
            **{name: _labels(self.rng.integers(values, size=rounds)) for name, values in noise.items()},
            "hour": self.rng.integers(24, size=rounds).tolist(),
        }


def _labels(values: np.ndarray) -> list[str]:
    return [f"v{value}" for value in values]


@dataclass(frozen=True)
class Problem:
    effect: Callable[[Shop], np.ndarray] | None
    strength: float = 1
    rate: float = 0.05
    items: int = 100
    features: Callable[[Shop], dict[str, list]] = Shop.usual_features


PROBLEMS = {
    "strong, through attributes": Problem(Shop.by_attributes),
    "strong, item by item": Problem(Shop.by_items),
    "weak": Problem(Shop.by_attributes, strength=0.25),
    "no effect": Problem(None),
    "not linear": Problem(Shop.not_linear, rate=0.03),
    "clicks near 1%": Problem(Shop.by_attributes, strength=0.7, rate=0.007),
    "clicks near 1%, no effect": Problem(None, rate=0.009),
    "8 features, 5 of no use": Problem(Shop.by_attributes, features=Shop.many_features),
    "20 items, rates near 30%": Problem(Shop.by_items, rate=0.27, items=20),
}


class Traffic:
    """One run of a problem. Every learner meets the same visitors with the same luck."""

    def __init__(self, problem: Problem, seed: int, rounds: int = VISITS) -> None:
        rng = np.random.default_rng(seed)
        shop = Shop(rng, problem.items, rounds)
        logits = logit(problem.rate) + shop.quality() + np.zeros((rounds, 1))
        self.rates = expit(logits + problem.strength * problem.effect(shop) if problem.effect else logits)
        self.attributes = [
            {"category": f"c{category}", "brand": f"b{brand}", "price": price}
            for category, brand, price in zip(shop.category, shop.brand, shop.price.tolist(), strict=True)
        ]
        features = problem.features(shop)
        self.kinds = {
            name: "categorical" if isinstance(v[0], str) else "numeric" for name, v in features.items()
        }
        self.contexts = [
            dict(zip(features, row, strict=True)) for row in zip(*features.values(), strict=True)
        ]
        self._thresholds = rng.random((rounds, len(SLOTS))) / EFFECTS

    def clicks(self, visit: int, shown: list[int]) -> list[float]:
        rate, threshold = self.rates.item, self._thresholds.item
        return [float(rate(visit, item) > threshold(visit, slot)) for slot, item in enumerate(shown)]

    def regret(self, shown: np.ndarray) -> np.ndarray:
        """Expected clicks lost so far against the best items in the best order."""
        rates = self.rates[: len(shown)]
        best = np.sort(rates)[:, : -len(SLOTS) - 1 : -1]
        return np.cumsum((best - np.take_along_axis(rates, shown, axis=1)) @ EFFECTS)
