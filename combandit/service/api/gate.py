"""What every request passes through: access, limits, a request id, metrics and the log."""

import asyncio
import logging
import re
import secrets
from collections.abc import Awaitable
from functools import cache, partial
from itertools import count
from time import perf_counter

from prometheus_client import Histogram
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from combandit.service.api import errors, logs
from combandit.service.api.access import Access, Headers
from combandit.service.api.intake import Admission, Intake, session_named
from combandit.service.api.protocol import Http
from combandit.service.api.routing import Route, RouteTable
from combandit.service.api.settings import Settings
from combandit.service.domain.caller import current_caller
from combandit.service.facade import Service
from combandit.service.messages.problems import encode
from combandit.service.runtime.metrics import SECONDS
from combandit.service.runtime.queues import Origin, current_origin

SLOW = 1.0
"""Seconds. A request that takes longer is always logged."""
BUSY = 8
"""A session is busy with so many requests under way."""
_REQUEST_ID = re.compile(rb"[\w.:-]{1,128}")

log = logging.getLogger(__name__)
_seconds = Histogram("combandit_request_seconds", "Time to answer.", ["operation", "status"], buckets=SECONDS)
_timer = cache(_seconds.labels)


class _Exchange:
    """Passes an answer on, with the request's id, and notes its status."""

    __slots__ = ("_send", "request_id", "status")

    def __init__(self, send: Send, request_id: bytes) -> None:
        self._send, self.request_id = send, request_id
        self.status = 0

    def send(self, message: Message) -> Awaitable[None]:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            message["headers"] = [*message["headers"], (b"x-request-id", self.request_id)]
        return self._send(message)


class Gate:
    def __init__(self, app: ASGIApp, lifespan: ASGIApp, settings: Settings, table: RouteTable) -> None:
        self._app, self._lifespan, self._table = app, lifespan, table
        self._access, self._intake = Access(settings), Intake()
        self._logs_all = settings.access_log
        self._process, self._requests = secrets.token_hex(6).encode(), count(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._lifespan(scope, receive, send)
            return
        started = perf_counter()
        headers: Headers = dict(scope["headers"])
        exchange = _Exchange(send, self._request_id(headers))
        logs.request_id.set(exchange.request_id.decode())
        route = scope["combandit.route"] = self._table.find(scope)
        try:
            await self._serve(route, scope, headers, receive, exchange)
        except Exception as error:
            if not exchange.status:
                await errors.response_for(error, scope)(scope, receive, exchange.send)
            elif exchange.status != 500:
                raise  # A stream broke off. The server drops the connection, so the caller can tell.
        self._record(route, scope, exchange.status, perf_counter() - started)

    async def _serve(
        self, route: Route | None, scope: Scope, headers: Headers, receive: Receive, exchange: _Exchange
    ) -> None:
        current_caller.set(self._access.caller_of(route, headers, scope["state"]["service"].keyring))
        if route is None:
            allowed = self._table.methods_at(scope["path"])
            raise HTTPException(405, headers={"Allow": ", ".join(allowed)}) if allowed else HTTPException(404)
        # A page's query belongs to its scripts.
        if scope["query_string"] and route.include_in_schema:
            route.check_query(scope["query_string"])
        if route.terms.public:
            app = self._app
            if route.terms.direct:
                app = _as_json(encode(await route.endpoint(scope["state"]["service"])))
            await app(scope, receive, exchange.send)
            return
        with Admission(self._intake, route.terms, route.session_in(scope["path"])) as admission:
            await self._answer(admission, route, scope, headers, receive, exchange)

    async def _answer(
        self,
        admission: Admission,
        route: Route,
        scope: Scope,
        headers: Headers,
        receive: Receive,
        exchange: _Exchange,
    ) -> None:
        """For a `direct` route, this does FastAPI's work too."""
        service: Service = scope["state"]["service"]
        connection: Http | None = scope["state"].get("connection")
        content = connection.whole_body(scope) if connection and route.terms.direct else None
        if content is not None:
            admission.take(content)
        else:
            content = await admission.read(receive, headers) if route.takes_body else b""
        key = headers.get(b"idempotency-key") if route.takes_retry else None
        if len(content) <= route.terms.parsed_on_loop:
            decoded = route.decode(scope["path"], content, key)
        else:
            decode = partial(route.decode, scope["path"], content, key)
            decoded = await service.parsers.run(decode, admission.session)
        _, body, retry = decoded
        if session := session_named(body):
            admission.move_to(session)
        current_origin.set(Origin(admission.session, connection.transport.is_closing if connection else bool))
        if not route.terms.direct:
            scope["combandit.request"] = decoded
            await self._app(scope, receive, exchange.send)
            return
        # Each pause lets a busy session's other requests reach the same point. Parsing them all, then
        # choosing for all and then writing all keeps each step's code in the processor's caches.
        is_busy = self._intake.requests.held_by(admission.session) >= BUSY
        if is_busy:
            await asyncio.sleep(0)
        answer = encode(await route.endpoint(body, service, retry))
        if is_busy:
            await asyncio.sleep(0)
        if connection and connection.answer(scope, answer, exchange.request_id):
            exchange.status = 200
        else:
            await _as_json(answer)(scope, receive, exchange.send)

    def _request_id(self, headers: Headers) -> bytes:
        given = headers.get(b"x-request-id")
        return (
            given
            if given and _REQUEST_ID.fullmatch(given)
            else b"%b-%d" % (self._process, next(self._requests))
        )

    def _record(self, route: Route | None, scope: Scope, status: int, seconds: float) -> None:
        _timer(route.name if route else "none", status).observe(seconds)
        frequent = route is not None and (route.terms.direct or scope["method"] == "GET")
        if self._logs_all or not (frequent and status < 400 and seconds < SLOW):
            details = {"method": scope["method"], "path": scope["path"][:512], "status": status}
            log.info("request", extra=details | {"seconds": round(seconds, 6)})


def _as_json(answer: bytes) -> Response:
    return Response(answer, media_type="application/json")
