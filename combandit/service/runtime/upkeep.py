"""Background work: closing what is due, deleting old rows, and following other replicas."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from functools import partial

from combandit.service.runtime import idempotency
from combandit.service.runtime.bulk import BulkWriter
from combandit.service.runtime.closing import CLOSE_EVERY, Closer
from combandit.service.runtime.committer import Committer
from combandit.service.runtime.counting import COUNT_EVERY, VisitCounter
from combandit.service.runtime.eviction import EVICT_EVERY, Evictor
from combandit.service.runtime.heap import TRIM_EVERY, Heap
from combandit.service.runtime.registry import Registry
from combandit.service.store import purging, quotas, replays, transfer
from combandit.service.store.interface import Connection, Store, StoreError
from combandit.service.store.replays import Replay

FOLLOW_EVERY = 0.25
"""Seconds between looks at what other replicas have done."""
CHECKPOINT_EVERY = 1
PURGE_DELETED_EVERY = 1
PURGE_EVERY = 60
RESUME_EVERY = 1
ANSWERS_AT_ONCE = 50

Chore = Callable[[], Awaitable[None]]

log = logging.getLogger(__name__)


class Upkeep:
    def __init__(
        self,
        store: Store,
        committer: Committer,
        registry: Registry,
        retention: float,
        idle_memory: int,
        clock: Callable[[], float],
    ) -> None:
        """`idle_memory` is in MiB."""
        self._store, self._committer, self._registry = store, committer, registry
        self._retention, self._clock = retention, clock
        self.counter = VisitCounter(store, committer, registry)
        self.evictor = Evictor(registry, idle_memory * 2**20, clock)
        self._writer = BulkWriter(store, committer)
        self._closer = Closer(store, committer, registry, clock)

    @asynccontextmanager
    async def running(self, *follow: Chore, resume: Iterable[Chore] = ()) -> AsyncIterator[None]:
        """Do the chores in the background.

        Each of `follow` fetches something that other replicas change. Each of `resume` finishes work that
        was cut short.
        """
        chores = [
            *(every(RESUME_EVERY, each) for each in resume),
            every(CLOSE_EVERY, self.close_due),
            every(COUNT_EVERY, self.counter.count_all),
            every(CHECKPOINT_EVERY, self._registry.save_checkpoints),
            every(EVICT_EVERY, self.evictor.evict_idle),
            every(TRIM_EVERY, Heap().trim),
            every(PURGE_DELETED_EVERY, self.purge_deleted),
            every(PURGE_EVERY, self.purge_old),
            every(PURGE_EVERY, self.drop_abandoned),
        ]
        if self._store.shared:
            chores += [every(FOLLOW_EVERY, each) for each in (self._registry.follow_other_replicas, *follow)]
        tasks = [asyncio.create_task(chore) for chore in chores]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await self._registry.stop_watching()

    async def close_due(self) -> None:
        await self._closer.close_due()

    async def purge_deleted(self) -> None:
        for key in await self._store.read(purging.deleted_sessions):
            find = partial(replays.mentioning, session=key, limit=ANSWERS_AT_ONCE)
            while found := await self._store.read(find, brief=False):
                for replay in found:
                    await self._committer.write(partial(_remove_from_answer, key, replay))
                if len(found) < ANSWERS_AT_ONCE:
                    break
            await self._writer.repeat(partial(purging.purge_deleted, key=key))

    async def purge_old(self) -> None:
        now = self._clock()
        await self._writer.repeat(partial(purging.purge_replays, before=now - idempotency.KEPT_FOR))
        for key in await self._store.read(partial(quotas.sessions_with_expired_units, now=now), brief=False):
            await self._writer.repeat(partial(quotas.purge_units, key=key, now=now))
        before = now - self._retention
        for key in await self._store.read(
            partial(purging.sessions_with_old_rows, before=before), brief=False
        ):
            await self._writer.repeat(partial(purging.purge_log, key=key, before=before))

    async def drop_abandoned(self) -> None:
        """Throw away any session whose import was cut short by the death of a process."""
        for key, token, touched in await self._store.read(transfer.reservations):
            if touched < self._clock() - transfer.ABANDONED_AFTER:
                await self._committer.write(partial(transfer.abandon, key=key, token=token))


def _remove_from_answer(session: str, replay: Replay, db: Connection) -> None:
    replays.replace_answer(db, replay, idempotency.without_session(replay.answer, session))


async def every(seconds: float, chore: Chore) -> None:
    """Do a chore until cancelled. A failure is logged, and the chore tried again a little later."""
    while True:
        await asyncio.sleep(seconds)
        try:
            await chore()
        except Exception as error:
            # As Python exits, it stops all thread pools before it closes an embedded client.
            if isinstance(error, RuntimeError) and "cannot schedule new futures" in str(error):
                return
            details = {"chore": chore.__name__, "cause": error}
            log.error("a background chore failed", extra=details, exc_info=not isinstance(error, StoreError))
            await asyncio.sleep(0.5)
