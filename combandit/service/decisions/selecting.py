"""`/select`: reuse the unit's open decision or choose anew, and put the choice on disk."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from copy import copy
from functools import partial
from typing import Self

from combandit.service.decisions import rationing
from combandit.service.decisions.batches import Deliver, only_as_json
from combandit.service.decisions.choosing import Chooser
from combandit.service.decisions.pending import PendingSelect
from combandit.service.decisions.together import choose_together
from combandit.service.decisions.waves import Call, settle
from combandit.service.domain.decision import Decision
from combandit.service.domain.problems import Problem
from combandit.service.messages.decisions import Selection, SelectRequest
from combandit.service.runtime.committer import Committer, Declined, Job
from combandit.service.runtime.idempotency import Retry
from combandit.service.runtime.live import LiveSession, Stale
from combandit.service.runtime.queues import Origin, current_origin
from combandit.service.runtime.registry import Registry, back_off
from combandit.service.runtime.transaction import Transaction
from combandit.service.store import decisions
from combandit.service.store.interface import Store, T
from combandit.solvers import SolverError

IDS_ON_LOOP = 2_000
"""A request that lists more is read in a thread."""


class _Redraw(Declined):
    """Nothing was entered. The `refused` selects start again, and the others keep their outcomes."""

    def __init__(self, refused: Collection[PendingSelect]) -> None:
        self.refused = refused

    @classmethod
    def of_sessions(cls, stale: Collection[LiveSession], selects: list[PendingSelect]) -> Self:
        return cls({pending for pending in selects if pending.session in stale})


class _OverQuota(Declined):
    """Nothing was entered. The `refused` selects draw again, and the others keep their drafts."""

    def __init__(self, refused: Collection[PendingSelect]) -> None:
        self.refused = refused


class Selector:
    def __init__(
        self,
        store: Store,
        committer: Committer,
        registry: Registry,
        chooser: Chooser,
        clock: Callable[[], float],
    ) -> None:
        self._store, self._committer, self._registry = store, committer, registry
        self._chooser, self._clock = chooser, clock

    async def select(
        self, requests: Sequence[SelectRequest | Problem], retry: Retry | None, deliver: Deliver[Selection, T]
    ) -> T:
        """Answer each request, in one commit."""
        entries = [each if isinstance(each, Problem) else await self._pending(each) for each in requests]
        return await self._answer(entries, retry, deliver)

    async def select_wave(
        self, calls: Sequence[Call[SelectRequest]], alone: Callable[[Call[SelectRequest]], Awaitable[bytes]]
    ) -> None:
        """Choose for the selects together. One that would make the others wait is answered `alone`."""
        session, wave, submitted = await self._registry.named(calls[0].request.session), {}, []
        session.learner.model.note_rush()
        for call in calls:
            if _may_stay_in_wave(session, call.request):
                wave[PendingSelect(session, call.request)] = call
            else:
                call.follow(alone(call))
        try:
            undecided = [pending for pending in wave if pending.outcome is None]
            if session.quotas:
                await rationing.read_unit_counts(self._store, undecided, of_all=False)
            await choose_together(undecided, self._clock)
        except BaseException:
            _release(wave)
            raise
        for pending, call in wave.items():
            if not isinstance(pending.outcome, Decision):
                call.follow(self._answer([pending], call.retry, only_as_json))
                continue
            job = _job([pending], [pending], [session], call.retry, only_as_json, call.origin)
            try:
                submitted.append((call, self._committer.submit(job)))
            except Problem as problem:
                _release([pending])
                call.refuse(problem)
        await settle(submitted, alone)

    async def _answer(
        self, entries: list[PendingSelect | Problem], retry: Retry | None, deliver: Deliver[Selection, T]
    ) -> T:
        failures = 0
        while True:
            try:
                return await self._attempt(entries, retry, deliver)
            except _Redraw as redraw:
                await back_off(failures := failures + 1)
                for place, entry in enumerate(entries):
                    if isinstance(entry, PendingSelect) and entry in redraw.refused:
                        entries[place] = again = await self._pending(entry.request)
                        if isinstance(again, PendingSelect):
                            again.go_on_from(entry)
            except _OverQuota as over:
                await back_off(failures := failures + 1)
                await rationing.start_again(self._registry, entries, over.refused)

    async def _attempt(
        self, entries: list[PendingSelect | Problem], retry: Retry | None, deliver: Deliver[Selection, T]
    ) -> T:
        """A select that has an outcome from an earlier attempt keeps it."""
        origin = current_origin.get()
        origin.check_waiting()
        selects = [entry for entry in entries if isinstance(entry, PendingSelect)]
        sessions = {pending.session for pending in selects}
        if rationed := [pending for pending in selects if pending.session.quotas]:
            await rationing.read_unit_counts(self._store, rationed, of_all=len(selects) > 1)
        if len(selects) != 1 or _should_look_first(selects[0]):
            await self._committer.check(retry)
            await self._reuse_open([pending for pending in selects if pending.outcome is None])
        try:
            undecided = [pending for pending in selects if pending.outcome is None]
            await self._chooser.choose_all(undecided)
            # A unit may keep a decision though the quotas have no room for a new one.
            if rationed and (failed := [each for each in undecided if isinstance(each.outcome, Problem)]):
                await self._reuse_open(failed)
            job = _job(entries, selects, sessions, retry, deliver, origin)
            if job.drafts or any(each.reused and (retry or each.shared) for each in selects):
                return await self._committer.submit(job)
            await self._committer.check(retry)
            await self._registry.check_current(sessions)
            return deliver(_answers(entries))
        except Stale as stale:
            raise _Redraw.of_sessions({stale.session}, selects) from None
        except BaseException:
            _release(selects)
            raise

    async def _pending(self, request: SelectRequest) -> PendingSelect | Problem:
        try:
            session = await self._registry.named(request.session)
            if not _is_prepared(session, request):
                await session.engine.prepare(request.where, request.rules, _listed(request))
            if not _is_slow_to_narrow(session, request):
                return PendingSelect(session, request)
            pending = PendingSelect(session, request, narrows_later=True)
            await asyncio.to_thread(pending.narrow)
            return pending
        except SolverError as error:
            return Problem.from_solver(error)
        except Problem as problem:
            return problem

    async def _reuse_open(self, selects: list[PendingSelect]) -> None:
        by_session: defaultdict[LiveSession, list[PendingSelect]] = defaultdict(list)
        for pending in selects:
            if pending.request.unit is not None:
                by_session[pending.session].append(pending)
        now = self._clock()
        for session, group in by_session.items():
            units, since = (
                {str(pending.request.unit) for pending in group},
                now - session.definition.reach,
            )
            sticky = session.document.sticky is not None
            by_unit: defaultdict[str | None, list[Decision]] = defaultdict(list)
            for found in await self._store.read(
                partial(decisions.reusable, key=session.key, units=units, since=since, sticky=sticky)
            ):
                by_unit[found.unit].append(found)
            for pending in group:
                if pending.request.unit in by_unit:
                    await session.judge(partial(pending.reuse, by_unit[pending.request.unit], now))


def _job(
    entries: Sequence[PendingSelect | Problem],
    selects: list[PendingSelect],
    sessions: Collection[LiveSession],
    retry: Retry | None,
    deliver: Deliver[Selection, T],
    origin: Origin,
) -> Job[T]:
    """`selects` are the entries that are not refused yet, and `sessions` are theirs."""

    def apply(transaction: Transaction) -> T:
        _admit(selects, sessions, transaction)
        return deliver(_answers([_enter(entry, transaction) for entry in entries]))

    # A shared unit changes its earlier decision, which is not known in time to lock it alone.
    parts = None if any(pending.shared for pending in selects) else ()
    # A decision that nobody saw would be learned as ignored, so the job is dropped if its caller leaves.
    drafts = _drafts(selects)
    return Job(
        apply, sessions, checks_sessions=True, drafts=drafts, retry=retry, parts=parts, needed_by=origin
    )


def _may_stay_in_wave(session: LiveSession, request: SelectRequest) -> bool:
    if request.explain or session.document.seed is not None:
        return False
    if request.candidates is None and not (request.narrows or request.baseline):
        return True
    return _is_prepared(session, request) and not _is_slow_to_narrow(session, request)


def _is_prepared(session: LiveSession, request: SelectRequest) -> bool:
    where, rules = request.where, request.rules
    return not (where or rules) or session.engine.is_prepared(where, rules, _listed(request))


def _listed(request: SelectRequest) -> int | None:
    listed = request.only if request.candidates is None else request.candidates
    return None if listed is None else len(listed)


def _is_slow_to_narrow(session: LiveSession, request: SelectRequest) -> bool:
    for ids in (request.only, request.candidates, request.exclude, request.baseline):
        if ids and (len(ids) > IDS_ON_LOOP or not session.actions.knows_quickly(ids)):
            return True
    return False


def _should_look_first(pending: PendingSelect) -> bool:
    """Whether to look for an earlier answer before drawing. The commit looks in any case.

    Most selects have none, and looking costs about as much as a quick draw.
    """
    session, request = pending.session, pending.request
    return (
        not session.solves_quickly
        or session.document.seed is not None  # A draw in vain would change all later ones.
        or session.actions.has_helpers
        or request.resamples is not None
        or (request.unit is not None and session.units.has_returned(request.unit))
    )


def _release(selects: Iterable[PendingSelect]) -> None:
    for session, draft in _drafts(selects):
        session.release([draft])


def _drafts(selects: Iterable[PendingSelect]) -> list[tuple[LiveSession, Decision]]:
    return [
        (pending.session, pending.outcome)
        for pending in selects
        if isinstance(pending.outcome, Decision) and not pending.reused
    ]


def _admit(selects: list[PendingSelect], sessions: Collection[LiveSession], transaction: Transaction) -> None:
    """The one place where drafts are refused: under the sessions' locks, and before any is entered."""
    stale = set()
    for session in sessions:
        try:
            transaction.check(session)
        except Stale:
            stale.add(session)
    if stale:
        raise _Redraw.of_sessions(stale, selects)
    if refused := rationing.over_quota(selects, transaction):
        raise _OverQuota(refused)


def _enter(pending: PendingSelect | Problem, transaction: Transaction) -> PendingSelect | Problem:
    """Under the session's lock, a draft becomes a decision here, or gives way to its unit's open one."""
    if isinstance(pending, Problem) or not isinstance(pending.outcome, Decision):
        return pending
    session, unit = pending.session, pending.request.unit
    # A second tab or replica sees the decision that the first has just made.
    rivals = None if pending.reused or unit is None else transaction.open_for_unit(session, unit)
    if rivals and (earlier := pending.fitting(rivals, transaction.now)):
        pending = copy(pending)  # A rival made in this transaction is gone if that is rolled back.
        pending.take(earlier)
    assert isinstance(pending.outcome, Decision)
    if not pending.reused:
        transaction.add(session, pending.outcome)
    elif pending.shared and (stored := transaction.decision(pending.outcome.id)) and not stored.closed:
        transaction.touch(session, stored)
        stored.repeats += 1
    return pending


def _answers(entries: Sequence[PendingSelect | Problem]) -> list[Selection | Problem]:
    return [entry if isinstance(entry, Problem) else entry.answer() for entry in entries]
