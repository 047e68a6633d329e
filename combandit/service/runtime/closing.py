"""Close the decisions whose window has passed.

No session holds up another. One that must be loaded first, or whose rows fail, gets a task of its own.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from combandit.service.domain.ids import key_of
from combandit.service.domain.problems import Problem
from combandit.service.runtime.committer import Committer, Job
from combandit.service.runtime.live import LiveSession, Stale
from combandit.service.runtime.registry import Registry
from combandit.service.runtime.transaction import Transaction
from combandit.service.store import decisions, purging
from combandit.service.store.interface import Connection, Rejected, Store, StoreError

CLOSE_EVERY = 0.1
ROWS_AT_ONCE = 250
MOST_SET_ASIDE = 250
RETRY_AFTER = 60
"""Seconds until a session or a decision that failed is tried again."""

log = logging.getLogger(__name__)


def _close_decisions(session: LiveSession, ids: list[str], transaction: Transaction) -> None:
    skipped = []
    for decision_id in ids:
        decision = transaction.decision(decision_id)
        if decision is None or decision.closed:
            skipped.append(decision_id)
        else:
            transaction.change(session, decision, decision.rewards, close=True)
    # A request or another replica has closed these since they were found. Any that is still due is damaged.
    if skipped:
        decisions.postpone(transaction.db, skipped, transaction.now + RETRY_AFTER)


Tasks = dict[str, asyncio.Task[None]]


class Closer:
    def __init__(
        self, store: Store, committer: Committer, registry: Registry, clock: Callable[[], float]
    ) -> None:
        self._store, self._committer, self._registry, self._clock = store, committer, registry, clock
        self._failed: dict[str, float] = {}
        """The keys of the sessions that failed, and when to try each again."""

    async def close_due(self) -> None:
        aside: Tasks = {}
        try:
            while True:
                await self._sweep(aside)
                if not aside:
                    return
                await asyncio.wait(aside.values(), timeout=CLOSE_EVERY, return_when=asyncio.FIRST_COMPLETED)
                for key in [key for key, task in aside.items() if task.done()]:
                    aside.pop(key).result()
        finally:
            for task in aside.values():
                task.cancel()
            await asyncio.gather(*aside.values(), return_exceptions=True)

    async def _sweep(self, aside: Tasks) -> None:
        async def close_or_set_aside(key: str, ids: list[str]) -> None:
            try:
                if self._registry.holds(key):
                    await self._close(key, ids)
                    return
            except Exception as error:
                if _concerns_all_sessions(error):
                    raise
            aside[key] = asyncio.create_task(self._load_and_close(key, ids))

        now = self._clock()
        self._failed = {key: until for key, until in self._failed.items() if until > now}
        while len(aside) < MOST_SET_ASIDE:
            skipped = [*aside, *self._failed]
            # The query steps over the skipped sessions' rows, which may be many.
            find = partial(_find_by_session, now, skipped)
            if not (due := await self._store.read(find, brief=not skipped)):
                return
            await asyncio.gather(*(close_or_set_aside(key, ids) for key, ids in due.items()))

    async def _close(self, key: str, ids: list[str]) -> None:
        session = await self._registry.keyed(key)
        if session is None:
            await self._committer.write(partial(purging.delete_orphans, ids=ids))
            return
        with suppress(Stale):  # The next sweep finds these decisions again.
            await self._committer.submit(
                Job(partial(_close_decisions, session, ids), [session], ids, parts=())
            )

    async def _load_and_close(self, key: str, ids: list[str]) -> None:
        try:
            await self._registry.keyed(key)
            await self._close_all_but_damaged(key, ids)
        except Exception as error:
            if _concerns_all_sessions(error):
                raise
            self._failed[key] = self._clock() + RETRY_AFTER
            log.exception("a session's windows cannot be closed", extra={"session_key": key})

    async def _close_all_but_damaged(self, key: str, ids: list[str]) -> None:
        """Find the decisions that cannot be closed by bisection, and postpone only those."""
        try:
            await self._close(key, ids)
        except Exception as error:
            if _concerns_all_sessions(error):
                raise
            if half := len(ids) // 2:
                await self._close_all_but_damaged(key, ids[:half])
                await self._close_all_but_damaged(key, ids[half:])
                return
            # The error's own text may quote the unit and the context.
            log.error(
                "a decision cannot be closed", extra={"decision": ids[0], "cause": type(error).__name__}
            )
            await self._committer.write(
                partial(decisions.postpone, ids=ids, until=self._clock() + RETRY_AFTER)
            )


def _find_by_session(now: float, skipped: list[str], db: Connection) -> dict[str, list[str]]:
    by_session = defaultdict(list)
    for each in decisions.due(db, now, ROWS_AT_ONCE, skipped):
        by_session[key_of(each)].append(each)
    return by_session


def _concerns_all_sessions(error: Exception) -> bool:
    if isinstance(error, Problem):
        return error.code == "overloaded"
    return isinstance(error, StoreError) and not isinstance(error, Rejected)
