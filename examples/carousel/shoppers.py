"""Stands in for the shop's visitors and its recommender. The service sees only scores and purchases."""

import math
import random
from functools import cache

USUAL_RATE = 0.05
CANDIDATES = 30

chance = random.Random(1)


@cache
def _drawn(*names):
    """A standard normal number that is the same whenever these names are."""
    return random.Random(" ".join(names)).gauss()


def _appeal(visitor, product):
    return 0.4 * _drawn("quality", product) + 0.5 * _drawn(visitor, product)


def recommend(visitor, products):
    """The best candidates by score. It knows each visitor's taste, but misjudges some products."""
    scores = {product: _appeal(visitor, product) + 0.4 * _drawn("error", product) for product in products}
    return dict(sorted(scores.items(), key=lambda pair: -pair[1])[:CANDIDATES])


def purchases(visitor, carousel):
    """Products further along are noticed less."""
    rates = {each: USUAL_RATE * math.exp(_appeal(visitor, each)) * 0.8**n for n, each in enumerate(carousel)}
    return {product: 1 for product, rate in rates.items() if chance.random() < rate}


def is_slow():
    """Whether this visitor pays only after the decision's window has closed."""
    return chance.random() < 0.2
