"""A session's oracle, with its slots where it has them."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from combandit.service.domain.session import SessionDocument
from combandit.service.learning.actions.design import MOST_ITEMS
from combandit.service.learning.arrays import Floats, Indices
from combandit.service.learning.learner import needs_bonus
from combandit.service.runtime.oracles import Built, Oracles
from combandit.solvers import Answer, Oracle, Query, among, compile_actions
from combandit.solvers.compile import patched, reads
from combandit.solvers.errors import Infeasible, InvalidProblem, SolverError, SolverFailed
from combandit.solvers.methods.action_list import Extras
from combandit.solvers.model.catalogue import ItemChanges
from combandit.solvers.placing import ranked_search
from combandit.solvers.placing.bands import carry_bands
from combandit.solvers.placing.expansion import fits
from combandit.solvers.placing.slot_query import SlotQuery
from combandit.solvers.query import NO_ITEMS
from combandit.solvers.slots import with_slot_size
from combandit.solvers.spec import Rule, SubsetActions, Where
from combandit.solvers.survey import unusable_after

log = logging.getLogger(__name__)

T = TypeVar("T")

FEWEST_WITHOUT_ORACLES = 50_000
"""Selects from so many items seldom need the oracles, whose memory is therefore freed after the survey."""
SEARCHES_BEFORE_ORACLES = 64
"""After so many answers from the whole catalogue without a change, oracles are worth building again."""

_NO_ACTION = SubsetActions(kind="subset", rules=[Rule(name="the model", max=-1)])


class Placed(NamedTuple):
    """An answer, and the slot of each of its items."""

    answer: Answer
    slots: Indices | None


class Question(NamedTuple):
    query: Query
    effects: Floats | None
    pins: dict[int, int]
    extras: Extras | None = None


class Engine:
    """Slow to build, so build it in a thread. A change gives another, so a solve never sees half of one."""

    def __init__(self, document: SessionDocument, *, fresh: bool, stored: bool = False) -> None:
        """A session that cannot choose still opens, so that it takes rewards and can be mended.

        That is one whose model is refused and is not `fresh`, or a `stored` one whose solver does not start.
        """
        self._spec = with_slot_size(document.actions)
        self.model_fault: InvalidProblem | None = None
        """Why the model is refused, though an earlier release may have taken it."""
        items = document.items.catalogue if document.items else None
        try:
            self.actions = compile_actions(items, self._spec, fresh=fresh)
        except InvalidProblem as error:
            if fresh or self._spec.kind != "model":
                raise
            self.actions = compile_actions(items, _NO_ACTION, fresh=False)
            self.model_fault = error
        self._value = document.value
        self._per_action = document.rewards.per == "action"
        self._check_values()
        self._check_size()
        self.largest = self.actions.largest
        self.unusable = NO_ITEMS
        """The items in play that no action can hold."""
        self.surveyed = False
        """Whether `unusable` is known to be complete."""
        self._witnesses: Sequence[Indices] = ()
        self._bonus, self._searched = needs_bonus(document), 0
        self._oracles = Oracles(self.actions, self._spec, document.solver, self._bonus)
        self.failure = ""
        """Why the session cannot choose, and what to do about it."""
        if self.model_fault:
            self.failure = f"{self.model_fault}; then send the corrected `actions.text` with PATCH"
        else:
            try:
                self._survey()
            except SolverError as error:
                if not stored:
                    raise
                self.failure = f"{error}; change the session's `solver` or restart the service"
        self._own_methods = document.solver == "auto" and not self.failure
        if len(catalogue := self.actions.catalogue) >= FEWEST_WITHOUT_ORACLES and self.searches:
            self._patch(ItemChanges(catalogue, catalogue, NO_ITEMS))
        if self.failure and stored:
            log.warning(
                "a stored session cannot choose", extra={"session": document.id, "cause": self.failure}
            )

    def _survey(self) -> None:
        oracle, slotted = self._oracles.build()
        survey = oracle.survey()
        self.largest, self.surveyed, self._witnesses = survey.largest, survey.complete, survey.witnesses
        self.unusable = self.actions.catalogue.positions(survey.unusable, "the survey")
        if slotted and len(self.actions.apart):
            slotted.survey()
            self.surveyed = False  # An item may fit a set of items, and yet no order of them.

    def changed(self, changes: ItemChanges) -> "Engine | None":
        """The engine after a change of a few items, or None if it must be built afresh."""
        if self.failure or self._per_action:
            return None
        engine = copy(self)
        if not reads(self._spec, changes):
            engine.actions = self.actions.with_catalogue(changes.after)
        elif not engine._patch(changes):
            return None
        engine._check_values()
        carry_bands(self.actions, engine.actions, changes.items)
        return engine

    def _patch(self, changes: ItemChanges) -> bool:
        """Take in the changes and drop the oracles. False, with nothing done, if that takes a solver."""
        if (
            not self._own_methods
            or self._bonus
            or (found := patched(self.actions, self._spec, changes)) is None
        ):
            return False
        actions, moved = found
        if not fits(actions.shape.largest, len(actions.by_item.value), actions.slots):
            return False  # Only the oracles can tell whether this is too large for them.
        unusable = unusable_after(actions, moved, self.unusable, self._witnesses, complete=self.surveyed)
        if unusable is None:
            return False
        self.actions, self.unusable, self._searched = actions, unusable, 0
        self._oracles = self._oracles.over(actions, self._witnesses)
        return True

    def _check_values(self) -> None:
        if self._value is None:
            return
        catalogue = self.actions.catalogue
        lacking = np.flatnonzero(np.isnan(catalogue.numbers(self._value)) & catalogue.active)
        if len(lacking):
            others = f", and neither have {len(lacking) - 1:,} more" if len(lacking) > 1 else ""
            raise InvalidProblem(
                f"`value` is {self._value!r}, but item {catalogue.ids[lacking[0]]!r} has no number for that "
                f"attribute{others}; every item needs one, unless it is retired"
            )

    def _check_size(self) -> None:
        if self._per_action and (count := int(self.actions.active.sum())) > MOST_ITEMS:
            raise InvalidProblem(
                f'with `rewards.per: "action"`, at most {MOST_ITEMS:,} items may be in play, and there are '
                f"{count:,}; retire some, or report a reward for each item"
            )

    def values(self, items: Indices | list[int] | None = None) -> Floats | None:
        """The session's `value` of each of these items in play, or of all, where a retired one has 0."""
        if self._value is None:
            return None
        numbers = self.actions.catalogue.numbers(self._value)
        return np.where(self.actions.active, numbers, 0.0) if items is None else numbers[items]

    @property
    def oracle(self) -> Oracle:
        """Slow the first time after a change, unless `vectorized`."""
        return self._built().plain

    def _built(self) -> Built:
        if self.failure:
            raise SolverFailed(self.failure)
        return self._oracles.build()

    @property
    def vectorized(self) -> bool:
        """Whether `oracle.solve_many` answers many plain questions at once."""
        built = None if self.failure or self._per_action else self._oracles.built
        return built is not None and built.slotted is None and built.plain.vectorized

    @property
    def answers_rows(self) -> bool:
        """Whether `quick_rows` may be called."""
        if self.vectorized:
            return True
        return bool(
            self.actions.slots and self.searches and not (self._per_action or len(self.actions.apart))
        )

    def quick_rows(self, weights: Floats, effects: Floats | None) -> tuple[list[list[int] | None], str]:
        """The best action for each row of weights, in slot order, and the method that found them.

        A row has None if it needs more work than such a call allows.
        """
        if self.vectorized:
            actions = self.oracle.solve_many(weights).tolist()
            for items in actions:
                while items and items[-1] < 0:
                    items.pop()
            return actions, self.oracle.vectorized_method
        assert effects is not None
        return ranked_search.search_rows(self.actions, weights, effects), ranked_search.NAME

    @property
    def searches(self) -> bool:
        """Whether `quick` may answer a query that has `ceilings`."""
        return self._own_methods and among.is_searchable(self.actions)

    def is_prepared(self, where: Where | None, rules: list[Rule] | None, listed: int | None) -> bool:
        """Whether a request needs no `prepare`. `listed` is the number of its candidates, if it has any."""
        return self.actions.restricts_quickly(where, rules, among=self._compiles_among(rules, listed))

    def _compiles_among(self, rules: list[Rule] | None, listed: int | None) -> bool:
        return self._own_methods and listed is not None and self.actions.compiles_among(listed, rules or ())

    async def prepare(self, where: Where | None, rules: list[Rule] | None, listed: int | None) -> None:
        """Read the attributes and compile the rules that are new to this session, off the event loop."""
        if self._compiles_among(rules, listed):
            await asyncio.to_thread(lambda: self.actions.restrict(only=(), where=where, rules=rules))
        else:
            await asyncio.to_thread(self._prepare, where, rules)

    def _prepare(self, where: Where | None, rules: list[Rule] | None) -> None:
        oracle, slotted = self._built()
        (slotted or oracle).under(self.actions.restrict(where=where, rules=rules))

    def quick(self, question: Question) -> Placed | None:
        """The answer, if it can be had without holding up the event loop."""
        query, effects, pins, extras = question
        if extras is not None:
            return None if (answer := extras.best(query)) is None else self.placed(answer, question)
        is_deferred = self._oracles.built is None and not self.failure
        if query.items is None and self._own_methods and self._searches_first(is_deferred):
            self._searched += 1
            if found := among.quick_of_all(self.actions, query, self._slots_only(effects), pins):
                return Placed(found[0], self._slots_only(found[1]))
        if query.items is not None and self._own_methods:
            if found := among.quick(self.actions, query, self._slots_only(effects), pins):
                return Placed(found[0], self._slots_only(found[1]))
            if query.ceilings or among.pays(self.actions, query):
                return None
        if is_deferred:
            return None
        oracle, slotted = self._built()
        if slotted is None or effects is None:
            answer = oracle.quick(query)
            return None if answer is None else Placed(answer, None)
        placed = slotted.quick(query, effects, pins)
        return None if placed is None else Placed(*placed)

    def _searches_first(self, is_deferred: bool) -> bool:
        """An oracle with slots begins with the same search, and a vectorized one needs none."""
        if is_deferred:
            return self._searched < SEARCHES_BEFORE_ORACLES
        return among.beats_branching(self.actions) and not (self.actions.slots or self.vectorized)

    def solve(self, question: Question) -> Placed:
        query, effects, pins, extras = question
        if extras is not None:
            return self.quick(question) or self._without_extras(question)
        if self._own_methods and among.pays(self.actions, query):
            # Only the whole catalogue's oracle can name the rules that conflict.
            with suppress(Infeasible):
                answer, slots = among.solve(query, self._slots_only(effects), pins)
                return Placed(answer, self._slots_only(slots))
        oracle, slotted = self._built()
        if slotted is None or effects is None:
            return Placed(oracle.solve(query), None)
        return Placed(*slotted.solve(query, effects, pins))

    def placed(self, answer: Answer, question: Question) -> Placed:
        """A listed action, with its better items in the first slots, if there are any."""
        query, effects, pins, _ = question
        if not self.actions.slots or effects is None:
            return Placed(answer, None)
        return Placed(*SlotQuery(query.spread(len(self.actions.ids)), effects, pins).sort(answer))

    def _without_extras(self, question: Question) -> Placed:
        """The best by the weights alone, as for a request that leaves room only for a short action."""
        answer, slots = self.solve(question._replace(extras=None))
        return Placed(replace(answer, optimal=False, gap=None), slots)

    def _slots_only(self, value: T) -> T | None:
        return value if self.actions.slots else None
