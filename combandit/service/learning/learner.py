"""One session's learning: lessons in, weights for the oracle out."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from copy import copy, deepcopy
from functools import cached_property, partial
from itertools import accumulate
from typing import Self, cast

import numpy as np
from numpy.random import Generator

from combandit.service.domain.features import Context
from combandit.service.domain.session import SessionDocument
from combandit.service.learning.arrays import Floats, Indices, Mask
from combandit.service.learning.evidence import Evidence
from combandit.service.learning.frame import Positions, Priors, frame_of
from combandit.service.learning.memory.audiences import audience_of
from combandit.service.learning.model.online import OnlineModel
from combandit.service.learning.model.posterior import no_audience
from combandit.service.learning.model.refitting import Snapshot
from combandit.service.learning.model.score_curve import ScoreCurve, first_curve
from combandit.service.learning.policies import FROZEN, POLICIES, Policy
from combandit.service.learning.scaling import Scored
from combandit.service.learning.scores import Scores
from combandit.service.learning.screening import ScreenedDraw, Screening, Unready
from combandit.solvers import ActionSet
from combandit.solvers.model.rule_table import table_of
from combandit.solvers.model.splicing import padded

Sampler = Callable[[Generator, int], Scores]


def needs_bonus(document: SessionDocument) -> bool:
    """Whether the session's oracle must handle ESCB's square root."""
    return POLICIES[document.policy.name].needs_bonus


_FEWEST_FOR_SPARES = 1_024


def places_for(items: int) -> int:
    """The length of the model's arrays. In a large catalogue, spare places let items be added without a fit.

    It depends on the number of items alone, so that copies of a seeded session draw alike.
    """
    step = 1 << (items.bit_length() - 5) if items >= _FEWEST_FOR_SPARES else 1
    return -(-items // step) * step


def _policy_of(document: SessionDocument) -> Policy:
    return FROZEN if document.mode == "frozen" else POLICIES[document.policy.name]


class Learner:
    """Scores depend on the lessons, the document and the generator alone. Not thread-safe."""

    def __init__(
        self,
        document: SessionDocument,
        action_set: ActionSet,
        largest: int,
        unusable: Positions = (),
        background: Executor | None = None,
    ) -> None:
        """With a `background` for large fits, scores depend on its timing too."""
        self._policy = _policy_of(document)
        self._size = len(action_set.ids)
        self._places = frame_of(document, action_set, largest, unusable).resized(places_for(self._size))
        """The frame that the model has."""
        self.frame = self._places.resized(self._size)
        self._last_snapshot: Snapshot | None = None
        self._has_context = bool(document.features or document.actions.slots)
        self.model = OnlineModel(
            self._places, background, eager=self._policy.reads_model or self._has_context
        )
        # For the few items of a decision, single numbers through these beat any NumPy call.
        known = self.model.statistics
        self._known = known
        self._choices = [cast("memoryview[float]", row.data) for row in (known.selected, known.pending)]
        self._screening, self._random_screening = Screening(), Screening()
        self._numbering = _numbering_of(action_set)

    @property
    def needs_bonus(self) -> bool:
        return self._policy.needs_bonus

    @property
    def deterministic(self) -> bool:
        """If so, many choices must be made one at a time, each counted before the next."""
        return self._policy.deterministic

    @property
    def draws_together(self) -> bool:
        """Whether one call can draw for selects that differ in their contexts and their items."""
        return self._policy.of_normals is not None and self.frame.design is None

    def changed(
        self, document: SessionDocument, action_set: ActionSet, unusable: Positions, items: Indices
    ) -> Self | None:
        """The learner after a change of these items, with this one's model. None if it needs a new fit.

        The actions must have kept their shape and their largest size. The `mode` may have changed.
        """
        size, old, policy = len(action_set.ids), self._places, _policy_of(document)
        if places_for(size) != len(old.active) or old.design is not None:
            return None
        if policy is FROZEN and self._policy is not FROZEN:
            return None  # Only a fresh fit gives the best action that reports have shown.
        if policy.reads_model != self._policy.reads_model and not self._has_context:
            return None
        frame = old.changed(document, action_set, unusable, items)
        if frame.priors is not old.priors and not self._takes_priors(frame.priors, items):
            return None
        later = copy(self)
        later._size, later._places, later.frame = size, frame, frame.resized(size)
        later._policy, later._numbering = policy, _numbering_of(action_set)
        # A screen is made for one policy, and names a rule's row by its number.
        if later._numbering is not self._numbering or policy is not self._policy:
            later._screening, later._random_screening = Screening(), Screening()
        # Requests under way may still use this learner. They must leave the later one's screens alone.
        self._screening, self._random_screening = Screening(), Screening()
        if size > self._size:
            self._last_snapshot = self.model.snapshot()
        self.model.change_items(frame, items)
        return later

    def _takes_priors(self, priors: Priors | None, items: Indices) -> bool:
        """Only a fit can replace a prior that is taken away, or scale `real` rewards by the priors."""
        old = self._places.priors
        if priors is None or (
            old is not None and (priors.strength[items] == 0)[old.strength[items] > 0].any()
        ):
            return False
        return self.frame.range is not None

    def snapshot(self) -> Snapshot:
        """What has been learned, with no item that is later than this learner's."""
        return self._last_snapshot or self.model.snapshot()

    @property
    def rounds(self) -> int:
        """New choices by the policy so far."""
        return self._known.rounds

    def count_choices(self, items: Iterable[int], rounds: int, sign: int = 1) -> None:
        """Count choices that are not yet lessons, and their items. A `sign` of -1 takes that back."""
        self._known.rounds += sign * rounds
        (selected, pending), changed = self._choices, self.model.recent.changed.data
        for item in items:
            changed[item] = True
            selected[item] += sign
            pending[item] += sign

    def position_effects(self) -> Floats | None:
        """How much each slot multiplies a reward; the largest is 1. Ask after `scores`."""
        return self.model.fit.slot_effects[:-1] if self.frame.slot_names else None

    def scores(
        self,
        rng: Generator,
        context: Context | None = None,
        draws: int | None = None,
        items: Indices | None = None,
        standard: Floats | None = None,
        values: Floats | None = None,
    ) -> Scores:
        """The policy's weights for these `items`, or for all: one draw, or so many independent `draws`.

        For each of those items, `standard` has the caller's standardized score, and `values` has its value.
        """
        evidence = self._evidence(context, items, scored=standard is not None)
        return self._draw(self._policy, evidence, rng, draws, items, self._scored(items, standard), values)

    def weights_for_each(
        self, rng: Generator, contexts: Sequence[Context | None], values: Floats | None = None
    ) -> Floats:
        """An independent draw of every item's weight for each context. The policy must have no bonus."""
        groups = self._places_by_audience(contexts)
        if len(groups) == 1:
            return self.scores(rng, contexts[0], len(contexts), values=values).weights
        if self._policy.of_normals is None or (values is not None and values.min() < 0):
            weights = np.empty((len(contexts), self._size))
            for alike in groups:
                weights[alike] = self.scores(rng, contexts[alike[0]], len(alike), values=values).weights
            return weights
        evidence = self._evidence(contexts[0], None)
        evidence.audience = np.concatenate([self._audience(context, None) for context in contexts])
        return self._draw(self._policy, evidence, rng, len(contexts), None, None, values).weights

    def scores_among_each(
        self,
        rng: Generator,
        contexts: Sequence[Context | None],
        listed: Sequence[Indices],
        standard: Sequence[Floats] | None,
        values: Callable[[Indices], Floats | None],
    ) -> list[Scores]:
        """As `scores` for each context and its own items, if the learner `draws_together`.

        An item's weight does not depend on the other items in play, so the lists are weighed end to end.
        """
        items, sizes, is_scored = np.concatenate(listed), [*map(len, listed)], standard is not None
        audience = None
        if self.model.current().effects is not None:
            audience = np.hstack([*map(partial(self._audience, scored=is_scored), contexts, listed)])
        evidence = self._evidence(None, items, scored=is_scored, refit=False, audience=audience)
        scored = None if standard is None else Scored(self._curve(), items, np.concatenate(standard), sizes)
        weights = self._draw(self._policy, evidence, rng, None, items, scored, values(items)).weights
        ends = accumulate(sizes)
        return [
            Scores(weights[end - len(own) : end], items=own) for own, end in zip(listed, ends, strict=True)
        ]

    def _places_by_audience(self, contexts: Sequence[Context | None]) -> list[list[int]]:
        """Where each audience stands among these. Python takes `true` for 1, but they are two categories."""
        places: defaultdict[object, list[int]] = defaultdict(list)
        for place, context in enumerate(contexts):
            audience = audience_of(self.frame.features, context)
            places[None if audience is None else frozenset(audience.items())].append(place)
        return list(places.values())

    def sampler(
        self,
        context: Context | None,
        items: Indices | None = None,
        standard: Floats | None = None,
        values: Floats | None = None,
    ) -> Sampler:
        """`scores` on what is known now, whatever is learned or chosen later."""
        evidence = self._evidence(context, items, scored=standard is not None)
        evidence, scored = deepcopy(evidence, {id(self._places): self._places}), self._scored(items, standard)
        return lambda rng, draws: self._draw(self._policy, evidence, rng, draws, items, scored, values)

    def random_scores(self, rng: Generator, items: Indices | None = None, draws: int | None = None) -> Scores:
        return self._draw(POLICIES["random"], self._evidence(None, items), rng, draws, items)

    def screened(
        self,
        rng: Generator,
        context: Context | None,
        actions: ActionSet,
        pinned: Indices,
        values: Callable[[Indices | None], Floats | None],
    ) -> ScreenedDraw | Unready | None:
        """A draw of the whole catalogue that weighs only the items that can reach the top, if that pays."""
        policy, model = self._policy, self.model
        if (of_normals := policy.of_normals) is None:
            return None
        effects, audience = model.current().effects, audience_of(self.frame.features, context) or {}

        def weigh(items: Indices | None, normals: Floats) -> Floats:
            evidence = self._evidence(context, items, refit=False)
            count, normals = normals.shape[-1], _for_places(normals, evidence)
            worth = None if (found := values(items)) is None else _for_places(found, evidence)
            drawn = of_normals(evidence, normals)
            weights = policy.scores(evidence, rng, normals.shape, None, worth, drawn).weights
            return np.ascontiguousarray(weights[..., :count])

        self._screening.settle_if_due(model.recent)
        self._screening.follow(model.recent, self.frame.choices)
        key = effects and effects.key_of(audience)
        return self._screening.draw(rng, key, weigh, actions, self._outright(pinned))

    def screened_at_random(
        self, rng: Generator, actions: ActionSet, pinned: Indices
    ) -> ScreenedDraw | Unready | None:
        """As `screened`, for `random_scores`."""
        self._random_screening.follow(self.model.recent, self.frame.choices)
        return self._random_screening.draw(
            rng, None, lambda _, normals: normals, actions, self._outright(pinned)
        )

    def _outright(self, pinned: Indices) -> Mask:
        """A screen knows nothing of what has been learned, or changed in the catalogue, in this epoch."""
        outright = self.model.recent.changed[: self._size].copy()
        outright[pinned] = True
        return outright

    def explain(self, scores: Scores) -> tuple[Floats, Floats | None]:
        """Weights and bonus in the user's own units and sign."""
        weights = scores.weights if scores.exact is None else scores.exact
        # Adding 0 turns -0.0 into 0.0.
        return self.frame.sign * weights + 0.0, scores.bonus

    def _scored(self, items: Indices | None, standard: Floats | None) -> Scored | None:
        if standard is None or items is None:
            return None
        return Scored(self._curve(), items, standard)

    def _curve(self) -> ScoreCurve:
        fit = self.model.fit
        return fit.curve or first_curve(self.frame, fit.posterior)

    def _evidence(
        self,
        context: Context | None,
        items: Indices | None,
        *,
        scored: bool = False,
        refit: bool = True,
        audience: Floats | None = None,
    ) -> Evidence:
        """An `audience` stands in for that of the `context`."""
        model = self.model
        fit = model.current() if refit else model.fit
        if audience is None:
            audience = self._audience(context, items, scored=scored)
        evidence = Evidence.of(
            self._known, self._places, fit.posterior, audience, model.recent.level, model.counted, items
        )
        if scored:
            evidence.portions = evidence.portions * self._curve().exploring
        plain_means_mislead = self._has_context or fit.curve is not None
        return evidence.by_the_model() if plain_means_mislead and not self._policy.reads_model else evidence

    def _audience(self, context: Context | None, items: Indices | None, *, scored: bool = False) -> Floats:
        """Two rows: a factor on the mean of each item in play, and that factor's relative variance."""
        effects, curve = self.model.fit.effects, self.model.fit.curve
        # A frozen session without a context agrees with the reported best action.
        if effects is not None and not (context is None and self._policy is FROZEN):
            rows = effects.for_choice(audience_of(self.frame.features, context) or {}, items)
        elif effects is None:
            rows = self._no_audience if items is None else no_audience(len(items))
        else:
            rows = effects.for_everyone if items is None else effects.for_everyone.take(items, axis=1)
        return curve.without_scores(rows, items) if curve and not scored else rows

    @cached_property
    def _no_audience(self) -> Floats:
        return no_audience(len(self._places.active))

    def _draw(
        self,
        policy: Policy,
        evidence: Evidence,
        rng: Generator,
        draws: int | None,
        items: Indices | None,
        scored: Scored | None = None,
        values: Floats | None = None,
    ) -> Scores:
        size, values = len(evidence.active), None if values is None else _for_places(values, evidence)
        scores = policy.scores(evidence, rng, (size,) if draws is None else (draws, size), scored, values)
        scores.items = items
        return _cut(scores, self._size) if items is None and size > self._size else scores


def _numbering_of(action_set: ActionSet) -> object:
    return table.numbering if (table := table_of(action_set.rows)) else action_set.rows


def _cut(scores: Scores, items: int) -> Scores:
    """Without the spare places."""
    arrays = (scores.weights, scores.bonus, scores.exact)
    weights, bonus, exact = (
        None if each is None else np.ascontiguousarray(each[..., :items]) for each in arrays
    )
    return Scores(cast(Floats, weights), bonus, exact)


def _for_places(by_item: Floats, evidence: Evidence) -> Floats:
    """With zeros in the spare places, if the evidence has any."""
    size = len(evidence.active)
    return by_item if by_item.shape[-1] == size else padded(by_item, size)
