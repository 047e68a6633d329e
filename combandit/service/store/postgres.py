"""The shared store: PostgreSQL, served by any number of processes."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from time import monotonic

from combandit.service.store.interface import LONGEST_WAIT, Connection, Read, Store, T, TimedOut
from combandit.service.store.postgres_connection import PostgresConnection, connection_string
from combandit.service.store.postgres_pool import COOL_DOWN, Pool

READERS = 4
SLOW_READERS = 2
"""Slow reads get no more of the readers, so that the brief reads of selects never wait behind them."""


class PostgresStore(Store):
    shared = True

    def __init__(self, url: str) -> None:
        self._pool = Pool(connection_string(url), lambda: self.on_new_server())
        self._readers = asyncio.Semaphore(READERS)
        self._slow_readers = asyncio.Semaphore(SLOW_READERS)
        self._write_timed_out = self._slow_write_ended = -COOL_DOWN

    async def write(self, work: Callable[[Connection], T], *, brief: bool = True) -> T:
        now = monotonic()
        self._pool.check_available(now)
        if self._pool.unconfirmed_commit is not None:
            raise TimedOut("an earlier commit is still unconfirmed; is a synchronous standby away?")
        if now < self._write_timed_out + COOL_DOWN:
            raise TimedOut("the write before this one has just timed out")
        # Writes take turns, so this one's callers have waited for as long as the last one took.
        late = now < self._slow_write_ended + COOL_DOWN
        try:
            return await self._pool.run(
                lambda connection: connection.transact(work, brief), brief=brief, late=late
            )
        except TimedOut:
            if monotonic() - now > 1:
                self._write_timed_out = monotonic()
            raise
        finally:
            if monotonic() - now > LONGEST_WAIT / 2:
                self._slow_write_ended = monotonic()

    async def read(self, work: Callable[[Connection], T], *, brief: bool = True) -> T:
        queued = monotonic()
        async with nullcontext() if brief else self._slow_readers, self._readers:
            self._pool.check_available(queued)
            return await self._pool.run(work, brief=brief)

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[Read]:
        self._pool.check_available(monotonic())
        connection, _ = await self._pool.borrow(PostgresConnection.begin_snapshot, brief=True)
        held = True

        async def read(work: Callable[[Connection], T]) -> T:
            nonlocal held
            held = False  # If the work fails, the pool takes the connection back.
            result = await self._pool.run_on(connection, work, brief=False)
            held = True
            return result

        try:
            yield read
        finally:
            if held:
                self._pool.discard(connection)

    def close(self) -> None:
        self._pool.close()
