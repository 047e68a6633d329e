"""`auto` on traffic that moves, beside Thompson sampling, a tuned peer and Vowpal Wabbit.

The tuned peer and Vowpal Wabbit each get their best setting for each row, in hindsight.
"""

import argparse
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean, geometric_mean

from benchmarks.traffic import vowpal
from benchmarks.traffic.coverage import CheckedAuto
from benchmarks.traffic.ours import Auto
from benchmarks.traffic.players import COUNTING_SETTINGS, Counting, Player, play
from benchmarks.traffic.worlds import DATA, WORLDS, Retail, World, headline_tests, simulated

RETAIL_SEEDS = 2
MORE_RETAIL_SEEDS = 10
"""Runs on 1,000 products differ much by luck. Vowpal Wabbit is too slow to play so many."""
SINCE_TRACKING = "late start, once tracking begins"

NewPlayer = Callable[[World, int], Player]
Figures = dict[str, float]
"""By column."""


@dataclass(frozen=True)
class Row:
    name: str
    runs: Sequence[tuple[World, int]]
    """Each world, and the seed that it is played with."""
    vowpal_settings: Sequence[str]
    combine: Callable[[list[float]], float] = fmean
    best: Callable[..., str] = min

    def score(self, player: NewPlayer) -> float:
        return self.combine([play(world, player(world, seed), seed) for world, seed in self.runs])


class Peers:
    """Plays the peers. Their figures do not depend on this project's code, so a file may keep them."""

    def __init__(self, cache: Path | None) -> None:
        self._cache = cache
        self._scores = json.loads(cache.read_text("utf-8")) if cache and cache.exists() else {}
        self.winners: dict[str, tuple[str, str]] = {}
        """By row, the best settings of the tuned peer and of Vowpal Wabbit."""

    def figures(self, row: Row) -> Figures:
        counting = {
            _counting_name(epsilon, days): partial(Counting, epsilon=epsilon, half_life_days=days)
            for epsilon, days in COUNTING_SETTINGS
        }
        vowpals = {setting: partial(vowpal.Vowpal, setting=setting) for setting in row.vowpal_settings}
        scores = {name: self._score(row, name, player) for name, player in (counting | vowpals).items()}
        tuned, best_vowpal = (
            row.best(players, key=scores.get, default="") for players in (counting, vowpals)
        )
        self.winners[row.name] = tuned, best_vowpal or "–"
        return {
            "Thompson": scores["Thompson"],
            "tuned peer": scores[tuned],
            "Vowpal Wabbit": scores.get(best_vowpal),
        }

    def _score(self, row: Row, name: str, player: NewPlayer) -> float:
        known = self._scores.setdefault(f"{row.name}, seeds {row.runs[0][1]} to {row.runs[-1][1]}", {})
        if name not in known:
            known[name] = row.score(player)
            if self._cache:
                self._cache.write_text(json.dumps(self._scores, indent=1), "utf-8")
        return known[name]


def _counting_name(epsilon: float | None, days: float | None) -> str:
    return (f"ε = {epsilon}" if epsilon else "Thompson") + (f", half-life {days} days" if days else "")


def _since_tracking(seed: int) -> World:
    """Before any reward is sent, no learner can do better than chance. This leaves those days out."""
    world = simulated("late start", seed)
    score = world.score
    world.score = lambda batch, shown: score(batch, shown) * float(world.tracked[batch])
    return world


def _real_rows(seeds: range) -> list[Row]:
    retail = [
        Row(
            f"Online Retail, {chosen} of the top {products:,}: products bought",
            [(Retail(chosen, range(products), seed), seed) for seed in seeds[:RETAIL_SEEDS]],
            vowpal.RETAIL_SETTINGS,
            best=max,
        )
        for chosen, products in ((6, 200), (10, 1_000))
    ]
    later = range(seeds.start + RETAIL_SEEDS, seeds.start + RETAIL_SEEDS + MORE_RETAIL_SEEDS)
    runs = [(Retail(10, range(1_000), seed), seed) for seed in later]
    retail.append(Row(f"the same, over {MORE_RETAIL_SEEDS} more runs", runs, (), best=max))
    tests = [(test, seed) for seed, test in enumerate(headline_tests(), seeds.start)]
    return [*retail, Row("Upworthy: clicks lost", tests, vowpal.HEADLINE_SETTINGS, sum)]


