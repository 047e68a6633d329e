"""Landing pages whose conversion rates are known."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

BATCH = 100
"""Visits that are served before any of their conversions is known."""
ITEM_SPREADS = (0.35, 0.25, 0.2, 0.15)
"""Of the log odds, for each part of the page in turn. The headline matters most."""
PAIR_SPREAD = 0.12


class Problem(NamedTuple):
    options: tuple[int, ...]
    """How many items each part of the page has."""
    rate: float
    """Of a page with no effects."""
    pairs: bool
    visits: int

    def __str__(self):
        pairs = "with pairs" if self.pairs else "no pairs"
        return f"{np.prod(self.options):,} pages, {self.rate:.0%}, {pairs}, {self.visits:,} visits"


SMALL, MIDDLING, LARGE = (5, 4, 3), (5, 5, 5, 4), (10, 10, 10, 5)
PROBLEMS = (
    Problem(SMALL, 0.01, False, 200_000),
    Problem(SMALL, 0.10, True, 40_000),
    Problem(MIDDLING, 0.03, True, 100_000),
    Problem(MIDDLING, 0.10, False, 40_000),
    Problem(LARGE, 0.03, False, 100_000),
    Problem(LARGE, 0.10, True, 40_000),
)
SEEDS = range(5)
"""The model's constants were set on seeds from 100 up."""


def rates_of(problem, seed):
    """With an axis for each part. Effects add up in log odds."""
    rng, parts = np.random.default_rng([seed, *problem.options]), range(len(problem.options))

    def effects(spread, *axes):
        return rng.normal(0, spread, [problem.options[part] if part in axes else 1 for part in parts])

    odds = logit(problem.rate) + sum(effects(ITEM_SPREADS[part], part) for part in parts)
    if problem.pairs:
        odds = odds + sum(effects(PAIR_SPREAD, *pair) for pair in combinations(parts, 2))
    return expit(odds)


def regret_of(player, problem, seed, after_batch=lambda visits: None, rates=None):
    """Conversions lost against always showing the best page. A page is its place in the flattened rates."""
    rates = (rates_of(problem, seed) if rates is None else rates).ravel()
    rng, regret = np.random.default_rng([seed, 1]), 0.0
    for visits in range(BATCH, problem.visits + 1, BATCH):
        pages = player.choose(BATCH)
        player.learn(pages, (rng.random(BATCH) < rates[pages]).astype(float))
        regret += (rates.max() - rates[pages]).sum()
        after_batch(visits)
    return regret
