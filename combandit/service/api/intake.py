"""Bounds on what is taken in: one body's size, and how much is being worked on at once."""

import asyncio
from time import monotonic
from typing import Self

from starlette.types import Receive

from combandit.service.api.access import Headers
from combandit.service.api.routing import GIB, MIB, Terms
from combandit.service.domain.ids import key_of
from combandit.service.domain.problems import Problem
from combandit.service.messages.decisions import SelectRequest
from combandit.service.runtime.queues import Shares

MOST_REQUESTS = 8_192
MOST_BYTES = 256 * MIB
SMALL_BODY = 16_384
"""A body of up to this many bytes is taken even while large ones fill `MOST_BYTES`."""
FIRST_BYTE_SECONDS = 30
BODY_SECONDS = 120


class Intake:
    def __init__(self) -> None:
        self.requests = Shares("requests", MOST_REQUESTS)
        self.bytes = Shares("large requests", MOST_BYTES)


class Admission:
    """One request's share of the intake, given back on the way out.

    It counts for the session in its path, or else for that path, until its body names a session.
    """

    __slots__ = ("_bytes", "_intake", "_limit", "_size", "session")

    def __init__(self, intake: Intake, terms: Terms, session: str) -> None:
        self._intake, self._limit, self.session = intake, terms.body_limit, session
        self._size = self._bytes = 0

    def __enter__(self) -> Self:
        self._intake.requests.take(self.session)
        return self

    def __exit__(self, *_: object) -> None:
        self._intake.requests.give_back(self.session)
        if self._bytes:
            self._intake.bytes.give_back(self.session, self._bytes)

    def move_to(self, session: str) -> None:
        self._intake.requests.take(session)
        self.__exit__()
        self.session, self._bytes = session, 0
        self._count_bytes()

    async def read(self, receive: Receive, headers: Headers) -> bytes:
        check_size(int(headers.get(b"content-length", 0)), self._limit)
        part, more = await next_part(receive, FIRST_BYTE_SECONDS)
        parts = [self.take(part)]
        deadline = monotonic() + BODY_SECONDS
        while more:
            part, more = await next_part(receive, deadline - monotonic())
            parts.append(self.take(part))
        # Python copies a large result without the GIL.
        return await asyncio.to_thread(b"".join, parts) if self._size > MIB else b"".join(parts)

    def take(self, part: bytes) -> bytes:
        self._size += len(part)
        self._count_bytes()
        return part

    def _count_bytes(self) -> None:
        if self._size > SMALL_BODY:
            check_size(self._size, self._limit)
            self._intake.bytes.take(self.session, self._size - self._bytes)
            self._bytes = self._size


def session_named(body: object) -> str | None:
    """What stands for the session of a body: its id, or its key. A batch counts for its first entry's."""
    if isinstance(body, SelectRequest):
        return body.session
    fields = getattr(body, "__dict__", {})
    if (entries := fields.get("requests")) and isinstance(entries[0], dict):
        fields = entries[0]
    if isinstance(decision := fields.get("decision"), str):
        return key_of(decision)
    name = fields.get("session") or fields.get("id")
    return name if isinstance(name, str) else None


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
