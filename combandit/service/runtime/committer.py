"""Group commit: all the jobs that arrive during one transaction share the next one."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from typing import Any, Generic

from combandit.service.domain.decision import Decision
from combandit.service.domain.problems import Problem
from combandit.service.runtime.idempotency import Replayed, Replays, Retry
from combandit.service.runtime.live import LiveSession, Stale
from combandit.service.runtime.queues import BACKGROUND, Origin, RoundRobin, abandoned
from combandit.service.runtime.transaction import Transaction
from combandit.service.store import replays
from combandit.service.store.decisions import unit_key
from combandit.service.store.interface import Connection, Rejected, Store, StoreError, T, TimedOut
from combandit.service.store.sessions import SessionPart

MOST_WAITING = 4_096
"""The most jobs of one session in the queue. Its further ones are refused."""
GROUP_SIZE = 512
"""The most decisions in one commit, which bounds how long it holds the event loop."""
MOST_PARTS = 256
"""A commit that needs more locks its sessions whole. By default, PostgreSQL has room for 6,400 locks."""


class Declined(Exception):
    """Raised by a job's `apply` before it changes anything. Its submitter may try again."""


@dataclass(slots=True)
class Job(Generic[T]):
    """A change to the store.

    `apply` may run in a thread. In a shared commit it must raise its Problem before it changes anything.
    It runs again when another job has failed the transaction, so it must change nothing but the transaction.
    """

    apply: Callable[[Transaction], T]
    sessions: Collection[LiveSession] = ()
    """Locked, and checked to be current, before `apply` runs."""
    decisions: Collection[str] = ()
    """The ids of the decisions that `apply` will read. The whole group's are fetched in one query."""
    drafts: Sequence[tuple[LiveSession, Decision]] = ()
    """New decisions, which their sessions count in memory until the commit ends.

    A job that has any is dropped if it is cancelled before its turn."""
    retry: Retry | None = None
    creates: LiveSession | None = None
    """The session that `apply` adds to the store, if it adds one."""
    alone: bool = False
    """Gets a transaction of its own, off the event loop, which any exception rolls back."""
    checks_sessions: bool = False
    """Whether `apply` itself checks that its `sessions` are current."""
    parts: Collection[SessionPart] | None = None
    """If given, `apply` needs only these locked, besides its `decisions` and the units of its `drafts`.

    Other replicas may then commit to its sessions at the same time. See `Transaction`.
    """
    needed_by: Origin = BACKGROUND
    """The job is dropped if this caller leaves before its turn."""
    context: Context = field(init=False, default_factory=copy_context)
    """`apply` runs in it, and so sees its own caller, though one task commits for all callers."""
    outcome: "asyncio.Future[T]" = field(init=False)


