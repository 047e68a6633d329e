"""Refuses changes of items that would be taken in another sense than they were meant."""

import re
from collections.abc import Collection, Iterable

import numpy as np

from combandit.service.domain.items import Items
from combandit.service.domain.problems import Problem
from combandit.service.domain.session import SessionDocument
from combandit.service.sheets.cells import plain
from combandit.solvers.model.catalogue import Catalogue, node_name
from combandit.solvers.model.spelling import folded_id
from combandit.solvers.query import Indices
from combandit.solvers.spec import named_values, type_of

_GRAPHS = ("matching", "path", "spanning_tree")
_ENDS = ("from", "to")
_ROUNDED_BARCODE = re.compile(r"\d[.,]\d+E\+\d\d")
_NEW_ID_ADVICE = "correct it, or set `allow_new_ids` if it is new"


def check_items(
    document: SessionDocument,
    items: Items,
    listed: Collection[str],
    *,
    allow_new_ids: bool,
    retype: Collection[str],
) -> None:
    """`items` are the document's after a change that has `listed` these ids."""
    before, after = document.listed.catalogue, items.catalogue
    positions = np.sort(after.positions(listed, "items"))
    if not allow_new_ids:
        _check_new_ids(before, items, listed)
        _check_new_names(document, after)
    _check_types(document, items, positions, retype)
    _check_vocabulary(document, after, positions[positions < len(before)], retype)


def _check_new_ids(before: Catalogue, items: Items, listed: Collection[str]) -> None:
    """Refuse a new id that is more likely a known one, misspelled."""
    for position, id_ in enumerate(items.catalogue.ids[len(before) :], len(before)):
        for known in items.catalogue.spelled_like(id_, folded_id) if len(before) else ():
            if known not in listed:  # A known id that is listed beside a new one is plainly another item.
                raise _near_miss("item", id_, known)
        if _ROUNDED_BARCODE.fullmatch(id_):
            raise _refusal(
                f"the id {id_!r} looks like a long number that a spreadsheet rounded; {_NEW_ID_ADVICE}"
            )
        if len(before) and not items.catalogue.active[position] and not items[position].attributes:
            raise _refusal(f"there is no item {id_!r} to retire; {_NEW_ID_ADVICE}")


def _check_new_names(document: SessionDocument, after: Catalogue) -> None:
    """Refuse a new attribute name or node that is more likely a known one, misspelled."""
    before, names = document.listed.catalogue, document.attribute_types().keys()
    _refuse_near_misses("attribute", set(after.attribute_names) - names, names)
    if document.actions.kind in _GRAPHS and any(before.column(end) is not after.column(end) for end in _ENDS):
        nodes = _nodes(before)
        _refuse_near_misses("node", _nodes(after) - nodes, nodes)


def _nodes(catalogue: Catalogue) -> set[str]:
    return {node_name(value) for end in _ENDS for value in catalogue.column(end).values_among()}


def _refuse_near_misses(what: str, new: Collection[str], known: Iterable[str]) -> None:
    by_spelling = {folded_id(name): name for name in new}
    for name in known if new else ():
        if (near := by_spelling.get(folded_id(name))) is not None:
            raise _near_miss(what, near, name)


def _near_miss(what: str, new: str, known: str) -> Problem:
    # Two Unicode forms of one name look the same unless they are escaped.
    escaped = f" ({new!a} and {known!a})" if plain(new) == plain(known) and not new.isascii() else ""
    return _refusal(f"there is no {what} {new!r}, but there is {known!r}{escaped}; {_NEW_ID_ADVICE}")


def _check_types(document: SessionDocument, items: Items, listed: Indices, retype: Collection[str]) -> None:
    """Refuse a value of a type that its attribute has in no item and no rule."""
    types, held = document.attribute_types(), document.listed.catalogue.attribute_names
    free = {*retype, *(_ENDS if document.actions.kind in _GRAPHS else ())}
    mistyped = {
        name
        for name, usual in types.items()
        if name not in free
        and (name in held or usual == {"boolean"})
        and name in items.catalogue.attribute_names
        and items.catalogue.column(name).types.keys() - usual
    }
    for item in items.records(listed.tolist()) if mistyped else ():
        for name, value in item["attributes"].items():
            if name in mistyped and type_of(value) not in types[name]:
                usual = " or ".join(sorted(types[name]))
                raise _refusal(
                    f"item {item['id']!r} has {value!r} for {name!r}, which holds {usual} values"
                    f"{_used_by(document, name)}; correct it, or name the attribute in `retype`"
                )


def _check_vocabulary(
    document: SessionDocument, after: Catalogue, known: Indices, retype: Collection[str]
) -> None:
    """Refuse a feed that has other words for everything, such as `sold out` and `available`."""
    wanted: dict[str, set[str]] = {}
    for _, rule in document.labelled_rules() if len(known) > 1 else ():
        for name, condition in (rule.where or {}).items():
            if name not in retype and name in document.listed.catalogue.attribute_names:
                texts = (value for value in named_values(condition) if isinstance(value, str))
                wanted.setdefault(name, set()).update(texts)
    for name, values in wanted.items():
        column = document.listed.catalogue.column(name)
        holders = known[column.holds(known)]
        old, new = column.among(holders), after.column(name).among(holders)
        old_values, new_values = set(old.values_among()), set(new.values_among())
        if min(len(holders), len(old_values), len(new_values)) < 2 or new_values & values:
            continue
        if (lost := values & old_values) and not any(len(column.items_with(each)) for each in new_values):
            gone = min(lost)
            successors = new.dictionary.decode(new.code[new.entries(old.items_with(gone))[:1]])
            raise _refusal(
                f"every value of {name!r} is replaced by a new one, as {gone!r} is by "
                f"{next(iter(successors), None)!r}{_used_by(document, name)}; "
                "correct them, add a rule for the new value first, or name the attribute in `retype`"
            )


def _used_by(document: SessionDocument, attribute: str) -> str:
    using = (label for label, rule in document.labelled_rules() if attribute in rule.attributes)
    return next((f" ({label} uses it)" for label in using), "")


def _refusal(detail: str) -> Problem:
    return Problem("invalid_request", f"items: {detail}")
