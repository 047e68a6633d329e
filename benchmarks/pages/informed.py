"""What can be attained: a learner that is told how the worlds are drawn, and how many visits will come."""

from itertools import combinations

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.special import expit, logit

from benchmarks.pages.worlds import ITEM_SPREADS, PAIR_SPREAD, SEEDS, regret_of

REPEATS = 6
"""Of each seed's world, to take luck out of the mean."""
DRAWS = 256
GROWTH = 1.1
"""It fits again whenever the visits have grown by this factor."""


def informed_regret(problem):
    effects = _effects(problem)
    runs = [(seed, repeat) for seed in SEEDS for repeat in range(REPEATS)]
    return np.mean([regret_of(Informed(problem, effects, run), problem, run[0]) for run in runs])


def _effects(problem):
    """Each page's log odds are the usual ones, plus its row of this times a standard normal vector."""
    items = np.indices(problem.options).reshape(len(problem.options), -1)
    blocks = [
        spread * np.eye(held.max() + 1)[held] for held, spread in zip(items, ITEM_SPREADS, strict=False)
    ]
    for first, second in combinations(items, 2) if problem.pairs else ():
        held = first * (second.max() + 1) + second
        blocks.append(PAIR_SPREAD * np.eye(held.max() + 1)[held])
    return np.hstack(blocks)


class Informed:
    """Thompson sampling under the true prior, with draws that narrow to nothing at the last visit.

    On other seeds, neither Bayes-UCB, information-directed sampling nor the knowledge gradient did better.
    """

    def __init__(self, problem, effects, run):
        self._problem, self._effects, self._rng = problem, effects, np.random.default_rng([*run, 3])
        self._shown, self._won = np.zeros((2, len(effects)))
        self._mode, self._fitted_at = np.zeros(effects.shape[1]), -1

    def choose(self, visits):
        if (so_far := self._shown.sum()) > GROWTH * self._fitted_at:
            width, self._fitted_at = 0.85 * (1 - so_far / self._problem.visits) ** 0.6, so_far
            noise = solve_triangular(self._fit(), self._rng.standard_normal((len(self._mode), DRAWS)))
            self._best = (self._effects @ (self._mode[:, None] + width * noise)).argmax(axis=0)
        return self._rng.choice(self._best, visits)

    def learn(self, pages, conversions):
        np.add.at(self._shown, pages, 1)
        np.add.at(self._won, pages, conversions)

    def _fit(self):
        """Two steps of Newton's method from the last mode. Gives the precision's upper Cholesky factor."""
        seen = self._shown > 0
        rows, shown, won = self._effects[seen], self._shown[seen], self._won[seen]
        for _ in range(2):
            rates = expit(logit(self._problem.rate) + rows @ self._mode)
            precision = rows.T * (shown * rates * (1 - rates)) @ rows + np.eye(len(self._mode))
            self._mode += np.linalg.solve(precision, rows.T @ (won - shown * rates) - self._mode)
        return cholesky(precision)
