"""A select request, checked against its session, on its way to an answer."""

from collections.abc import Collection, Sequence
from dataclasses import InitVar, dataclass, field
from hashlib import blake2b
from operator import attrgetter
from typing import Any

import numpy as np
from pydantic_core import to_json

from combandit.service.decisions.candidates import Candidates, check_baseline, offered_by
from combandit.service.decisions.explaining import Explanation
from combandit.service.domain.decision import Decision
from combandit.service.domain.features import Context, check_context, is_same_context
from combandit.service.domain.problems import Problem
from combandit.service.learning.arrays import Indices
from combandit.service.learning.learner import Sampler
from combandit.service.learning.scores import Scores
from combandit.service.messages.decisions import Narrowing, Selection, SelectRequest, SlotPin
from combandit.service.messages.fields import instant
from combandit.service.quotas.allowance import Allowance
from combandit.service.runtime.live import LiveSession
from combandit.service.store.quotas import Tallies
from combandit.solvers import ActionSet, Restriction, SolverError

LONGEST_RECORDED = 100
_ASKED_FOR = dict.fromkeys(("weights", "bonus", "probabilities", "resamples"))
_ID_LISTS = ("exclude", "only")
"""They may be too long to copy on the event loop."""
_OTHER_NARROWING = Narrowing.model_fields.keys() - _ID_LISTS


def is_held_out(salt: str, unit: str, share: float) -> bool:
    digest = blake2b(f"{salt} {unit}".encode(), digest_size=8).digest()
    return int.from_bytes(digest) < share * 2**64


def _abridged(value: Any) -> Any:
    if not isinstance(value, list | dict):
        return value
    if len(value) > LONGEST_RECORDED:
        return len(value)
    if isinstance(value, dict):
        return {name: _abridged(each) for name, each in value.items()}
    return [each if isinstance(each, str) else _abridged(each) for each in value]


def checked_context(session: LiveSession, context: Context | None) -> Context | None:
    """The context without its missing values, so that equal contexts compare equal."""
    if not context:
        return None
    try:
        check_context(session.document.features, context)
    except ValueError as error:
        raise Problem("invalid_request", f"context: {error}") from None
    return {name: value for name, value in context.items() if value is not None} or None


def limits_of(
    request: Narrowing, actions: ActionSet, slots: list[str] | None, offered: Collection[str] | None = None
) -> tuple[Restriction | None, dict[int, int]]:
    """What the request allows, and the slot of each item that it pins to one. `offered` replaces `only`."""
    if offered is None and not request.narrows:
        return None, {}
    restriction = actions.restrict(
        exclude=request.exclude or (),
        only=request.only if offered is None else offered,
        pin=[pin.item if isinstance(pin, SlotPin) else pin for pin in request.pin or ()],
        source=request.source,
        target=request.target,
        where=request.where,
        rules=request.rules,
        only_field="only" if offered is None else "candidates",
    )
    if restriction is not None and not restriction.any_allowed:
        listing = "`only`" if offered is None else "`candidates`, `only`"
        raise Problem("no_action", f"`exclude`, {listing} and `where` leave no item to choose from")
    pins: dict[int, int] = {}
    for pin in request.pin or ():
        if not isinstance(pin, SlotPin):
            continue
        if not slots or pin.slot not in slots:
            raise Problem("invalid_request", f"pin: there is no slot {pin.slot!r} in `actions.slots`")
        item, slot = actions.index[pin.item], slots.index(pin.slot)
        if pins.setdefault(item, slot) != slot or list(pins.values()).count(slot) > 1:
            raise Problem("invalid_request", f"pin: item {pin.item!r} or slot {pin.slot!r} is pinned twice")
    return restriction, pins


