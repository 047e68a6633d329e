"""Turns changes into revisions. Those of one session take turns, and small ones share a commit."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, NamedTuple

from combandit.service.catalogue import building, history
from combandit.service.catalogue.differences import difference
from combandit.service.catalogue.etags import check_tag, etag
from combandit.service.catalogue.history import History
from combandit.service.catalogue.leasing import Lease, NotOurTurn
from combandit.service.domain.problems import Problem
from combandit.service.domain.session import SessionDocument
from combandit.service.domain.state import SessionState
from combandit.service.messages.revisions import Revision
from combandit.service.runtime.bulk import fits_one_commit, in_portions
from combandit.service.runtime.committer import Committer, Declined, Job
from combandit.service.runtime.idempotency import Retry
from combandit.service.runtime.live import LiveSession, Stale
from combandit.service.runtime.queues import Origin, abandoned, current_origin
from combandit.service.runtime.registry import Registry, back_off
from combandit.service.runtime.revision import SessionRevision
from combandit.service.runtime.threads import WorkerPool
from combandit.service.runtime.transaction import Transaction
from combandit.service.store import documents, revisions
from combandit.service.store.interface import Store, T
from combandit.service.store.tables import TABLES

MOST_WAITING = 256
"""The most changes that wait for one session. Further ones are refused."""
MOST_MERGED = 16
"""The most changes in one commit."""
MERGING_TIME = 0.05
"""Seconds after which the changes that are ready are committed, and the others wait for the next commit."""


class Draft(NamedTuple):
    """A change that has been checked and built, but not yet committed."""

    old: SessionRevision
    new: SessionRevision
    """The same as `old` if the change leaves the document as it is. It then makes no revision."""
    revision: Revision
    patch: list[str]
    parts: documents.Parts

    def save(self, transaction: Transaction, session: LiveSession) -> SessionState:
        state = transaction.update(session).state
        if self.new is not self.old:
            state.revision = self.new.revision
            documents.save(transaction.db, state.key, state.revision, self.parts)
            history.add_change(transaction.db, self.old, self.revision, self.patch)
        return state


@dataclass(eq=False)
class Change(Generic[T]):
    edit: Callable[[SessionDocument], SessionDocument]
    """Gives the next document. It runs in a thread, and again if another replica's change comes first."""
    answer: Callable[[Draft, SessionState], T]
    retry: Retry | None
    if_match: str | None
    is_small: bool = False
    """Whether it changes only a few items, and so may share a commit."""
    restores: int | None = None
    """The revision whose document `edit` is given in place of the latest."""
    dry_run: bool = False
    origin: Origin = field(init=False, default_factory=current_origin.get)
    context: Context = field(init=False, default_factory=copy_context)
    """The caller's context, which names the revision's author."""
    outcome: "asyncio.Future[T]" = field(init=False, default_factory=asyncio.Future)
    saved_in: Transaction | None = field(init=False, default=None)

    def is_awaited(self) -> bool:
        """Whether it still lacks an outcome. If its caller has left, this refuses it."""
        if self.origin.has_left():
            _settle(self, abandoned())
        return not self.outcome.done()


