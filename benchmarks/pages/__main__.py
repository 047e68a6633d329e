"""One reward for an action: regret and calibration on landing pages, routes, and the cost of a select."""

from argparse import ArgumentParser
from collections import defaultdict
from functools import partial
from itertools import product

import numpy as np

from benchmarks.load.servers import Servers
from benchmarks.load.wrk import in_turns, timed_load, top_ten
from benchmarks.pages import calibration, roads
from benchmarks.pages.informed import REPEATS, informed_regret
from benchmarks.pages.ours import Auto, page_document
from benchmarks.pages.peers import peers_regret
from benchmarks.pages.worlds import MIDDLING, PROBLEMS, SEEDS, rates_of, regret_of

CHECKS = (2_000, 10_000, 40_000)
"""After so many visits, the reports are compared with the truth."""
SHORT_SEEDS = range(SEEDS.stop, 30)
"""These run only to the first check, where single runs differ most."""
VISITS_BEFORE_LOAD = 10_000


def play(problem, seed, claims):
    player, rates = Auto(problem, seed), rates_of(problem, seed)

    def check(visits):
        if visits in CHECKS:
            claims[f"{visits:,} visits"].append(calibration.claims(player, rates))

    return regret_of(player, problem, seed, check)


def replayed(problem):
    """The same worlds again, with other luck for both the learner and the visitors."""
    return [
        regret_of(Auto(problem, luck), problem, luck, rates=rates_of(problem, seed))
        for seed in SEEDS
        for luck in range(seed + 1_000, 1_000 * REPEATS, 1_000)
    ]


def regret():
    claims = defaultdict(list)
    ours = [[play(problem, seed, claims) for seed in SEEDS] for problem in PROBLEMS]
    for problem, seed in product(PROBLEMS, SHORT_SEEDS):
        play(problem._replace(visits=CHECKS[0]), seed, claims)
    calibration.print_table(claims)
    peers = "an arm for each page | ratio | `--slates` | ratio | its best setting"
    print(f"| conversions lost | `auto`, first play | all plays | told the truth | {peers} |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: | --- |")
    for problem, first in zip(PROBLEMS, ours, strict=True):
        own = np.mean(first + replayed(problem))
        arms, slates, setting = peers_regret(problem)
        figures = f"{arms:,.0f} | {own / arms:.2f} | {slates:,.0f} | {own / slates:.2f}"
        learners = f"{np.mean(first):,.0f} | {own:,.0f} | {informed_regret(problem):,.0f}"
        print(f"| {problem} | {learners} | {figures} | `{setting}` |", flush=True)
    print()


def cost():
    """Selects alone, on SQLite. The page learns from some visits first, so that its model is of full size."""
    with Servers() as servers:
        plain, page = servers.serving(top_ten(100)), servers.serving(page_document(MIDDLING, id="s1"))
        rng = np.random.default_rng(0)
        for _ in range(VISITS_BEFORE_LOAD // 1_000):
            chosen = page.client.post("/select/batch", json={"requests": [{"session": "s1"}] * 1_000}).json()
            reports = [
                {"decision": each["decision"], "reward": int(rng.random() < 0.05)}
                for each in chosen["results"]
            ]
            page.client.post("/observe/batch", json={"requests": reports}).raise_for_status()
        print("| select over HTTP | connections | requests/s | median, ms | CPU for each, µs |")
        print("| --- | ---: | ---: | ---: | ---: |")
        for connections in (1, 64):
            run = partial(timed_load, mode="select", connections=connections)
            runs = {"top 10 of 100": partial(run, plain), "one of 500 pages": partial(run, page)}
            for name, each in in_turns(runs).items():
                print(
                    f"| {name} | {connections} | {each.rate:,.0f} | {each.p50:.2f} | {each.cpu:.0f} |",
                    flush=True,
                )


def main():
    parts = {"regret": regret, "pairs": calibration.print_lone_pairs, "roads": roads.report, "cost": cost}
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    for name, part in parts.items():
        if only in (None, name):
            part()


if __name__ == "__main__":
    main()
