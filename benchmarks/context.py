"""Slots and context, beside Vowpal Wabbit's conditional contextual bandit on the same traffic.

By default this is a short run against one of its settings. The manual's figures come from `--full`, which
tries all of them over 20,000 rounds and takes about a quarter of an hour.
"""

import argparse
import time
from typing import NamedTuple

import numpy as np
from scipy.stats import gmean

from benchmarks import context_peer
from benchmarks.context_traffic import EFFECTS, PROBLEMS, SLOTS, VISITS, Traffic
from combandit.service.document.policy import PolicySettings
from combandit.service.document.scenario import Scenario
from combandit.service.document.session import SessionDocument
from combandit.service.learning.context.layers import Layers
from combandit.service.learning.context.warm_up import warm_up
from combandit.service.learning.learner import Learner
from combandit.service.learning.simulation.runner import simulate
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


def play(traffic: Traffic, rounds: int) -> Run:
    """The default policy on the server's learner and oracle, with slot effects to be learned."""
    document = SessionDocument.model_validate(
        {
            "items": [{"id": str(i), "attributes": values} for i, values in enumerate(traffic.attributes)],
            "actions": {"kind": "subset", "size": len(SLOTS), "slots": SLOTS},
            "features": traffic.kinds,
        }
    )
    actions = compile_actions(document.items, document.actions)
    oracle = SlotOracle(document.items, document.actions, Oracle(actions), "auto", bonus=False)
    learner, layers, rng = (
        Learner(document, actions, len(SLOTS)),
        Layers(document),
        np.random.default_rng(0),
    )
    shown = np.empty((rounds, len(SLOTS)), dtype=int)
    start = time.process_time()
    for visit, context in enumerate(traffic.contexts[:rounds]):
        query = Query(learner.scores(rng, context).weights)
        answer, slots = oracle.quick(query, learner.position_effects(), {})
        shown[visit] = items = answer.items.tolist()
        learner.count_choices(items)
        learner.statistics.rounds += 1
        teach(learner, items, traffic.clicks(visit, items), layers, context, slots.tolist())
    seconds = (time.process_time() - start) / len(shown)
    return Run(traffic.regret(shown), seconds, learner.position_effects())


def compare_regret(rounds: int, settings: tuple[str, ...]) -> None:
    """VW gets, for each problem and horizon, the setting that turned out best."""
    horizons, ratios = np.array([rounds, rounds // 4]), []
    print("| problem | regret | VW | its best setting | ratio | ratio after a quarter | slot effects |")
    print("| --- | ---: | ---: | --- | ---: | ---: | --- |")
    for name, problem in PROBLEMS.items():
        traffic = Traffic(problem, SEED)
        ours = play(traffic, rounds)
        theirs = np.array(
            [context_peer.play(traffic, setting, rounds)[0][horizons - 1] for setting in settings]
        )
        ratios.append(ours.regret[horizons - 1] / theirs.min(axis=0))
        best, effects = theirs[:, 0].argmin(), ", ".join(f"{effect:.2f}" for effect in ours.effects)
        print(
            f"| {name} | {ours.regret[-1]:,.0f} | {theirs[best, 0]:,.0f} | `{settings[best]}` "
            f"| {ratios[-1][0]:.2f} | {ratios[-1][1]:.2f} | {effects} |",
            flush=True,
        )
    print("| geometric mean | | | | {:.2f} | {:.2f} | |\n".format(*gmean(ratios)))


def compare_without_context(runs: int) -> None:
    """Two features that mean nothing, against the same session without them."""
    rng = np.random.default_rng(SEED)
    costs = {"goal": "minimize", "rewards": {"kind": "real"}, "noise": 2}
    carousel = {"kind": "subset", "size": len(SLOTS), "slots": SLOTS}
    effects = {"true_slot_effects": dict(zip(SLOTS, EFFECTS.tolist(), strict=True))}
    problems = {
        "5 of 50, rates 0.1 to 0.9": (rng.uniform(0.1, 0.9, 50), {"kind": "subset", "size": 5}, {}),
        "3 of 100, rates near 3%": (rng.beta(2, 60, 100), {"kind": "subset", "size": 3}, {}),
        "3 slots, 100 items, rates near 6%": (rng.beta(4, 60, 100), carousel, effects),
        "3 of 30, Gaussian costs": (rng.normal(10, 1, 30), {"kind": "subset", "size": 3}, costs),
    }
    useless = {
        "features": {"a": "categorical", "b": "categorical"},
        "audiences": [{"context": {"a": a, "b": b}} for a in range(3) for b in range(4)],
    }
    print(f"| mean regret of {runs} runs | with features | without | ratio |\n| --- | ---: | ---: | ---: |")
    for name, (means, actions, more) in problems.items():
        truth = {str(item): mean for item, mean in enumerate(means.tolist())}
        plain = {
            "items": [{"id": id_} for id_ in truth],
            "actions": actions,
            "means": truth,
            "rounds": 4000,
            **more,
        }
        aware, blind = (
            simulate(Scenario.model_validate(fields), {"auto": PolicySettings()}, runs, workers=1)[
                "auto"
            ].mean
            for fields in (plain | useless, plain)
        )
        print(f"| {name} | {aware:,.0f} | {blind:,.0f} | {aware / blind:.2f} |", flush=True)
    print()


def compare_time(rounds: int) -> None:
    """Our early rounds cost most, so the whole run is timed. VW's all cost the same."""
    traffic = Traffic(PROBLEMS[TIMED], SEED)
    ours = play(traffic, rounds).seconds
    print("| 3 of 100 items, 3 features | CPU µs per round | times ours |\n| --- | ---: | ---: |")
    print(f"| combandit, over {rounds:,} rounds | {ours * 1e6:,.0f} | 1 |")
    for label, once in (("given text", False), ("items parsed once", True)):
        _, theirs = context_peer.play(traffic, context_peer.SETTINGS[0], 3000, parse_once=once)
        print(f"| VW, {label} | {theirs * 1e6:,.0f} | {theirs / ours:.1f} |")


def main(full: bool = False) -> None:
    warm_up()
    compare_regret(*((20_000, context_peer.SETTINGS) if full else (3_000, context_peer.SETTINGS[:1])))
    compare_without_context(8 if full else 2)
    compare_time(VISITS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    main(parser.parse_args().full)