class Reviser:
    def __init__(
        self,
        store: Store,
        committer: Committer,
        registry: Registry,
        history: History,
        workers: WorkerPool,
        clock: Callable[[], float],
    ) -> None:
        self._committer, self._registry, self._history = committer, registry, history
        self._store, self._workers, self._clock = store, workers, clock
        self._waiting: dict[str, deque[Change[Any]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def revise(self, session_id: str, change: Change[T]) -> T:
        """If the caller leaves before the change's turn, it is dropped."""
        await self._committer.check(change.retry)
        # The queue's task has its first caller's rights, so each caller's access is checked here.
        await self._registry.named(session_id)
        waiting = self._waiting.get(session_id)
        if waiting is None:
            waiting = self._waiting[session_id] = deque()
            self._tasks.add(task := asyncio.create_task(self._work_through(session_id, waiting)))
            task.add_done_callback(self._tasks.discard)
        if len(waiting) >= MOST_WAITING:
            raise Problem(
                "overloaded", f"too many changes are waiting for session {session_id!r}; retry shortly"
            )
        waiting.append(change)
        return await change.outcome

    async def finish(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks)

    async def _work_through(self, session_id: str, waiting: deque[Change[Any]]) -> None:
        try:
            while waiting:
                async with Lease(self._store, self._committer) as lease:
                    await self._settle_first(session_id, waiting, lease)
                while waiting and waiting[0].outcome.done():
                    waiting.popleft()
        finally:
            del self._waiting[session_id]
            for change in waiting:
                change.outcome.cancel()

    async def _settle_first(self, session_id: str, waiting: deque[Change[Any]], lease: Lease) -> None:
        """A change that takes long to draft would lose every race, so it takes the lease after its first."""
        first, failures = waiting[0], 0
        while first.is_awaited():
            try:
                await back_off(failures)
                if failures and not first.dry_run:
                    session, _ = await self._registry.current(session_id)
                    await (lease.wait_for_others if first.is_small else lease.take)(session.key)
                await self._attempt(session_id, waiting, lease)
            except (Stale, NotOurTurn):
                pass
            except Exception as error:
                _settle(first, error)
            failures += 1

    async def _attempt(self, session_id: str, waiting: deque[Change[Any]], lease: Lease) -> None:
        """Each change is drafted on the one before, and the first on the copy in memory.

        Under the session's lock, the commit checks that the copy is still current. If not, all starts again.
        """
        session = await self._registry.named(session_id)
        number, state = await self._history.latest(session)
        first, started = waiting[0], asyncio.get_running_loop().time()
        drafts = {first: await self._draft(first, session, session, number)}
        if first.dry_run:
            return _settle(first, first.answer(drafts[first], state))
        if not (first.is_small or fits_one_commit([*drafts[first].parts.values(), *drafts[first].patch])):
            drafts[first] = await self._staged(drafts[first], session, lease)
        for change in list(waiting)[1:MOST_MERGED] if first.is_small else ():
            if not change.is_small or asyncio.get_running_loop().time() > started + MERGING_TIME:
                break
            if change.is_awaited():
                last = next(reversed(drafts.values()))
                try:
                    number = last.revision.number - (last.new is last.old)
                    drafts[change] = await self._draft(change, session, last.new, number)
                except Exception:
                    break  # A refusal stands only if the changes before it do. It is tried again after them.
        return await self._commit(session, drafts, lease)

    async def _draft(
        self, change: Change[Any], session: LiveSession, old: SessionRevision, last: int
    ) -> Draft:
        """`last` is the number of the `old` revision in the session's history."""
        try:
            check_tag(etag(old), change.if_match)
        except Problem:
            await self._committer.check(change.retry)  # Its first attempt may have just changed the tag.
            raise
        restores = change.restores
        start = old.document if restores is None else await self._history.document_at(session, restores)

        def build() -> Draft:
            document, now = change.edit(start), self._clock()
            new = building.next_revision(old, document, last + 1, now, restoring=restores is not None)
            found = difference(old.document, new.document)
            revision = history.revision_of(new, found, restores)
            if not (found.change_count or restores):
                return Draft(old, old, revision, [], {})
            return Draft(old, new, revision, found.patch, documents.parts_of(new.definition, old.definition))

        return await self._workers.run(partial(change.context.run, build), session.id)

    async def _staged(self, draft: Draft, session: LiveSession, lease: Lease) -> Draft:
        """Write its pages and its patch ahead, and give what is left for the commit."""
        await lease.take(session.key)
        await self._registry.check_current([session])
        for table, rows in (
            (TABLES["document_parts"], documents.page_rows(draft.parts, draft.new.revision)),
            (TABLES["revision_patches"], revisions.patch_rows(draft.revision.number, draft.patch)),
        ):
            for portion in in_portions(rows):
                await lease.write(partial(table.insert, session=session.key, rows=portion))
        return draft._replace(parts=documents.without_pages(draft.parts), patch=[])

    async def _commit(self, session: LiveSession, drafts: dict[Change[Any], Draft], lease: Lease) -> None:
        def save(change: Change[T], before: Change[Any] | None, transaction: Transaction) -> T:
            if before is None:
                transaction.check(session)
                lease.check(transaction.db, session.key)
            elif before.saved_in is not transaction:
                raise Declined
            change.saved_in = transaction
            return change.answer(drafts[change], drafts[change].save(transaction, session))

        async def submit(change: Change[T], before: Change[Any] | None) -> T:
            work, alone = partial(save, change, before), not change.is_small
            job = Job(work, [session], retry=change.retry, alone=alone, checks_sessions=True)
            job.context = change.context
            return await self._committer.submit(job)

        results = await asyncio.gather(*map(submit, drafts, [None, *drafts]), return_exceptions=True)
        outcomes = list(zip(drafts, results, strict=True))
        saved = [drafts[change].new for change, result in outcomes if not isinstance(result, BaseException)]
        try:
            if saved:
                await self._registry.adopt(saved[-1])
        finally:
            for change, result in outcomes:
                if not isinstance(result, Stale | Declined):
                    _settle(change, result)


def _settle(change: Change[T], result: T | BaseException) -> None:
    if change.outcome.done():
        return
    if isinstance(result, BaseException):
        change.outcome.set_exception(result)
    else:
        change.outcome.set_result(result)
