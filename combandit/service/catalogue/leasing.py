"""A large change holds a lease on its session's next revision, and other replicas' changes wait for it.

So small changes cannot overtake it again and again. It can also write that revision's rows in many short
commits. Nobody reads them until one small commit raises the session's revision.
"""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Self

from combandit.service.domain.problems import Problem
from combandit.service.runtime.bulk import BulkWriter
from combandit.service.runtime.committer import Committer, Declined
from combandit.service.store import documents, leases, revisions, sessions
from combandit.service.store.interface import Connection, Store, StoreError, T
from combandit.service.store.leases import Holder

LAPSES_AFTER = 5
"""Seconds without a renewal, after which the holder counts as dead. A live one then redoes its change."""
RENEW_EVERY = 1
LOOK_EVERY = 0.02
PARTS_DELETED_AT_ONCE = 32


class NotOurTurn(Declined):
    """Another process holds the lease, or the session is gone."""


class Lease:
    """Not held until `take`. On the way out it is given back, with the rows that no revision needs."""

    def __init__(self, store: Store, committer: Committer) -> None:
        self._store, self._writer = store, BulkWriter(store, committer)
        self._key, self._token = "", ""
        self._renewing: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._renewing is None:
            return
        self._renewing.cancel()
        # After a failure the lease lapses, and its next holder clears up.
        with suppress(NotOurTurn, StoreError, Problem):
            if error is None:
                await self._clear_up()
                await self.write(self._end)

    def check(self, db: Connection, key: str) -> None:
        """Raise if another holds the lease, or ours is lost. Call it under the session's lock."""
        holder = leases.holder(db, key)
        if (holder.token if holder else "") != self._token:
            raise NotOurTurn

    async def wait_for_others(self, key: str) -> None:
        """Wait until no other process holds the lease. Take it from a dead one, to delete its rows."""
        if (dead := await self._dead_holder(key)) or self._token:
            await self.take(key, dead)

    async def take(self, key: str, dead: Holder | None = None) -> None:
        """Wait for the lease, and delete what earlier holders left. A holder known to be `dead` loses it."""
        self._key, self._token = key, self._token or secrets.token_hex(8)
        while not await self._commit(partial(self._claim, dead)):
            dead = await self._dead_holder(key)
        if self._renewing is None or self._renewing.done():
            self._renewing = asyncio.create_task(self._keep_renewing())
        await self._clear_up()

    async def write(self, work: Callable[[Connection], T]) -> T:
        def renew_and_work(db: Connection) -> T:
            if not leases.renew(db, self._key, self._token):
                raise NotOurTurn
            return work(db)

        return await self._commit(renew_and_work)

    async def _commit(self, work: Callable[[Connection], T]) -> T:
        """This lock keeps out changes and deletions, but not other replicas' selects."""
        return await self._writer.write(work, [(self._key, "lease")])

    def _claim(self, dead: Holder | None, db: Connection) -> bool:
        if not sessions.states(db, [self._key]):
            raise NotOurTurn
        holder = leases.holder(db, self._key)
        if is_free := holder is None or holder == dead or holder.token == self._token:
            leases.grant(db, self._key, self._token)
        return is_free

    def _end(self, db: Connection) -> None:
        leases.end(db, self._key)
        db.empty_cache()

    async def _dead_holder(self, key: str) -> Holder | None:
        """Wait until the lease is free or ours, or else give the holder that has stopped renewing it.

        A store that is not shared has no other process, so any other holder there is dead.
        """
        seen, since = None, 0.0
        while (holder := await self._store.read(partial(leases.holder, key=key))) is not None:
            if holder.token == self._token:
                break
            if holder != seen:
                seen, since = holder, monotonic()
            if not self._store.shared or monotonic() > since + LAPSES_AFTER:
                return holder
            await asyncio.sleep(LOOK_EVERY)
        return None

    async def _keep_renewing(self) -> None:
        with suppress(NotOurTurn, StoreError, Problem):
            while True:
                await asyncio.sleep(RENEW_EVERY)
                await self.write(lambda _: None)

    async def _clear_up(self) -> None:
        """Delete the pages that were replaced, and all that was written for a revision that never came."""
        parts = await self._store.read(partial(documents.with_unused_rows, key=self._key), brief=False)
        for start in range(0, len(parts), PARTS_DELETED_AT_ONCE):
            some = parts[start : start + PARTS_DELETED_AT_ONCE]
            await self.write(partial(documents.delete_unused, key=self._key, parts=some))
        while await self.write(partial(revisions.delete_unused_patches, key=self._key)):
            pass
