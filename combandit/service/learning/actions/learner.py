"""Thompson sampling over the parts: one joint draw of all the coefficients for each choice."""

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
            self._draws = Draws(parts, self.frame, explores=self._policy is not FROZEN)
        coefficients = self._draws.coefficients(rng, draws)
        weights = parts.weights(view, self.frame, coefficients)
        scores = Scores(weights if items is None else weights[..., items], items=items)
        if parts.design.listed is not None:
            extras = self.frame.sign * parts.slope * parts.extras.at(coefficients)
            scores.extras = Extras(parts.design.listed, extras)
        return scores
