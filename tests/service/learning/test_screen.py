"""A draw through a screen must follow the same distribution as a plain one."""

import numpy as np
import pytest
from scipy import stats

from combandit.service.learning.screen import Probes, Screen
from combandit.solvers.placing.bands import Bands

COUNT, DRAWS = 2_000, 1_500
KINDS = np.array([[0, 1, 0], [1, 0.5, 0.1], [-1, -1.2, 0.2], [2, 0.2, -0.05], [0.5, 0, 0]])
"""Coefficients of 1, Z and Z². Every fifth item is of each kind."""
TERMS = np.tile(KINDS, (COUNT // len(KINDS), 1)).T
USABLE = np.arange(COUNT) >= 10
ONE_BAND = Bands(np.zeros(COUNT, np.uint8), np.array([-np.inf]), -1, np.inf)


def weigh(normals):
    return TERMS[0] + TERMS[1] * normals + TERMS[2] * normals**2


@pytest.fixture(scope="module")
def drawn():
    probes = Probes(lambda _, normals: weigh(normals), np.arange(COUNT))
    assert not probes.extend()
    screen, rng = Screen(probes, USABLE, ONE_BAND, contenders=12), np.random.default_rng(1)
    known, normals = np.zeros((DRAWS, COUNT), bool), np.empty((DRAWS, COUNT))
    for number in range(DRAWS):
        items, own = screen.draw(rng, np.arange(COUNT) % 400 == 17)
        known[number, items], normals[number] = True, screen.complete(rng, items, own, COUNT)
        assert (normals[number, items] == own).all()
    return screen, known, normals


def test_few_items_are_drawn_and_no_other_passes_the_ceiling(drawn):
    screen, known, normals = drawn
    assert known.mean() < 0.03
    assert known[:, 17::400].all()
    assert weigh(normals)[~known & USABLE].max() <= screen.ceilings.weights[0]


@pytest.mark.parametrize("kind", range(len(KINDS)))
def test_the_normals_are_standard_in_the_middle_and_in_both_tails(drawn, kind):
    normals = drawn[2][:, kind :: len(KINDS)].ravel()
    edges = np.array([-np.inf, *np.arange(-3.75, 3.8, 0.25), np.inf])
    expected = np.diff(stats.norm.cdf(edges)) * len(normals)
    assert stats.chisquare(np.histogram(normals, edges)[0], expected).pvalue > 0.001


def test_items_pass_the_ceiling_independently(drawn):
    screen, _, normals = drawn
    passed = (weigh(normals) > screen.ceilings.weights[0]).sum(axis=1)
    plain = (weigh(np.random.default_rng(2).standard_normal(normals.shape)) > screen.ceilings.weights[0]).sum(
        axis=1
    )
    assert passed.mean() == pytest.approx(plain.mean(), rel=0.04)
    assert passed.var() == pytest.approx(plain.var(), rel=0.15)
