"""The items and their attributes, as columns."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import to_json

from combandit.solvers import limits
from combandit.solvers.errors import InvalidProblem
from combandit.solvers.model.column import Column
from combandit.solvers.model.held_values import HeldValues
from combandit.solvers.model.ids import Fold, Spellings, extended
from combandit.solvers.model.splicing import padded
from combandit.solvers.query import Floats, Indices, Mask
from combandit.solvers.spec import Attribute, Item, Value, Where

ID = "id"
"""As the name of an attribute that no item has, it stands for the items' ids."""

Record = Mapping[str, Any]
"""The fields of an `Item`, as plain data."""

_ITEMS_PER_CHANGE = 16
_MOST_VALUES_TRACED = 16
_QUICKLY_SPELLED = 2_000


def node_name(value: Attribute) -> str:
    """7, 7.0 and "7" are one node, since a CSV file cannot tell them apart."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


class Catalogue:
    """In each method, `label` is the rule or field that an error names. Any thread may call any method.

    It never changes. `changed` gives another, which shares all that the change leaves alone.
    """

    def __init__(self, records: Iterable[Record], earlier: "Catalogue | None" = None) -> None:
        """An `earlier` one's items must come first. Their ids and values are then shared with it."""
        self.ids: Sequence[str] = earlier.ids if earlier else []
        self.index: Mapping[str, int] = earlier.index if earlier else {}
        self._spellings: dict[Fold, Spellings] = earlier._spellings if earlier else {}
        self._held: dict[str, HeldValues] = {}
        added, retired, known = [], bytearray(), len(self)
        given: defaultdict[str, tuple[list[int], list[Attribute]]] = defaultdict(lambda: ([], []))
        for position, record in enumerate(records):
            if position >= known:
                added.append(record["id"])
            retired.append(record["retired"])
            for name, attribute in record["attributes"].items():
                holders, attributes = given[name]
                holders.append(position)
                attributes.append(attribute)
        if added:
            self._add_ids(added)
        self.active: Mask = ~np.frombuffer(retired, bool)
        """The items in play: those that are not retired."""
        columns = earlier._columns.items() if earlier else ()
        shared = {name: column.dictionary for name, column in columns if not column.is_cluttered}
        self._columns: dict[str, Column] = {
            name: Column.of(len(self), *given.pop(name), shared.get(name)) for name in list(given)
        }

    @classmethod
    def of(cls, items: "Iterable[Item] | Catalogue") -> "Catalogue":
        return items if isinstance(items, Catalogue) else Catalogue(map(vars, items))

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def attribute_names(self) -> Collection[str]:
        return self._columns.keys()

    def check_size(self) -> None:
        if not len(self) or (count := np.count_nonzero(self.active)) > limits.ITEMS:
            raise InvalidProblem(
                f"there must be between 1 and {limits.ITEMS:,} items, not {len(self) and count:,}; "
                "retired ones do not count towards the limit"
            )

    def is_few(self, items: Indices) -> bool:
        """Whether a change of these items costs less than building everything again."""
        return len(items) * _ITEMS_PER_CHANGE <= len(self)

    def changed(self, items: Indices, old: Sequence[Record], new: Sequence[Record]) -> "Catalogue":
        """With `new` records at these rising positions. Those beyond the `old` ones are added at the end."""
        result = copy(self)
        if added := [record["id"] for record in new[len(old) :]]:
            result._add_ids(added)
        result.active = padded(self.active, len(result))
        result.active[items] = [not record["retired"] for record in new]
        result._columns = dict(self._columns)
        named = {name: None for record in (*old, *new) for name in record["attributes"]}
        for name in {**self._columns, **named} if added else named:
            before, after = ([record["attributes"].get(name) for record in each] for each in (old, new))
            if added or to_json(before) != to_json(after):
                column = self._columns.get(name) or Column.of(len(self), [], [])
                result._columns[name] = column.changed(len(result), items, before, after)
                if not result._columns[name].types:
                    del result._columns[name]
        change = ItemChanges(self, result, items)
        result._held = {name: held for name, held in self._held.copy().items() if change.keeps_values(name)}
        return result

    def _add_ids(self, added: list[str]) -> None:
        items = np.arange(len(self), len(self) + len(added))
        self.ids, self.index = extended(self.ids, self.index, added)
        if len(self.index) < len(self.ids):
            repeated = next(id_ for position, id_ in enumerate(self.ids) if self.index[id_] != position)
            raise InvalidProblem(f"item id {repeated!r} is repeated; each item needs an id of its own")
        if "_id_column" in vars(self):
            self._id_column = self._id_column.changed(len(self), items, [], added)
        self._spellings = self._spellings.copy()
        for spellings in self._spellings.values():
            spellings.add(added)

    def among(self, items: Indices) -> "Catalogue":
        """A catalogue of only these rising items. Its cost does not grow with this one's size."""
        return _Part(self, items)

    def positions(self, ids: Collection[str], label: str) -> Indices:
        try:
            return np.array([self.index[id_] for id_ in ids], np.intp)
        except KeyError as error:
            raise InvalidProblem(f"{label} names {error.args[0]!r}, which is not one of the items") from None

    def spelled_like(self, id_: str, fold: Fold) -> list[str]:
        """The ids that `fold` makes the same as this one. The first call with each `fold` is slow."""
        if fold not in self._spellings:
            self._spellings[fold] = Spellings(fold, self.ids)
        return [each for each in self._spellings[fold].like(id_) if each in self.index]

    def spells_quickly(self, fold: Fold) -> bool:
        return len(self) <= _QUICKLY_SPELLED or fold in self._spellings

    def means_id(self, name: str) -> bool:
        return name == ID and ID not in self.attribute_names

    def column(self, name: str) -> Column:
        if self.means_id(name):
            return self._id_column
        return self._columns.get(name) or Column.of(len(self), [], [])

    @cached_property
    def _id_column(self) -> Column:
        return Column.of(len(self), range(len(self)), self.ids)

    def numbers(self, name: str) -> Floats:
        """Each item's number for this attribute, or NaN if it has none. Do not write to it."""
        return self.column(name).numbers

    def values(self, name: str) -> list[Value]:
        """The distinct values of the items in play."""
        return self.column(name).values_among(self.active)

    def values_of(self, items: Indices, name: str) -> list[Value]:
        """The distinct values of those of these rising items that are in play."""
        return self.column(name).among(items).values_among(self.active[items])

    def holders(self, name: str, value: Value) -> Indices:
        """The items in play that have this value."""
        items = self.column(name).items_with(value)
        return items[self.active[items]]

    def is_held(self, name: str, value: Value) -> bool:
        """Whether any item in play has this value. A common one is found without reading the whole column."""
        first = self.column(name).first_items_with(value)
        return bool(self.active[first].any() or len(self.holders(name, value)))

    def held_values(self, name: str) -> HeldValues:
        """Slow for an attribute with many values, unless `has_held_values`."""
        if (held := self._held.get(name)) is None:
            held = HeldValues(self.values(name))
            if name in self.attribute_names or name == ID:  # A request can name anything.
                self._held[name] = held
        return held

    def has_held_values(self, name: str) -> bool:
        return name in self._held

    def matching(self, where: Where) -> Mask:
        """The items in play that meet every condition."""
        found = self.active.copy()
        for name, wanted in where.items():
            found &= self.column(name).matches(wanted)
        return found

    def require(self, name: str, scope: Indices, label: str, advice: str = "") -> None:
        if len(lacking := scope[~self.column(name).holds(scope)]):
            id_ = self.ids[lacking[0]]
            raise InvalidProblem(f"{label} needs the attribute {name!r}, which item {id_!r} lacks{advice}")

    def nodes(self, attribute: str, numbers: dict[str, int], label: str) -> Indices:
        """Each item's node, or -1 if it is retired. New nodes are entered in `numbers`."""
        items, column = np.flatnonzero(self.active), self.column(attribute)
        self.require(attribute, items, label)
        if self.active[column.lists].any():
            raise InvalidProblem(f"{label} needs one node in each item's {attribute!r}, and not a list")
        names = map(node_name, column.dictionary.decode(column.code[column.entries(items)]))
        nodes = np.full(len(self), -1)
        nodes[items] = [numbers.setdefault(name, len(numbers)) for name in names]
        return nodes


