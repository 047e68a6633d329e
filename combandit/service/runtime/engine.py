"""A session's oracle, with its slots where it has them."""

import asyncio
import logging
import math
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from combandit.service.domain.session import SessionDocument
from combandit.service.learning.actions.design import MOST_ITEMS
from combandit.service.learning.arrays import Floats, Indices
from combandit.service.learning.learner import needs_bonus
from combandit.solvers import Answer, Oracle, Query, among, compile_actions
from combandit.solvers.errors import Infeasible, InvalidProblem, SolverError, SolverFailed
from combandit.solvers.methods.action_list import Extras
from combandit.solvers.slots import SlotOracle, with_slot_size
from combandit.solvers.spec import Rule, SubsetActions, Where

log = logging.getLogger(__name__)

T = TypeVar("T")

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
    """Slow to build, so build it in a thread."""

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
        self.unusable: list[int] = []
        self.surveyed = False
        """Whether `unusable` is known to be complete."""
        self._oracle: Oracle | None = None
        self._slotted: SlotOracle | None = None
        self.failure = ""
        """Why the session cannot choose, and what to do about it."""
        if self.model_fault:
            self.failure = f"{self.model_fault}; then send the corrected `actions.text` with PATCH"
        else:
            try:
                self._build(document)
            except SolverError as error:
                if not stored:
                    raise
                self.failure = f"{error}; change the session's `solver` or restart the service"
        self._own_methods = document.solver == "auto" and not self.failure
        if self.failure and stored:
            log.warning(
                "a stored session cannot choose", extra={"session": document.id, "cause": self.failure}
            )

    def _build(self, document: SessionDocument) -> None:
        bonus = needs_bonus(document)
        oracle = Oracle(self.actions, document.solver, bonus=bonus)
        if self._spec.slots:
            self._slotted = SlotOracle(document.items, self._spec, oracle, document.solver, bonus)
        self._oracle = oracle
        survey = oracle.survey()
        self.largest, self.surveyed = survey.largest, survey.complete
        self.unusable = [self.actions.index[name] for name in survey.unusable]
        if self._slotted and len(self.actions.apart):
            self._slotted.survey()
            self.surveyed = False  # An item may fit a set of items, and yet no order of them.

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
        if self._oracle is None:
            raise SolverFailed(self.failure)
        return self._oracle

    @property
    def vectorized(self) -> bool:
        """Whether `oracle.solve_many` answers many plain questions at once."""
        by_weights_alone = self._slotted is None and not self._per_action
        return by_weights_alone and self._oracle is not None and self._oracle.vectorized

    @property
    def searches(self) -> bool:
        """Whether `quick` may answer a query that has a `ceiling`."""
        return self._own_methods and among.is_searchable(self.actions)

    async def prepare(self, where: Where | None, rules: list[Rule] | None, listed: int | None = None) -> None:
        """Read the attributes and compile the rules that are new to this session, off the event loop.

        `listed` is the number of the request's candidates, if it has any.
        """
        alone = self._own_methods and listed is not None and self.actions.compiles_among(listed, rules or ())
        if self.actions.restricts_quickly(where, rules, among=alone):
            return
        if alone:
            await asyncio.to_thread(lambda: self.actions.restrict(only=(), where=where, rules=rules))
        else:
            await asyncio.to_thread(self._prepare, where, rules)

    def _prepare(self, where: Where | None, rules: list[Rule] | None) -> None:
        (self._slotted or self.oracle).under(self.actions.restrict(where=where, rules=rules))

    def quick(self, question: Question) -> Placed | None:
        """The answer, if it can be had without holding up the event loop."""
        query, effects, pins, extras = question
        if extras is not None:
            return None if (answer := extras.best(query)) is None else Placed(answer, None)
        if query.items is not None and self._own_methods:
            if found := among.quick(self.actions, query, self._slots_only(effects), pins):
                return Placed(found[0], self._slots_only(found[1]))
            if query.ceiling > -math.inf or among.pays(self.actions, query):
                return None
        if self._slotted is None or effects is None:
            answer = self.oracle.quick(query)
            return None if answer is None else Placed(answer, None)
        placed = self._slotted.quick(query, effects, pins)
        return None if placed is None else Placed(*placed)

    def solve(self, question: Question) -> Placed:
        query, effects, pins, extras = question
        if extras is not None:
            return self.quick(question) or self._without_extras(question)
        if self._own_methods and among.pays(self.actions, query):
            # Only the whole catalogue's oracle can name the rules that conflict.
            with suppress(Infeasible):
                answer, slots = among.solve(query, self._slots_only(effects), pins)
                return Placed(answer, self._slots_only(slots))
        if self._slotted is None or effects is None:
            return Placed(self.oracle.solve(query), None)
        return Placed(*self._slotted.solve(query, effects, pins))

    def _without_extras(self, question: Question) -> Placed:
        """The best by the weights alone, as for a request that leaves room only for a short action."""
        answer, slots = self.solve(question._replace(extras=None))
        return Placed(replace(answer, optimal=False, gap=None), slots)

    def _slots_only(self, value: T) -> T | None:
        return value if self.actions.slots else None
