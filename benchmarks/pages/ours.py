"""`auto` with one reward for each page, on the server's own learner and reports."""

from collections import Counter

import numpy as np

from combandit.service.domain.session import SessionDocument
from combandit.service.learning.actions.learner import ActionLearner
from combandit.service.learning.memory.actions import action_lessons
from combandit.service.learning.memory.lessons import CLOSED, Lesson
from combandit.solvers import compile_actions


def page_document(options, **fields):
    items = [
        {"id": f"{part}-{item}", "attributes": {"part": f"part {part}"}}
        for part, count in enumerate(options)
        for item in range(count)
    ]
    actions = {"kind": "subset", "rules": [{"per": "part", "min": 1, "max": 1}]}
    return {"items": items, "actions": actions, "rewards": {"per": "action"}} | fields


class Auto:
    """With default settings."""

    def __init__(self, problem, seed, **fields):
        self.document = document = SessionDocument.model_validate(
            page_document(problem.options, seed=seed, **fields)
        )
        self.learner = ActionLearner(
            document, compile_actions(document.items.catalogue, document.actions), len(problem.options)
        )
        self._rng, self._batch = np.random.default_rng([seed, 2]), 0
        self.starts = starts = np.cumsum([0, *problem.options[:-1]])
        listed = self.learner.frame.design.listed.table
        self.page_of = np.ravel_multi_index((listed - starts).T, problem.options)
        """Each listed action's place among the world's pages."""
        self._items = listed[np.argsort(self.page_of)].tolist()

    def choose(self, visits, context=None):
        self._batch += 1
        self.learner.model.advance(self._batch, 0.0)
        scores = self.learner.scores(self._rng, context, visits)
        return self.page_of[scores.extras.listed.values(scores.weights, scores.extras.values).argmax(axis=1)]

    def learn(self, pages, conversions, context=None):
        """Visits that are alike make one lesson, which counts so many times."""
        alike = Counter(zip(pages.tolist(), conversions.tolist(), strict=True))
        whole = [
            Lesson(times, self._batch, 0.0, CLOSED, self._items[page], [reward], audience=context)
            for (page, reward), times in alike.items()
        ]
        self.learner.model.add([entry for lesson in whole for entry in action_lessons(lesson)])
