"""Serves the small selects and observes that arrive together as one wave, without a task for each.

Each step is taken for the whole wave before the next, which spares most of asyncio's cost and keeps that
step's code in the processor's caches. A request that is refused on arrival goes to the gate, which says why.
"""

from collections.abc import Awaitable
from typing import Any

from starlette.types import Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import RequestResponseCycle

from combandit.service.api import errors
from combandit.service.api.exchanges import Exchange
from combandit.service.api.gate import Gate, json_answer
from combandit.service.api.intake import session_named
from combandit.service.api.protocol import Http
from combandit.service.api.routing import Route
from combandit.service.domain.caller import Caller, current_caller
from combandit.service.facade import Service
from combandit.service.runtime.queues import Origin, current_origin


class Waves:
    def __init__(self, gate: Gate, service: Service) -> None:
        self._gate, self._service = gate, service
        self._routes = {route.path: route for route in gate.table.routes if route.terms.wave}
        self._arrived: list[_Call] = []

    def takes(self, scope: Scope) -> bool:
        return scope["path"] in self._routes and scope["method"] == "POST" and not scope["query_string"]

    def add(self, connection: Http, cycle: RequestResponseCycle) -> None:
        """The request's body must be whole and small."""
        if not self._arrived:
            connection.start_task(self._serve())  # It starts once the other connections have been read.
        self._arrived.append(_Call(connection, cycle, self._routes[cycle.scope["path"]], self._gate))

    async def _serve(self) -> None:
        arrived, self._arrived = self._arrived, []
        alike: dict[tuple[Route, Caller, str], list[_Call]] = {}
        for call in arrived:
            try:
                caller = self._admit(call)
            except Exception:
                call.connection.start_app(call.cycle, self._gate)
            else:
                alike.setdefault((call.route, caller, call.origin.session), []).append(call)
        waves = [self._serve_alike(caller, calls) for (_, caller, _), calls in alike.items()]
        for wave in waves[1:]:
            arrived[0].connection.start_task(wave)
        if waves:
            await waves[0]

    def _admit(self, call: "_Call") -> Caller:
        route, headers = call.route, call.headers
        caller = self._gate.access.caller_of(route, headers, self._service.keyring)
        if caller is not current_caller.get():
            current_caller.set(caller)
        key = headers.get(b"idempotency-key")
        _, call.request, call.retry = route.decode(route.path, bytes(call.cycle.body), key)
        session = session_named(call.request) or route.path
        call.origin = Origin(session, call.connection.has_left)
        self._gate.intake.requests.take(session)
        return caller

    async def _serve_alike(self, caller: Caller, calls: list["_Call"]) -> None:
        """For calls of one route and one session."""
        first = calls[0]
        current_caller.set(caller)
        if len(calls) == 1:
            await first.wait_for(first.route.endpoint(first.request, self._service, first.retry))
            return
        current_origin.set(Origin(first.origin.session))
        assert first.route.terms.wave is not None
        try:
            await first.route.terms.wave(self._service, calls)
        except Exception as error:
            for call in calls:
                if not call.is_taken_care_of:
                    call.refuse(error)


class _Call(Exchange):
    """A `decisions.waves.Call` over HTTP. It holds a place in the intake until it is answered."""

    __slots__ = ("_places", "connection", "cycle", "is_taken_care_of", "origin", "request", "retry")
    route: Route
    request: Any
    retry: Any
    origin: Origin

    def __init__(self, connection: Http, cycle: RequestResponseCycle, route: Route, gate: Gate) -> None:
        super().__init__(cycle.scope, route, gate.log)  # type: ignore[arg-type]
        self.connection, self.cycle, self._places = connection, cycle, gate.intake.requests
        self.is_taken_care_of = False

    def answer(self, content: bytes) -> None:
        if self.connection.answer(self.cycle, content, self.request_id):
            self._leave()
            self.status = 200
            self.record()
        else:
            self._answer_through_asgi(content)

    def refuse(self, error: Exception) -> None:
        self._answer_through_asgi(error)

    def follow(self, work: Awaitable[bytes]) -> None:
        self.is_taken_care_of = True
        self.connection.start_task(self.wait_for(work))

    async def wait_for(self, work: Awaitable[bytes]) -> None:
        self.name_in_logs()
        current_origin.set(self.origin)
        try:
            content = await work
        except Exception as error:
            self.refuse(error)
        else:
            self.answer(content)

    def _answer_through_asgi(self, outcome: bytes | Exception) -> None:
        async def app(scope: Scope, receive: Receive, send: Send) -> None:
            self.name_in_logs()
            response = (
                json_answer(outcome) if isinstance(outcome, bytes) else errors.response_for(outcome, scope)
            )
            await response(scope, receive, self.sending(send))
            self.record()

        self._leave()
        self.connection.start_app(self.cycle, app)

    def _leave(self) -> None:
        self.is_taken_care_of = True
        self._places.give_back(self.origin.session)
