"""FastAPI's application. It serves the routes that are not `direct`, and describes them all."""

import warnings
from collections.abc import Callable, Coroutine
from functools import wraps
from importlib.metadata import version
from inspect import signature
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Header, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute

from combandit.service.api import errors, schema
from combandit.service.api.routes import TABLE
from combandit.service.api.routing import Decoded
from combandit.service.domain.problems import Problem
from combandit.service.facade import Service
from combandit.service.runtime.idempotency import Retry

# FastAPI hides this warning of its own making only while it adds a route. Our models are built later.
warnings.filterwarnings("ignore", "The 'alias' attribute with value '(body|query)'")


async def _service(request: Request) -> Service:
    service: Service = request.state.service
    return service


async def _retry(
    request: Request,
    _: Annotated[
        str | None,
        Header(
            alias="Idempotency-Key", description="For 24 hours, a retry with this key gets the first answer."
        ),
    ] = None,
) -> Retry | None:
    """The gate has read the header. It is named here for the schema."""
    decoded: Decoded = request.scope["combandit.request"]
    return decoded.retry


async def _if_match(
    request: Request,
    _: Annotated[
        str | None,
        Header(alias="If-Match", description="The session's `ETag`. If it is stale, the answer is a 412."),
    ] = None,
) -> str | None:
    return _list_header(request, "if-match")


async def _if_none_match(
    request: Request,
    _: Annotated[
        str | None,
        Header(alias="If-None-Match", description="An `ETag`. If it is still current, the answer is a 304."),
    ] = None,
) -> str | None:
    return _list_header(request, "if-none-match")


def _list_header(request: Request, name: str) -> str | None:
    """A header that is repeated counts as one list."""
    lines = request.headers.getlist(name)
    return ", ".join(lines) if lines else None


SOURCES = {
    "query": Query(),
    "service": Depends(_service),
    "retry": Depends(_retry),
    "if_match": Depends(_if_match),
    "if_none_match": Depends(_if_none_match),
}
"""Where an endpoint's parameter with each of these names comes from."""


def _with_sources(endpoint: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(endpoint)
    async def annotated(**arguments: Any) -> Any:
        return await endpoint(**arguments)

    plain = signature(endpoint)
    parameters = [
        each.replace(annotation=Annotated[each.annotation, SOURCES[name]]) if name in SOURCES else each
        for name, each in plain.parameters.items()
    ]
    vars(annotated)["__signature__"] = plain.replace(parameters=parameters)
    return annotated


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


class _ParsedRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_parsed(request: Request) -> Response:
            return await handle(_ParsedRequest(request))

        return handle_parsed if "body" in signature(self.endpoint).parameters else handle


async def _handle(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = Problem.from_faults(list(error.errors()))
    return errors.response_for(error, request.scope)


class _Api(FastAPI):
    def __init__(self) -> None:
        super().__init__(
            title="combandit",
            version=version("combandit"),
            summary="Learns which combination of items works best, under your rules.",
            openapi_url=None,
            redirect_slashes=False,
            separate_input_output_schemas=False,
            generate_unique_id_function=lambda route: route.name,
            exception_handlers=dict.fromkeys((*errors.EXPECTED, RequestValidationError, Exception), _handle),
        )
        self.router.route_class = _ParsedRoute
        for route in TABLE.routes:
            endpoint = _with_sources(route.endpoint)
            self.router.add_api_route(route.path, endpoint, methods=[route.method], **route.options)

    def openapi(self) -> dict[str, Any]:
        return schema.describe(self, TABLE.routes)


API = _Api()
