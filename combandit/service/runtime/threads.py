"""Threads for slow work, of which no session can occupy all."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar
from weakref import WeakValueDictionary

from combandit.service.runtime.queues import Shares, current_origin

T = TypeVar("T")


class WorkerPool:
    """A few threads for one kind of slow work, so that it cannot crowd out another kind.

    A session runs on at most half of the threads, and its other work waits behind its own.
    """

    def __init__(self, what: str, threads: int, room: int) -> None:
        """`room` bounds the work that runs or waits."""
        self._shares, self._threads = Shares(what, room), ThreadPoolExecutor(threads, what)
        self._threads_per_session = threads // 2
        self._turns: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def run(self, work: Callable[[], T], session: str | None = None, *, droppable: bool = False) -> T:
        """The session is by default the request's. `droppable` work is skipped if the caller has left."""
        origin = current_origin.get()
        session = origin.session if session is None else session

        def start() -> T:
            if droppable:
                origin.check_waiting()
            return work()

        turns = self._turns.setdefault(session, asyncio.Semaphore(self._threads_per_session))
        with self._shares.holding(session):
            async with turns:
                loop = asyncio.get_running_loop()
                return await loop.run_in_executor(self._threads, copy_context().run, start)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