class Committer:
    def __init__(self, store: Store, clock: Callable[[], float]) -> None:
        self._store, self.clock = store, clock
        self._waiting = RoundRobin[Job[Any]]()
        self._draining: asyncio.Task[None] | None = None
        self.between_commits = asyncio.Lock()
        """While held, no commit is under way, so memory and the store can be compared."""
        self._probing: asyncio.Future[None] | None = None
        self._failing = False
        """Whether the last commit failed in the database."""
        self._previous: Transaction | None = None
        """The last commit, if the next one may go on from what it wrote without reading that again."""

    def submit(self, job: Job[T]) -> "asyncio.Future[T]":
        """Gives `apply`'s result once it is on disk; or raises Problem, Stale, Replayed or StoreError."""
        if self._store.never_waits and job.parts is not None and self._is_idle():
            return self._commit_at_once(job)
        session = next(iter(job.sessions)).key if job.sessions else ""
        if self._waiting.length_of(session) >= MOST_WAITING:
            raise Problem("overloaded", "too many writes are waiting for the database; retry shortly")
        return self._enqueue(job, session)

    def _is_idle(self) -> bool:
        return self._draining is None and not self.between_commits.locked()

    def _commit_at_once(self, job: Job[T]) -> "asyncio.Future[T]":
        """With no disk to wait for, sharing a commit would save less than its task costs."""
        job.outcome = asyncio.get_running_loop().create_future()
        for _ in self._commit([job]).__await__():
            pass  # Its only pause is the one that lets answers be sent first.
        return job.outcome

    def _enqueue(self, job: Job[T], session: str = "") -> "asyncio.Future[T]":
        loop = asyncio.get_running_loop()
        job.outcome = loop.create_future()
        self._waiting.append(session, job)
        if self._draining is None:
            self._draining = loop.create_task(self._drain())
        return job.outcome

    async def write(self, work: Callable[[Connection], T], parts: Collection[SessionPart] | None = None) -> T:
        """Commit brief work that touches no session in memory."""
        return await self.submit(Job(lambda transaction: work(transaction.db), parts=parts))

    async def check(self, retry: Retry | None) -> None:
        """Raise Replayed if the request was done before, to spare costly work. The commit checks again."""
        if retry is None:
            return
        try:
            await self._store.read(lambda db: Replays(db, [retry.key]).check(retry))
        except Replayed:
            await self.confirm()
            raise

    async def confirm(self) -> None:
        """Wait until all that has been read is durable. Call it before acknowledging a write from a read.

        PostgreSQL shows a commit that no synchronous standby has, if the wait for one was cut short.
        A standby receives commits in order, so confirming a later one confirms that one too.
        """
        if self._store.shared:
            await self.write(replays.probe, parts=())

    async def check_ready(self) -> None:
        """Raise StoreError unless the database answers and takes writes."""
        # A balancer sends nothing to a replica that is not ready, so the check itself must try a write.
        if not (self._store.shared or self._failing):
            await self._store.read(lambda db: db.query("SELECT 1 FROM migrations"))
            return
        # Checks that arrive together share one job, which a full queue does not refuse.
        if self._probing is None or self._probing.done():
            self._probing = self._enqueue(Job(lambda transaction: replays.probe(transaction.db), parts=()))
        await asyncio.shield(self._probing)

    async def finish(self) -> None:
        if self._draining is not None:
            await self._draining

    async def _drain(self) -> None:
        try:
            while self._waiting:
                async with self.between_commits:
                    if group := self._next_group():
                        await self._commit(group, _parts_of(group) if self._store.shared else None)
        finally:
            self._draining = None

    def _next_group(self) -> list[Job[Any]]:
        group: list[Job[Any]] = []
        size = 0
        while self._waiting and size < GROUP_SIZE:
            if group and (group[0].alone or self._waiting.peek().alone):
                break
            job = self._waiting.pop()
            if not (job.needed_by.has_left() or (job.drafts and job.outcome.cancelled())):
                group.append(job)
                size += len(job.decisions) + len(job.drafts) or 1
            else:
                _release_drafts([job])
                if not job.outcome.cancelled():
                    job.outcome.set_exception(abandoned())
        return group

    async def _commit(self, group: list[Job[Any]], parts: set[SessionPart] | None = None) -> None:
        # A lone caller mostly reports on the decision that it has just got. A job with `parts` changes
        # sessions and decisions only through its Transaction, which therefore knows them as they are stored.
        is_lone = len(group) == 1 and group[0].parts is not None and not self._store.shared
        transaction, previous, self._previous = None, self._previous if is_lone else None, None
        try:
            transaction, results = await self._store.write(
                lambda db: self._apply(db, group, parts, previous), brief=not group[0].alone
            )
            self._failing, self._previous = False, transaction if is_lone else None
        except Exception as error:
            if isinstance(error, StoreError):
                self._failing = True
            if parts is not None and _may_come_from_one_job(error):
                # Another replica may have used one of the idempotency keys. The whole lock waits for it.
                await self._commit(group)
                return
            if len(group) > 1 and _may_come_from_one_job(error):
                # All is rolled back. Bisection finds the job at fault, even if only the flush failed.
                half = len(group) // 2
                await self._commit(group[:half])
                await self._commit(group[half:])
                return
            if isinstance(error, TimedOut):
                group = [*group, *self._waiting.pop_all()]
            results = [_Raised(error)] * len(group)
        for job, result in zip(group, results, strict=True):
            if job.outcome.cancelled():
                continue
            if isinstance(result, _Raised):
                job.outcome.set_exception(result.error)
            else:
                job.outcome.set_result(result)
        # Let the answers be sent first. Memory is still updated before any new request is read.
        await asyncio.sleep(0)
        if transaction is not None:
            transaction.apply_to_memory()
        _release_drafts(group)

    def _apply(
        self,
        db: Connection,
        group: list[Job[Any]],
        parts: set[SessionPart] | None,
        previous: Transaction | None,
    ) -> tuple[Transaction, list[Any]]:
        keys: set[str] = set()
        ids: list[str] = []
        drafts: list[tuple[LiveSession, Decision]] = []
        retry_keys: list[str] = []
        for job in group:
            for session in job.sessions:
                keys.add(session.key)
            for key, _ in job.parts or ():
                keys.add(key)
            ids += job.decisions
            drafts += job.drafts
            if job.retry:
                retry_keys.append(job.retry.key)
        transaction = Transaction(db, keys, self.clock(), parts, previous)
        transaction.prefetch(ids, drafts)
        answers = Replays(db, retry_keys)
        results: list[Any] = []
        for job in group:
            try:
                if job.retry:
                    answers.check(job.retry)
                for session in () if job.checks_sessions else job.sessions:
                    transaction.check(session)
                results.append(job.context.run(job.apply, transaction))
                if job.retry:
                    about = [job.creates] if job.creates else job.sessions
                    answers.remember(job.retry, results[-1], {each.key for each in about}, transaction.now)
            except Replayed as replayed:
                results.append(_Raised(replayed))
            except (Problem, Stale, Declined) as refusal:
                if job.alone:
                    raise
                results.append(_Raised(refusal))
        answers.flush()
        transaction.flush()
        return transaction, results


def _parts_of(group: list[Job[Any]]) -> set[SessionPart] | None:
    """What the group must lock, or None if that is its sessions whole."""
    parts: set[SessionPart] = set()
    for job in group:
        if job.parts is None or not all(session.commits_concurrently for session in job.sessions):
            return None
        parts.update(job.parts)
        parts.update(
            (session.key, unit_key(session.key, draft.unit)) for session, draft in job.drafts if draft.unit
        )
    return parts if len(parts) <= MOST_PARTS else None


def _may_come_from_one_job(error: Exception) -> bool:
    """After other failures of the database no job is run again, since the commit may have succeeded."""
    return isinstance(error, Rejected) or not isinstance(error, StoreError)


def _release_drafts(group: list[Job[Any]]) -> None:
    held: dict[LiveSession, list[Decision]] = {}
    for job in group:
        for session, draft in job.drafts:
            held.setdefault(session, []).append(draft)
    for session, drafts in held.items():
        session.release(drafts)


@dataclass(slots=True)
class _Raised:
    error: Exception
