"""Slots and context, beside Vowpal Wabbit's conditional contextual bandit on the same traffic.

By default this is a short run against one of its settings. The manual's figures come from `--full`, which
tries all of them over 40,000 rounds and takes about half an hour.
"""

import argparse
import time
from typing import NamedTuple

import numpy as np
from scipy.stats import gmean

from benchmarks import context_peer
from benchmarks.context_traffic import PROBLEMS, SLOTS, Traffic
from combandit.service.document.session import SessionDocument
from combandit.service.learning.context.layers import Layers
from combandit.service.learning.context.warm_up import warm_up
from combandit.service.learning.learner import Learner
from combandit.service.learning.simulation.visits import teach
from combandit.solvers import Oracle, Query, compile_actions
from combandit.solvers.slots import SlotOracle

SEED = 2
TIMED = "strong, through attributes"


class Run(NamedTuple):
    regret: np.ndarray
    seconds: float
    """Of CPU time per round."""
    effects: np.ndarray


def play(traffic: Traffic, *, features: bool = True, seed: int = 0) -> Run:
    """The default policy on the server's learner and oracle, with slot effects to be learned."""
    document = SessionDocument.model_validate(
        {
            "items": [{"id": str(i), "attributes": values} for i, values in enumerate(traffic.attributes)],
            "actions": {"kind": "subset", "size": len(SLOTS), "slots": SLOTS},
            "features": traffic.kinds if features else {},
        }
    )
    actions = compile_actions(document.items, document.actions)
    oracle = SlotOracle(document.items, document.actions, Oracle(actions), "auto", bonus=False)
    learner, layers, rng = (
        Learner(document, actions, len(SLOTS)),
        Layers(document),
        np.random.default_rng(seed),
    )
    shown = np.empty((len(traffic.contexts), len(SLOTS)), dtype=int)
    start = time.process_time()
    for visit, context in enumerate(traffic.contexts):
        query = Query(learner.scores(rng, context).weights)
        answer, slots = oracle.quick(query, learner.position_effects(), {})
        shown[visit] = items = answer.items
        learner.count_choices(items)
        learner.statistics.rounds += 1
        teach(learner, layers, context, items, slots.tolist(), traffic.clicks(visit, items))
    seconds = (time.process_time() - start) / len(shown)
    return Run(traffic.regret(shown), seconds, learner.position_effects())


def _peer_regrets(traffic: Traffic, settings: tuple[str, ...], early: int) -> dict[str, np.ndarray]:
    """Every setting plays the early rounds. The leader then, and the first setting, play all of them."""
    rounds, (first, *others) = len(traffic.contexts), settings
    regrets = {first: context_peer.play(traffic, first, rounds)[0]}
    regrets |= {setting: context_peer.play(traffic, setting, early)[0] for setting in others}
    if (leader := min(regrets, key=lambda setting: regrets[setting][early - 1])) != first:
        regrets[leader] = context_peer.play(traffic, leader, rounds)[0]
    return regrets


def compare_regret(rounds: int, settings: tuple[str, ...]) -> None:
    early, ratios = rounds // 8, []
    print(
        f"| problem | regret at {rounds:,} | VW | its best setting | ratio | ratio at {early:,} | slot effects |"
    )
    print("| --- | ---: | ---: | --- | ---: | ---: | --- |")
    for name, problem in PROBLEMS.items():
        traffic = Traffic(problem, rounds, SEED)
        ours = play(traffic)
        theirs = _peer_regrets(traffic, settings, early)
        best = min((s for s in settings if len(theirs[s]) == rounds), key=lambda s: theirs[s][-1])
        ratios.append(
            ours.regret[[-1, early - 1]]
            / [theirs[best][-1], min(regret[early - 1] for regret in theirs.values())]
        )
        print(
            f"| {name} | {ours.regret[-1]:,.0f} | {theirs[best][-1]:,.0f} | `{best}` "
            f"| {ratios[-1][0]:.2f} | {ratios[-1][1]:.2f} | {', '.join(f'{e:.2f}' for e in ours.effects)} |",
            flush=True,
        )
    print("| geometric mean | | | | {:.2f} | {:.2f} | |\n".format(*gmean(ratios)))


def compare_without_context(rounds: int, runs: int) -> None:
    print(f"| mean regret of {runs} runs | with features | without | ratio |\n| --- | ---: | ---: | ---: |")
    for name, problem in PROBLEMS.items():
        if problem.effect is None:
            traffics = (Traffic(problem, rounds, SEED + run) for run in range(runs))
            regrets = [
                [play(t, features=features).regret[-1] for features in (True, False)] for t in traffics
            ]
            aware, blind = np.mean(regrets, axis=0)
            print(f"| {name} | {aware:,.0f} | {blind:,.0f} | {aware / blind:.2f} |")
    print()


def compare_time(rounds: int) -> None:
    """Our early rounds cost most, so the whole run is timed. VW's all cost the same."""
    traffic = Traffic(PROBLEMS[TIMED], rounds, SEED)
    ours = play(traffic).seconds
    print("| 3 of 100 items, 3 features | CPU µs per round | times ours |\n| --- | ---: | ---: |")
    print(f"| combandit, over {rounds:,} rounds | {ours * 1e6:,.0f} | 1 |")
    for label, once in (("given text", False), ("items parsed once", True)):
        _, theirs = context_peer.play(traffic, context_peer.SETTINGS[0], 3000, parse_once=once)
        print(f"| VW, {label} | {theirs * 1e6:,.0f} | {theirs / ours:.1f} |")


def main(full: bool = False) -> None:
    warm_up()
    compare_regret(*((40_000, context_peer.SETTINGS) if full else (4_000, context_peer.SETTINGS[:1])))
    compare_without_context(*((20_000, 12) if full else (4_000, 3)))
    compare_time(40_000)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    main(parser.parse_args().full)
