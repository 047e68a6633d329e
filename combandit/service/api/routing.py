"""Routes that declare who may call them and how much they take in."""

from collections.abc import Callable, Collection, Coroutine, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar, get_origin, get_type_hints
from urllib.parse import parse_qsl, quote

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from pydantic import TypeAdapter
from starlette.types import Scope

from combandit.service.domain.problems import Problem
from combandit.service.messages.parsing import PARSED_AT_ONCE, parse
from combandit.service.runtime.idempotency import Retry

MIB = 2**20
GIB = 2**30
LARGEST_BODY = 32 * MIB

Audience = Literal["anyone", "client", "viewer"]
Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])


@dataclass(frozen=True)
class Terms:
    callers: Collection[Audience] = ()
    """Who may call, besides admins. `anyone` needs no key, and is served even under overload."""
    body_limit: int = LARGEST_BODY
    direct: bool = False
    """Whether the gate calls the endpoint itself, where FastAPI would cost more than the call."""

    @cached_property
    def public(self) -> bool:
        return "anyone" in self.callers

    @cached_property
    def parsed_on_loop(self) -> int:
        """A body of more bytes is parsed in a thread. Items take longer to check than a select's ids."""
        return PARSED_AT_ONCE if self.direct else PARSED_AT_ONCE // 16


def accepts(
    *callers: Audience, body_limit: int = LARGEST_BODY, direct: bool = False
) -> Callable[[Endpoint], Endpoint]:
    """Declares an endpoint's Terms, below the router's decorator. Without it, only admins may call."""

    def declare(endpoint: Endpoint) -> Endpoint:
        vars(endpoint)["terms"] = Terms(callers, body_limit, direct)
        return endpoint

    return declare


class Route(APIRoute):
    """An endpoint takes its JSON as a parameter named `body`, and its query as a model named `query`."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        self.terms: Terms = getattr(endpoint, "terms", Terms())
        self.parameters = get_type_hints(endpoint, include_extras=True)
        self.body = TypeAdapter[Any](self.parameters["body"]) if "body" in self.parameters else None
        query = get_type_hints(endpoint).get("query")
        self._query_fields = query.model_fields if query else {}
        self.takes_retry = "retry" in self.parameters
        super().__init__(path, endpoint, **options)
        self._may_be_empty = self.body_field is not None and not self.body_field.field_info.is_required()

    def check_query(self, query: bytes) -> None:
        """FastAPI would ignore a parameter that is unknown, and all but the last of one that is repeated."""
        seen = set()
        for name, _ in parse_qsl(query.decode("latin-1"), keep_blank_values=True):
            if name not in self._query_fields:
                known = ", ".join(self._query_fields) or "none"
                raise Problem("invalid_request", f"{name[:80]}: unknown parameter; this call takes {known}")
            if name in seen and get_origin(self._query_fields[name].annotation) is not list:
                raise Problem("invalid_request", f"{name}: give this parameter once")
            seen.add(name)

    def session_in(self, path: str) -> str:
        """The id of the session that the path names, or else the route's own path."""
        return path.split("/")[2] if self.path.startswith("/sessions/{id}") else self.path

    def parse(self, content: bytes) -> object:
        if self.body is None or (not content and self._may_be_empty):
            return None
        return parse(self.body, content)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_parsed(request: Request) -> Response:
            return await handle(_ParsedRequest(request))

        return handle if self.body is None else handle_parsed


class Decoded(NamedTuple):
    """What the gate has made of a request's body and its `Idempotency-Key`."""

    content: bytes
    body: object
    retry: Retry | None


class _ParsedRequest(Request):
    """Hands FastAPI a body that is already a model, whatever Content-Type it was sent with."""

    def __init__(self, request: Request) -> None:
        headers = [pair for pair in request.scope["headers"] if pair[0] != b"content-type"]
        request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
        super().__init__(request.scope, request.receive)
        self._decoded: Decoded = request.scope["combandit.request"]

    async def body(self) -> bytes:
        return self._decoded.content

    async def json(self) -> object:
        return self._decoded.body


class RouteTable:
    """Finds a request's route before FastAPI does, so that the gate can hold the request to its terms."""

    def __init__(self, routers: Sequence[APIRouter]) -> None:
        self.routes = [route for router in routers for route in router.routes if isinstance(route, Route)]
        assert len(self.routes) == sum(len(router.routes) for router in routers), "use route_class=Route"
        self._direct = {route.path: route for route in self.routes if route.terms.direct}

    def find(self, scope: Scope) -> Route | None:
        method, path = scope["method"], scope["path"]
        if method == "POST" and (route := self._direct.get(path)):
            return route
        found = self._at(path)
        if not found and scope["raw_path"].endswith(b"/"):
            # A redirect would lose the scheme and the prefix of a proxy, so the slash is ignored.
            found = self._at(path[:-1])
            scope["path"] = path[:-1] if found else path
        return next((route for route in found if method in _methods(route)), None)

    def methods_at(self, path: str) -> list[str]:
        return sorted({method for route in self._at(path) for method in _methods(route)})

    def _at(self, path: str) -> list[Route]:
        return [route for route in self.routes if route.path_regex.match(path)]


def _methods(route: Route) -> set[str]:
    methods = route.methods or set()
    return methods | {"HEAD"} if "GET" in methods else methods


def session_url(scope: Scope, session_id: str) -> str:
    """The URL is relative to the request's, so that it holds under any prefix that a proxy adds."""
    depth: int = scope["raw_path"].count(b"/") - 1
    return f"{'../' * depth}sessions/{quote(session_id)}"
