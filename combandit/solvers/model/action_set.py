"""The allowed actions: a kind's shape, a size and the user's rules."""

import math
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike
from pydantic_core import to_json

from combandit.solvers import spec
from combandit.solvers.errors import InvalidProblem
from combandit.solvers.model.by_item import ByItem
from combandit.solvers.model.catalogue import Catalogue
from combandit.solvers.model.kinds.model import Model
from combandit.solvers.model.kinds.path import Path
from combandit.solvers.model.kinds.shape import Objective, Shape
from combandit.solvers.model.program import Program
from combandit.solvers.model.recent import Recent
from combandit.solvers.model.rows import Rows
from combandit.solvers.model.rule_checks import RuleChecks
from combandit.solvers.model.rule_table import table_of
from combandit.solvers.model.rules import CompiledRules, compile_rules
from combandit.solvers.model.spelling import caseless
from combandit.solvers.model.task import Result, Task
from combandit.solvers.query import NO_ITEMS, Floats, Indices, Mask, Restriction

# Seconds in which to find values for a model's helpers when only the items are known.
COMPLETION_TIME = 1.0
REMEMBERED_COMPLETIONS = 1024
# Compiled request rules are kept up to this size in all, which is some 100 MB with their solvers.
REMEMBERED_COEFFICIENTS = 1_000_000

# Up to so many candidates and rules, compiling a request's rules for its candidates takes a few milliseconds.
MOST_CANDIDATES, MOST_RULES = 2_000, 32

_NO_WEIGHTS = np.empty(0)

HelperSearch = Callable[[Task], Result]


