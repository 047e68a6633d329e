"""How one reward for a whole action is kept in the cells.

It is entered twice. Each item is credited with it, for the plain counts and means alone. The model reads the
second entry: one showing whose audience has the action as one more category. Actions are thereby keyed by
their content, stored, taken back and kept within bounds just as audiences are.
"""

import json
import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from pydantic import TypeAdapter
from pydantic_core import from_json

from combandit.service.learning.arrays import Indices, Mask
from combandit.service.learning.memory.audiences import MISSING, Audiences
from combandit.service.learning.memory.cells import MOST_CELLS, Cells
from combandit.service.learning.memory.lessons import SLOT, HistoryLessons, Lesson

ACTION = ""
"""The name of the feature whose categories are actions. No user's feature can have it."""
CREDITED = "credited"
"""The slot of the items' entries. An action's own entry has none."""
MOST_ACTION_CELLS = 100_000
MOST_ACTION_CHARACTERS = 4_000_000
"""Past either, the oldest periods stop telling actions apart. Their rewards stay in the items' plain sums."""

_CATEGORY = re.compile(r"(?P<items>([0-9]+( [0-9]+)*)?)(:(?P<slots>.*))?")
_SLOT_NAMES = TypeAdapter(list[str], config={"defer_build": True})


def action_lessons(lesson: Lesson) -> list[Lesson]:
    """The two entries, from a lesson with all of an action's items and at most one reward."""
    times, time, age, status, items, reward = lesson[:6]
    audience = (lesson.audience or {}) | {ACTION: _category(items, lesson.slots)}
    return [
        lesson._replace(rewards=reward and [*reward] * len(items), slots=[CREDITED] * len(items)),
        Lesson(times, time, age, status, (0,), reward, lesson.delay, lesson.unit_group, audience),
    ]


def _category(items: Sequence[int], slots: Sequence[str] | None) -> str:
    """The items' positions, and after a colon their slots, if they have any."""
    if slots:
        return f"{' '.join(map(str, items))}:{json.dumps(slots)}"
    return " ".join(map(str, sorted(items)))


def cells_name_actions(cells: Cells, slots: list[str], items: int) -> bool:
    """Whether all the actions in a checkpoint can be read, and hold only positions below `items`."""
    return slots[0] == "" and all(
        column.kind == "categorical" and all(_is_action(name, items) for name in column.categories)
        for column in cells.audiences.columns
        if column.name == ACTION
    )


def lessons_name_actions(text: str, items: int) -> bool:
    """The same for an entry of the journal, which must have passed `lessons.are_valid`."""
    return all(
        all(name != ACTION for name, _ in HistoryLessons(*lesson).features)
        if len(lesson) == len(HistoryLessons._fields)
        else _is_action((Lesson(*lesson).audience or {}).get(ACTION, ""), items)
        for lesson in from_json(text)[2]
    )


def _is_action(category: object, items: int) -> bool:
    if not isinstance(category, str) or not (found := _CATEGORY.fullmatch(category)):
        return False
    held = [int(item) for item in found["items"].split()]
    slots = held if found["slots"] is None else _SLOT_NAMES.validate_json(found["slots"])
    return len(set(held)) == len(held) == len(slots) and max(held, default=-1) < items


def categories_of(audiences: Audiences) -> tuple[list[str], Indices]:
    """The actions, and each audience's place among them. That is -1 where it has none, or forgot it."""
    for column, codes in zip(audiences.columns, audiences.codes.T, strict=True):
        if column.name == ACTION:
            places = np.where(codes == MISSING, -1, codes).astype(np.intp)
            return sorted(column.categories, key=column.categories.__getitem__), places
    return [], np.full(len(audiences.codes), -1)


def compacted_actions(cells: Cells, opens: Mask, slots: list[str]) -> Cells:
    """Where the actions alone are too many, they are forgotten first. Otherwise the features are."""
    cells = cells.compacted(opens, {}, most=cells.keys.shape[1])
    categories, own = categories_of(cells.audiences)[0], int((cells.keys[SLOT] == slots.index("")).sum())
    most = min(MOST_ACTION_CELLS, MOST_ACTION_CHARACTERS * own // (sum(map(len, categories)) + 1))
    importance = {ACTION: -np.inf if 2 * len(categories) > most else np.inf}
    joined = np.ones(len(cells.periods.start), bool)
    return cells.compacted(joined, importance, max(most, 1) + min(len(cells.keys[SLOT]) - own, MOST_CELLS))


def tabulated(categories: Sequence[str]) -> tuple[Indices, dict[tuple[str, ...], list[int]]]:
    """A row of items for each action, padded with -1; and for each list of slots, the rows that have it."""
    parts = [category.partition(":") for category in categories]
    sizes = np.array([items.count(" ") + bool(items) for items, _, _ in parts], np.intp)
    table = np.full((len(parts), sizes.max(initial=0)), -1)
    table[np.arange(table.shape[1]) < sizes[:, None]] = np.array(
        " ".join([items for items, _, _ in parts]).split(), np.intp
    )
    holders = defaultdict(list)
    for row, (_, _, slots) in enumerate(parts):
        if slots:
            holders[slots].append(row)
    return table, {tuple(json.loads(slots)): rows for slots, rows in holders.items()}
