"""Where solves run: quick ones on the event loop, slow ones in threads, each queue bounded."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from time import perf_counter
from weakref import WeakValueDictionary

from combandit.service.domain.problems import Problem
from combandit.service.runtime import metrics
from combandit.service.runtime.engine import Placed, Question
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.threads import WorkerPool
from combandit.solvers.errors import OutOfTime, out_of_time

SESSION_THREADS = 64
"""A session uses one for each time limit that its requests have, up to `THREADS_PER_SESSION`."""
THREADS_PER_SESSION = 4
MOST_WAITING_PER_SESSION = 256
SHORTEST_SOLVE = 0.001


class Solving:
    def __init__(self) -> None:
        self._workers = WorkerPool("slow solves", SESSION_THREADS, 4_096)
        self._queues: dict[str, _SessionQueue] = {}

    async def solve(self, session: LiveSession, ask: Callable[[], Question]) -> Placed:
        """Answer the question that `ask` makes. Time spent waiting for a turn counts against its limit."""
        question = ask()
        started = perf_counter()
        placed = session.engine.quick(question)
        session.solves_quickly = placed is not None
        if placed is None:
            time_limit, queued = question.query.time_limit, session.id in self._queues
            async with self._turn(session.id, time_limit):
                # The choices made meanwhile must count, or the whole queue would get one action.
                question = ask() if queued and session.learner.deterministic else question
                left = max(time_limit - (perf_counter() - started), SHORTEST_SOLVE)
                hurried = question._replace(query=replace(question.query, time_limit=left))
                try:
                    placed = await self._workers.run(
                        lambda: session.engine.solve(hurried), session.id, droppable=True
                    )
                except OutOfTime:
                    # The solver knows only the time that was left, and the caller only the whole limit.
                    raise out_of_time(time_limit) from None
        metrics.solved(placed.answer, perf_counter() - started)
        return placed

    @asynccontextmanager
    async def _turn(self, session_id: str, time_limit: float) -> AsyncIterator[None]:
        queue = self._queues.setdefault(session_id, _SessionQueue())
        if queue.length >= MOST_WAITING_PER_SESSION:
            raise Problem(
                "overloaded", f"too many selects are waiting for session {session_id!r}; retry shortly"
            )
        queue.length += 1
        try:
            async with queue.turn(time_limit):
                yield
        finally:
            queue.length -= 1
            if not queue.length:
                del self._queues[session_id]

    def close(self) -> None:
        self._workers.close()


class _SessionQueue:
    """One session's slow solves.

    Those with the same time limit take turns, so the ones ahead of a request have earlier deadlines than its
    own. Those with different limits run side by side, so a long one holds up no short one.
    """

    def __init__(self) -> None:
        self.length = 0
        self._locks: WeakValueDictionary[float, asyncio.Lock] = WeakValueDictionary()
        self._threads = asyncio.Semaphore(THREADS_PER_SESSION)

    @asynccontextmanager
    async def turn(self, time_limit: float) -> AsyncIterator[None]:
        deadline = perf_counter() + time_limit
        lock = self._locks.setdefault(time_limit, asyncio.Lock())
        async with lock, AsyncExitStack() as held:
            # If no thread comes free in time, the solve goes ahead, since it is then the shortest possible.
            with suppress(TimeoutError):
                async with asyncio.timeout(deadline - perf_counter()):
                    await held.enter_async_context(self._threads)
            yield
