"""Each request's id, and its entry in the metrics and the log."""

import logging
import re
import secrets
from collections.abc import Awaitable
from functools import cache
from itertools import count
from time import perf_counter

from prometheus_client import Histogram
from starlette.types import Message, Scope, Send

from combandit.service.api import logs
from combandit.service.api.access import Headers
from combandit.service.api.routing import Route
from combandit.service.runtime.metrics import SECONDS

SLOW = 1.0
"""Seconds. A request that takes longer is always logged."""
_REQUEST_ID = re.compile(rb"[\w.:-]{1,128}")

log = logging.getLogger(__name__)
_seconds = Histogram("combandit_request_seconds", "Time to answer.", ["operation", "status"], buckets=SECONDS)
_timer = cache(_seconds.labels)


class RequestLog:
    """One for each process."""

    def __init__(self, *, logs_all: bool) -> None:
        self.logs_all = logs_all
        self.new_ids = map(f"{secrets.token_hex(6)}-%d".encode().__mod__, count(1))


class Exchange:
    """A request and its answer."""

    __slots__ = ("_log", "_started", "headers", "request_id", "route", "scope", "status")

    def __init__(self, scope: Scope, route: Route | None, request_log: RequestLog) -> None:
        self._started, self._log, self.status = perf_counter(), request_log, 0
        self.scope, self.route = scope, route
        self.headers: Headers = dict(scope["headers"])
        given = self.headers.get(b"x-request-id")
        self.request_id = given if given and _REQUEST_ID.fullmatch(given) else next(request_log.new_ids)
        scope["combandit.route"] = route

    def name_in_logs(self) -> None:
        """What the current task logs from now on carries this request's id."""
        logs.request_id.set(self.request_id.decode())

    def sending(self, send: Send) -> Send:
        """Wraps ASGI's `send`, to add the request's id to the answer and to note its status."""

        def noting(message: Message) -> Awaitable[None]:
            if message["type"] == "http.response.start":
                self.status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", self.request_id)]
            return send(message)

        return noting

    def record(self) -> None:
        route, scope, status, seconds = self.route, self.scope, self.status, perf_counter() - self._started
        _timer(route.name if route else "none", status).observe(seconds)
        frequent = route is not None and (route.terms.direct or scope["method"] == "GET")
        if self._log.logs_all or not (frequent and status < 400 and seconds < SLOW):
            details = {"request_id": self.request_id.decode(), "method": scope["method"]}
            details |= {"path": scope["path"][:512], "status": status, "seconds": round(seconds, 6)}
            log.info("request", extra=details)
