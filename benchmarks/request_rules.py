"""What a select's own `where` and `rules` cost, and a session's `apart`, through the embedded client."""

from itertools import count
from time import process_time

import numpy as np

from combandit import Client

REPEATS = 5
SLOTS = ["first", "second", "third", "fourth"]
CANDIDATES = [str(item) for item in range(0, 240, 3)]
_fresh = count()

# Each case: the session's actions, and a function that gives one request's fields.
CASES = {
    "plain": ({"size": 4}, dict),
    "`where`: a category and a price, both new each time": (
        {"size": 4},
        lambda: {"where": {"category": f"c{next(_fresh) % 10}", "price": {"gt": next(_fresh) % 500 / 10}}},
    ),
    "`where`: any of two tags": ({"size": 4}, lambda: {"where": {"tags": {"in": ["t1", "t2"]}}}),
    "`rules`: one per brand": ({"size": 4}, lambda: {"rules": [{"per": "brand", "max": 1}]}),
    "`rules`: a budget": ({"size": 4}, lambda: {"rules": [{"sum": "price", "max": 150}]}),
    "`rules`: a budget that is new each time": (
        {"size": 4},
        lambda: {"rules": [{"sum": "price", "max": 150 + next(_fresh) / 1000}]},
    ),
    "among 80 candidates": ({"size": 4}, lambda: {"only": CANDIDATES}),
    "among 80 candidates, with a budget that is new each time": (
        {"size": 4},
        lambda: {"only": CANDIDATES, "rules": [{"sum": "price", "max": 150 + next(_fresh) / 1000}]},
    ),
    "plain, in slots": ({"slots": SLOTS}, dict),
    "in slots, with categories `apart`": ({"slots": SLOTS, "rules": [{"apart": "category"}]}, dict),
    "the same, among 80 candidates": (
        {"slots": SLOTS, "rules": [{"apart": "category"}]},
        lambda: {"only": CANDIDATES},
    ),
}


def catalogue(size):
    rng = np.random.default_rng(3)
    return [
        {
            "id": str(item),
            "attributes": {
                "category": f"c{rng.integers(10)}",
                "brand": f"b{rng.integers(40)}",
                "price": int(rng.integers(100, 10_000)) / 100,
                "tags": [f"t{tag}" for tag in rng.choice(30, 3, replace=False)],
            },
        }
        for item in range(size)
    ]


def measure(size, selects):
    """The median CPU microseconds of a select in each case, taken in turns."""
    items = catalogue(size)
    with Client.embedded() as bandit:
        for number, (actions, _) in enumerate(CASES.values()):
            bandit.create(id=f"s{number}", items=items, actions={"kind": "subset", **actions})

        def stretch(number, fields):
            start = process_time()
            for _ in range(selects):
                assert len(bandit.select(f"s{number}", **fields()).items) == 4
            return (process_time() - start) / selects * 1e6

        cases = [(number, fields) for number, (_, fields) in enumerate(CASES.values())]
        return np.median([[stretch(*case) for case in cases] for _ in range(1 + REPEATS)][1:], axis=0)


def main():
    print("| select | 300 items, µs | 30,000 items, µs |\n| --- | ---: | ---: |")
    for name, small, large in zip(CASES, measure(300, 200), measure(30_000, 30), strict=True):
        print(f"| {name} | {small:,.0f} | {large:,.0f} |")


if __name__ == "__main__":
    main()
