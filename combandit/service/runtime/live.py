"""A session in memory: its oracle, and a copy of what the store knows, to choose from."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from itertools import chain
from time import monotonic

from numpy.random import Generator

from combandit.service.domain.decision import Decision
from combandit.service.domain.state import Definition, SessionState
from combandit.service.learning.actions.learner import ActionLearner
from combandit.service.learning.arrays import Floats
from combandit.service.learning.learner import Learner
from combandit.service.learning.memory.lessons import AnyLesson
from combandit.service.learning.model.refitting import Snapshot
from combandit.service.learning.scores import Scores
from combandit.service.priority import be_patient
from combandit.service.quotas.book import QuotaBook
from combandit.service.runtime.engine import Engine, Question
from combandit.service.runtime.frequent_units import FrequentUnits
from combandit.service.runtime.revision import READ_BY_REQUESTS, SessionRevision
from combandit.service.store.interface import T
from combandit.solvers import Query, Restriction

_FITTER = ThreadPoolExecutor(4, "fit", be_patient)
"""A session has one fit under way at most, so a long one leaves threads for the others."""
RECENT_ANSWERS = 50
LESSONS_PER_CHECKPOINT = 5_000
PATIENCE_IN_IMPORTS = 8
"""An import would outdate each checkpoint at once, so it gets so many times fewer."""
HISTORY_PER_LESSON = 16
"""So many packed rows of history are read from the journal as quickly as one lesson."""


class Stale(Exception):
    """The session was changed or deleted after this copy was made. Ask the registry again, and retry."""

    def __init__(self, session: "LiveSession") -> None:
        self.session = session


class LiveSession(SessionRevision):
    """One revision, with what has been learned. Built in any thread, then changed on the event loop only."""

    rng: Generator

    def __init__(
        self, key: str, revision: int, definition: Definition, engine: Engine, quotas: QuotaBook | None = None
    ) -> None:
        super().__init__(key, revision, definition, engine, quotas)
        background = _FITTER if self.document.seed is None else None
        learner = ActionLearner if self.document.rewards.per == "action" else Learner
        self.learner = learner(self.document, self.actions, definition.largest, engine.unusable, background)
        self.version = -1
        """Memory includes every commit up to this one."""
        self.stored_version = -1
        """The store has had this version with this revision, so the commits up to it name no later item."""
        self.journaled = 0
        """How many lessons a start would have to read from the journal, as far as this copy knows."""
        self.importing_until = 0.0
        """On the monotonic clock. Each commit of an import or an undo moves it on."""
        self.outdated = False
        """Whether memory may differ from the store for good. This copy then counts as stale."""
        self.is_stale = False
        """Whether the store has been seen to differ. The registry then brings this copy up to date."""
        self.latest_revision: int | None = None
        """The store's, when `check` last failed."""
        self.units = FrequentUnits()
        self.unproven = 0.0
        """The share of recent answers that ran out of time."""
        self.solves_quickly = False
        """Whether the last solve was done on the event loop, so that one in vain would cost little."""
        self._ahead: set[int] = set()
        """This copy's own commits that came after others which it has yet to read."""
        self._basis_version: int | None = None
        self._saved_rounds = 0
        self._held: dict[str, Decision] = {}

    @classmethod
    def of(cls, built: SessionRevision) -> "LiveSession":
        return cls(built.key, built.revision, built.definition, built.engine, built.quotas)

    def check(self, state: SessionState | None) -> SessionState:
        """Raise Stale unless the store's state is of this revision."""
        if state is None or state.revision != self.revision or self.outdated:
            self.is_stale, self.latest_revision = True, state.revision if state else None
            raise Stale(self)
        return state

    @property
    def commits_concurrently(self) -> bool:
        """Whether replicas may enter its decisions side by side, since none depends on another unit's."""
        return self.quotas is None

    @property
    def is_busy(self) -> bool:
        """Whether other selects are on their way to a commit."""
        return bool(self._held)

    def note_answers(self, count: int, *, proven: bool) -> None:
        self.unproven += ((not proven) - self.unproven) * (1 - (1 - 1 / RECENT_ANSWERS) ** count)

    def slot_names(self, decision: Decision) -> list[str] | None:
        return self.definition.layouts[decision.layout].names_of(decision.slots)

    def question(
        self,
        scores: Scores,
        time_limit: float,
        restriction: Restriction | None = None,
        pins: dict[int, int] | None = None,
        effects: Floats | None = None,
    ) -> Question:
        """Slots have the `effects` that the policy chooses by, unless others are given."""
        effects = self.learner.position_effects() if effects is None else effects
        query = Query(scores.weights, scores.bonus, restriction, time_limit, scores.items)
        return Question(query, effects, pins or {}, scores.extras)

    async def judge(self, check: Callable[[], T]) -> T:
        """Run a check of whether some items are an action. For a model with helpers, that is a solve."""
        return await asyncio.to_thread(check) if self.actions.has_helpers else check()

    def advance(self, now: float) -> None:
        """Fade what was learned, so that a decision made now has weight 1."""
        self.learner.model.advance(now, self.definition.age(now))

    def learn_own(self, version: int, lessons: Sequence[AnyLesson]) -> None:
        """A commit may take back what another replica's earlier one added. It then waits for the journal."""
        if version == self.version + 1 or all(lesson.times > 0 for lesson in lessons):
            self.learn(version, lessons)

    def learn(self, version: int, lessons: Sequence[AnyLesson]) -> None:
        """Add one commit's lessons, unless memory has them."""
        if version > self.version and version not in self._ahead:
            model, basis = self.learner.model, self.learner.model.basis
            before = model.lessons
            model.add(lessons)
            self.journaled += max(len(lessons), int(model.lessons - before) // HISTORY_PER_LESSON)
            if version == self.version + 1 and not self._ahead:
                self.version = version
            else:
                self._ahead.add(version)
            if model.basis is not basis:
                self._basis_version = None if self._ahead else version

    def skip_to(self, version: int) -> None:
        """Note that memory has every commit up to this one. Those without lessons are not in the journal."""
        self.version = max(self.version, version)
        self._ahead = {each for each in self._ahead if each > version}

    @property
    def needs_checkpoint(self) -> bool:
        """Writing one then costs less than the lessons since the last did, and a start stays quick."""
        due = max(LESSONS_PER_CHECKPOINT, self.learner.model.cells // 4)
        return self.journaled > due * (PATIENCE_IN_IMPORTS if monotonic() < self.importing_until else 1)

    def start_from(self, snapshot: Snapshot) -> None:
        """Slow. The snapshot must hold the commits that `version` says."""
        self.learner.model.start_from(snapshot)
        self._basis_version = None if self._ahead else self.version

    def checkpoint(self) -> tuple[int, Snapshot] | None:
        """A version, and all that was learned up to it. None while memory has gaps.

        With a `seed` it is what the last fit was made from. A copy that starts there and reads the journal
        then reaches exactly this one's state.
        """
        if self.document.seed is not None and self._basis_version is not None:
            return self._basis_version, self.learner.model.basis
        return self.snapshot()

    def snapshot(self) -> tuple[int, Snapshot] | None:
        """The latest version, and all that was learned up to it. None while memory has gaps."""
        return None if self._ahead or self.outdated else (self.version, self.learner.model.snapshot())

    def successor(self, built: SessionRevision, now: float) -> "LiveSession | None":
        """A copy of a later revision that goes on with this one's model. None if that needs a new fit.

        No commit may be under way.
        """
        changes = self.small_changes(built.definition, but=READ_BY_REQUESTS)
        old, new = self.actions, built.actions
        same_swaps = new.kind == "subset" or new.shape is old.shape
        if changes is None or not same_swaps or built.definition.largest != self.definition.largest:
            return None
        self.advance(now)
        learner = self.learner.changed(built.document, new, built.engine.unusable, changes.items)
        if learner is None:
            return None
        later = copy(self)
        self._step_down()
        vars(later).update(vars(built), learner=learner, is_stale=False, _held={}, _ahead=set(self._ahead))
        return later

    def _step_down(self) -> None:
        """The store has a later revision, so none of this copy's drafts can be committed."""
        self.release(list(self._held.values()))
        self.outdated = self.is_stale = True

    def fit_changed_items(self) -> None:
        """With a `seed`: reach a state that a copy which starts from `checkpoint` reaches too."""
        if self.learner.model.fit_changed_items():
            self._basis_version = None if self._ahead else self.version

    def take_over(self, earlier: "LiveSession") -> Snapshot:
        """Go on from where an earlier revision is. Gives what it has learned."""
        self.version, self._ahead, self.journaled = earlier.version, set(earlier._ahead), earlier.journaled
        self.units, self.rng, self.outdated = earlier.units, earlier.rng, earlier.outdated
        earlier._step_down()
        return earlier.learner.model.snapshot()

    def hold(self, drafts: list[Decision]) -> None:
        """Count choices from the moment they are made, until their commit ends one way or the other."""
        if self.outdated:
            return
        for draft in drafts:
            self._held[draft.id] = draft
        self._count(drafts, 1)

    def release(self, drafts: Iterable[Decision]) -> None:
        self._count([draft for draft in drafts if self._held.pop(draft.id, None)], -1)

    def _count(self, drafts: list[Decision], sign: int) -> None:
        if self.quotas:
            self.quotas.hold(drafts, sign)
        if drafts and self.document.mode != "frozen":
            items = chain.from_iterable([draft.items for draft in drafts])
            self.learner.count_choices(items, sum([draft.by_policy for draft in drafts]), sign)

    def note_rounds(self, state: SessionState) -> None:
        self.learner.count_choices((), state.rounds - self._saved_rounds)
        self._saved_rounds = state.rounds
