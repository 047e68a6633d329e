"""The policy against its holdout: over all visits from running sums, or over a range from the log."""

import math
from collections.abc import Callable
from functools import partial

from combandit.service.domain.ids import first_id
from combandit.service.domain.problems import Problem
from combandit.service.domain.visits import NO_VISITS, ArmSums, Visits
from combandit.service.learning.lift import Arm, Lift, lift_per_unit, lift_per_visit, sizes_mismatch
from combandit.service.messages.fields import instant
from combandit.service.messages.queries import LiftQuery
from combandit.service.messages.reports import ArmReport, Difference, LiftReport
from combandit.service.messages.sessions import Notice
from combandit.service.runtime.counting import VisitCounter
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.pacing import REST, Pacer
from combandit.service.runtime.registry import Registry
from combandit.service.runtime.visits import visit_of
from combandit.service.store import comparisons, decisions
from combandit.service.store.interface import Store

DECISIONS_AT_ONCE = 200


class LiftReports:
    def __init__(
        self,
        store: Store,
        registry: Registry,
        counter: VisitCounter,
        retention: float,
        clock: Callable[[], float],
    ) -> None:
        self._store, self._registry, self._counter = store, registry, counter
        self._retention, self._clock = retention, clock

    async def report(self, session_id: str, query: LiftQuery) -> LiftReport:
        session, state = await self._registry.current(session_id)
        if session.document.holdout is None:
            raise Problem("not_found", f"session {session_id!r} has no `holdout` to compare with")
        since = query.since.timestamp() if query.since else -math.inf
        until = query.until.timestamp() if query.until else math.inf
        if since >= until:
            raise Problem("invalid_request", "`since` must be before `until`")
        await self._counter.count(session.key)
        # Replicas' clocks may differ a little. Without an end, reading might never overtake the traffic.
        end = max(self._clock(), state.last_decision or 0) + 1
        if since <= state.created and until >= end - 1 and until > (state.last_decision or 0):
            arms = await _whole(self._store, session)
        else:
            self._check_logged(max(since, state.created), until)
            arms = await self._from_log(session, max(since, 0), min(until, end))
        return _report(*arms, session.document.holdout.share)

    def _check_logged(self, since: float, until: float) -> None:
        if since < (oldest := self._clock() - self._retention) and since < until:
            cause = f"a range is read from the log, which goes back to {instant(oldest):%Y-%m-%dT%H:%M:%SZ}"
            raise Problem("invalid_request", f"since: {cause}; give a later one, or no range for all visits")

    async def _from_log(self, session: LiveSession, since: float, until: float) -> tuple[ArmSums, ArmSums]:
        last, end = first_id(session.key, since), first_id(session.key, until)
        units: tuple[dict[str, Visits], ...] = ({}, {})
        pacer = Pacer(REST)
        read = partial(decisions.page, key=session.key, limit=DECISIONS_AT_ONCE)
        while last < end and (page := await self._store.read(partial(read, after_id=last))):
            for decision in page:
                visit = visit_of(decision)
                if visit and visit.experiment == session.definition.experiment and decision.id < end:
                    seen = units[visit.holdout]
                    seen[visit.unit] = seen.get(visit.unit, NO_VISITS).plus(visit.sums)
            last = page[-1].id
            await pacer.pause()
        arms = ArmSums(), ArmSums()
        for arm, seen in zip(arms, units, strict=True):
            while seen:
                arm.add(*[seen.popitem()[1] for _ in range(min(len(seen), 100))])
                await pacer.pause()
        return arms


async def _whole(store: Store, session: LiveSession) -> tuple[ArmSums, ArmSums]:
    return await store.read(
        partial(comparisons.arms, key=session.key, experiment=session.definition.experiment)
    )


async def holdout_notices(store: Store, session: LiveSession) -> list[Notice]:
    holdout = session.document.holdout
    return _notices(*await _whole(store, session), holdout.share) if holdout else []


def _notices(policy: ArmSums, holdout: ArmSums, share: float) -> list[Notice]:
    if not sizes_mismatch(policy.assigned, holdout.assigned, share):
        return []
    detail = (
        f"{holdout.assigned:,} of {policy.assigned + holdout.assigned:,} units are held out, which does not "
        f"fit a share of {share:g}, so the lift may mislead. Check that no unit's id depends on an earlier "
        "answer, and that no retraction favoured one arm. If only a range shows this, one arm's units have "
        "stopped coming back."
    )
    return [Notice(code="holdout_mismatch", detail=detail)]


def _report(policy: ArmSums, holdout: ArmSums, share: float) -> LiftReport:
    arms = Arm.of(policy), Arm.of(holdout)
    per_unit, per_visit = lift_per_unit(*arms, share), lift_per_visit(*arms, share)
    return LiftReport(
        **vars(_difference(per_unit)),
        policy=_arm_report(policy, per_unit.policy, per_visit.policy),
        holdout=_arm_report(holdout, per_unit.holdout, per_visit.holdout),
        per_visit=_difference(per_visit),
        notices=_notices(policy, holdout, share),
    )


def _difference(lift: Lift) -> Difference:
    return Difference(
        lift=lift.value,
        interval=list(lift.interval) if lift.interval else None,
        relative=lift.relative,
        relative_interval=list(lift.relative_interval) if lift.relative_interval else None,
    )


def _arm_report(arm: ArmSums, mean: float | None, per_visit: float | None) -> ArmReport:
    return ArmReport(
        units=arm.measured,
        waiting=arm.served - arm.measured,
        visits=arm.total.made,
        voided=arm.total.voided,
        mean=mean,
        mean_per_visit=per_visit,
    )
