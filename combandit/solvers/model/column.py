"""One attribute of the items, as arrays."""

import operator
import threading
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from itertools import chain
from typing import cast

import numpy as np

from combandit.solvers.model.ids import objects
from combandit.solvers.model.splicing import Splice, appended, stretches
from combandit.solvers.query import NO_ITEMS, Floats, Indices, Mask
from combandit.solvers.spec import Attribute, Comparison, Condition, Value, members, type_of

ValueKey = Value | tuple[bool]

_OPERATORS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_FIRST_ENTRIES = 4_096
_SCANS_PER_SORT = 16
"""Sorting a column by value costs about as much as searching it so many times."""


def value_key(value: Value) -> ValueKey:
    """A key under which true and 1 differ, as they do in JSON but not in Python."""
    return (value,) if isinstance(value, bool) else value


class Dictionary:
    """Numbers distinct values. It only grows, so revisions share it, and it may hold values of no item."""

    def __init__(self) -> None:
        self.values = objects(())
        self.codes: dict[ValueKey, int] = {}
        self._lock = threading.Lock()

    def encode(self, values: Iterable[Value]) -> Indices:
        values = list(values)
        keys = list(map(value_key, values)) if bool in {type(value) for value in values} else values
        with self._lock:
            new: dict[ValueKey, Value] = {}
            for key, value in zip(keys, values, strict=True):
                if key not in self.codes:
                    new.setdefault(key, value)
            if new:  # A reader takes no lock, so a code is given out only once its value is there.
                self.values = appended(self.values, objects(new.values()))
                for key in new:
                    self.codes[key] = len(self.codes)
        # Unlike `map`, a generator lets other threads run.
        return np.fromiter((self.codes[key] for key in keys), np.intp, len(keys))

    def decode(self, codes: Indices) -> list[Value]:
        values: list[Value] = self.values[codes].tolist()
        return values


