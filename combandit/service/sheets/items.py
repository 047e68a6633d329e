"""A catalogue in a CSV file: one item a row, one attribute a column."""

import io
import re
from collections import Counter
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Annotated, Any

from pydantic import Field

from combandit.service.domain.bad_files import BadFile
from combandit.service.domain.session import MOST_ITEMS, SessionDocument
from combandit.service.messages.imports import DecimalMark
from combandit.service.sheets import cells
from combandit.service.sheets.faults import quoted
from combandit.service.sheets.sheet import Sheet, SheetRow, check_not_total, empty_cell, folded_title
from combandit.solvers.fields import Document, Id
from combandit.solvers.model.catalogue import Catalogue
from combandit.solvers.model.scope import escapes
from combandit.solvers.spec import Attribute

ID_NAMES = ("id", "item_id", "item", "sku")
_SETTINGS = ("retired", "prior_mean", "prior_strength")
_NODES = ("from", "to")
_CODE = re.compile(r"\+|-?0\d")

Names = Annotated[list[Id], Field(max_length=1_000)]
Separator = Annotated[str, Field(min_length=1, max_length=8)]


class ItemsFile(Document):
    """Items as CSV. Named columns become attributes, except `retired`, `prior_mean` and `prior_strength`."""

    csv: str
    """The text of the file. An empty cell sets nothing."""
    id_column: str | None = None
    """By default `id`, `item_id`, `item` or `sku`."""
    text_columns: Names = Field(default_factory=list)
    """Columns that are text, even where they look like numbers or their attribute had another type."""
    list_columns: Annotated[dict[Id, Separator], Field(max_length=1_000)] = Field(default_factory=dict)
    """Columns of lists, each with the text between members, such as `{"tags": "|"}`. JSON needs no entry."""
    decimal: DecimalMark | None = None
    """The decimal mark, where the file leaves it in doubt."""
    retype: Names = Field(default_factory=list)
    """Columns whose attribute may take a new type, or new words for all its values."""
    allow_empty: Names = Field(default_factory=list)
    """Attributes that a new item may lack, which puts it outside the rules that look for them."""
    allow_new_ids: bool = False
    """Take ids and nodes as new even if they resemble known ones, as `B` does `b`."""

    def read(self, document: SessionDocument) -> dict[str, Any]:
        """The change of items that the file stands for, as JSON."""
        return _ItemReader(self, document).change()


