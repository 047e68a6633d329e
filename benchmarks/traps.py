"""Whether `auto` ever sticks: its worst of 200 runs, on problems built against its parts."""

import argparse

from benchmarks.problems import REAL, TUNING, UNIT, corridors, disjoint, listed, top
from combandit.service.document.policy import PolicySettings
from combandit.service.learning.simulation.runner import simulate

RUNS = 200
SHORT = {"rounds": 5_000}

TRAPS = {
    "two sets of 65": TUNING["two sets of 65"],
    "six sets of 40": TUNING["six sets of 40"],
    # Against the size of the noise.
    "two sets of 50, 0.8 and 0.85": disjoint(50, [0.8, 0.85]),
    "three sets of 40, 0.5 to 0.6": disjoint(40, [0.5, 0.55, 0.6]),
    "one of two, 0.5 and 0.6": top(1, [0.5, 0.6]),
    # Against the pooled prior: poor items drag it far below the two best.
    "ten sets of 25, eight at 0.1, 0.75 and 0.85": disjoint(25, [0.1] * 8 + [0.75, 0.85], **SHORT),
    "four sets of 30, rare clicks": disjoint(30, [0.002, 0.02, 0.002, 0.03]),
    "three sets of 30, Gaussian": disjoint(30, [1.0, 5.0, 5.5], rewards=REAL, noise=1.0, **SHORT),
    "top 2 of 44, decoys at 0.6 and the best at 0.8": top(2, [0.02] * 40 + [0.6, 0.6, 0.8, 0.8]),
    "top 3 of 100, three stand out": TUNING["top 3 of 100, three stand out"],
    "one of 40, Gaussian, one stands out": top(1, [0.0] * 39 + [1.0], rewards=REAL, noise=1.0),
    # Against the shared bonus: large sets that differ in one item.
    "six sets with 20 items in common": listed([[*range(20), 20 + n] for n in range(6)], [0.5] * 25 + [0.7]),
    # Against the estimated variance: the best item mostly pays nothing.
    "a steady 0.1 or a gamble worth 0.2": top(1, [0.1, 0.1, 0.2], rewards=UNIT, noise=[0.01, 0.01, 0.39]),
    # Against the floor on a path's costs.
    "three routes of 30 edges, rare failures": corridors(30, [0.02, 0.05, 0.3], rounds=1_000),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, help="processes; one per core by default")
    workers = parser.parse_args().workers
    print("| problem | median | worst | worst / median |\n| --- | ---: | ---: | ---: |")
    for name, scenario in TRAPS.items():
        result = simulate(scenario, {"auto": PolicySettings()}, RUNS, workers=workers)["auto"]
        figures = f"{result.median:,.0f} | {result.worst:,.0f} | {result.worst / result.median:.1f}"
        print(f"| {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
