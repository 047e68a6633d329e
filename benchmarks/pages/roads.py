"""Routes through Sioux Falls, learned from each trip's total time alone, in the embedded client."""

import csv
from pathlib import Path

import numpy as np
from scipy.sparse import csgraph, csr_array

from combandit import Client

ROADS = Path(__file__).parents[3] / "shared" / "data" / "roads" / "sioux-falls.csv"
ENDS = ((1, 20), (2, 24), (13, 7), (3, 19), (12, 18), (21, 2), (7, 14), (22, 1), (6, 23), (17, 13))
CHECKS = (300, 1_000)
"""After so many trips, `/best` is compared with the quickest route."""
TRIPS_AT_ONCE = 10
NOISE = 0.25
"""Of the logarithm of the time on each road of each trip."""


def excess(source, target, seed):
    """How much slower than the quickest route `/best` is at each check, and whether its interval holds."""
    with ROADS.open() as file:
        roads = {f"{row['from']}-{row['to']}": row for row in csv.DictReader(file)}
    minutes = {name: float(row["minutes"]) for name, row in roads.items()}
    tails, heads = ([int(row[end]) for row in roads.values()] for end in ("from", "to"))
    quickest = csgraph.dijkstra(csr_array((list(minutes.values()), (tails, heads))), indices=source)[target]
    rng, found = np.random.default_rng([seed, source, target]), []

    def trip(route):
        return float(rng.lognormal(-(NOISE**2) / 2, NOISE, len(route)) @ [minutes[road] for road in route])

    with Client.embedded() as bandit:
        bandit.create(
            id="roads",
            items=[
                {"id": name, "attributes": {"from": row["from"], "to": row["to"]}}
                for name, row in roads.items()
            ],
            actions={"kind": "path", "source": str(source), "target": str(target)},
            goal="minimize",
            rewards={"per": "action", "kind": "real"},
            seed=seed,
        )
        for trips in range(TRIPS_AT_ONCE, CHECKS[-1] + 1, TRIPS_AT_ONCE):
            routes = bandit.select_batch([{"session": "roads"}] * TRIPS_AT_ONCE)
            bandit.observe_batch({"decision": each.decision, "reward": trip(each.items)} for each in routes)
            if trips in CHECKS:
                best = bandit.best("roads")
                time = sum(minutes[road] for road in best.items)
                found.append((time / quickest - 1, best.interval[0] <= time <= best.interval[1]))
    return found


def report():
    if not ROADS.exists():
        print(f"Skipped the roads: {ROADS} is missing.\n")
        return
    results = np.array([excess(*ends, seed) for ends in ENDS for seed in range(2)])
    print(f"| trips | within 2% of the best, of {len(results)} | worst | interval holds |")
    print("| ---: | ---: | ---: | ---: |")
    for trips, (slower, holds) in zip(CHECKS, results.transpose(1, 2, 0), strict=True):
        print(f"| {trips:,} | {(slower <= 0.02).sum()} | {slower.max():+.1%} | {holds.mean():.0%} |")
    print(flush=True)