@dataclass(slots=True, eq=False)
class PendingSelect:
    session: LiveSession
    request: SelectRequest
    context: Context | None = None
    candidates: Candidates | None = None
    restriction: Restriction | None = None
    pins: dict[int, int] = field(default_factory=dict)
    """Item → slot."""
    holdout: bool = False
    unit_group: int = 0
    shared: bool = False
    """Whether so many visitors share the unit that its decision, given again, is another showing."""
    outcome: Decision | Problem | None = None
    reused: bool = False
    drawn: Scores | None = None
    """Weights that were drawn for it with other selects', and that it has yet to solve for."""
    scores: Scores | None = None
    explanation: Explanation | None = None
    """With `explain`: those scores by id."""
    sampler: Sampler | None = None
    """With `resamples`: the policy as it stood when it chose."""
    passed_over: list[str] | None = None
    """The unit's open decisions that were found not to fit."""
    allowance: Allowance | None = None
    """What the session's quotas left to its draw."""
    unit_counts: Tallies = field(default_factory=dict)
    siblings: Sequence["PendingSelect"] = ()
    """Under quotas: all the selects of its batch that have its unit, if there are several."""
    refusals: int = 0
    """How many of its drafts the quotas have refused."""
    least_revision: int | None = None
    """Once an attempt has failed: a revision that has every change which was answered before it arrived."""
    narrows_later: InitVar[bool] = False
    """If so, the caller calls `narrow`."""

    def __post_init__(self, narrows_later: bool) -> None:
        try:
            self._check()
        except Problem as error:
            self.refuse(error)
        if not narrows_later:
            self.narrow()

    def narrow(self) -> None:
        """Work out what the request allows. Any thread may do it."""
        try:
            if self.outcome is None:
                self._narrow()
        except (SolverError, Problem) as error:
            self.refuse(error)

    def refuse(self, error: SolverError | Problem) -> None:
        self.outcome = error if isinstance(error, Problem) else Problem.from_solver(error, "no_action")

    def go_on_from(self, earlier: "PendingSelect") -> None:
        """Keep the draft of an attempt that failed only for changes that came after the request.

        Otherwise a select that takes longer than the time between two changes would never be committed.
        The draft's own items must be unchanged, so that the log has no action that its time did not allow.
        """
        old, new, draft, least = earlier.session, self.session, earlier.outcome, earlier.least_revision
        self.least_revision = old.latest_revision if least is None else least
        if least is None or old.revision < least or old.key != new.key or self.outcome is not None:
            return
        if not isinstance(draft, Decision) or earlier.reused or earlier.scores or draft.narrowing:
            return
        if new.quotas or new.actions.has_helpers or (changes := old.small_changes(new.definition)) is None:
            return
        untouched = set(draft.items).isdisjoint(changes.items.tolist())
        if untouched and new.actions.allows(draft.items, self.restriction, slots=draft.slots):
            self.outcome = draft

    def _check(self) -> None:
        session, request = self.session, self.request
        if request.context:
            self.context = checked_context(session, request.context)
        if holdout := session.document.holdout:
            if request.unit is None:
                raise Problem(
                    "invalid_request", "unit: this session has a holdout, so every select needs a `unit`"
                )
            self.holdout = is_held_out(session.definition.salt, request.unit, holdout.share)
        if request.unit is not None:
            self.unit_group = session.units.note_visit(request.unit)
            self.shared = self.unit_group > 0 and session.units.is_shared(request.unit)

    def _narrow(self) -> None:
        session, request, offered = self.session, self.request, None
        if request.baseline:
            check_baseline(request.baseline, session)
        if request.candidates is not None:
            offered = offered_by(request, session, gets_baseline=self.gets_baseline)
        slots = session.document.actions.slots
        self.restriction, self.pins = limits_of(request, session.actions, slots, offered)
        if request.candidates is not None and self.in_play is not None:
            self.candidates = Candidates(request.candidates, session.actions.index, self.in_play)

    @property
    def gets_baseline(self) -> bool:
        return self.holdout or self.session.document.mode == "baseline"

    @property
    def in_play(self) -> Indices | None:
        """The rising positions of the items that need weights, or None for the whole catalogue."""
        return None if self.restriction is None else self.restriction.items

    @property
    def time_limit(self) -> float:
        return self.request.time_limit or self.session.document.time_limit

    def narrowed(self) -> dict[str, Any] | None:
        """The request's fields that narrow the choice, for the record. A long list is given by its length."""
        if self.restriction is None and not self.pins:
            return None
        request, given = self.request, {}
        for name in _ID_LISTS:
            if (ids := getattr(request, name)) is not None:
                given[name] = _abridged(ids)
        if others := _OTHER_NARROWING & request.model_fields_set:
            given |= _abridged(request.model_dump(include=others, exclude_defaults=True))
        if self.candidates:
            given["candidates"] = len(self.candidates.scores)
        return given

    def narrowing(self) -> str:
        allowed = b""
        if limits := self.restriction:
            allowed = (
                limits.allowed if limits.items is None else limits.items
            ).tobytes() + limits.pinned.tobytes()
        rules = to_json(self.request.rules) if self.request.rules else b""
        return blake2b(allowed + rules, digest_size=8, salt=self.session.revision.to_bytes(8)).hexdigest()

    def reuse(self, candidates: list[Decision], now: float) -> None:
        if earlier := self.fitting(candidates, now):
            self.take(earlier)

    def take(self, earlier: Decision) -> None:
        self.outcome, self.reused, self.scores = earlier, True, None

    def fitting(self, candidates: list[Decision], now: float) -> Decision | None:
        """The unit's latest decision that it still keeps and this request allows, if there is one."""
        passed_over = []
        for earlier in sorted(candidates, key=attrgetter("order"), reverse=True):
            if earlier.id in (self.passed_over or ()) or not self._fits(earlier, now):
                passed_over.append(earlier.id)
            elif self._is_long_enough(earlier):
                return earlier
        self.passed_over = passed_over
        return None

    def _is_long_enough(self, earlier: Decision) -> bool:
        """A short action gives way to a longer one. After a change, only a draw tells if there is one."""
        # A quota can gain room at any time, so only an uncounted draft is sure to be the longest.
        is_current = not self.session.quotas or earlier.charged is None
        if earlier.narrowing is None or (is_current and earlier.narrowing == self.narrowing()):
            return True
        if isinstance(self.outcome, Decision):
            return len(self.outcome.items) <= len(earlier.items)
        return self.outcome is not None

    def _fits(self, earlier: Decision, now: float) -> bool:
        definition, quotas = self.session.definition, self.session.quotas
        slots = dict(zip(earlier.items, earlier.slots or (), strict=False))
        # One that was made while the clock was far ahead would otherwise be kept until that time has come.
        is_open = not earlier.closed and abs(now - earlier.created) < earlier.expires - earlier.created
        sticky = definition.document.sticky
        sticks = sticky is not None and now < earlier.created + sticky and not earlier.void
        return (
            (sticks or (is_open and is_same_context(earlier.context, self.context)))
            and earlier.holdout == self.holdout
            and (earlier.mode, earlier.experiment) == (self.session.document.mode, definition.comparison)
            and definition.layouts[earlier.layout].slots == definition.layouts[-1].slots
            and self.pins.items() <= slots.items()
            # A replica that has yet to hear of a new item cannot judge a decision that holds it.
            and max(earlier.items, default=-1) < len(self.session.actions.ids)
            and self.session.actions.allows(
                np.array(earlier.items, np.intp), self.restriction, short=earlier.short, slots=earlier.slots
            )
            and not (quotas and quotas.has_left(earlier.items, self.unit_counts, now))
        )

    def answer(self) -> Selection | Problem:
        decision, session = self.outcome, self.session
        assert decision is not None
        if isinstance(decision, Problem):
            return decision
        names = session.names(decision.items)
        answer = Selection.unchecked(
            {
                "decision": decision.id,
                "items": names,
                "optimal": decision.optimal,
                "gap": decision.gap,
                "solver": decision.solver,
                "short": decision.short,
                "expires_at": instant(decision.expires),
                "reused": self.reused,
                "holdout": decision.holdout,
                "slots": session.slot_names(decision),
                **_ASKED_FOR,
            }
        )
        if decision.probabilities is not None and decision.resamples is not None:
            answer.probabilities = dict(zip(names, decision.probabilities, strict=True))
            answer.resamples = decision.resamples
        if self.scores and self.explanation:
            answer.weights, answer.bonus = self.explanation
        return answer