@dataclass(frozen=True, eq=False)
class ActionSet:
    kind: spec.Kind
    ids: Sequence[str]
    index: Mapping[str, int]
    active: Mask
    """The items that are not retired."""
    shape: Shape
    size: int | None
    rows: Rows
    """Every constraint on the items alone, except `size`."""
    largest: int
    """An upper bound on the number of items in an action."""
    build_helper_search: Callable[["ActionSet"], HelperSearch]
    """Handed in, because it takes a solver to tell whether a model's helpers can complete some items."""
    catalogue: Catalogue
    slots: int
    """How many there are, or 0."""
    apart: Rows
    """Constraints on the items of every two neighbouring slots."""

    @property
    def objective(self) -> Objective | None:
        return self.shape.objective

    @property
    def has_rules(self) -> bool:
        """Whether any rule, or any constraint of a user's model on its items, can ever bind."""
        return any(self.rows.names)

    @property
    def has_helpers(self) -> bool:
        """Whether this is a user's model with variables that are not items."""
        return self.kind == "model" and not self.shape.only_rows

    @cached_property
    def program(self) -> Program:
        return Program(self.shape.usable, self.rows, self.shape.helpers())

    @cached_property
    def relaxation(self) -> Program:
        """The program for a linear solver. A path's leaves out the rows that forbid cycles."""
        if isinstance(self.shape, Path):
            return Program(self.shape.usable, self.rows, self.shape.flow())
        return self.program

    def with_program(self, program: Program) -> "ActionSet":
        """The same actions, for a solver that should build its model from another form of the program."""
        actions = copy(self)
        vars(actions)["program"] = program
        return actions

    def with_catalogue(self, catalogue: Catalogue) -> "ActionSet":
        """The same actions, where items have changed only in attributes that they do not depend on."""
        actions = copy(self)
        vars(actions)["catalogue"] = catalogue
        for name in ("_checks", "_with_rules"):  # A request's rules may read any attribute.
            vars(actions).pop(name, None)
        return actions

    def without(self, names: Collection[str]) -> "ActionSet":
        """The actions that there would be without the rules of these names."""
        shape = self.shape.without(names) if isinstance(self.shape, Model) else self.shape
        return replace(self, shape=shape, rows=self.rows.without(names), largest=shape.largest)

    def among(self, items: Indices, rules: Sequence[spec.Rule] = ()) -> "ActionSet":
        """The actions of these usable items, under a request's `rules` too. The shape must be `only_rows`.

        An item is named by its place among them. The rows are not tightened, and lose their rules' names.
        """
        part = self.catalogue.among(items)
        rows = self.by_item.rows_among(items)
        apart = self._apart_by_item.rows_among(items) if len(self.apart) else self.apart
        if rules:
            added = self._compiled(rules, part)
            rows = Rows.stack([rows, added.rows]) if len(rows) else added.rows
            apart = Rows.stack([apart, added.apart]) if len(added.apart) and self.slots > 1 else apart
        return replace(
            self,
            kind="subset",
            ids=part.ids,
            index=part.index,
            active=part.active,
            catalogue=part,
            shape=Shape(part),
            rows=rows,
            apart=apart,
        )

    def with_rules(self, rules: Sequence[spec.Rule]) -> "ActionSet":
        """The actions that also obey the rules of one request. Recent ones are kept, not compiled again."""
        return self._with_rules.get(to_json(rules), lambda: self._joined_with(rules))

    def _compiled(self, rules: Sequence[spec.Rule], catalogue: Catalogue) -> CompiledRules:
        named = [
            rule if rule.name else rule.model_copy(update={"name": f"request rule {number}"})
            for number, rule in enumerate(rules, 1)
        ]
        added = compile_rules(named, catalogue, self.slots)
        self._checks.check_request(named)
        return added

    def _joined_with(self, rules: Sequence[spec.Rule]) -> "ActionSet":
        added = self._compiled(rules, self.catalogue)

        def joined(rows: Rows, more: Rows) -> Rows:
            return Rows.stack([rows, more.over(self.shape.usable).tightened()]) if len(more) else rows

        apart = joined(self.apart, added.apart) if self.slots > 1 else self.apart
        largest = min(self.largest, added.largest)
        return replace(self, rows=joined(self.rows, added.rows), apart=apart, largest=largest)

    @cached_property
    def _with_rules(self) -> Recent[bytes, "ActionSet"]:
        return Recent(REMEMBERED_COEFFICIENTS, ActionSet._cells, ActionSet._drop_solvers)

    def _drop_solvers(self) -> None:
        """They refer back to these actions, and the garbage collector may leave such a cycle for hours."""
        # A request that still uses these actions builds its oracle again, and that is not kept either.
        vars(self)["oracles"] = WeakValueDictionary()
        vars(self).pop("_search_helpers", None)

    def _cells(self) -> int:
        """A measure of the memory that these actions and their solvers take."""
        return (len(self.ids) + len(self.rows.value) + len(self.apart.value)) * max(self.slots, 1) + 4_000

    @cached_property
    def _checks(self) -> RuleChecks:
        return RuleChecks(self.catalogue)

    def compiles_among(self, count: int, rules: Sequence[spec.Rule]) -> bool:
        """Whether a request's rules are compiled for its `count` candidates alone."""
        # A group that holds no candidate is not seen among them, so an action must be free to leave it out.
        demands = any(rule.per and ((rule.min or 0) > 0 or (rule.max or 0) < 0) for rule in rules)
        return self.shape.only_rows and not demands and count <= MOST_CANDIDATES and len(rules) <= MOST_RULES

    def restricts_quickly(
        self, where: spec.Where | None, rules: Sequence[spec.Rule] | None, *, among: bool = False
    ) -> bool:
        """Whether `restrict` has all that these need at hand. If not, it belongs in a thread."""
        if not self._checks.has_read(where or {}):
            return False
        return not rules or (
            self._checks.has_read_for(rules) if among else to_json(rules) in self._with_rules
        )

    def restrict(
        self,
        exclude: Collection[str] = (),
        only: Collection[str] | None = None,
        pin: Collection[str] = (),
        source: spec.Node | None = None,
        target: spec.Node | None = None,
        where: spec.Where | None = None,
        rules: Sequence[spec.Rule] | None = None,
        only_field: str = "only",
    ) -> Restriction | None:
        """One request's limits, or None if it has none. Outside `pin`, unknown ids are ignored.

        Errors call `only` by the name `only_field`.
        """
        moved = source is not None or target is not None
        if not (exclude or pin or moved or where or rules) and only is None:
            return None
        if where:
            self._checks.check_filter(where)
        excluded = np.array(self.known(exclude, "exclude"), np.intp) if exclude else NO_ITEMS
        pinned = np.unique([self.index.get(id_, -1) for id_ in pin]) if pin else NO_ITEMS
        ends = self.shape.move_ends(source, target) if moved else None
        restriction: Restriction
        if only is None:
            allowed = self.shape.usable & self.catalogue.matching(where) if where else self.shape.usable
            restriction = Restriction(allowed, pinned, ends)
        else:
            items = np.array(self.known(only, only_field), np.intp)
            items.sort()
            kept = self.shape.usable[items]
            kept[1:] &= items[1:] != items[:-1]
            items = items[kept]
            items = items[self.catalogue.among(items).matching(where)] if where else items
            restriction = AmongCandidates(self, items, pinned, ends)
        restriction = restriction.without(excluded) if len(excluded) else restriction
        if pin and not restriction.admits(pinned):
            id_ = next(id_ for id_ in pin if not restriction.admits(np.array([self.index.get(id_, -1)])))
            raise InvalidProblem(
                f"`pin` names {id_!r}, which {self._why_not(id_, exclude, only, only_field)}"
            )
        return self.with_more_rules(restriction, rules) if rules else restriction

    def with_more_rules(self, restriction: Restriction | None, rules: Sequence[spec.Rule]) -> Restriction:
        """A request's limits, or none, with these rules too. Raises if the rules are faulty."""
        before = restriction or Restriction(self.shape.usable, NO_ITEMS)
        rules = (
            [*before.rules, *rules] if isinstance(before, RestrictionWithRules | AmongCandidates) else rules
        )
        if not isinstance(before, AmongCandidates):
            actions = self.with_rules(rules)
            return RestrictionWithRules(
                before.allowed, before.pinned, before.ends, rules=rules, actions=actions
            )
        candidates = AmongCandidates(self, before.items, before.pinned, before.ends, rules)
        _ = candidates.part if candidates.has_own_rules else candidates.actions
        return candidates

    def without_items(self, restriction: Restriction | None, items: Indices) -> Restriction:
        """What is left of a request's limits, or of none, without these items. None of them may be pinned."""
        return (restriction or Restriction(self.shape.usable, NO_ITEMS)).without(items)

    def under(self, restriction: Restriction | None) -> "ActionSet":
        """These actions, with any rules that the request adds."""
        if restriction is None or not isinstance(restriction, (RestrictionWithRules, AmongCandidates)):
            return self
        return restriction.actions if restriction.rules else self

    @cached_property
    def oracles(self) -> dict[object, Any]:
        """Where a request's rules made these actions: each oracle's counterpart for them, by that oracle."""
        return {}

    def known(self, ids: Collection[str], field: str) -> list[int]:
        """The positions of the ids that are items. To ignore a near miss would serve what was excluded."""
        known = [item for item in map(self.index.get, ids) if item is not None]
        listed = set(ids) if len(known) < len(ids) else set()
        for id_ in (each for each in listed if each not in self.index):
            if (near := self.catalogue.spelled_like(id_, caseless)) and listed.isdisjoint(near):
                raise InvalidProblem(
                    f"`{field}` names {id_!r}, but the item is {near[0]!r}; ids must match exactly"
                )
        return known

    def knows_quickly(self, ids: Collection[str]) -> bool:
        """False if `known` would first have to read all of a large catalogue's ids."""
        return self.catalogue.spells_quickly(caseless) or all(map(self.index.__contains__, ids))

    def _why_not(self, id_: str, exclude: Collection[str], only: Collection[str] | None, field: str) -> str:
        if id_ not in self.index:
            return "is not one of the items"
        if not self.shape.usable[self.index[id_]]:
            return "is a loop from a node to itself" if self.active[self.index[id_]] else "is retired"
        if id_ in exclude:
            return "is also in `exclude`"
        return f"is not in `{field}`" if only is not None and id_ not in only else "does not meet `where`"

    def task(
        self,
        weights: Floats | None = None,
        bonus: Floats | None = None,
        restriction: Restriction | None = None,
        deadline: float = math.inf,
    ) -> Task:
        """The task of finding an action of the full size. Without weights, any action will do."""
        weights = np.zeros(len(self.ids)) if weights is None else weights
        fewest, most = (0, len(self.ids)) if self.size is None else (self.size, self.size)
        if restriction is None:
            return Task(weights, bonus, self.shape.usable, NO_ITEMS, fewest, most, self.shape.ends, deadline)
        ends = restriction.ends or self.shape.ends
        return Task(weights, bonus, restriction.allowed, restriction.pinned, fewest, most, ends, deadline)

    def allows(
        self,
        items: ArrayLike,
        restriction: Restriction | None = None,
        *,
        short: bool = False,
        slots: ArrayLike | None = None,
    ) -> bool:
        """Whether these items are an action, in these rising `slots` or else in the first ones.

        With `short`, they may be fewer than `size`. For a model that `has_helpers`, this can take a solve.
        """
        if isinstance(restriction, AmongCandidates) and restriction.has_own_rules:
            chosen = np.array(items, np.intp)
            return restriction.admits(chosen) and restriction.part.allows(
                restriction.items.searchsorted(chosen), restriction.by_place(), short=short, slots=slots
            )
        actions = self.under(restriction)
        return actions.allows_set(items, restriction, short=short) and actions.keeps_apart(items, slots)

    def allows_set(self, items: ArrayLike, restriction: Restriction | None, *, short: bool = False) -> bool:
        """Whether these items obey every rule that does not depend on their order."""
        chosen, actions = np.array(items, np.intp), self.under(restriction)
        if isinstance(restriction, AmongCandidates):
            if not restriction.admits(chosen):
                return False
            restriction = Restriction(self.shape.usable, restriction.pinned, restriction.ends)
        task = self.task(_NO_WEIGHTS, restriction=restriction)
        if short and self.size:
            task.fewest = 1
        return actions.verify(chosen, task) is not None

    def clashes(self, items: Indices) -> Mask:
        """For each two of these items, whether they may not be neighbours."""
        pairs = np.column_stack([np.repeat(items, len(items)), np.tile(items, len(items))])
        return ~self._apart_by_item.obeyed_by(pairs).reshape(len(items), -1) & ~np.eye(len(items), dtype=bool)

    def keeps_apart(self, items: ArrayLike, slots: ArrayLike | None = None) -> bool:
        if not len(self.apart):
            return True
        order = np.asarray(items, np.intp)
        pairs = np.column_stack([order[:-1], order[1:]])
        neighbours = pairs if slots is None else pairs[np.diff(slots) == 1]
        return bool(self._apart_by_item.obeyed_by(neighbours).all())

    def verify(self, items: Indices, task: Task, helpers: Floats | None = None) -> Indices | None:
        """The items in the order of their kind, or None if they are not an action that fits the task."""
        chosen = set(items.tolist())
        if not task.fewest <= len(chosen) == len(items) <= task.most:
            return None
        if chosen and not (
            min(chosen) >= 0 and max(chosen) < len(self.ids) and all(task.allowed[items].tolist())
        ):
            return None
        if not chosen.issuperset(task.pinned.tolist()) or not self.obeyed_by(items[None])[0]:
            return None
        if self.has_helpers and not self._has_completion(items, helpers):
            return None
        return self.shape.arrange(items, task.ends)

    def obeyed_by(self, table: Indices) -> Mask:
        """Which of these sets of items, each a row padded with -1, obey `rows`."""
        return self.by_item.obeyed_by(table)

    @cached_property
    def by_item(self) -> ByItem:
        table = table_of(self.rows)
        return table.by_item if table else ByItem.of(self.rows, self.shape.usable)

    @cached_property
    def _apart_by_item(self) -> ByItem:
        return ByItem.of(self.apart, self.shape.usable)

    def _has_completion(self, items: Indices, helpers: Floats | None) -> bool:
        """Whether some values of a model's helpers, perhaps these, make the items a solution."""
        key = np.sort(items).tobytes()
        if key not in self._completed:
            shown = helpers is not None and self.program.is_solution(self.program.point(items, helpers))
            if not shown and self.complete(items, self.task()).items is None:
                return False
            if len(self._completed) >= REMEMBERED_COMPLETIONS:
                self._completed.clear()
            self._completed.add(key)
        return True

    @cached_property
    def _completed(self) -> set[bytes]:
        """Recent actions for which helpers were found, so that checking one again needs no solver."""
        return set()

    def complete(self, items: Indices, task: Task) -> Result:
        """The best values of a model's helpers for exactly these items."""
        allowed = np.isin(np.arange(len(self.ids)), items)
        deadline = time.monotonic() + COMPLETION_TIME
        fixed = replace(task, bonus=None, allowed=allowed, pinned=items, fewest=0, deadline=deadline)
        return self._search_helpers(replace(fixed, most=len(items)))

    @cached_property
    def _search_helpers(self) -> HelperSearch:
        return self.build_helper_search(self)


