"""Holds each request to its route's terms: who may call, and how much may be taken in."""

from functools import partial

from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from combandit.service.api import errors
from combandit.service.api.access import Access
from combandit.service.api.exchanges import Exchange, RequestLog
from combandit.service.api.intake import Admission, Intake, session_named
from combandit.service.api.routing import Route, RouteTable
from combandit.service.api.settings import Settings
from combandit.service.domain.caller import current_caller
from combandit.service.facade import Service
from combandit.service.messages.problems import encode
from combandit.service.runtime.queues import Origin, current_origin


class Gate:
    def __init__(self, app: ASGIApp, lifespan: ASGIApp, settings: Settings, table: RouteTable) -> None:
        self._app, self._lifespan, self.table = app, lifespan, table
        self.access, self.intake = Access(settings), Intake()
        self.log = RequestLog(logs_all=settings.access_log)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._lifespan(scope, receive, send)
            return
        exchange = Exchange(scope, self.table.find(scope), self.log)
        exchange.name_in_logs()
        send = exchange.sending(send)
        try:
            await self._serve(exchange, receive, send)
        except Exception as error:
            if not exchange.status:
                await errors.response_for(error, scope)(scope, receive, send)
            elif exchange.status != 500:
                raise  # A stream broke off. The server drops the connection, so the caller can tell.
        exchange.record()

    async def _serve(self, exchange: Exchange, receive: Receive, send: Send) -> None:
        route, scope = exchange.route, exchange.scope
        service: Service = scope["state"]["service"]
        current_caller.set(self.access.caller_of(route, exchange.headers, service.keyring))
        if route is None:
            allowed = self.table.methods_at(scope["path"])
            raise HTTPException(405, headers={"Allow": ", ".join(allowed)}) if allowed else HTTPException(404)
        # A page's query belongs to its scripts.
        if scope["query_string"] and route.include_in_schema:
            route.check_query(scope["query_string"])
        if route.terms.public:
            app = json_answer(encode(await route.endpoint(service))) if route.terms.direct else self._app
            await app(scope, receive, send)
            return
        with Admission(self.intake, route.terms, route.session_in(scope["path"])) as admission:
            app = await self._admitted(admission, route, exchange, receive)
            await app(scope, receive, send)

    async def _admitted(
        self, admission: Admission, route: Route, exchange: Exchange, receive: Receive
    ) -> ASGIApp:
        """Read the request, and give what answers it. For a `direct` route, this does FastAPI's work too."""
        scope, headers = exchange.scope, exchange.headers
        service: Service = scope["state"]["service"]
        content = await admission.read(receive, headers) if route.takes_body else b""
        key = headers.get(b"idempotency-key") if route.takes_retry else None
        if len(content) <= route.terms.parsed_on_loop:
            decoded = route.decode(scope["path"], content, key)
        else:
            decode = partial(route.decode, scope["path"], content, key)
            decoded = await service.parsers.run(decode, admission.session)
        if session := session_named(decoded.body):
            admission.move_to(session)
        current_origin.set(Origin(admission.session, scope["state"].get("has_left", bool)))
        if route.terms.direct:
            return json_answer(await route.endpoint(decoded.body, service, decoded.retry))
        scope["combandit.request"] = decoded
        return self._app


def json_answer(content: bytes) -> Response:
    return Response(content, media_type="application/json")