class _ItemReader:
    """Reads each column with the spelling and the type that the document has for its attribute."""

    def __init__(self, file: ItemsFile, document: SessionDocument) -> None:
        self._file, self._items, self._known = file, document.listed, document.listed.catalogue.index
        types = document.attribute_types()
        names = [*types, *_NODES, *_SETTINGS]
        expected = [*([file.id_column] if file.id_column else ID_NAMES), *names]
        self._sheet = Sheet(io.StringIO(file.csv.removeprefix("\ufeff"), newline=""), expected, file.decimal)
        self._id_place = self._sheet.required("id_column", file.id_column, ID_NAMES)
        self._attributes = _attribute_columns(self._sheet, self._id_place, names)
        self._texts = self._attributes_under("text_columns", file.text_columns)
        self._separators = {
            name: separator
            for title, separator in file.list_columns.items()
            for name in self._attributes_under("list_columns", [title])
        }
        self._retyped = self._attributes_under("retype", file.retype)
        self._types = {name: kinds for name, kinds in types.items() if name not in self._retyped}
        self._plain = _without_lists(document) - self._retyped
        self._rules, self._all_names = document.labelled_rules(), {*types, *self._attributes.values()}
        self._known_value = lru_cache(2**14)(self._value)  # Most columns repeat a few values.

    def _attributes_under(self, option: str, titles: list[str]) -> set[str]:
        places = {self._sheet.required(option, title, [title]) for title in titles}
        return {name for place, name in self._attributes.items() if place in places}

    def change(self) -> dict[str, Any]:
        sheet, items = self._sheet, []
        lines: dict[str, int] = {}
        for row in sheet.rows():
            if len(lines) == MOST_ITEMS:
                raise BadFile(f"the file has more than {MOST_ITEMS:,} items")
            try:
                if not (id_ := sheet.identifier(row, self._id_place, self._known)):
                    raise empty_cell("id")
                id_ = next((form for form in cells.unicode_forms(id_) if form in self._known), id_)
                if lines.setdefault(id_, row.line) != row.line:
                    raise ValueError(f"the id {quoted(id_)} is also on line {lines[id_]}")
                items.append(self._item(id_, row))
            except ValueError as error:
                sheet.faults.add(row.line, error)
        if items and (last := items[-1]["id"]) not in self._known:
            try:
                check_not_total(last)
            except ValueError as error:
                sheet.faults.add(lines[last], error)
                items.pop()
        empty = self._check_empty_cells(items, lines)
        sheet.faults.refuse_any()
        if not items:
            raise BadFile("the file has a header and no rows")
        retype = sorted(self._texts | self._retyped | (self._separators.keys() & self._plain))
        return {
            "items": items,
            "retype": retype,
            "allow_new_ids": self._file.allow_new_ids,
            "empty_columns": empty,
        }

    def _item(self, id_: str, row: SheetRow) -> dict[str, Any]:
        values = {
            name: self._known_value(name, row.cells[place])
            for place, name in self._attributes.items()
            if row.cells[place]
        }
        item: dict[str, Any] = {"id": id_, "attributes": values}
        if values.keys().isdisjoint(_SETTINGS):
            return item
        retired, mean, strength = (values.pop(setting, None) for setting in _SETTINGS)
        if retired is not None:
            item["retired"] = cells.truth(str(retired))
            if item["retired"] is None:
                raise ValueError(f"retired: {quoted(str(retired))} is not true or false")
        if any(isinstance(value, str | bool) for value in (mean, strength)):
            raise ValueError("prior_mean and prior_strength take numbers")
        if prior := {
            name: value for name, value in (("mean", mean), ("strength", strength)) if value is not None
        }:
            if mean is None and not (id_ in self._known and self._items[self._known[id_]].prior):
                raise ValueError("prior_strength needs a prior_mean")
            item["prior"] = prior
        return item

    def _value(self, attribute: str, cell: str) -> Attribute:
        if attribute in self._texts:
            return cell
        types = self._types.get(attribute)
        separator = self._separators.get(attribute)
        if (separator or attribute not in self._plain) and (
            listed := cells.members(cell, separator)
        ) is not None:
            return listed
        if types == {"list"}:
            raise ValueError(
                f"{attribute}: it holds lists, so name the column and its separator in `list_columns`, "
                'or write each cell as ["a", "b"]'
            )
        if types == {"boolean"} and (truth := cells.truth(cell)) is not None:
            return truth
        if attribute in _NODES:
            return cell
        if types == {"text"} or _CODE.match(cell):
            return cells.plain(cell)
        if cell.lower() in ("true", "false"):
            return cell.lower() == "true"
        try:
            value = cells.number(cell, self._sheet.decimal)
        except cells.Ambiguous as error:
            raise ValueError(f"{attribute}: {error}") from None
        except ValueError:
            return cells.plain(cell)
        return int(value) if value.is_integer() else value

    def _check_empty_cells(self, items: list[dict[str, Any]], lines: Mapping[str, int]) -> set[str]:
        """An empty cell may mean "as above", as in a shop's export of variants, and so escape a ban.

        Returns the attributes that new items lack, for the rules that are made later.
        """
        added: list[dict[str, Any]] = [
            item | {"retired": False}
            for item in items
            if item["id"] not in self._known and not item.get("retired")
        ]
        counts = Counter(name for item in added for name in item["attributes"])
        allowed = set(map(folded_title, self._file.allow_empty))
        empty = {
            name
            for name in self._all_names.difference(_SETTINGS)
            if counts[name] < len(added) and folded_title(name) not in allowed
        }
        if not empty:
            return empty
        catalogue, faults = Catalogue(added), dict[str, str]()
        for label, rule in self._rules:
            for name, positions in escapes(rule, catalogue, empty):
                for id_ in {catalogue.ids[position] for position in positions.tolist()}.difference(faults):
                    faults[id_] = (
                        f"item {quoted(id_)} has an empty {name!r}, so {label} would not "
                        "apply to it; fill the cell, or name the attribute in `allow_empty` if that is meant"
                    )
        for id_, fault in faults.items():
            self._sheet.faults.add(lines[id_], fault)
        return empty


def _without_lists(document: SessionDocument) -> set[str]:
    """The attributes that items have, and never as a list."""
    catalogue = document.listed.catalogue
    return {name for name in catalogue.attribute_names if "list" not in catalogue.column(name).types}


def _attribute_columns(sheet: Sheet, id_place: int, known: Collection[str]) -> dict[int, str]:
    spellings = {folded_title(name): name for name in known}
    names: dict[int, str] = {}
    for place, title in enumerate(sheet.header):
        if title and place != id_place:
            name = title if title in known else spellings.get(folded_title(title), title)
            if name in names.values():
                raise BadFile(f"two columns are called {quoted(name)}; rename one")
            names[place] = name
    return names
