"""Which column of a file holds what, and so whether the file is rewards or history."""

from dataclasses import dataclass, field

from combandit.service.domain.bad_files import BadFile
from combandit.service.domain.session import SessionDocument
from combandit.service.imports.units import may_be_rewards
from combandit.service.messages.imports import ImportOptions, Kind
from combandit.service.sheets.contexts import UNIT_NAMES, ContextReader, unit_names
from combandit.service.sheets.faults import quoted
from combandit.service.sheets.sheet import Sheet, folded_title
from combandit.service.store.imported_rows import Basis

USUAL_NAMES = {
    "item": ("item", "item_id", "sku", "product", "product_id"),
    "reward": ("reward", "click", "clicked", "conversion", "converted", "revenue", "cost"),
    "decision": ("decision", "decision_id"),
    "unit": UNIT_NAMES,
    "time": ("timestamp", "time", "datetime", "date", "created_at", "occurred_at", "clicked_at"),
    "event": ("event_id",),
    "slot": ("slot", "position"),
}
"""By role."""
_ACTION_NAMES = ("items", "action")

_NEVER_UNITS = {
    folded_title(name) for role in ("item", "reward", "time", "slot") for name in USUAL_NAMES[role]
}


def _given(options: ImportOptions, role: str) -> str | None:
    name: str | None = getattr(options, f"{role}_column")
    return name


def expected_names(options: ImportOptions, document: SessionDocument) -> list[str]:
    given = [name for role in USUAL_NAMES if (name := _given(options, role))]
    of_actions = [*_ACTION_NAMES, *(document.actions.slots or ())] if document.rewards.per == "action" else []
    return [*given, *(name for names in USUAL_NAMES.values() for name in names), *of_actions]


@dataclass
class Columns:
    kind: Kind
    places: dict[str, int]
    """By role."""
    contexts: ContextReader
    unread: list[int] = field(default_factory=list)
    """Columns that may hold units, in a file that is history only because none was found."""
    notes: list[str] = field(default_factory=list)
    parts: list[int] = field(default_factory=list)
    """For history of whole actions, the columns that hold one item each, unless one column lists them all."""
    never_empty: list[str] = field(default_factory=list)
    """Roles. A report on everyone leaves the time and the event empty for those who did nothing."""

    @property
    def basis(self) -> Basis:
        roles: tuple[Basis, ...] = ("event", "time") if self.kind == "history" else ("decision", "unit")
        return next((role for role in roles if role in self.places), "file")

    def names(self, sheet: Sheet) -> dict[str, str]:
        places = self.places | {f"context.{name}": place for name, place in self.contexts.places.items()}
        places |= {f"item {number}": place for number, place in enumerate(self.parts, 1)}
        return {role: sheet.header[place] for role, place in places.items()}


def find_columns(sheet: Sheet, options: ImportOptions, document: SessionDocument) -> Columns:
    places: dict[str, int] = {}
    titles = _context_titles(options, document)
    taken = {folded_title(name) for role in USUAL_NAMES if (name := _given(options, role))}

    def find(role: str, *, needed: bool = False) -> None:
        look = sheet.required if needed else sheet.column
        names = (
            unit_names(sheet, [*document.features, *titles.values()]) if role == "unit" else USUAL_NAMES[role]
        )
        usual = [name for name in names if folded_title(name) not in taken] or [role]
        if (place := look(f"{role}_column", _given(options, role), usual)) is not None:
            places[role] = place

    if options.reward is None:
        find("reward", needed=True)
    elif options.reward_column:
        raise BadFile("set `reward` or `reward_column`, not both")
    if not options.unit_column:
        find("decision")
    if "decision" not in places:
        find("unit")
    is_history = options.history or not places.keys() & {"decision", "unit"}
    per_action, parts = document.rewards.per == "action", []
    if per_action and is_history:
        parts = [] if options.item_column else _part_columns(sheet, document)
        if not parts:
            places["item"] = _action_column(sheet, options)
    else:
        find("item", needed=is_history)
    find("time")
    find("event")
    if not is_history:
        if options.slot_column or options.context_column:
            raise BadFile("a decision knows its slots and context; for rows that do not, set `history`")
        needed = ("decision", "unit") if per_action else ("item", "decision", "unit")
        never_empty = [role for role in needed if role in places]
        return Columns("rewards", places, ContextReader(sheet, {}, {}, ()), never_empty=never_empty)
    if per_action and options.slot_column:
        raise BadFile(
            "`slot_column`: a row is a whole action here, and lists its items in the order of the slots"
        )
    if document.actions.slots and not per_action:
        find("slot")
    elif options.slot_column:
        raise BadFile("`slot_column`: the session has no `actions.slots`")
    columns = Columns(
        "history", places, ContextReader(sheet, document.features, titles, options.text_columns)
    )
    columns.parts, columns.never_empty = parts, [role for role in ("item", "time", "event") if role in places]
    columns.notes = _history_notes(columns, document)
    if not options.history and options.unit_column is None:
        columns.unread = _unread(sheet, columns)
    if columns.unread and options.reward is not None:
        # A list of clicks that is learned as history gives every item a mean of 1.
        others = ", ".join(quoted(sheet.header[place]) for place in columns.unread[:10])
        raise may_be_rewards(f"the file lists only events, and may name their units under {others}")
    return columns


def _part_columns(sheet: Sheet, document: SessionDocument) -> list[int]:
    """One for each slot, or else `item_1`, `item_2` and so on, as `combandit select` writes them."""
    slots = document.actions.slots or []
    named = [place for slot in slots if (place := sheet.named(slot)) is not None]
    if named and len(named) < len(slots):
        lacking = next(slot for slot in slots if sheet.named(slot) is None)
        raise BadFile(f"no column is called {lacking!r}, as other slots' are; add it, or set `item_column`")
    if named:
        return named
    while (place := sheet.named(f"item_{len(named) + 1}")) is not None:
        named.append(place)
    return named


def _action_column(sheet: Sheet, options: ImportOptions) -> int:
    place = sheet.column("item_column", options.item_column, _ACTION_NAMES)
    if place is None:
        raise BadFile(
            "the session takes one reward for a whole action, so each row of history must list all its "
            "items: as `a|b` in a column `items` or the `item_column`, or in columns `item_1`, `item_2`, …"
        )
    return place


def _unread(sheet: Sheet, columns: Columns) -> list[int]:
    read = {*columns.places.values(), *columns.contexts.places.values(), *columns.parts}
    return [
        place
        for place, title in enumerate(sheet.header)
        if title and place not in read and folded_title(title) not in _NEVER_UNITS
    ]


def _history_notes(columns: Columns, document: SessionDocument) -> list[str]:
    notes = [f"no column holds the feature {name!r}" for name in columns.contexts.missing]
    if document.actions.slots and document.rewards.per == "item" and "slot" not in columns.places:
        notes.append("no column holds the slot; `slot_column` names one")
    if document.half_life and "time" not in columns.places:
        notes.append("no column holds the time, so the rows count as of now; `time_column` names one")
    if not columns.places.keys() & {"time", "event"}:
        notes.append("with no time or event id, rows that another file also holds count in both")
    return notes


def _context_titles(options: ImportOptions, document: SessionDocument) -> dict[str, str]:
    titles = dict(pair.partition("=")[::2] for pair in options.context_column)
    if undeclared := titles.keys() - document.features.keys():
        raise BadFile(
            f"`context_column`: the session has no feature {min(undeclared)!r}; give FEATURE=COLUMN"
        )
    return titles
