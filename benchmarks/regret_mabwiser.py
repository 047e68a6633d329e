"""Regret of `auto` beside MABWiser's policies, on the top-k problems without rules or delay.

Takes about 10 minutes of one core, nearly all of it for MABWiser.
"""

import argparse
from itertools import islice
from statistics import fmean, geometric_mean

import numpy as np
from mabwiser.mab import LearningPolicy

from benchmarks import mabwiser_rounds
from benchmarks.problems import HELD_OUT, TUNING, fresh
from benchmarks.regret import mean_regret
from combandit.service.learning.simulation.world import worlds_of
from combandit.solvers import compile_actions

PEERS = {
    "Thompson sampling": LearningPolicy.ThompsonSampling(),
    "UCB1": LearningPolicy.UCB1(),
    "ε-greedy": LearningPolicy.EpsilonGreedy(),
}


def peer_regret(scenario, peer, seed):
    world, rng = worlds_of(scenario, compile_actions(scenario.items, scenario.actions))[0], fresh(seed)
    rounds = mabwiser_rounds.rounds(
        peer, len(world.means), scenario.actions.size, lambda arms: world.draw(rng, np.array(arms)), seed
    )
    return sum(world.best - world.means[chosen].sum() for chosen in islice(rounds, scenario.rounds))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="of each of MABWiser's policies")
    runs = parser.parse_args().runs
    print(f"| problem | {' | '.join(PEERS)} | auto | auto / best |\n| --- |{' ---: |' * 5}")
    ratios = []
    for name, scenario in (HELD_OUT | TUNING).items():
        if scenario.actions.kind != "subset" or scenario.actions.rules or scenario.delay:
            continue
        row = {
            title: fmean(peer_regret(scenario, peer, seed) for seed in range(runs))
            for title, peer in PEERS.items()
            if scenario.rewards.kind == "binary" or not isinstance(peer, LearningPolicy.ThompsonSampling)
        }
        auto = mean_regret(scenario, "auto", workers=1)
        ratios.append(auto / min(row.values()))
        cells = [f"{row[title]:,.0f}" if title in row else "–" for title in PEERS]
        print(f"| {name} | {' | '.join(cells)} | {auto:,.0f} | {ratios[-1]:.2f} |", flush=True)
    print(f"| geometric mean | | | | | {geometric_mean(ratios):.2f} |")


if __name__ == "__main__":
    main()
