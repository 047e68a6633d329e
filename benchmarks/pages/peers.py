"""Thompson sampling with an arm for each page, and Vowpal Wabbit's `--slates`."""

from functools import cache

import numpy as np


class ArmPerPage:
    """Each arm starts from a Beta prior that is worth one conversion at the true usual rate."""

    def __init__(self, problem, seed, prior_conversions=1):
        self._rng, pages = np.random.default_rng([seed, 2]), np.prod(problem.options)
        self._counts = np.outer([1, 1 / problem.rate - 1], np.full(pages, float(prior_conversions)))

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
