"""The best action by the estimates: as things stand, and under other rules."""

import asyncio
from typing import NamedTuple
from weakref import WeakKeyDictionary

from combandit.service.catalogue.changes import ActionsChange, SessionChange
from combandit.service.decisions.pending import checked_context, limits_of
from combandit.service.domain.features import Context
from combandit.service.domain.policy import PolicySettings
from combandit.service.domain.problems import Problem
from combandit.service.learning.actions.estimates import ActionEstimates
from combandit.service.learning.arrays import Floats
from combandit.service.learning.estimates import Estimates
from combandit.service.learning.memory.audiences import audience_of
from combandit.service.messages.decisions import Narrowing
from combandit.service.messages.reports import Best, EffectsReport, ValuedAction, WhatIf
from combandit.service.reports.action_outlook import ActionOutlook
from combandit.service.reports.describing import AnyOutlook, described
from combandit.service.reports.effects import effects_report
from combandit.service.reports.estimating import estimates_of, is_quick_to_report
from combandit.service.reports.outlook import Choice, Outlook
from combandit.service.runtime.engine import Engine
from combandit.service.runtime.footprint import session_cache
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.solving import Solving
from combandit.service.runtime.threads import WorkerPool, in_thread_if
from combandit.solvers import SolverError
from combandit.solvers.model.rule_checks import RuleChecks

MOST_BOUNDS_KEPT = 256
"""For each session: those of the audiences and actions that were last asked about."""
AGE_STEP = 0.01
"""In half-lives. A bound is drawn again once what was learned has faded by so much."""

Learned = tuple[float, int]


class _Drawn(NamedTuple):
    learned: Learned
    bound: "asyncio.Future[float | None]"


class WhatIfRequest(Narrowing):
    """Other actions, a request's narrowing, or both."""

    actions: ActionsChange | None = None
    """As in a change to the session: fields left out stay, and `"rules": []` removes the rules."""
    context: Context | None = None
    """Both actions are chosen and valued for this audience."""


class Advisor:
    """Reads a fit of its own and draws from a generator of its own, so it never changes a choice."""

    def __init__(self, solving: Solving) -> None:
        self._solving = solving
        self._bounding = WorkerPool("calls to /best", 4, 512)
        self._comparing = WorkerPool("what-ifs", 4, 64)
        self._bounds: WeakKeyDictionary[LiveSession, dict[object, _Drawn]] = session_cache()

    async def best(self, session: LiveSession, context: Context | None) -> Best:
        learned = session.learner.model.lessons, int(session.learner.model.age / AGE_STEP)
        estimates, outlook, today = await _as_it_stands(session, context)
        question = outlook.question(today, session.document.time_limit)
        placed = await self._solving.solve(session, lambda: question)
        exposure, slots = today.exposure(placed), session.document.actions.slots

        bound = self._left_to_gain(session, learned, context, outlook, today, exposure)
        return Best(
            **described(session, placed, slots, outlook, exposure),
            informed=estimates.informed,
            left_to_gain=await asyncio.shield(bound),
            slot_effects=dict(zip(slots, today.effects.tolist(), strict=True)) if slots else None,
        )

    def _left_to_gain(
        self,
        session: LiveSession,
        learned: Learned,
        context: Context | None,
        outlook: AnyOutlook,
        choice: Choice,
        exposure: Floats,
    ) -> asyncio.Future[float | None]:
        """Calls that arrive while a bound is being drawn share it, so busy polling cannot form a queue."""
        bounds = self._bounds.setdefault(session, {})
        key = frozenset((context or {}).items()), exposure.nonzero()[0].tobytes()
        known = bounds.pop(key, None)
        if known is None or (known.bound.done() and (known.learned != learned or known.bound.exception())):
            drawing = self._bounding.run(lambda: outlook.left_to_gain(choice, exposure))
            known = _Drawn(learned, asyncio.ensure_future(drawing))
        bounds[key] = known
        if len(bounds) > MOST_BOUNDS_KEPT:
            del bounds[next(iter(bounds))]
        return known.bound

    async def what_if(self, session: LiveSession, request: WhatIfRequest) -> WhatIf:
        estimates, outlook, today = await _as_it_stands(session, request.context)
        return await self._comparing.run(
            lambda: _compare(session, request, estimates, outlook, today), droppable=True
        )

    async def effects(self, session: LiveSession, context: Context | None) -> EffectsReport:
        audience = audience_of(session.document.features, checked_context(session, context))
        estimates = await estimates_of(session)
        if not isinstance(estimates, ActionEstimates):
            raise Problem(
                "invalid_request",
                "effects are reported where `rewards.per` is `action`; here each item has its own rewards, "
                "so read its `estimate` from /items",
            )
        return await self._comparing.run(lambda: effects_report(session, estimates, audience), droppable=True)

    def close(self) -> None:
        self._bounding.close()
        self._comparing.close()


async def _as_it_stands(
    session: LiveSession, context: Context | None
) -> tuple[Estimates, AnyOutlook, Choice]:
    audience = audience_of(session.document.features, checked_context(session, context))
    estimates = await estimates_of(session)

    def make_outlook() -> AnyOutlook:
        if isinstance(estimates, ActionEstimates):
            return ActionOutlook(estimates, session.learner.frame, audience)
        return Outlook(estimates, session.learner.frame, audience, session.engine.values())

    outlook = await in_thread_if(not is_quick_to_report(session), make_outlook)
    return estimates, outlook, Choice(session.engine, estimates.fit.slot_effects[:-1])


def _compare(
    session: LiveSession, request: WhatIfRequest, estimates: Estimates, outlook: AnyOutlook, today: Choice
) -> WhatIf:
    time_limit, slots = session.document.time_limit, session.document.actions.slots
    other, other_slots = (
        (today, slots) if request.actions is None else _under(session, request.actions, today)
    )
    try:
        restriction, pins = limits_of(request, other.engine.actions, other_slots)
        other = other._replace(restriction=restriction, pins=pins)
        placed, best = (each.answer(outlook.question(each, time_limit)) for each in (other, today))
    except SolverError as error:
        raise Problem.from_solver(error, "no_action") from None
    exposure, best_exposure = other.exposure(placed), today.exposure(best)
    return WhatIf(
        **described(session, placed, other_slots, outlook, exposure),
        informed=estimates.informed,
        difference=outlook.difference(exposure, best_exposure),
        difference_interval=outlook.difference_interval(other, exposure, today, best_exposure),
        today=ValuedAction(**described(session, best, slots, outlook, best_exposure)),
    )


def _under(session: LiveSession, change: ActionsChange, today: Choice) -> tuple[Choice, list[str] | None]:
    """The choice, and its slots, that the session would have after this change."""
    old = session.document
    # The default policy spares the oracle ESCB's square root.
    new = SessionChange(actions=change, goal=old.goal, policy=PolicySettings(name="auto"), slot_effects=None)
    document = new.applied_to(old)
    known, slots = old.actions.slots or [], document.actions.slots
    if bool(slots) != bool(known) or not set(slots or ()) <= set(known):
        raise Problem(
            "invalid_request",
            "actions.slots: only the session's own slots have a known effect; keep some, and add none",
        )
    RuleChecks(old.listed.catalogue).check_session(document.actions, old.actions.rules)
    engine = Engine(document, fresh=False)
    if engine.model_fault:
        raise engine.model_fault
    effects = today.effects[[known.index(slot) for slot in slots]] if slots else today.effects
    return Choice(engine, effects), slots
