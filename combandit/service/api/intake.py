"""Bounds on what is taken in: one body's size, and how much is being worked on at once."""

import asyncio
from time import monotonic
from typing import Self

from starlette.types import Receive

from combandit.service.api.access import Headers
from combandit.service.api.routing import GIB, MIB, Terms
from combandit.service.domain.problems import Problem

MOST_REQUESTS = 4_096
MOST_BYTES = 128 * MIB
SMALL_BODY = 16_384
"""A body of up to this many bytes is taken even while large ones fill `MOST_BYTES`."""
FIRST_BYTE_SECONDS = 30
BODY_SECONDS = 120


class Intake:
    def __init__(self) -> None:
        self.requests = 0
        self.bytes = 0

    def admit(self, terms: Terms, headers: Headers) -> "Admission":
        if self.requests >= MOST_REQUESTS and not terms.public:
            raise Problem("overloaded", "too many requests are under way; retry shortly")
        return Admission(self, terms.body_limit, int(headers.get(b"content-length", 0)))


class Admission:
    """One request's share of the intake, given back on the way out."""

    __slots__ = ("_announced", "_intake", "_limit", "_size")

    def __init__(self, intake: Intake, limit: int, announced: int) -> None:
        self._intake, self._limit, self._announced = intake, limit, announced
        self._size = 0

    def __enter__(self) -> Self:
        self._intake.requests += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._intake.requests -= 1
        self._intake.bytes -= self._size

    async def read(self, receive: Receive) -> bytes:
        check_size(self._announced, self._limit)
        part, more = await next_part(receive, FIRST_BYTE_SECONDS)
        parts = [self.take(part)]
        deadline = monotonic() + BODY_SECONDS
        while more:
            part, more = await next_part(receive, deadline - monotonic())
            parts.append(self.take(part))
        return b"".join(parts)

    def take(self, part: bytes) -> bytes:
        self._size += len(part)
        self._intake.bytes += len(part)
        if self._size > SMALL_BODY:
            check_size(self._size, self._limit)
            if self._intake.bytes > MOST_BYTES:
                raise Problem("overloaded", "too many large requests are under way; retry shortly")
        return part


async def next_part(receive: Receive, seconds: float) -> tuple[bytes, bool]:
    """The next bytes of a request's body, and whether more follow."""
    try:
        async with asyncio.timeout(seconds):
            message = await receive()
    except TimeoutError:
        raise Problem("request_timeout", "the body did not arrive in time") from None
    if message["type"] == "http.disconnect":
        raise Problem("invalid_request", "the connection closed before the body ended")
    return message.get("body", b""), message.get("more_body", False)


def check_size(size: int, limit: int) -> None:
    if size > limit:
        most = f"{limit // GIB} GiB" if limit >= GIB else f"{limit // MIB} MiB"
        raise Problem("too_large", f"the body of this call may be at most {most}")
