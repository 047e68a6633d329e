"""Threads for slow work, of which no session can occupy all."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import partial
from threading import Lock
from typing import Any, TypeVar

from combandit.service.priority import be_patient
from combandit.service.runtime.queues import BACKGROUND, Shares, current_origin

T = TypeVar("T")


@dataclass
class _Backlog:
    threads: int = 0
    waiting: deque[tuple[Future[Any], Callable[[], Any]]] = field(default_factory=deque)


class FairExecutor(ThreadPoolExecutor):
    """Runs a session's work on a few of its threads. The rest of that work waits behind the session's own.

    As the event loop's default executor, it makes every `asyncio.to_thread` fair.
    """

    def __init__(self, name: str, threads: int, threads_per_session: int) -> None:
        super().__init__(threads, name, be_patient)
        self._threads_per_session = threads_per_session
        self._backlogs: defaultdict[str, _Backlog] = defaultdict(_Backlog)
        self._backlogs_lock = Lock()

    def submit(self, work: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        """The work counts for the current request's session."""
        return self.submit_for(current_origin.get().session, partial(work, *args, **kwargs))

    def submit_for(self, session: str, work: Callable[[], T]) -> Future[T]:
        if session == BACKGROUND.session:
            return super().submit(work)
        future: Future[T] = Future()
        with self._backlogs_lock:
            backlog = self._backlogs[session]
            backlog.waiting.append((future, work))
            self._start_next(session, backlog)
        return future

    def _start_next(self, session: str, backlog: _Backlog) -> None:
        """Work joins the end of the executor's own queue, so sessions take turns."""
        while backlog.waiting and backlog.threads < self._threads_per_session:
            future, work = backlog.waiting.popleft()
            try:
                super().submit(self._run, session, future, work)
                backlog.threads += 1
            except RuntimeError:  # The executor has been shut down.
                future.cancel()
        if not backlog.threads:
            del self._backlogs[session]

    def _run(self, session: str, future: Future[T], work: Callable[[], T]) -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)
        with self._backlogs_lock:
            self._backlogs[session].threads -= 1
            self._start_next(session, self._backlogs[session])


class WorkerPool:
    """A few threads for one kind of slow work, so that it cannot crowd out another kind."""

    def __init__(self, what: str, threads: int, room: int) -> None:
        """`room` bounds the work that runs or waits. One session gets half of it, and half of the threads."""
        self._shares, self._threads = Shares(what, room), FairExecutor(what, threads, threads // 2)

    async def run(self, work: Callable[[], T], session: str | None = None, *, droppable: bool = False) -> T:
        """The session is by default the request's. `droppable` work is skipped if the caller has left."""
        origin, context = current_origin.get(), copy_context()
        session = origin.session if session is None else session

        def start() -> T:
            if droppable:
                origin.check_waiting()
            return context.run(work)

        with self._shares.holding(session):
            return await asyncio.wrap_future(self._threads.submit_for(session, start))

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)


async def in_thread_if(is_slow: bool, work: Callable[[], T]) -> T:
    """Handing quick work to a thread would take longer than doing it."""
    return await asyncio.to_thread(work) if is_slow else work()