class Column:
    """Entry k says that item `item[k]` has the value numbered `code[k]`. A list has an entry a member.

    Retired items have entries too, so that retiring an item changes no column.
    """

    def __init__(
        self,
        size: int,
        lists: Indices,
        item: Indices,
        code: Indices,
        dictionary: Dictionary,
        types: Counter[str],
    ) -> None:
        self._size, self._scans = size, 0
        self.lists = lists
        """The items whose attribute is a list, in order. An empty list has no entry."""
        self.item, self.code, self.dictionary = item, code, dictionary
        self.types = types
        """How many items of the whole catalogue have each type of value."""
        self._one_each = len(item) == size and not len(lists)

    @classmethod
    def of(
        cls,
        size: int,
        holders: Sequence[int],
        attributes: Sequence[Attribute],
        dictionary: Dictionary | None = None,
    ) -> "Column":
        dictionary, types = dictionary or Dictionary(), _types_of(attributes)
        item = _counting(size) if len(holders) == size else np.array(holders, np.intp)
        lists, values = NO_ITEMS, cast(Iterable[Value], attributes)
        if "list" in types:
            lists = item[[isinstance(attribute, list) for attribute in attributes]]
            distinct = [dict.fromkeys(members(attribute)) for attribute in attributes]
            item, values = item.repeat(list(map(len, distinct))), chain.from_iterable(distinct)
        return cls(size, lists, item, dictionary.encode(values), dictionary, types)

    def changed(
        self, size: int, items: Indices, old: Sequence[Attribute | None], new: Sequence[Attribute | None]
    ) -> "Column":
        """The column of a catalogue of `size` items, in which these rising `items` have `new` values."""
        given = [attribute for attribute in new if attribute is not None]
        holding = np.flatnonzero([attribute is not None for attribute in new]).tolist()
        part = Column.of(len(items), holding, given, self.dictionary)
        types = self.types + part.types - Counter(type_of(each) for each in old if each is not None)
        entries, lists = Splice.of_items(self.item, items, items[part.item]), NO_ITEMS
        item = _counting(size) if self._one_each and part._one_each else entries(self.item, items[part.item])
        if "list" in types:
            lists = Splice.of_items(self.lists, items, items[part.lists])(self.lists, items[part.lists])
        code, dictionary = entries(self.code, part.code), self.dictionary
        if self.is_cluttered:
            dictionary = Dictionary()
            code = dictionary.encode(self.dictionary.decode(code))
        column = Column(size, lists, item, code, dictionary, types)
        if "numbers" in vars(self):
            starts, ends = np.minimum([items, items + 1], self._size)
            column.numbers = Splice(starts, ends, np.ones_like(items))(self.numbers, part.numbers)
        return column

    @property
    def is_cluttered(self) -> bool:
        """Whether most of the dictionary's values are those of earlier revisions."""
        return len(self.dictionary.values) > 2 * len(self.code) + 1_000

    def among(self, items: Indices) -> "Column":
        """The column of a catalogue that has only these rising items."""
        if self._one_each:
            entries, item, lists = items, np.arange(len(items)), NO_ITEMS
        else:
            entries, lists = self.entries(items), np.flatnonzero(_found(self.lists, items))
            item = items.searchsorted(self.item[entries])
        part = Column(len(items), lists, item, self.code[entries], self.dictionary, self.types)
        if "numbers" in vars(self):
            part.numbers = self.numbers[items]
        return part

    @cached_property
    def numbers(self) -> Floats:
        """Each item's number, or NaN if it has none."""
        numbers = np.full(self._size, np.nan)
        if "number" in self.types:
            codes, entry_code = np.unique(self.code, return_inverse=True)
            values = self.dictionary.decode(codes)
            distinct = np.array([np.nan if isinstance(each, str | bool) else each for each in values], float)
            numbers[self.item] = distinct[entry_code]
        return numbers

    def values_among(self, items: Mask | None = None) -> list[Value]:
        """The distinct values that these items have, or all items, in the order of the items."""
        codes, first = np.unique(
            self.code if items is None else self.code[items[self.item]], return_index=True
        )
        return self.dictionary.decode(codes[first.argsort()])

    def holds(self, items: Indices) -> Mask:
        """Which of these items have the attribute."""
        if self._one_each:
            return np.ones(len(items), bool)
        return _found(self.item, items) | _found(self.lists, items)

    def entries(self, items: Indices) -> Indices:
        """The entries of these items, in their order."""
        if self._one_each:
            return items
        starts = self.item.searchsorted(items)
        return stretches(starts, self.item.searchsorted(items, "right") - starts)

    def matches(self, wanted: Value | Comparison) -> Mask:
        """The items that have this value, or that meet every part of this condition."""
        if not isinstance(wanted, Comparison):
            return self._having([wanted])
        found = np.ones(self._size, bool) if wanted.in_ is None else self._having(wanted.in_)
        for name, bound in wanted.bounds.items():
            found &= _OPERATORS[name](self.numbers, bound)
        if isinstance(wanted, Condition) and (unwanted := wanted.not_) is not None:
            found &= ~(self._having(unwanted) if isinstance(unwanted, list) else self.matches(unwanted))
        return found

    def items_with(self, value: Value) -> Indices:
        """The items that have this value, in order."""
        if (code := self.dictionary.codes.get(value_key(value))) is None:
            return NO_ITEMS
        if self._scans < _SCANS_PER_SORT:
            self._scans += 1
            return self.item.compress(self.code == code)
        items, codes = self._by_value
        return items[codes.searchsorted(code) : codes.searchsorted(code, "right")]

    def first_items_with(self, value: Value) -> Indices:
        """Those among the first entries."""
        code = self.dictionary.codes.get(value_key(value), -1)
        return self.item[:_FIRST_ENTRIES].compress(self.code[:_FIRST_ENTRIES] == code)

    def _having(self, values: Iterable[Value]) -> Mask:
        distinct = {value_key(value): value for value in values}
        mask = np.zeros(self._size, bool)
        if len(distinct) <= _SCANS_PER_SORT:
            mask[np.concatenate([NO_ITEMS, *map(self.items_with, distinct.values())])] = True
        else:
            codes = [self.dictionary.codes.get(key, -1) for key in distinct]
            mask[self.item[np.isin(self.code, codes, kind="table")]] = True
        return mask

    @cached_property
    def _by_value(self) -> tuple[Indices, Indices]:
        order = np.argsort(self.code, kind="stable")
        return self.item[order], self.code[order]


def _counting(size: int) -> Indices:
    """The numbers below `size`. Columns of like size share them."""
    return _numbers_below(size.bit_length())[:size]


@cache
def _numbers_below(power_of_two: int) -> Indices:
    return np.arange(2**power_of_two)


def _types_of(attributes: Sequence[Attribute]) -> Counter[str]:
    types: Counter[str] = Counter()
    for kind, count in Counter(type(attribute) for attribute in attributes).items():
        types[type_of(kind())] += count
    return types


def _found(rising: Indices, items: Indices) -> Mask:
    return rising.searchsorted(items, "right") > rising.searchsorted(items)
