"""What a select costs among 150,000 items, against 1,500, in a session that is learning.

Both sessions have five slots, a brand cap, a budget and two features. Every select is observed, and the CPU
time of all threads is counted, so the model's refits are too. The sizes take turns, in the embedded client.
"""

import argparse
from time import process_time, thread_time

import numpy as np

from combandit import Client

SIZES = (1_500, 150_000)
CANDIDATES = 80
SLOT_EFFECTS = np.array([1, 0.8, 0.6, 0.5, 0.4])
DEVICES = ("phone", "tablet", "desktop")
CATEGORIES = 12
TURN = 250
"""So many selects of one size follow each other."""


class Shop:
    def __init__(self, bandit, size):
        self._bandit, self._id, self._size = bandit, f"shop{size}", size
        self._rng = rng = np.random.default_rng(15)
        brand, self._category = (
            rng.integers(max(size // 50, 40), size=size),
            rng.integers(CATEGORIES, size=size),
        )
        price = rng.integers(500, 10_000, size) / 100
        self._rates = 0.04 * rng.lognormal(0, 0.5, size) * rng.lognormal(0, 0.3, CATEGORIES)[self._category]
        self._liking = rng.lognormal(0, 0.3, (len(DEVICES), CATEGORIES))
        columns = zip(brand.tolist(), self._category.tolist(), price.tolist(), strict=True)
        bandit.create(
            id=self._id,
            items=[
                {"id": str(item), "attributes": {"brand": f"b{b}", "category": f"c{c}", "price": p}}
                for item, (b, c, p) in enumerate(columns)
            ],
            actions={
                "kind": "subset",
                "slots": [f"slot{number}" for number in range(len(SLOT_EFFECTS))],
                "rules": [{"per": "brand", "max": 2}, {"sum": "price", "max": 200}],
            },
            features={"device": "categorical", "basket": "numeric"},
        )

    def whole(self):
        return {}

    def candidates(self):
        return {"only": list(map(str, self._rng.integers(self._size, size=CANDIDATES).tolist()))}

    def new_rules(self):
        return self.candidates() | {"rules": [{"sum": "price", "max": self._rng.uniform(150, 200)}]}

    def visit(self, narrowing, visits):
        """The CPU seconds of the selects. All the work of other threads counts as theirs."""
        rng, spent = self._rng, thread_time() - process_time()
        for _ in range(visits):
            device, fields = int(rng.integers(len(DEVICES))), narrowing(self)
            context = {"device": DEVICES[device], "basket": rng.exponential(40)}
            start = thread_time()
            choice = self._bandit.select(self._id, context=context, **fields)
            spent += thread_time() - start
            assert choice.optimal
            items = np.array(choice.items, int)
            rates = self._rates[items] * self._liking[device, self._category[items]] * SLOT_EFFECTS
            clicked = {str(item): 1 for item in items[rng.random(len(items)) < rates]}
            self._bandit.observe(choice.decision, rewards=clicked, close=True)
        return spent + process_time() - thread_time()


CASES = {
    f"among {CANDIDATES} candidates": Shop.candidates,
    f"among {CANDIDATES} candidates, with a rule that is new each time": Shop.new_rules,
    "from the whole catalogue": Shop.whole,
}


def measure(shops, narrowing, visits):
    """The mean CPU microseconds of a select in each shop."""
    turns = [[shop.visit(narrowing, TURN) for shop in shops] for _ in range(visits // TURN)]
    return np.mean(turns, axis=0) / TURN * 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--before", type=int, default=5_000, help="visits before any is timed")
    parser.add_argument("--visits", type=int, default=4_000, help="timed visits for each row and size")
    options = parser.parse_args()
    print(f"| a select | {SIZES[0]:,} items, µs | {SIZES[1]:,} items, µs | ratio |")
    print("| --- | ---: | ---: | ---: |")
    with Client.embedded() as bandit:
        shops = [Shop(bandit, size) for size in SIZES]
        for narrowing in (Shop.whole, Shop.candidates):
            measure(shops, narrowing, options.before // 2)
        for name, narrowing in CASES.items():
            small, large = measure(shops, narrowing, options.visits)
            print(f"| {name} | {small:,.0f} | {large:,.0f} | {large / small:.2f} |", flush=True)


if __name__ == "__main__":
    main()
