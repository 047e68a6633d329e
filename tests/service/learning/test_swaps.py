import numpy as np
import pytest

from benchmarks.problems import assignment, corridors, disjoint, fresh, grid, listed, overlapping, route, top
from combandit.service.learning import swaps
from combandit.solvers import compile_actions


def swaps_of(scenario):
    actions = compile_actions(scenario.items, scenario.actions)
    return swaps.swaps_of(scenario.actions, actions, len(actions.ids), actions.largest)


@pytest.mark.parametrize(
    ("scenario", "most", "usual"),
    [
        (top(3, [0.5] * 9), 1, 1),
        (top(4, [0.5] * 9, rules=[{"terms": {"0": 1, "1": -1}, "max": 0}]), 4, 2),
        (assignment(np.full((5, 5), 0.5)), 3, 3),
        (disjoint(65, [0.7, 0.9]), 65, 65),
        (listed([range(4), range(4, 10)], [0.5] * 10), 6, [4] * 4 + [6] * 6),
        (listed([[0, 1, 2], [0, 1, 3]], [0.5] * 5), 3, [3, 3, 1, 1, 1]),
        (corridors(30, [0.1, 0.2]), 30, 30),
        (route([(0, 1), (1, 2), (2, 3), (3, 4), (3, 4)], [0.5] * 5), 4, [12**0.5] * 3 + [2, 2]),
    ],
)
def test_items_that_change_together(scenario, most, usual):
    found = swaps_of(scenario)
    assert found.most == most
    assert found.usual == pytest.approx(usual)


@pytest.mark.parametrize("seed", range(5))
def test_listed_sets_agree_with_comparing_every_pair(seed):
    scenario = overlapping(fresh(seed), 30, 6, [0.5] * 15)
    sets = [set(map(int, one)) for one in scenario.actions.sets]
    for item, usual in enumerate(swaps_of(scenario).usual):
        first = next(one for one in sets if item in one)
        assert usual == min(len(first - other) for other in sets if item not in other)


def test_a_list_too_long_to_compare_is_guessed_at(monkeypatch):
    monkeypatch.setattr(swaps, "_COMPARED_CELLS", 0)
    assert swaps_of(disjoint(9, [0.7, 0.9])).usual == pytest.approx(3)


def test_a_large_map_does_not_thin_out_the_bonus():
    edges = grid(40)
    assert np.median(swaps_of(route(edges, [0.5] * len(edges))).usual) == 6
