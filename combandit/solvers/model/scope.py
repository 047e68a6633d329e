"""Which items a rule counts, in which groups, and by how much."""

from collections.abc import Container, Iterator
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from combandit.solvers.errors import InvalidProblem
from combandit.solvers.model.catalogue import Catalogue
from combandit.solvers.model.column import Dictionary
from combandit.solvers.model.splicing import Splice
from combandit.solvers.query import Floats, Indices
from combandit.solvers.spec import Condition, Rule, Scope, Value, Where

_SKIP_ADVICE = '; give it a value, or set `missing: "skip"` to leave such items out'


class Counted(NamedTuple):
    """Entry k says that item `item[k]` adds `amount[k]` to group `group[k]`.

    Entries are sorted by item. An item whose `per` attribute is a list has one for each member.
    """

    item: Indices
    group: Indices
    amount: Floats
    values: list[Value] | None
    """Each group's value of `per`. Without `per` it is None, and there is one group."""

    def changed(self, scope: Scope, catalogue: Catalogue, items: Indices, label: str) -> "Counted":
        """After a change of these rising items. Groups keep their numbers, so one may be left empty."""
        part = count_items(scope, catalogue.among(items), label)
        group, values = part.group, self.values
        if values is not None:
            numbering = Dictionary()
            numbering.encode(values)
            group, values = numbering.encode(part.values or ())[group], numbering.values.tolist()
        splice = Splice.of_items(self.item, items, item := items[part.item])
        return Counted(
            splice(self.item, item), splice(self.group, group), splice(self.amount, part.amount), values
        )


def count_items(scope: Scope, catalogue: Catalogue, label: str) -> Counted:
    """What the items in play add. An error refers to the scope as `label`."""
    item = _inside(scope, catalogue, label)
    if scope.missing == "skip":
        for name in scope.attributes:
            item = item[catalogue.column(name).holds(item)]
    for name in filter(None, (scope.sum, scope.per)):
        catalogue.require(name, item, label, _SKIP_ADVICE)
    amount = _amounts(scope.sum, item, catalogue, label) if scope.sum else np.ones(len(item))
    if not scope.per:
        return Counted(item, np.zeros(len(item), np.intp), amount, None)
    column = catalogue.column(scope.per)
    entries = column.entries(item)
    codes, group = np.unique(column.code[entries], return_inverse=True)
    values = column.dictionary.decode(codes)
    return Counted(column.item[entries], group, amount[item.searchsorted(column.item[entries])], values)


def _inside(scope: Scope, catalogue: Catalogue, label: str) -> Indices:
    """Plain values and ids are looked up, so that many small rules do not each go through every item."""
    where = scope.where or {}
    conditions: Where = {name: wanted for name, wanted in where.items() if isinstance(wanted, Condition)}
    parts = [
        catalogue.holders(name, wanted) for name, wanted in where.items() if not isinstance(wanted, Condition)
    ]
    if scope.items is not None:
        listed = np.unique(catalogue.positions(scope.items, label))
        parts.append(listed[catalogue.active[listed]])
    if conditions or not parts:
        parts.append(np.flatnonzero(catalogue.matching(conditions)))
    return reduce(partial(np.intersect1d, assume_unique=True), parts)


def escapes(rule: Rule, catalogue: Catalogue, names: Container[str]) -> Iterator[tuple[str, Indices]]:
    """For each of these attributes, the items that may escape the rule only because they lack it."""
    where = rule.where or {}
    doubtful = [name for name in where if name in names]
    if not doubtful or rule.missing or (rule.max is None and not rule.apart):
        return
    lacking = {name: ~catalogue.column(name).holds(np.arange(len(catalogue))) for name in where}
    failing = {name: ~catalogue.column(name).matches(wanted) for name, wanted in where.items()}
    possible = catalogue.active & ~np.any([failing[name] & ~lacking[name] for name in where], axis=0)
    if listed := set(rule.items or rule.terms or ()):
        possible &= np.array([id_ in listed for id_ in catalogue.ids])
    for name in doubtful:
        yield name, np.flatnonzero(possible & lacking[name] & failing[name])


def _amounts(name: str, items: Indices, catalogue: Catalogue, label: str) -> Floats:
    amounts = catalogue.numbers(name)[items]
    if len(faulty := items[np.isnan(amounts)]):
        id_ = catalogue.ids[faulty[0]]
        raise InvalidProblem(f"{label} adds {name!r}, which is not a number for item {id_!r}")
    return amounts
