"""Single requests that arrived together, for one session and from one caller."""

from asyncio import Future
from collections.abc import Awaitable, Callable, Iterable
from typing import Protocol, TypeVar

from combandit.service.runtime.committer import Declined
from combandit.service.runtime.idempotency import Retry
from combandit.service.runtime.live import Stale
from combandit.service.runtime.queues import Origin

Request = TypeVar("Request")


class Call(Protocol[Request]):
    """One request of a wave. Exactly one of its methods is called, once."""

    request: Request
    retry: Retry | None
    origin: Origin

    def answer(self, content: bytes) -> None: ...

    def refuse(self, error: Exception) -> None: ...

    def follow(self, work: Awaitable[bytes]) -> None:
        """Leave the wave, which need not wait for this work. Its result is the answer."""


async def settle(
    submitted: Iterable[tuple[Call[Request], Future[bytes]]],
    again: Callable[[Call[Request]], Awaitable[bytes]],
) -> None:
    """Answer each call as its commit ends. One that must be retried leaves the wave and runs `again`."""
    for call, outcome in submitted:
        try:
            content = await outcome
        except (Stale, Declined):
            call.follow(again(call))
        except Exception as error:
            call.refuse(error)
        else:
            call.answer(content)
