"""What one transaction changes in one session's sums."""

from typing import NamedTuple

from combandit.service.domain.decision import Decision
from combandit.service.domain.state import Definition, SessionState
from combandit.service.domain.visits import NO_VISITS, Visits
from combandit.service.learning.memory.lessons import AnyLesson, Lesson
from combandit.service.runtime.lessons import lessons_of
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.visits import Visit, timeline_reward, visit_of
from combandit.service.store import timeline
from combandit.service.store.comparisons import Change, unit_id


class Contribution(NamedTuple):
    """All that one decision adds to its session's sums: to the model, the timeline and the lift."""

    lessons: list[Lesson]
    reward: float | None
    visit: Visit | None


NOTHING = Contribution([], None, None)


def contribution_of(decision: Decision, definition: Definition) -> Contribution:
    return Contribution(lessons_of(decision, definition), timeline_reward(decision), visit_of(decision))


class SessionUpdate:
    """Gathers the changes, so that each row is written once however many decisions touch it."""

    def __init__(self, session: LiveSession, state: SessionState) -> None:
        self.session, self.state = session, state
        state.version += 1
        self.lessons: list[AnyLesson] = []
        self.timeline: dict[tuple[int, int], tuple[int, float, float]] = {}
        """(instant, holdout) → closed decisions, and the two parts of their reward."""
        self.visits: dict[tuple[int, str, bool], Visits] = {}
        """(experiment, unit, holdout) → the change in that unit's sums."""
        self.rewarded_units: list[str] = []
        self.quota_counts: dict[str, list[float]] = {}

    def count(self, decision: Decision, before: Contribution, after: Contribution) -> None:
        """Take back what a decision added before, and add what it does now."""
        if after.lessons != before.lessons:
            for lesson in before.lessons:
                self.lessons.append(Lesson._make((-lesson.times, *lesson[1:])))
            self.lessons += after.lessons
        if after.reward != before.reward:
            self._add_reward(decision, before.reward, -1)
            self._add_reward(decision, after.reward, 1)
        if after.visit != before.visit:
            self._add_visit(before.visit, -1)
            self._add_visit(after.visit, 1)

    def _add_reward(self, decision: Decision, reward: float | None, sign: int) -> None:
        if reward is not None:
            point = int(decision.created // timeline.STEP) * timeline.STEP, int(decision.holdout)
            count, small, large = self.timeline.get(point, (0, 0.0, 0.0))
            more_small, more_large = timeline.parts(reward)
            self.timeline[point] = count + sign, small + sign * more_small, large + sign * more_large

    def _add_visit(self, visit: Visit | None, sign: int) -> None:
        if visit is not None:
            unit = visit[:3]
            is_first = sign > 0 and unit not in self.visits
            self.visits[unit] = (
                visit.sums if is_first else self.visits.get(unit, NO_VISITS).plus(visit.sums, sign)
            )

    def visit_changes(self) -> list[Change]:
        return [
            Change(unit_id(self.state.key, experiment, unit), experiment, int(holdout), sums)
            for (experiment, unit, holdout), sums in self.visits.items()
        ]

    def apply_to_memory(self, now: float) -> None:
        """Bring the session's memory up to date, once the commit is on disk."""
        self.session.advance(now)
        self.session.learn_own(self.state.version, self.lessons)
        self.session.note_rounds(self.state)
        if self.session.quotas:
            self.session.quotas.learn_own(self.state.version, self.quota_counts)
        for unit in self.rewarded_units:
            self.session.units.note_reward(unit)
