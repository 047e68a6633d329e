"""Refuses rules that would hold, but not do what their author meant.

These checks apply to what is new. A stored session is never refused for them.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property

from combandit.solvers.errors import InvalidProblem
from combandit.solvers.model.catalogue import Catalogue, ItemChanges
from combandit.solvers.model.column import ValueKey, value_key
from combandit.solvers.model.held_values import HeldValues, shown
from combandit.solvers.model.spelling import folded
from combandit.solvers.spec import (
    Actions,
    Comparison,
    Condition,
    Rule,
    Scope,
    Value,
    Wanted,
    Where,
    comparisons,
    named_values,
    rule_label,
)

_FAR_ABOVE = 10
"""A `max` so many times what one action can count was meant for many actions."""
_ONE_ACTION = "a rule binds each action by itself; for a share or a total over many decisions, use `quotas`"
_SPELLING = "spell them alike, or give the rule `exact: true` if they differ"


class RuleChecks:
    """Checks against one catalogue."""

    def __init__(self, catalogue: Catalogue, changes: ItemChanges | None = None) -> None:
        """The `changes` that led to it tell which of its values are new."""
        self._catalogue, self._changes = catalogue, changes

    def check_session(self, actions: Actions, old_rules: Sequence[Rule] = ()) -> None:
        """Check each new rule against all values, and each of the `old_rules` against the new values."""
        same = actions.rules is old_rules
        old = set() if same else {rule.model_dump_json() for rule in old_rules}
        named = named_in(actions.rules)
        size = getattr(actions, "size", None) or len(actions.slots or ())
        for number, rule in enumerate(actions.rules, 1):
            label, is_new = rule_label(rule, number), not same and rule.model_dump_json() not in old
            if is_new:
                _check_fraction(rule, label)
                self._check_total(rule, label, size)
            self.check_scope(rule, label, named, is_new=is_new)

    def check_request(self, rules: Sequence[Rule]) -> None:
        """A large `max` is no mistake here: the caller may be counting something down."""
        named = named_in(rules)
        for number, rule in enumerate(rules, 1):
            _check_fraction(rule, rule_label(rule, number))
            self.check_scope(rule, rule_label(rule, number), named)

    def check_scope(
        self, scope: Scope, label: str, named: Collection[tuple[str, ValueKey]] = (), *, is_new: bool = True
    ) -> None:
        """A value that some rule has `named` is no near miss, so a feed can change its spelling in steps."""
        _check_ranges(scope.where or {}, label)
        if scope.exact:
            return
        if is_new:
            self._check_names(scope, label)
        for name, wanted in (scope.where or {}).items():
            if self._compares_numbers(name, wanted):
                continue
            held = self._catalogue.held_values(name) if is_new else self._new_values(name)
            if comparisons(wanted) and held.not_numbers:
                raise InvalidProblem(
                    f"{label} compares {name!r} with a number, "
                    f"but {self._holding(name, held.not_numbers[0])}; "
                    "correct the item, or give the rule `exact: true` to leave such items out"
                )
            for value in named_values(wanted):
                for near in held.other_spellings(value, is_new=is_new) + held.typos(value):
                    if (name, value_key(near)) not in named:
                        raise InvalidProblem(
                            f"{label} looks for {name!r} = {shown(value)}, but {self._holding(name, near)}; "
                            + held.advice(value, near, _SPELLING)
                        )
        grouped = scope.per or getattr(scope, "apart", None)
        if grouped and not self._catalogue.means_id(grouped):
            self._check_groups(grouped, label, None if is_new else self._new_values(grouped))

    def _check_groups(self, name: str, label: str, newcomers: HeldValues | None) -> None:
        if newcomers is not None and not len(newcomers):
            return
        held = self._catalogue.held_values(name)
        if pair := held.split_group(newcomers):
            both = " and ".join(self._holding(name, value) for value in pair)
            raise InvalidProblem(f"{label} groups by {name!r}, but {both}; " + held.advice(*pair, _SPELLING))

    def check_filter(self, where: Where) -> None:
        """A request has no `exact`, and may ask for any value. So only a sure mistake is refused."""
        _check_ranges(where, "`where`")
        for name, wanted in where.items():
            if name not in self._catalogue.attribute_names and not self._catalogue.means_id(name):
                others = self._spellings.get(folded(name))
                found = f"items have {min(others)!r}" if others else "no item has it"
                raise InvalidProblem(f"`where` looks for the attribute {name!r}, but {found}")
            if self._compares_numbers(name, wanted):
                continue
            held = self._catalogue.held_values(name)
            if comparisons(wanted) and held.misread_number is not None:
                raise InvalidProblem(
                    f"`where` compares {name!r} with a number, but {self._holding(name, held.misread_number)}"
                )
            values = named_values(wanted)
            named = set(map(value_key, values))
            # Under `not`, a second spelling lets in what was to be kept out. Elsewhere it only loses items.
            unwanted = set(map(value_key, named_values(getattr(wanted, "not_", None))))
            for value in values:
                if value_key(value) in unwanted or not held.has(value):
                    for near in held.other_spellings(value):
                        if value_key(near) not in named:
                            raise InvalidProblem(
                                f"`where` looks for {name!r} = {shown(value)}, "
                                f"but {self._holding(name, near)}; "
                                + held.advice(value, near, "values match exactly, so name that one")
                            )

    def has_read(self, where: Where) -> bool:
        """Whether `check_filter` will be quick."""
        return all(
            self._catalogue.has_held_values(name) or self._compares_numbers(name, wanted)
            for name, wanted in where.items()
        )

    def has_read_for(self, rules: Sequence[Rule]) -> bool:
        """Whether `check_request` will be quick."""
        checked = [rule for rule in rules if not rule.exact]
        groups = {rule.per or rule.apart for rule in checked}
        return all(self.has_read(rule.where or {}) for rule in checked) and all(
            self._catalogue.has_held_values(name) or self._catalogue.means_id(name) for name in groups if name
        )

    def _compares_numbers(self, name: str, wanted: Wanted) -> bool:
        """Whether only bounds are tested, on nothing but numbers. No value can then be a near miss."""
        if name not in self._catalogue.attribute_names or named_values(wanted):
            return False
        return self._catalogue.column(name).types.keys() == {"number"}

    def _new_values(self, name: str) -> HeldValues:
        changes = self._changes
        is_touched = changes is not None and (changes.changes(name) or changes.changes_play)
        return HeldValues(changes.new_values(name) if changes and is_touched else [])

    def _holding(self, name: str, value: Value) -> str:
        return f"item {self._catalogue.ids[self._catalogue.holders(name, value)[0]]!r} has {shown(value)}"

    @cached_property
    def _spellings(self) -> dict[str, set[str]]:
        spellings = defaultdict(set)
        for name in self._catalogue.attribute_names:
            spellings[folded(name)].add(name)
        return dict(spellings)

    def _check_names(self, scope: Scope, label: str) -> None:
        """Without `missing`, an item that lacks any but a `where`'s attributes is refused anyway."""
        for name in scope.attributes if scope.missing else scope.where or ():
            spellings = self._spellings.get(folded(name), set())
            if others := spellings - {name}:
                raise InvalidProblem(
                    f"{label} looks for the attribute {name!r}, but items have {min(others)!r}; {_SPELLING}"
                )
            if not spellings and not self._catalogue.means_id(name):
                part = f"the `where` of {label}" if name in (scope.where or ()) else label
                raise InvalidProblem(
                    f"{part} matches no item, since none has the attribute {name!r}; "
                    "check the name, or give the rule `exact: true` if the attribute is yet to come"
                )

    def _check_total(self, rule: Rule, label: str, size: int) -> None:
        if rule.sum or rule.terms or rule.max is None or not (size or rule.items or rule.where or rule.per):
            return
        single = len(rule.items or ()) == 1 or self._catalogue.means_id(rule.per or "")
        most = 1 if single else min(size or len(self._catalogue), len(rule.items or self._catalogue))
        if rule.max >= _FAR_ABOVE * most or (single and rule.max > 1):
            raise InvalidProblem(
                f"{label} has a `max` of {rule.max:g}, but counts at most {most:,} in an action; "
                + _ONE_ACTION
            )


def named_in(rules: Sequence[Scope]) -> set[tuple[str, ValueKey]]:
    conditions = (pair for rule in rules for pair in (rule.where or {}).items())
    return {(name, value_key(value)) for name, wanted in conditions for value in named_values(wanted)}


def _check_fraction(rule: Rule, label: str) -> None:
    for field, bound in (("min", rule.min), ("max", rule.max)):
        if bound is not None and 0 < bound < 1 and not (rule.sum or rule.terms):
            raise InvalidProblem(f"{label} counts items, so its `{field}` cannot be {bound:g}; {_ONE_ACTION}")


def _check_ranges(where: Where, label: str) -> None:
    for name, wanted in where.items():
        if isinstance(wanted, Condition) and any(map(_is_empty, comparisons(wanted))):
            raise InvalidProblem(f"{label} has bounds on {name!r} that no number meets")


def _is_empty(comparison: Comparison) -> bool:
    bounds = comparison.bounds
    return any(
        bounds[low] > bounds[high] or (bounds[low] == bounds[high] and (low, high) != ("gte", "lte"))
        for low in bounds.keys() & {"gt", "gte"}
        for high in bounds.keys() & {"lt", "lte"}
    )
