"""Bayesian regression with a Gaussian prior on each block of columns, whose spread is chosen by evidence.

Each action also has an effect of its own, for whatever the columns cannot express. An action that is shown
often is therefore valued by its own rewards, and does not pin down its items more than it should.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from combandit.service.learning.actions.design import Matrix, matrix_of
from combandit.service.learning.arrays import Floats, Indices
from combandit.solvers import libraries

PRIOR_DEGREES = 2.0
"""The first guess at a spread counts as so many well-measured effects. It keeps the spread above 0."""
PROBES = 24
"""The own effects' total variance is measured along so many random directions (Hutchinson 1989)."""
STIFFENING = 1e-11
"""Of the precision's diagonal, added to it. Rewards without noise would otherwise make it singular."""


@dataclass(slots=True)
class Spreads:
    """Variances, one for each block. The last is that of the actions' own effects."""

    block: Indices
    """Of each column."""
    guessed: Floats
    current: Floats
    fixed: int
    """The first so many blocks keep their guess."""
    added: Floats | float = 0.0
    """To the variance of each column, where it stands out from its block."""

    @property
    def by_column(self) -> Floats:
        return self.current[self.block] + self.added


class Solution(NamedTuple):
    """The coefficients are `mean + root @ z`, where z is standard normal.

    Given those, the actions' own effects are `own_mean - own_slope @ coefficients`, with `own_variance`.
    """

    mean: Floats
    root: Floats
    own_mean: Floats
    own_slope: Matrix
    own_variance: Floats
    prior_variance: Floats
    """Of each coefficient."""
    precision: Floats
    """Of each coefficient, if all the others were known."""

    @property
    def variance(self) -> Floats:
        """Of each coefficient."""
        variance: Floats = np.einsum("ij,ij->i", self.root, self.root)
        return variance

    @property
    def own(self) -> Floats:
        """The posterior mean of each action's own effect."""
        own: Floats = self.own_mean - self.own_slope @ self.mean
        return own


def solve(
    rows: Matrix, action: Indices, actions: int, weight: Floats, target: Floats, spreads: Spreads
) -> Solution:
    """Each row has a `target` that was measured with the precision `weight`. The prior's mean is 0."""
    weighed = matrix_of(weight, action, np.arange(len(action)), (actions, len(action)))
    by_action, total = weighed @ rows, np.bincount(action, weight, actions)
    own_variance = 1 / (total + 1 / spreads.current[-1])
    own_mean, own_slope = own_variance * (weighed @ target), _scaled(by_action, own_variance)
    if len(action) == actions:  # One row for each action halves the work.
        precision = rows.T @ _scaled(rows, weight * (1 - weight * own_variance[action]))
    else:
        precision = rows.T @ _scaled(rows, weight) - by_action.T @ own_slope
    precision, prior = precision.toarray(), spreads.by_column
    diagonal = precision.diagonal() * (1 + STIFFENING) + 1 / prior
    np.fill_diagonal(precision, diagonal)
    upper = libraries.cholesky(precision, overwrite_a=True, check_finite=False)
    root = libraries.dtrtri(upper, overwrite_c=True)[0]
    mean = root @ (root.T @ (rows.T @ (weight * (target - own_mean[action]))))
    return Solution(mean, root, own_mean, own_slope, own_variance, prior, diagonal)


def update(spreads: Spreads, solution: Solution) -> float:
    """One of MacKay's (1992) steps towards the spreads with most evidence. Gives the degrees of freedom."""
    measured = (1 - solution.variance / spreads.by_column).clip(0)
    usual = spreads.current[spreads.block] / spreads.by_column
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (len(measured), PROBES))
    through_columns = np.square(solution.own_slope @ (solution.root @ probes)).sum() / PROBES
    own = len(solution.own_variance) - (solution.own_variance.sum() + through_columns) / spreads.current[-1]
    blocks = len(spreads.current) - 1
    degrees = np.append(np.bincount(spreads.block, usual * measured, blocks), max(own, 0))
    squares = np.append(
        np.bincount(spreads.block, (usual * solution.mean) ** 2, blocks), solution.own @ solution.own
    )
    updated = (squares + PRIOR_DEGREES * spreads.guessed) / (degrees + PRIOR_DEGREES)
    spreads.current[spreads.fixed :] = updated[spreads.fixed :]
    return float(degrees.sum())


def chance_of_standing_out(solution: Solution, usual: float, wide: float, odds: float) -> Floats:
    """For each column, that its effect was drawn with the `wide` variance and not the `usual` one.

    `odds` are those before any reward.
    """
    variances = solution.variance
    information, score = (1 / variances - 1 / solution.prior_variance).clip(0), solution.mean / variances
    narrow, broad = (
        (score**2 / (information + 1 / v) - np.log1p(information * v)) / 2 for v in (usual, wide)
    )
    chance: Floats = np.exp(-np.logaddexp(0, narrow - broad - np.log(odds)))
    return chance


def under_wider_priors(
    solution: Solution, contrasts: Floats, columns: Indices, variance: float
) -> tuple[Floats, Floats]:
    """The mean and deviation of each contrast, if its one column alone had a prior of at least this variance.

    That takes some precision from one column, which is an update of rank one (Sherman and Morrison 1950).
    """
    own, loadings = solution.root[columns], contrasts @ solution.root
    freed = (1 / solution.prior_variance[columns] - 1 / variance).clip(0)
    gain, covariance = freed / (1 - freed * np.square(own).sum(axis=1)), (loadings * own).sum(axis=1)
    return (
        contrasts @ solution.mean + gain * covariance * solution.mean[columns],
        np.sqrt(np.square(loadings).sum(axis=1) + gain * covariance**2),
    )


def _scaled(matrix: Matrix, by_row: Floats) -> Matrix:
    scaled = matrix.copy()
    scaled.data *= np.repeat(by_row, np.diff(matrix.indptr))
    return scaled
