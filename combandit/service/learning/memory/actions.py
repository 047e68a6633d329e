"""How one reward for a whole action is kept in the cells.

It is entered twice. Each item is credited with it, for the plain counts and means alone. The model reads the
second entry: one showing whose audience has the action as one more category. Actions are thereby keyed by
their content, stored, taken back and kept within bounds just as audiences are.
"""

import json
from collections.abc import Sequence

from combandit.service.learning.memory.lessons import Lesson

ACTION = ""
"""The name of the feature whose categories are actions. No user's feature can have it."""
CREDITED = "credited"
"""The slot of the items' entries. An action's own entry has none."""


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
