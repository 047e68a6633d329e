"""Vowpal Wabbit's conditional contextual bandit on the traffic of `benchmarks.context`."""

import time

import numpy as np
import vowpalwabbit

from benchmarks.context_traffic import SLOTS, Traffic

SETTINGS = (
    "--squarecb --gamma_scale 100 --coin",
    "--squarecb --gamma_scale 1000 --coin",
    "--epsilon 0.03",
    "--bag 4 --epsilon 0.01",
)


def _namespace(rows: list[dict]) -> list[str]:
    """Each number goes in twice, standardized and as its quintile, so that a linear model can bend."""
    columns = []
    for name in rows[0]:
        values = [row[name] for row in rows]
        if isinstance(values[0], str):
            columns.append([f"{name}={value}" for value in values])
        else:
            scores = (values - np.mean(values)) / np.std(values)
            fifths = np.searchsorted(np.quantile(values, [0.2, 0.4, 0.6, 0.8]), values)
            columns.append(
                [f"{name}:{z:.2f} {name}={fifth}" for z, fifth in zip(scores, fifths, strict=True)]
            )
    return [" ".join(parts) for parts in zip(*columns, strict=True)]


def play(traffic: Traffic, setting: str, rounds: int, *, parse_once: bool = True) -> tuple[np.ndarray, float]:
    """Regret so far at each round, and CPU seconds per round.

    Usually every call is given the items as text. With `parse_once` they are parsed ahead, which is faster.
    """
    workspace = vowpalwabbit.Workspace(f"--ccb_explore_adf --quiet -b 20 -q UA {setting}")
    parse = workspace.example if parse_once else str
    actions = [parse(f"ccb action |A id={i} {text}") for i, text in enumerate(_namespace(traffic.attributes))]
    visitors = [f"ccb shared |U {text}" for text in _namespace(traffic.contexts)[:rounds]]
    shown = np.empty((len(visitors), len(SLOTS)), dtype=int)
    start = time.process_time()
    for visit, text in enumerate(visitors):
        offer = [parse(text), *actions]
        slots = [parse(f"ccb slot |S {slot}") for slot in SLOTS]
        chosen = [ranking[0] for ranking in workspace.predict([*offer, *slots])]
        shown[visit] = items = [action for action, _ in chosen]
        labels = [
            parse(f"ccb slot {action}:{-click}:{chance} |S {slot}")
            for (action, chance), click, slot in zip(chosen, traffic.clicks(visit, items), SLOTS, strict=True)
        ]
        workspace.learn([*offer, *labels])
    return traffic.regret(shown), (time.process_time() - start) / len(visitors)
