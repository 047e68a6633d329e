"""Thompson sampling with an arm for each page, and Vowpal Wabbit's `--slates`."""

import json
from functools import cache, partial
from pathlib import Path
from tempfile import gettempdir

import numpy as np

from benchmarks.pages.worlds import SEEDS, regret_of

SLATES_SETTINGS = (
    "--squarecb --gamma_scale 10 -l 0.02",
    "--squarecb --gamma_scale 10 -l 0.04",
    "--squarecb --gamma_scale 25 -l 0.02",
    "--squarecb --gamma_scale 10 --coin",
    "--softmax --lambda 300 -l 0.002",
    "--epsilon 0.05 --coin",
)
"""The best of 14 that were tried on other seeds, and their neighbours. Each problem reports its own best."""
KEPT = Path(gettempdir()) / "combandit-benchmark-pages.json"
"""The peers take 12 minutes and never change, so their results are kept. Delete this to run them again."""


def peers_regret(problem):
    """The mean regret of an arm for each page, and that of `--slates` with its best setting."""
    slates = [(_mean_regret(partial(Slates, setting=each), each, problem), each) for each in SLATES_SETTINGS]
    return _mean_regret(ArmPerPage, "an arm for each page", problem), *min(slates)


def _mean_regret(player, name, problem):
    kept, key = json.loads(KEPT.read_text()) if KEPT.exists() else {}, f"{name}; {problem!r}; {SEEDS}"
    if key not in kept:
        kept[key] = [regret_of(player(problem, seed), problem, seed) for seed in SEEDS]
        KEPT.write_text(json.dumps(kept))
    return np.mean(kept[key])


class ArmPerPage:
    """Each arm starts from a Beta prior that is worth one conversion at the true usual rate."""

    def __init__(self, problem, seed):
        self._rng, pages = np.random.default_rng([seed, 2]), np.prod(problem.options)
        self._counts = np.outer([1, 1 / problem.rate - 1], np.ones(pages))

    def choose(self, visits):
        return self._rng.beta(*self._counts, (visits, self._counts.shape[1])).argmax(axis=1)

    def learn(self, pages, conversions):
        np.add.at(self._counts, (1 - conversions.astype(int), pages), 1)


class Slates:
    """Visits have no context and the model stands still during a batch, so one prediction serves it all."""

    def __init__(self, problem, seed, setting):
        import vowpalwabbit

        self._options, self._rng = problem.options, np.random.default_rng([seed, 2])
        self._workspace = vowpalwabbit.Workspace(f"--slates --quiet {setting}")
        self._items = [
            f"slates action {part} |A item{part}_{item}"
            for part, count in enumerate(self._options)
            for item in range(count)
        ]

    def choose(self, visits):
        slots = [f"slates slot |S part{part}" for part in range(len(self._options))]
        self._chances = []
        for scores in self._workspace.predict(["slates shared |U visitor", *self._items, *slots]):
            chances = np.array([chance for _, chance in sorted(scores)])
            self._chances.append(chances / chances.sum())
        chosen = [self._rng.choice(len(each), visits, p=each) for each in self._chances]
        return np.ravel_multi_index(chosen, self._options)

    def learn(self, pages, conversions):
        """Each line is parsed once for the batch, and goes straight to the compiled call."""
        import pylibvw

        parse = cache(self._workspace.example)
        items, chosen = list(map(parse, self._items)), np.transpose(np.unravel_index(pages, self._options))
        for page, converted in zip(chosen.tolist(), conversions.tolist(), strict=True):
            slots = [
                parse(f"slates slot {item}:{self._chances[part][item]} |S part{part}")
                for part, item in enumerate(page)
            ]
            pylibvw.vw.learn_multi(
                self._workspace, [parse(f"slates shared {-converted} |U visitor"), *items, *slots]
            )
