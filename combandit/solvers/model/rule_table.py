"""A subset's rules by item, in a form that a change of a few items can patch."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from combandit.solvers import limits
from combandit.solvers.model.by_item import ByItem
from combandit.solvers.model.catalogue import ItemChanges
from combandit.solvers.model.column import ValueKey, value_key
from combandit.solvers.model.rows import Rows
from combandit.solvers.model.rules import CompiledRules, Groups, compile_rules
from combandit.solvers.model.splicing import Splice, appended, padded
from combandit.solvers.query import Indices, Mask
from combandit.solvers.spec import Rule

RowName = tuple[int, ValueKey | None]
"""A rule's position, and the row's value of `per`."""


class RuleTable:
    """The rows are as the rules state them. Tightening them would make each depend on every item."""

    def __init__(self, rules: Sequence[Rule], compiled: CompiledRules, usable: Mask) -> None:
        self._rules, self._groups = rules, compiled.groups
        self.numbering = object()
        """Shared by the tables that are patched from this one, in which each row keeps its number."""
        self.by_item = ByItem.of(compiled.rows, usable)
        """An item that was retired later may keep its entries, and a group that was emptied keeps its row."""

    @cached_property
    def _row_numbers(self) -> dict[RowName, int]:
        return {name: row for row, name in enumerate(_row_names(self._groups))}

    def changed(self, changes: ItemChanges) -> "tuple[RuleTable, Indices] | None":
        """The next table, and the items that entered play, left it or count otherwise. None past a limit."""
        catalogue, old = changes.after, self.by_item
        items = changes.items[catalogue.active[changes.items]]
        part = compile_rules(self._rules, catalogue.among(items), slots=0) if len(items) else None
        table = copy(self)
        if part is not None:
            table._enter(items, part, self._row_numbers)
        table.by_item = new = table.by_item._replace(starts=_longer(table.by_item.starts, len(catalogue)))
        if len(new.lower) > limits.ROWS or len(new.value) > limits.COEFFICIENTS:
            return None
        was_active = np.append(changes.before.active[changes.known], np.zeros(changes.added, bool))
        moved = was_active != catalogue.active[changes.items]
        moved |= np.array([_entries_of(old, i) != _entries_of(new, i) for i in changes.items.tolist()], bool)
        return table, changes.items[moved]

    def _enter(self, items: Indices, part: CompiledRules, numbers: dict[RowName, int]) -> None:
        """`part` has the rules over these items alone."""
        old, names = self.by_item, _row_names(part.groups)
        entries = ByItem.of(part.rows, np.ones(len(items), bool))
        if added := [row for row, name in enumerate(names) if name not in numbers]:
            numbers = numbers | {names[row]: number for number, row in enumerate(added, len(numbers))}
        self._row_numbers = numbers
        rows = np.array([numbers[name] for name in names], np.intp)
        lower, upper = np.append(old.lower, entries.lower[added]), np.append(old.upper, entries.upper[added])

        # These stay bounds, though they may no longer be the tightest.
        least, most = np.zeros((2, len(numbers)))
        least[rows], most[rows] = entries.least, entries.most
        least = np.minimum(least, padded(old.least, len(numbers)))
        most = np.maximum(most, padded(old.most, len(numbers)))

        starts, lengths = old.starts, np.diff(entries.starts)
        first, last = starts.take(items, mode="clip"), starts.take(items + 1, mode="clip")
        splice, starts = Splice(first, last, lengths), _grown(starts, items, lengths - (last - first))
        row, value = splice(old.row, rows[entries.row]), splice(old.value, entries.value)
        demanding = np.flatnonzero((lower > 0) | (upper < 0))
        self.by_item = ByItem(starts, row, value, lower, upper, demanding, least, most)


class TabledRows(Rows):
    """Rows beside the table that says the same. A small change leaves them to be compiled when first read."""

    table: RuleTable | None = None

    @classmethod
    def of_table(cls, table: RuleTable, rows: Rows | Callable[[], Rows]) -> "TabledRows":
        result = cls.__new__(cls)
        vars(result).update(vars(rows) if isinstance(rows, Rows) else {"_compile": rows}, table=table)
        return result

    def __getattr__(self, name: str) -> Any:
        if name not in Rows.__dataclass_fields__:
            raise AttributeError(name)
        vars(self).update(vars(self._compile()), table=self.table)
        return vars(self)[name]


def table_of(rows: Rows) -> RuleTable | None:
    return rows.table if isinstance(rows, TabledRows) else None


def _row_names(groups: Groups) -> list[RowName]:
    return [
        (number, key)
        for number, values in enumerate(groups)
        for key in ([None] if values is None else map(value_key, values))
    ]


def _grown(starts: Indices, items: Indices, growth: Indices) -> Indices:
    """After these rising items have gained so many entries each. Some may be new."""
    known = int(items.searchsorted(len(starts) - 1))
    if growth[:known].any():
        spans = np.diff([0, *(items[:known] + 1), len(starts)])
        starts = starts + np.repeat([0, *growth[:known].cumsum()], spans)
    if known == len(items):
        return starts
    lengths = np.zeros(items[-1] + 2 - len(starts), np.intp)
    lengths[items[known:] + 1 - len(starts)] = growth[known:]
    return appended(starts, starts[-1] + lengths.cumsum())


def _longer(starts: Indices, items: int) -> Indices:
    """New items that are retired have no entries."""
    return starts if items < len(starts) else appended(starts, np.full(items + 1 - len(starts), starts[-1]))


def _entries_of(rules: ByItem, item: int) -> set[tuple[int, float]]:
    entries = slice(*rules.starts.take([item, item + 1], mode="clip"))
    return set(zip(rules.row[entries].tolist(), rules.value[entries].tolist(), strict=True))
