"""How sessions share the process's queues, so that one session's backlog holds up no other."""

from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Generic, NamedTuple, TypeVar

from combandit.service.domain.problems import Problem

T = TypeVar("T")


class Origin(NamedTuple):
    """The request that some work is done for."""

    session: str = ""
    """Whose share of the queues it uses."""
    has_left: Callable[[], bool] = bool
    """Whether the caller has closed the connection."""

    def check_waiting(self) -> None:
        """Call this before work that is of no use unless its answer arrives."""
        if self.has_left():
            raise abandoned()


BACKGROUND = Origin()
current_origin: ContextVar[Origin] = ContextVar("origin", default=BACKGROUND)
"""Set for each HTTP request."""


def abandoned() -> Problem:
    return Problem("request_timeout", "the connection closed before the request's turn came")


class Shares:
    """Room that sessions share. A session gets more only while it holds less than is still free.

    So one session can take half, two a third each, and so on, and there is room left for the next.
    """

    def __init__(self, what: str, room: int) -> None:
        self._what, self._free = what, room
        self._held: dict[str, int] = {}

    def take(self, session: str, amount: int = 1) -> None:
        held = self._held.get(session, 0)
        if held + amount > self._free:
            whose = " for this session" if held else ""
            raise Problem("overloaded", f"too many {self._what} are under way{whose}; retry shortly")
        self._held[session] = held + amount
        self._free -= amount

    def held_by(self, session: str) -> int:
        return self._held.get(session, 0)

    def give_back(self, session: str, amount: int = 1) -> None:
        self._free += amount
        if left := self._held.pop(session) - amount:
            self._held[session] = left

    @contextmanager
    def holding(self, session: str) -> Iterator[None]:
        self.take(session)
        try:
            yield
        finally:
            self.give_back(session)


class RoundRobin(Generic[T]):
    """A queue in which sessions take turns. Each session's own entries keep their order."""

    def __init__(self) -> None:
        self._queues: OrderedDict[str, deque[T]] = OrderedDict()

    def __bool__(self) -> bool:
        return bool(self._queues)

    def __len__(self) -> int:
        return sum(map(len, self._queues.values()))

    def append(self, session: str, entry: T) -> None:
        if queue := self._queues.get(session):
            queue.append(entry)
        else:
            self._queues[session] = deque([entry])

    def length_of(self, session: str) -> int:
        return len(self._queues.get(session, ()))

    def pop_all(self) -> list[T]:
        entries = [entry for queue in self._queues.values() for entry in queue]
        self._queues.clear()
        return entries

    def peek(self) -> T:
        return next(iter(self._queues.values()))[0]

    def pop(self) -> T:
        session, queue = self._queues.popitem(last=False)
        entry = queue.popleft()
        if queue:
            self._queues[session] = queue
        return entry
