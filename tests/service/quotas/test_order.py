from itertools import permutations

import numpy as np
import pytest

from combandit.service.quotas.order import order_by_effect


@pytest.mark.parametrize("narrowed", [False, True])
def test_no_other_order_with_the_same_pins_is_worth_more(narrowed):
    rng = np.random.default_rng(5)
    for _ in range(300):
        weights, effects = rng.integers(-2, 4, 12).astype(float), rng.integers(1, 4, 7) / 4
        in_play = np.sort(rng.choice(12, 8, replace=False))
        items = rng.choice(in_play, rng.integers(1, 6), replace=False)
        slots, stays = np.sort(rng.choice(7, len(items), replace=False)), rng.random(len(items)) < 0.3
        given, ordered = (weights[in_play], in_play) if narrowed else (weights, in_play[:0]), items.copy()

        has_moved = order_by_effect(ordered, items, slots, effects, items[stays], *given)

        orders = [list(each) for each in permutations(items) if (np.array(each) == items)[stays].all()]
        assert ordered.tolist() in orders
        assert weights[ordered] @ effects[slots] == max(weights[each] @ effects[slots] for each in orders)
        assert has_moved == (ordered != items).any()
