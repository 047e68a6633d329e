"""Paying for compilation before any request does."""

import numpy as np

from combandit.service.domain.session import SessionDocument
from combandit.service.learning.estimates import Estimates
from combandit.service.learning.learner import Learner
from combandit.service.learning.memory.lessons import CLOSED, Lesson
from combandit.service.learning.model.fit import FEWEST_FOR_AUDIENCES
from combandit.service.learning.screen import Probes, Screen
from combandit.service.learning.screening import FIRST_CONTENDERS
from combandit.service.learning.standardizing import standardized
from combandit.solvers import Oracle, Query, compile_actions
from combandit.solvers.placing.bands import bands_of
from combandit.solvers.slots import SlotOracle


def warm_up() -> None:
    """Compile the native code of the model, the policies and slots, or load it from Numba's disk cache."""
    rng, rule = np.random.default_rng(0), {"terms": {"a": 2, "b": 3, "c": 4}, "max": 6}
    for policy in ("auto", "g-cts"):
        document = SessionDocument.model_validate(
            {
                "items": [{"id": name} for name in "abc"],
                "actions": {"kind": "subset", "size": 2, "slots": ["left", "right"], "rules": [rule]},
                "features": {"age": "numeric"},
                "policy": {"name": policy},
                "rewards": {"kind": "real", "default": None},
            }
        )
        actions = compile_actions(document.items, document.actions)
        learner = Learner(document, actions, actions.largest)
        lesson = Lesson(1, 0, 0, CLOSED, [0, 1], [1, 0], 0, 0, {"age": 30.0}, ["left", "right"], [17, 16])
        learner.model.add([lesson] * 2 * FEWEST_FOR_AUDIENCES)
        learner.scores(rng, {"age": 30}, draws=2)
        weights = learner.scores(rng, {"age": 30}).weights
        Estimates(learner.model.snapshot(), learner.frame).beliefs(None)
    learner.scores(rng, items=np.arange(2), standard=standardized(np.ones(2)))
    probes = Probes(lambda _, normals: normals, np.arange(len(actions.ids)))
    probes.extend()
    Screen(probes, actions.shape.usable, bands_of(actions), FIRST_CONTENDERS)
    oracle = SlotOracle(document.items, document.actions, Oracle(actions), "auto", bonus=False)
    oracle.quick(Query(weights), np.ones(2), {})
