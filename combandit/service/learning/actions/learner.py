"""Thompson sampling over the parts: one joint draw of all the coefficients for each choice."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from combandit.service.domain.features import Context
from combandit.service.learning.actions.draws import Draws
from combandit.service.learning.actions.parts import Parts, View
from combandit.service.learning.arrays import Floats, Indices
from combandit.service.learning.learner import Learner, Sampler
from combandit.service.learning.memory.audiences import audience_of
from combandit.service.learning.policies import FROZEN
from combandit.service.learning.scores import Scores
from combandit.solvers.methods.action_list import Extras

MOST_LISTED_IN_BULK = 50_000
"""Items, over all listed actions. With more, many choices at once would hold up the event loop."""


class ActionLearner(Learner):
    _draws: Draws | None = None

    def scores(
        self,
        rng: Generator,
        context: Context | None = None,
        draws: int | None = None,
        items: Indices | None = None,
        standard: Floats | None = None,
        values: Floats | None = None,
    ) -> Scores:
        """A caller's scores and the items' values play no part where an item has no reward of its own."""
        if not self._policy.reads_model:
            return super().scores(rng, None, draws, items)
        return self._drawn(*self._posterior(context), rng, draws, items)

    @property
    def chooses_in_bulk(self) -> bool:
        """Whether `listed_actions` may be called."""
        listed = self.frame.design.listed if self.frame.design else None
        is_short = listed is not None and listed.table.size <= MOST_LISTED_IN_BULK
        return is_short and self._policy.reads_model and not self.frame.slot_names

    def listed_actions(self, rng: Generator, contexts: Sequence[Context | None]) -> list[list[int]]:
        """The items of an independent choice for each context, where no request narrows the actions."""
        chosen: dict[int, list[int]] = {}
        for alike in self._places_by_audience(contexts):
            scores = self.scores(rng, contexts[alike[0]], len(alike))
            assert scores.extras is not None
            actions = scores.extras.best_of_each(scores.weights).tolist()
            chosen.update(zip(alike, actions, strict=True))
        return [[item for item in chosen[place] if item >= 0] for place in range(len(contexts))]

    def sampler(
        self,
        context: Context | None,
        items: Indices | None = None,
        standard: Floats | None = None,
        values: Floats | None = None,
    ) -> Sampler:
        if not self._policy.reads_model:
            return super().sampler(None, items)
        parts, view = self._posterior(context)
        return lambda rng, draws: self._drawn(parts, view, rng, draws, items)

    def _posterior(self, context: Context | None) -> tuple[Parts, View]:
        parts, features = self.model.current().parts, self.frame.features
        assert parts is not None
        # A frozen session without a context agrees with the reported best action.
        for_everyone = not features or (context is None and self._policy is FROZEN)
        return parts, parts.view(None if for_everyone else audience_of(features, context) or {})

    def _drawn(
        self, parts: Parts, view: View, rng: Generator, draws: int | None, items: Indices | None
    ) -> Scores:
        if self._draws is None or self._draws.parts is not parts:
            self._draws = Draws(parts, self.frame)
        if self._policy is FROZEN:
            coefficients = np.tile(parts.solution.mean, 1 if draws is None else (draws, 1))
        else:
            coefficients = self._draws.coefficients(rng, draws)
        weights = parts.weights(view, self.frame, coefficients)
        scores = Scores(weights if items is None else weights[..., items], items=items)
        if parts.design.listed is not None:
            extras = self.frame.sign * parts.slope * parts.extras.at(coefficients)
            scores.extras = Extras(parts.design.listed, extras)
        return scores