@dataclass(eq=False, kw_only=True)
class RestrictionWithRules(Restriction):
    rules: Sequence[spec.Rule]
    actions: ActionSet
    """The session's actions with the request's rules added."""


class AmongCandidates(Restriction):
    """The restriction of a request that lists its items.

    What is as long as the catalogue is made only if a solver that works on the whole of it asks.
    """

    items: Indices

    def __init__(
        self,
        whole: ActionSet,
        items: Indices,
        pinned: Indices,
        ends: tuple[int, int] | None,
        rules: Sequence[spec.Rule] = (),
    ) -> None:
        self._whole, self.items, self.pinned, self.ends, self.rules = whole, items, pinned, ends, rules
        self.has_own_rules = bool(rules) and whole.compiles_among(len(items), rules)
        """Whether the request has rules, and they are compiled in `part` and not for the whole catalogue."""

    @cached_property
    def allowed(self) -> Mask:  # type: ignore[override]
        allowed = np.zeros(len(self._whole.ids), bool)
        allowed[self.items] = True
        return allowed

    @cached_property
    def actions(self) -> ActionSet:
        """The session's actions with the request's rules added."""
        return self._whole.with_rules(self.rules) if self.rules else self._whole

    @cached_property
    def part(self) -> ActionSet:
        """The actions that the request allows, with each item named by its place among the candidates."""
        return (
            self._whole.among(self.items, self.rules)
            if self.has_own_rules
            else self.actions.among(self.items)
        )

    def by_place(self) -> Restriction:
        """This restriction, for `part`."""
        return Restriction(np.ones(len(self.items), bool), self.items.searchsorted(self.pinned))

    def without(self, items: Indices) -> Self:
        left = self.items[~np.isin(self.items, items)]
        return type(self)(self._whole, left, self.pinned, self.ends, self.rules)
