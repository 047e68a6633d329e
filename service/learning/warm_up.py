"""Paying for compilation before any request does."""

import numpy as np

from combandit.service.document.session import SessionDocument
from combandit.service.learning.learner import Learner
from combandit.solvers import compile_actions


def warm_up() -> None:
    """Compile the policies' native code, or load it from Numba's disk cache."""
    rng = np.random.default_rng(0)
    for policy in ("auto", "g-cts"):
        document = SessionDocument.model_validate(
            {
                "items": [{"id": "a"}, {"id": "b"}],
                "actions": {"kind": "subset", "size": 1},
                "policy": {"name": policy},
                "rewards": {"kind": "real", "default": None},
            }
        )
        learner = Learner(document, compile_actions(document.items, document.actions), largest=1)
        learner.scores(rng)
        learner.scores(rng, draws=2)
        learner.best_scores()
        learner.summary(np.arange(2))
