"""Does passing a recommender's scores keep what it gets right, and mend what it gets wrong?

Every figure is of expected clicks, averaged over the seeds. Vowpal Wabbit gets, for each problem, the setting
that does best on the first seed by that table's own measure.
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks.score_players import Auto, Player, Vowpal, play
from benchmarks.score_worlds import BIASED, GOOD, USELESS, Visits, World

VISITS = 10_000
WINDOW = 1_000
# The best of 17 on other problems: how seldom it explores, its learning rate, and the weight of an item's id.
VOWPAL_SETTINGS = [
    partial(Vowpal, setting=f"--gamma_scale {gamma} --sgd --power_t 0 -l {rate}", item_weight=weight)
    for gamma, rate, weight in [(30_000, 0.0003, 1), (30_000, 0.001, 1), (1_000, 0.001, 2), (1_000, 0.001, 4)]
]

NewPlayer = Callable[[World, int], Player]


class Clicks(NamedTuple):
    """Each has a row for each seed, and a column for each window of visits."""

    earned: np.ndarray
    by_score: np.ndarray
    best: np.ndarray

    def worst_window(self) -> float:
        """Against the recommender's own order, after the first window."""
        return float((self.earned.sum(axis=0) / self.by_score.sum(axis=0))[1:].min() - 1)

    def gain(self, windows: slice = slice(-1, None)) -> float:
        """The share of what the true rates would add to the recommender's own order."""
        earned, by_score, best = (each[:, windows].sum() for each in self)
        return float((earned - by_score) / (best - by_score))

    def regret(self) -> float:
        return float(WINDOW * (self.best - self.earned).sum(axis=1).mean())


class Trial:
    def __init__(self, world: World, seeds: range, *, with_vowpal: bool) -> None:
        self._world, self._with_vowpal = world, with_vowpal
        self._visits = {seed: world.visits(VISITS, seed) for seed in seeds}

    def run(self, player: NewPlayer, seeds: int | None = None) -> Clicks:
        def windows(seed: int, visits: Visits) -> np.ndarray:
            earned = play(visits, player(self._world, seed), seed)
            clicks = np.array([earned, visits.by(visits.scores), visits.by(visits.rates)])
            return clicks.reshape(3, -1, WINDOW).mean(axis=2)

        return Clicks(*np.stack([windows(*each) for each in list(self._visits.items())[:seeds]], axis=1))

    def vowpal(self, merit: Callable[[Clicks], float]) -> Clicks:
        if not self._with_vowpal:
            return Clicks(*np.full((3, 1, VISITS // WINDOW), np.nan))
        return self.run(max(VOWPAL_SETTINGS, key=lambda player: merit(self.run(player, seeds=1))))


def good_row(trial: Trial) -> list[str]:
    ours, vowpal = trial.run(Auto), trial.vowpal(Clicks.worst_window)
    ratios = ours.earned / ours.by_score - 1
    figures = (ratios[:, 0].mean(), ours.worst_window(), ratios[:, 1:].min(), vowpal.worst_window())
    return [f"{ours.by_score.mean():.2f}", *(f"{figure:+.1%}" for figure in figures)]


def biased_row(trial: Trial) -> list[str]:
    ours, vowpal = trial.run(Auto), trial.vowpal(Clicks.gain)
    possible = ours.best.sum() / ours.by_score.sum() - 1
    gains = (ours.gain(), ours.gain(slice(None)), vowpal.gain(), vowpal.gain(slice(None)))
    return [f"{possible:+.0%}", *(f"{gain:.0%}" for gain in gains)]


def useless_row(trial: Trial) -> list[str]:
    ours, without = trial.run(Auto).regret(), trial.run(partial(Auto, uses_scores=False)).regret()
    vowpal = trial.vowpal(lambda clicks: -clicks.regret()).regret()
    return [f"{without:.0f}", f"{ours:.0f}", f"{ours / without:.2f}", f"{vowpal:.0f}"]


TABLES = {
    "good": (
        GOOD,
        good_row,
        "clicks a page | first 1,000 | worst later 1,000 | in any one run | VW, worst later",
    ),
    "biased": (BIASED, biased_row, "possible gain | last 1,000 | all 10,000 | VW, last 1,000 | VW, all"),
    "useless": (USELESS, useless_row, "regret without scores | with them | ratio | VW, with them"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", choices=TABLES, action="append")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--without-vowpal", action="store_true")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    for name in arguments.table or TABLES:
        worlds, row, columns = TABLES[name]
        print(f"\n| {name} scores | {columns} |\n|{' --- |' * (columns.count('|') + 2)}")
        for label, world in worlds.items():
            trial = Trial(world, seeds, with_vowpal=not arguments.without_vowpal)
            cells = ["" if "nan" in cell else cell for cell in row(trial)]
            print(f"| {' | '.join([label, *cells])} |", flush=True)


if __name__ == "__main__":
    main()
