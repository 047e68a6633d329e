"""What a decision, or a row of imported history, teaches as it stands."""

from collections.abc import Sequence

from combandit.service.domain.decision import Decision
from combandit.service.domain.history import EMPTY_SLOT, FEATURES, Feature, History, unpacked
from combandit.service.domain.lifecycle import learned_rewards
from combandit.service.domain.state import Definition
from combandit.service.learning.memory import lessons
from combandit.service.learning.memory.actions import action_lessons
from combandit.service.learning.memory.audiences import audience_of, spelled
from combandit.service.learning.memory.lessons import AnyLesson, HistoryLessons, Lesson


def lessons_of(decision: Decision, definition: Definition) -> list[Lesson]:
    if decision.disregarded or decision.mode == "frozen":
        return []
    if decision.closed:
        status = lessons.LATE if decision.late else lessons.CLOSED
    else:
        status = lessons.UNKNOWN if decision.default is None else lessons.WAITING
    layout = definition.layouts[decision.layout]
    lesson = Lesson(
        1,
        decision.created,
        decision.age,
        status,
        decision.items,
        learned_rewards(decision) if decision.closed or decision.rewards else None,
        decision.delay,
        decision.unit_group,
        audience_of(layout.features, decision.context) if decision.context else None,
        layout.names_of(decision.slots),
        decision.score_bins,
    )
    taught = [lesson]
    if decision.repeats:
        taught.append(lesson._replace(times=decision.repeats, status=lessons.REPEATED, rewards=None, delay=0))
    return [part for each in taught for part in action_lessons(each)] if decision.per_action else taught


def history_lessons(history: History, definition: Definition, times: int) -> Sequence[AnyLesson]:
    if history.actions:
        return [part for each in row_lessons(history, definition, times) for part in action_lessons(each)]
    layout = definition.layouts[history.layout]
    features = [
        Feature(
            name,
            values and [None if value is None else spelled(layout.features[name], value) for value in values],
        )
        for name, values in history.features
    ]
    return [HistoryLessons(times, history.table, features, layout.slots or [])]


def row_lessons(history: History, definition: Definition, times: int) -> list[Lesson]:
    """One lesson for each row."""
    layout, taught = definition.layouts[history.layout], []
    for row in unpacked(history.table).T.tolist():
        item, reward, time, age, slot = row[:FEATURES]
        listed = history.actions[int(item)] if history.actions else [int(item)]
        shown = {
            place: each for place, each in enumerate(listed, max(int(slot) - 1, 0)) if each != EMPTY_SLOT
        }
        slots = (
            [layout.slots[place] for place in shown] if layout.slots and (slot or history.actions) else None
        )
        audience = audience_of(layout.features, history.context(row))
        items = list(shown.values())
        taught.append(
            Lesson(times, time, age, lessons.HISTORY, items, (reward,), audience=audience, slots=slots)
        )
    return taught
