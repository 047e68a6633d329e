"""Routes that declare who may call them and how much they take in.

They are plain declarations, so that the gate can serve the `direct` ones before FastAPI has been imported.
"""

import re
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from inspect import Parameter, signature
from typing import Any, Literal, NamedTuple, TypeVar, get_origin
from urllib.parse import parse_qsl, quote

from pydantic import BaseModel, TypeAdapter
from starlette.routing import compile_path
from starlette.types import Scope

from combandit.service.domain.problems import Problem
from combandit.service.messages.parsing import PARSED_AT_ONCE, parse
from combandit.service.runtime.fingerprints import retry_for
from combandit.service.runtime.idempotency import Retry

MIB = 2**20
GIB = 2**30
LARGEST_BODY = 32 * MIB

Audience = Literal["anyone", "client", "viewer"]
Wave = Callable[[Any, Any], Awaitable[None]]
Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])

# The IETF's draft makes the key a quoted string of RFC 8941. Most clients send it bare.
_QUOTED = re.compile(r'"((?:[^"\\]|\\["\\])*)"')
_ESCAPE = re.compile(r"\\(.)")


@dataclass(frozen=True)
class Terms:
    callers: Collection[Audience] = ()
    """Who may call, besides admins. `anyone` needs no key, and is served even under overload."""
    body_limit: int = LARGEST_BODY
    direct: bool = False
    """Whether the gate calls the endpoint itself, where FastAPI would cost more than the call.

    A public one takes only `service`. Any other takes `body`, `service` and `retry`, and gives JSON."""
    wave: Wave | None = None
    """For a `direct` route: takes the service, and several calls for one session that arrived together."""

    @cached_property
    def public(self) -> bool:
        return "anyone" in self.callers

    @cached_property
    def parsed_on_loop(self) -> int:
        """A body of more bytes is parsed in a thread. Items take longer to check than a select's ids."""
        return PARSED_AT_ONCE if self.direct else PARSED_AT_ONCE // 16


def accepts(
    *callers: Audience, body_limit: int = LARGEST_BODY, direct: bool = False, wave: Wave | None = None
) -> Callable[[Endpoint], Endpoint]:
    """Declares an endpoint's Terms, below the router's decorator. Without it, only admins may call."""

    def declare(endpoint: Endpoint) -> Endpoint:
        vars(endpoint)["terms"] = Terms(callers, body_limit, direct, wave)
        return endpoint

    return declare


class Decoded(NamedTuple):
    """What the gate has made of a request's body and its `Idempotency-Key`."""

    content: bytes
    body: object
    retry: Retry | None


class Route:
    """An endpoint's parameters are filled by name: those of its path, and those in `framework.SOURCES`.

    Its JSON is `body`, and its `query` is a model.
    """

    def __init__(self, method: str, path: str, endpoint: Callable[..., Any], options: dict[str, Any]) -> None:
        """The `options` are FastAPI's."""
        self.method, self.path, self.endpoint, self.options = method, path, endpoint, options
        self.name = endpoint.__name__
        self.terms: Terms = getattr(endpoint, "terms", Terms())
        self.include_in_schema: bool = options.get("include_in_schema", True)
        self._parameters = parameters = signature(endpoint).parameters
        self.query: type[BaseModel] | None = parameters["query"].annotation if "query" in parameters else None
        self.takes_body, self.takes_retry = "body" in parameters, "retry" in parameters

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return compile_path(self.path)[0]

    @cached_property
    def _body(self) -> TypeAdapter[Any]:
        body = self._parameters["body"]
        return TypeAdapter(body.annotation)

    @property
    def methods(self) -> set[str]:
        return {"GET", "HEAD"} if self.method == "GET" else {self.method}

    def check_query(self, query: bytes) -> None:
        """FastAPI would ignore a parameter that is unknown, and all but the last of one that is repeated."""
        seen, fields = set(), self.query.model_fields if self.query else {}
        for name, _ in parse_qsl(query.decode("latin-1"), keep_blank_values=True):
            if name not in fields:
                known = ", ".join(fields) or "none"
                raise Problem("invalid_request", f"{name[:80]}: unknown parameter; this call takes {known}")
            if name in seen and get_origin(fields[name].annotation) is not list:
                raise Problem("invalid_request", f"{name}: give this parameter once")
            seen.add(name)

    def session_in(self, path: str) -> str:
        """The id of the session that the path names, or else the route's own path."""
        return path.split("/")[2] if self.path.startswith("/sessions/{id}") else self.path

    def decode(self, path: str, content: bytes, key: bytes | None) -> Decoded:
        """`key` is the `Idempotency-Key` header."""
        is_left_out = not self.takes_body or (
            not content and self._parameters["body"].default is not Parameter.empty
        )
        body = None if is_left_out else parse(self._body, content)
        return Decoded(content, body, None if key is None else retry_for(_unquoted(key), path, content))


def _unquoted(header: bytes) -> str:
    text = header.decode("latin-1")
    return _ESCAPE.sub(r"\1", quoted[1]) if (quoted := _QUOTED.fullmatch(text)) else text


class Router:
    """Collects routes. Its options and its decorators are those of FastAPI's `APIRouter`."""

    def __init__(self, **options: Any) -> None:
        self._options = options
        self.routes: list[Route] = []

    def get(self, path: str, **options: Any) -> Callable[[Endpoint], Endpoint]:
        return self._route("GET", path, options)

    def post(self, path: str, **options: Any) -> Callable[[Endpoint], Endpoint]:
        return self._route("POST", path, options)

    def put(self, path: str, **options: Any) -> Callable[[Endpoint], Endpoint]:
        return self._route("PUT", path, options)

    def patch(self, path: str, **options: Any) -> Callable[[Endpoint], Endpoint]:
        return self._route("PATCH", path, options)

    def delete(self, path: str, **options: Any) -> Callable[[Endpoint], Endpoint]:
        return self._route("DELETE", path, options)

    def _route(self, method: str, path: str, options: dict[str, Any]) -> Callable[[Endpoint], Endpoint]:
        def declare(endpoint: Endpoint) -> Endpoint:
            self.routes.append(Route(method, path, endpoint, self._options | options))
            return endpoint

        return declare


class RouteTable:
    """Finds a request's route before FastAPI does, so that the gate can hold the request to its terms."""

    def __init__(self, *routers: Router) -> None:
        self.routes = [route for router in routers for route in router.routes]
        self._direct = {(route.method, route.path): route for route in self.routes if route.terms.direct}

    def find(self, scope: Scope) -> Route | None:
        method, path = scope["method"], scope["path"]
        if route := self._direct.get((method, path)):
            return route
        found = self._at(path)
        if not found and scope["raw_path"].endswith(b"/"):
            # A redirect would lose the scheme and the prefix of a proxy, so the slash is ignored.
            found = self._at(path[:-1])
            scope["path"] = path[:-1] if found else path
        return next((route for route in found if method in route.methods), None)

    def methods_at(self, path: str) -> list[str]:
        return sorted({method for route in self._at(path) for method in route.methods})

    def _at(self, path: str) -> list[Route]:
        return [route for route in self.routes if route.pattern.match(path)]


def session_url(scope: Scope, session_id: str) -> str:
    """The URL is relative to the request's, so that it holds under any prefix that a proxy adds."""
    depth: int = scope["raw_path"].count(b"/") - 1
    return f"{'../' * depth}sessions/{quote(session_id)}"
