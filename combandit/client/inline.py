"""An event loop that, while it is idle, lets a blocking caller start a task on the caller's own thread.

Handing a call to the loop's thread and back costs half as much again as a select in memory. Such a select
never waits for a socket, a timer or a thread, so it can finish without the loop making a single pass.
"""

import asyncio
import selectors
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Coroutine
from contextvars import Context
from typing import Any, TypeVar

if sys.version_info >= (3, 13):
    from signal import getsignal as get_handler
    from signal import signal as set_handler
else:
    # Here `signal` may try to turn each handler into an enum, which would add a tenth to a call.
    from _signal import getsignal as get_handler  # type: ignore[import-not-found]
    from _signal import signal as set_handler

A = TypeVar("A")
T = TypeVar("T")


class _Selector(selectors.DefaultSelector):
    """The loop's thread holds `turn` at all times but while it sleeps."""

    def __init__(self, turn: threading.Lock) -> None:
        super().__init__()
        self._turn = turn

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout == 0:  # Callbacks are waiting, and they must run before a caller's.
            return super().select(0)
        self._turn.release()
        try:
            return super().select(timeout)
        finally:
            self._turn.acquire()


class InlineLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._turn.acquire()
        self._inline: deque[tuple[Context, Callable[..., object], tuple[Any, ...]]] | None = None
        self._main_thread = threading.main_thread().ident
        super().__init__(_Selector(self._turn))
        self.set_debug(False)  # Its checks would refuse the caller's thread.

    def call_soon(self, callback: Callable[..., object], *args: Any, context: Context | None = None) -> Any:  # type: ignore[override]
        # Tasks and futures give a context, and have no use for a handle. Other callers take the usual way.
        if self._inline is None or context is None:
            return super().call_soon(callback, *args, context=context)
        return self._inline.append((context, callback, args))

    def start_here(
        self, work: Callable[[A], Coroutine[Any, Any, T]], argument: A
    ) -> "asyncio.Task[T] | None":
        """Run a task until it ends or must wait. Gives None if this loop is busy or the thread has one."""
        if asyncio._get_running_loop():
            return None
        usual = get_handler(signal.SIGINT)
        if threading.get_ident() != self._main_thread or not callable(usual):
            return self._run_task(work, argument)
        # Raised in the task, Ctrl-C could leave a commit half applied. So it is held back until the end.
        interrupts: list[int] = []
        set_handler(signal.SIGINT, lambda number, _: interrupts.append(number))
        try:
            return self._run_task(work, argument)
        finally:
            set_handler(signal.SIGINT, usual)
            if interrupts:
                signal.raise_signal(signal.SIGINT)

    def _run_task(self, work: Callable[[A], Coroutine[Any, Any, T]], argument: A) -> "asyncio.Task[T] | None":
        if not self._turn.acquire(blocking=False):
            return None
        callbacks = self._inline = deque()
        asyncio._set_running_loop(self)  # Despite its name, asyncio exports this for event loops to call.
        try:
            task = asyncio.Task(work(argument), loop=self)
            while callbacks:
                context, callback, args = callbacks.popleft()
                context.run(callback, *args)
            return task
        finally:
            asyncio._set_running_loop(None)
            self._inline = None
            self._turn.release()
