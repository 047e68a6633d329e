"""uvicorn's fast HTTP/1.1, with three additions.

It declines upgrades, drops clients that stall, and lets a small select or observe skip ASGI to join a wave.
This relies on the inside of uvicorn's protocol, so pyproject.toml bounds uvicorn's version.
"""

import asyncio
from collections.abc import Coroutine
from typing import Any, Protocol

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from combandit.service.api.intake import SMALL_BODY

CHECK_EVERY = 1.0
STALL_SECONDS = 30.0
"""How long a client may take over headers, or pause while it reads an answer. See intake.py for bodies."""
LARGEST_HEADERS = 2**16

_TOO_SLOW = b"HTTP/1.1 408 Request Timeout\r\n"
_TOO_LARGE = b"HTTP/1.1 431 Request Header Fields Too Large\r\n"
_JSON_ANSWER = (
    b"HTTP/1.1 200 OK\r\n%bcontent-type: application/json\r\ncontent-length: %d\r\nx-request-id: %b\r\n\r\n%b"
)


class Gathering(Protocol):
    """What takes the requests that skip ASGI. It is `waves` in the application's state."""

    def takes(self, scope: Any) -> bool: ...

    def add(self, connection: "Http", cycle: RequestResponseCycle) -> None: ...


class Http(HttpToolsProtocol):
    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.has_left = transport.is_closing
        self.app_state = self.app_state | {"has_left": self.has_left}  # Each request's scope gets a copy.
        self._waves: Gathering | None = self.app_state.get("waves")
        self._held: RequestResponseCycle | None = None
        """A request that will join a wave if its body is small and comes soon."""
        self._header_bytes = 0
        self._awaited: object = None
        self._waited = 0.0
        self._timer: asyncio.TimerHandle = self.loop.call_later(CHECK_EVERY, self._check_progress)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        """uvicorn calls this once the headers are in, or for a pipelined request once it has its turn."""
        may_wait = cycle.more_body and not cycle.waiting_for_100_continue
        if may_wait and self._waves and self._waves.takes(cycle.scope):
            self._held = cycle
        else:
            self.start_app(cycle, app)

    def _release(self, cycle: RequestResponseCycle) -> None:
        self._held = None
        if self._waves and not cycle.more_body and len(cycle.body) <= SMALL_BODY:
            self._waves.add(self, cycle)
        else:
            self.start_app(cycle, self.app)

    def start_app(self, cycle: RequestResponseCycle, app: Any) -> None:
        super()._start_asgi_task(cycle, app)

    def start_task(self, work: Coroutine[Any, Any, None]) -> None:
        """The server waits for it before it stops."""
        task = self.loop.create_task(work)
        task.add_done_callback(self.tasks.discard)
        self.tasks.add(task)

    def answer(self, cycle: RequestResponseCycle, content: bytes, request_id: bytes) -> bool:
        """Send a 200 with this JSON in one write, where ASGI makes two. After False, send it through ASGI.

        That is needed if requests are pipelined behind this one, or the connection is ending or held back.
        """
        is_plain = cycle is self.cycle and cycle.keep_alive and not cycle.disconnected
        if not is_plain or self.flow.read_paused or self.flow.write_paused:
            return False
        headers = b"".join([b"%b: %b\r\n" % header for header in cycle.default_headers])
        self.transport.write(_JSON_ANSWER % (headers, len(content), request_id, content))
        # uvicorn would now start a timer for the idle connection, which `_check_progress` makes needless.
        cycle.response_started = cycle.response_complete = True
        return True

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        scope = self.scope
        if not self._parse(data):
            self.send_400_response("Invalid HTTP request received.")
        elif self.scope is scope and self._in_headers():  # Then `data` held nothing but headers.
            self._header_bytes += len(data)
            if self._header_bytes > LARGEST_HEADERS:
                self._refuse(_TOO_LARGE)
        else:
            self._header_bytes = 0
        if (held := self._held) and (not held.more_body or len(held.body) > SMALL_BODY):
            self._release(held)

    def _parse(self, data: bytes) -> bool:
        """Whether the data was valid.

        Java's HttpClient and `curl --http2` offer `Upgrade: h2c` on plain HTTP. httptools then skips the
        body, and uvicorn passes the request on without it. So such a request is parsed again, less its offer.
        """
        while True:
            try:
                self.parser.feed_data(data)
                return True
            except HttpParserUpgrade as offer:
                if self.scope["method"] == "CONNECT":  # The method itself asks for the switch.
                    return False
                data = self._head_without_offer() + data[offer.args[0] :]
                self.parser = HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # As uvicorn sets it.
            except HttpParserError:
                return False

    def _should_upgrade(self) -> bool:
        """uvicorn asks only about requests with an offer. True keeps their first parse from the app."""
        return True

    def _head_without_offer(self) -> bytes:
        version = self.parser.get_http_version().encode()
        start = b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, version)
        headers = (b"%b: %b" % header for header in self.headers if header[0] != b"upgrade")
        return b"\r\n".join((start, *headers, b"", b""))

    def _in_headers(self) -> bool:
        return self.scope is not None and (self.cycle is None or self.cycle.scope is not self.scope)

    def _check_progress(self) -> None:
        """One timer for each connection looks for stalls, so that requests pay nothing for it."""
        self._timer = self.loop.call_later(CHECK_EVERY, self._check_progress)
        if self._held:
            self._release(self._held)
        awaited = self._awaited_from_client()
        self._waited = self._waited + CHECK_EVERY if awaited == self._awaited else 0
        self._awaited = awaited
        match awaited:
            case ("request", _) if self._waited >= self.timeout_keep_alive:
                self.transport.close()
            case ("headers", _) if self._waited >= STALL_SECONDS:
                self._refuse(_TOO_SLOW)
            case ("reading", _) if self._waited >= STALL_SECONDS:
                self.transport.abort()

    def _awaited_from_client(self) -> tuple[str, object] | None:
        """What the client should do next, and a value that changes when it makes progress."""
        cycle = self.cycle
        if unsent := self.transport.get_write_buffer_size():
            return "reading", (cycle, unsent)
        if cycle is None or cycle.response_complete:
            return "headers" if self._in_headers() else "request", cycle
        return None

    def _refuse(self, status_line: bytes) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.write(status_line + b"content-length: 0\r\nconnection: close\r\n\r\n")
        self.transport.close()
