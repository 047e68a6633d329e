"""Connections to PostgreSQL, and the rule for how long to wait on one.

A frozen server still acknowledges TCP packets and enforces none of its own timeouts, so the clock runs here.
A statement gets three seconds. It gets more only while a second connection shows the server working on it.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import monotonic
from typing import Any, Literal

from combandit.service.priority import be_patient
from combandit.service.store.interface import LONGEST_WAIT, StoreError, T, TimedOut
from combandit.service.store.postgres_connection import Disconnected, PostgresConnection

MOST_THREADS = 64
COOL_DOWN = 0.25
"""Seconds after a timeout in which calls fail at once, so that no request waits for two in a row."""

Work = Callable[[PostgresConnection], T]
Activity = Literal["working", "blocked", "idle", "gone"]

_ACTIVITY = """
    SELECT CASE WHEN state <> 'active' OR wait_event_type = 'Client' THEN 'idle'
                WHEN wait_event_type = 'Lock' AND wait_event <> 'advisory' THEN 'blocked'
                ELSE 'working' END
    FROM pg_stat_activity WHERE pid = ?"""


class Pool:
    """Used on the event loop only. It opens as many connections as there are calls at once."""

    def __init__(self, settings: str, on_new_server: Callable[[], None]) -> None:
        self._settings, self._on_new_server = settings, on_new_server
        self._threads = ThreadPoolExecutor(MOST_THREADS, "postgres", be_patient)
        self._idle: list[PostgresConnection] = []
        self._open: set[PostgresConnection] = set()
        self._server: object = None
        self._closed = False
        self._connecting: asyncio.Task[None] | None = None
        self._connect_deadline = 0.0
        self._freed: asyncio.Future[None] | None = None
        """Ends when a connection next becomes idle."""
        self._failure, self._failed_until = "", 0.0
        self.unconfirmed_commit: asyncio.Task[None] | None = None
        """Waits for a commit whose caller has given up, as when a synchronous standby is away."""

    def check_available(self, since: float) -> None:
        """Fail a call that was already queued when the database was found to be gone."""
        if since < self._failed_until:
            raise TimedOut(self._failure)

    async def run(self, work: Work[T], *, brief: bool, late: bool = False) -> T:
        """Work is `late` if its callers have waited long already. It then gets half the usual wait."""
        connection, result = await self.borrow(work, brief=brief, late=late)
        self._give_back(connection)
        return result

    async def borrow(self, work: Work[T], *, brief: bool, late: bool = False) -> tuple[PostgresConnection, T]:
        """Run work on a connection that is then the caller's. One that broke while idle is replaced."""
        may_retry = True
        while True:
            connection = await self._take()
            answered = connection.answered
            try:
                return connection, await self.run_on(connection, work, brief=brief, late=late)
            except Disconnected:
                self._close_idle()
                if not may_retry or connection.answered > answered:
                    raise
                may_retry = False

    async def run_on(
        self, connection: PostgresConnection, work: Work[T], *, brief: bool, late: bool = False
    ) -> T:
        """If this raises, the pool has taken the connection back."""
        running = asyncio.get_running_loop().run_in_executor(self._threads, work, connection)
        try:
            await self._wait(connection, running, brief, late)
            return running.result()
        except BaseException as error:
            if running.done():
                self._give_back(connection)
                raise
            running.add_done_callback(lambda _: self._give_back_after(connection, running))
            if isinstance(error, TimedOut) and connection.committing and connection.usable:
                # The server keeps such a process even if we hang up, so each new try would use up another.
                self.unconfirmed_commit = asyncio.create_task(self._await_commit(connection, running))
            else:
                connection.interrupt()
            raise

    async def _wait(
        self, connection: PostgresConnection, running: asyncio.Future[T], brief: bool, late: bool
    ) -> None:
        """Return once the work has ended, or raise TimedOut."""
        half = pause = LONGEST_WAIT / 2
        started = monotonic()
        while not await _ends_within(running, pause):
            since = connection.waiting_since
            if (pause := half if since is None else since + half - monotonic()) > 0:
                continue
            # After a wait for a lock, a full wait for the commit would keep the caller for twice the limit.
            if connection.committing and (late or (brief and since is not None and since > started + half)):
                raise _slow_commit(half)
            if late and brief:
                raise TimedOut(f"a statement took over {half} s, after a long wait for an earlier one")
            asking = asyncio.create_task(self._activity(connection))
            if await _ends_within(running, half) or connection.waiting_since != since:
                late = late or (asking.done() and asking.result() == "blocked")
                continue
            activity = asking.result() if asking.done() else "gone"
            if activity == "gone":
                connection.interrupt()
                self._close_idle()
                raise self._fail(f"the database did not answer within {LONGEST_WAIT} s", COOL_DOWN)
            if connection.committing:
                raise _slow_commit(LONGEST_WAIT)
            # Long work may look idle to the server while a large row is on the wire.
            if activity == "blocked" or (activity == "idle" and brief):
                raise TimedOut(f"a statement was {activity} for {LONGEST_WAIT} s")

    async def _activity(self, watched: PostgresConnection) -> Activity:
        """What the server says that it is doing for this connection."""

        def ask(connection: PostgresConnection) -> Activity:
            rows = connection.query(_ACTIVITY, (watched.backend,))
            return rows[0][0] if rows and connection.server == watched.server else "gone"

        # This ends before `_wait` could ask about the question itself.
        with suppress(StoreError, TimeoutError):
            async with asyncio.timeout(LONGEST_WAIT / 2 - 0.05):
                return await self.run(ask, brief=True)
        return "gone"

    async def _await_commit(self, connection: PostgresConnection, running: asyncio.Future[T]) -> None:
        try:
            while not await _ends_within(running, 1):
                if await self._activity(connection) != "working":
                    connection.interrupt()
        finally:
            self.unconfirmed_commit = None

    async def _take(self) -> PostgresConnection:
        while not self._idle:
            if self._connecting is None:
                self._connect_deadline = monotonic() + LONGEST_WAIT
                self._connecting = asyncio.create_task(self._connect())
                self._connecting.add_done_callback(_ignore_outcome)
            # The attempt goes on without its callers, since it may have more hosts to try.
            attempt, freed = self._connecting, self._freed
            if freed is None or freed.done():
                freed = self._freed = asyncio.get_running_loop().create_future()
            # No request waits for the very first connection, so it may try every host for its full timeout.
            seconds = None if self._server is None else max(self._connect_deadline - monotonic(), 0)
            await asyncio.wait([attempt, freed], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            if attempt.done():
                attempt.result()
            elif not freed.done():
                raise TimedOut(f"the database took no connection within {LONGEST_WAIT} s")
        return self._idle.pop()

    async def _connect(self) -> None:
        """Add an idle connection."""
        started = monotonic()
        try:
            loop = asyncio.get_running_loop()
            connection = await loop.run_in_executor(self._threads, PostgresConnection, self._settings)
            self._open.add(connection)
            await self._set_up(connection)
        except StoreError as error:
            # A quick refusal needs no cool-down, so the first call after a restart succeeds.
            raise self._fail(str(error), COOL_DOWN if monotonic() - started > 1 else 0) from None
        finally:
            self._connecting = None
        # Otherwise each new connection would first wait for a former primary that is frozen.
        self._settings = connection.host_first(self._settings)
        if connection.server != self._server:
            self._close_idle()
            self._server = connection.server
            self._on_new_server()
        self._failed_until = min(self._failed_until, started)
        self._give_back(connection)

    async def _set_up(self, connection: PostgresConnection) -> None:
        loop = asyncio.get_running_loop()
        timer = loop.call_later(LONGEST_WAIT, connection.interrupt)
        try:
            await loop.run_in_executor(self._threads, connection.set_up)
        except StoreError:
            self.discard(connection)
            raise
        finally:
            timer.cancel()

    def _fail(self, cause: str, cool_down: float) -> TimedOut:
        self._failure, self._failed_until = cause, monotonic() + cool_down
        return TimedOut(cause)

    def _give_back(self, connection: PostgresConnection) -> None:
        if connection.reusable and connection.server == self._server and not self._closed:
            self._idle.append(connection)
            if self._freed is not None and not self._freed.done():
                self._freed.set_result(None)
        else:
            self.discard(connection)

    def _give_back_after(self, connection: PostgresConnection, running: asyncio.Future[T]) -> None:
        _ignore_outcome(running)
        self._give_back(connection)

    def discard(self, connection: PostgresConnection) -> None:
        self._open.discard(connection)
        connection.close()

    def _close_idle(self) -> None:
        while self._idle:
            self.discard(self._idle.pop())

    def close(self) -> None:
        self._closed = True
        self._close_idle()
        for task in (self._connecting, self.unconfirmed_commit):
            if task is not None:
                task.cancel()
        for connection in self._open:
            connection.interrupt()
        self._threads.shutdown()
        while self._open:
            self._open.pop().close()


def _slow_commit(seconds: float) -> TimedOut:
    return TimedOut(f"a commit took over {seconds} s; is a synchronous standby away?")


async def _ends_within(future: asyncio.Future[Any], seconds: float) -> bool:
    await asyncio.wait([future], timeout=max(seconds, 0))
    return future.done()


def _ignore_outcome(future: asyncio.Future[Any]) -> None:
    """Keeps asyncio from logging a failure that nobody waits for any more."""
    if not future.cancelled():
        future.exception()
