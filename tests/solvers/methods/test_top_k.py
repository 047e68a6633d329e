import numpy as np
import pytest

from combandit.solvers import Item, Oracle, compile_actions
from combandit.solvers.spec import SubsetActions


@pytest.mark.parametrize(
    ("size", "count"), [(1, 1), (1, 9), (3, 3), (10, 19), (10, 1_000), (32, 70), (33, 70)]
)
def test_many_rows_agree_with_sorting(size, count):
    rng = np.random.default_rng(count)
    rising = np.arange(count, dtype=float)
    table = np.vstack(
        [rng.normal(size=(50, count)), rng.integers(-2, 2, (50, count)), rising, -rising, 0 * rising]
    )
    items = [Item(id=str(number)) for number in range(count)]
    chosen = Oracle(compile_actions(items, SubsetActions(kind="subset", size=size))).solve_many(table)
    assert all(len(set(row)) == size for row in chosen.tolist())
    assert (np.take_along_axis(table, chosen, 1) == -np.sort(-table)[:, :size]).all()
