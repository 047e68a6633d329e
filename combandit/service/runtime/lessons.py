"""What a decision, or a row of imported history, teaches as it stands."""

from combandit.service.domain.decision import Decision
from combandit.service.domain.lifecycle import learned_rewards
from combandit.service.domain.state import Definition
from combandit.service.learning.memory import lessons
from combandit.service.learning.memory.actions import action_lessons
from combandit.service.learning.memory.audiences import audience_of
from combandit.service.learning.memory.lessons import Lesson
from combandit.service.store.imports import Part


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
        [layout.slots[slot] for slot in decision.slots] if layout.slots and decision.slots else None,
        decision.score_bins,
    )
    taught = [lesson]
    if decision.repeats:
        taught.append(lesson._replace(times=decision.repeats, status=lessons.REPEATED, rewards=None, delay=0))
    return [part for each in taught for part in action_lessons(each)] if decision.per_action else taught


def history_lessons(part: Part, definition: Definition, created: float, times: int) -> list[Lesson]:
    """A row that was stored without its time counts as of when the session was `created`."""
    layout = definition.layouts[part.layout]
    return [
        Lesson(
            times,
            created if time is None else time,
            age,
            lessons.HISTORY,
            (item,),
            (reward,),
            audience=audience_of(layout.features, context),
            slots=None if slot is None or not layout.slots else (layout.slots[slot],),
        )
        for item, reward, age, slot, context, time in part.observations
    ]