class _Part(Catalogue):
    def __init__(self, whole: Catalogue, items: Indices) -> None:
        self._whole, self._items = whole, items
        self.ids = [whole.ids[item] for item in items.tolist()]
        self.index = {id_: position for position, id_ in enumerate(self.ids)}
        self.active = whole.active[items]
        self._columns, self._held, self._spellings = {}, {}, {}

    @property
    def attribute_names(self) -> Collection[str]:
        return self._whole.attribute_names

    def positions(self, ids: Collection[str], label: str) -> Indices:
        """Leaves out the items that are not in this part."""
        self._whole.positions(ids, label)
        return super().positions([id_ for id_ in ids if id_ in self.index], label)

    def column(self, name: str) -> Column:
        if name in self.attribute_names and name not in self._columns:
            self._columns[name] = self._whole.column(name).among(self._items)
        return super().column(name)


class ItemChanges(NamedTuple):
    """Two revisions of a catalogue, and the rising positions at which they differ."""

    before: Catalogue
    after: Catalogue
    items: Indices

    @property
    def known(self) -> Indices:
        """The changed items that are not new."""
        return self.items[self.items < len(self.before)]

    @property
    def added(self) -> int:
        return len(self.after) - len(self.before)

    @property
    def changes_play(self) -> bool:
        """Whether an item is added, retired or brought back."""
        return bool(self.added or (self.before.active[self.items] != self.after.active[self.items]).any())

    def changes(self, attribute: str) -> bool:
        """False only if every item has the value that it had."""
        return self.before._columns.get(attribute) is not self.after._columns.get(attribute)

    def new_values(self, attribute: str) -> list[Value]:
        """Those that an item in play has now, and none had before."""
        values = self.after.values_of(self.items, attribute)
        return [value for value in values if not self.before.is_held(attribute, value)]

    def keeps_values(self, attribute: str) -> bool:
        """True only if the items in play have the same values, taken together, as before."""
        if not (self.changes_play or self.changes(attribute)):
            return True
        if len(self.items) > _MOST_VALUES_TRACED or self.new_values(attribute):
            return False
        old = self.before.values_of(self.known, attribute)
        return all(self.after.is_held(attribute, value) for value in old)
