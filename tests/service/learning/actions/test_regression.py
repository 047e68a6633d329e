"""The regression against the textbook's dense formulas."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from combandit.service.learning.actions.regression import Spreads, solve, under_wider_priors, update


@pytest.mark.parametrize("rows", [12, 30])
def test_the_posterior_is_that_of_a_regression_with_a_column_for_each_action(rows):
    rng, action = np.random.default_rng(rows), np.arange(rows) % 12
    design, weight, target = (
        rng.integers(2, size=(rows, 5)) * 1.0,
        rng.uniform(1, 9, rows),
        rng.normal(size=rows),
    )
    variances = np.array([2.0, 0.5, 0.1])
    found = solve(
        csr_array(design),
        action,
        12,
        weight,
        target,
        Spreads(np.array([0, 1, 1, 1, 1]), variances, variances, 1),
    )

    full = np.hstack([design, np.eye(12)[action]])
    covariance = np.linalg.inv(full.T * weight @ full + np.diag(1 / variances.repeat([1, 4, 12])))
    assert np.append(found.mean, found.own) == pytest.approx(covariance @ full.T @ (weight * target))
    root = np.vstack([found.root, -found.own_slope @ found.root])
    assert root @ root.T + np.diag(np.append(np.zeros(5), found.own_variance)) == pytest.approx(
        covariance, abs=1e-8
    )


def test_evidence_finds_the_spreads_that_the_effects_were_drawn_with():
    rng = np.random.default_rng(0)
    design = (rng.random((2_000, 200)) < 0.03) * 1.0
    target = design @ (rng.normal(size=200) * np.repeat([2, 0.3], 100)) + rng.normal(
        0, np.hypot(0.5, 0.2), 2_000
    )
    spreads = Spreads(np.repeat([0, 1], 100), np.ones(3), np.ones(3), 0)
    for _ in range(8):
        update(
            spreads, solve(csr_array(design), np.arange(2_000), 2_000, np.full(2_000, 25.0), target, spreads)
        )
    assert spreads.current**0.5 == pytest.approx([2, 0.3, 0.5], rel=0.15)


def test_widening_one_prior_gives_what_solving_again_does():
    rng = np.random.default_rng(0)
    design, target, contrasts = (
        rng.integers(2, size=(9, 4)) * 1.0,
        rng.normal(size=9),
        rng.normal(size=(4, 4)),
    )

    def solved(added):
        spreads = Spreads(np.zeros(4, int), np.full(2, 0.1), np.full(2, 0.1), 0, added)
        return solve(csr_array(design), np.arange(9), 9, np.full(9, 3.0), target, spreads)

    means, deviations = under_wider_priors(solved(0.0), contrasts, np.arange(4), 2.0)
    for column, contrast in enumerate(contrasts):
        again = solved(1.9 * np.eye(4)[column])
        assert means[column] == pytest.approx(contrast @ again.mean)
        assert deviations[column] == pytest.approx(np.linalg.norm(contrast @ again.root))