def _print_row(name: str, cells: Sequence[str]) -> None:
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def _print_header(name: str, columns: Sequence[str], align: str = "---:") -> None:
    print()
    _print_row(name, columns)
    _print_row("---", [align] * len(columns))


def _print_simulated(seeds: range, peers: Peers, columns: list[str]) -> None:
    table, checked = {}, {}

    def checked_auto(name: str, world: World, seed: int) -> Player:
        checked.setdefault(name, []).append(CheckedAuto(world, seed))
        return checked[name][-1]

    def print_regret(name: str, new_world: Callable[[int], World], auto: NewPlayer) -> None:
        row = Row(name, [(new_world(seed), seed) for seed in seeds], vowpal.SIMULATED_SETTINGS)
        table[name] = peers.figures(row) | ({"auto": row.score(auto)} if "auto" in columns else {})
        _print_row(name, [f"{table[name][column]:,.0f}" for column in columns])

    _print_header("regret", columns)
    for name in WORLDS:
        print_regret(name, partial(simulated, name), partial(checked_auto, name))
    ratios = [[table[name][column] / table[name]["tuned peer"] for name in WORLDS] for column in columns]
    _print_row("geometric mean, of the tuned peer", [f"{geometric_mean(each):.2f}" for each in ratios])
    _print_row("worst world, of the tuned peer", [f"{max(each):.2f}" for each in ratios])
    print_regret(SINCE_TRACKING, _since_tracking, Auto)
    late, still = table[SINCE_TRACKING], table["still"]
    _print_row("that, of the still world", [f"{late[column] / still[column]:.2f}" for column in columns])

    if checked:
        _print_header("`estimate_interval` holds the true rate", ["of items", "of showings"])
    for name, players in checked.items():
        items = fmean(fmean(player.covered) for player in players)
        showings = fmean(fmean(player.covered_when_shown) for player in players)
        _print_row(name, [f"{items:.1%}", f"{showings:.1%}"])


def _print_real(seeds: range, peers: Peers, columns: list[str]) -> None:
    if not DATA.is_dir():
        print(f"\nOnline Retail and Upworthy are left out, because there is no folder {DATA}.")
        return
    _print_header("real traffic", columns)
    for row in _real_rows(seeds):
        figures = peers.figures(row) | ({"auto": row.score(Auto)} if "auto" in columns else {})
        _print_row(row.name, [f"{figures[column]:,.0f}" if figures[column] else "–" for column in columns])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.traffic", description=__doc__)
    parser.add_argument("--cache", type=Path, metavar="FILE", help="keep the peers' figures in this file")
    parser.add_argument("--peers-only", action="store_true", help="leave `auto` out")
    parser.add_argument("--only", choices=["simulated", "real"], help="play one kind of traffic")
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 5), metavar=("FIRST", "LAST"))
    options = parser.parse_args()
    seeds, peers = range(options.seeds[0], options.seeds[1] + 1), Peers(options.cache)
    columns = ["Thompson", "tuned peer", "Vowpal Wabbit", *([] if options.peers_only else ["auto"])]
    if options.only != "real":
        _print_simulated(seeds, peers, columns)
    if options.only != "simulated":
        _print_real(seeds, peers, columns)
    _print_header("best setting", ["tuned peer", "Vowpal Wabbit, after `--cb_explore_adf --squarecb`"], "---")
    for name, (tuned, best_vowpal) in peers.winners.items():
        _print_row(name, [tuned, f"`{best_vowpal}`"])


if __name__ == "__main__":
    main()
