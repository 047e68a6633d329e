"""Hands requests to a service in this process."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache
from typing import Any, get_type_hints

from pydantic import BaseModel, TypeAdapter

from combandit.client.errors import Unavailable, error_for
from combandit.client.request import Request
from combandit.service.api.settings import Settings
from combandit.service.domain.problems import Problem
from combandit.service.facade import REFUSALS, Service, StoreError, problem_for, running
from combandit.service.messages.encoding import is_large_view, view_in_pieces
from combandit.service.messages.fields import Record
from combandit.service.messages.parsing import parse, validate
from combandit.service.messages.sessions import Created
from combandit.service.runtime.fingerprints import retry_for, with_file
from combandit.service.runtime.idempotency import Replayed, Retry
from combandit.service.runtime.warm_up import load_what_cannot_wait

_PASSED_AS_IS = ("file", "retry", "if_match")


class Embedded:
    def __init__(self, service: Service) -> None:
        self._service = service

    async def send(self, request: Request) -> Any:
        try:
            arguments = _arguments(request)
            # No answer can be lost on the way, so there is a key only if the caller gave one.
            if request.idempotency_key is not None and "retry" in arguments:
                arguments["retry"] = await _retry(request.idempotency_key, request)
            answer = await getattr(self._service, request.operation)(**arguments)
            return answer if isinstance(answer, Record) else await _delivered(answer, request)
        except Replayed as replayed:
            return request.read(replayed.answer.encode())
        except REFUSALS as error:
            raise error_for(problem_for(error)) from error if isinstance(error, StoreError) else None
        except OSError:
            raise  # It is about the caller's own file.
        except Exception as error:
            raise error_for(Problem("internal_error", f"this is a fault in combandit: {error!r}")) from error


@cache
def _parameters(operation: str) -> dict[str, Any]:
    """The facade method's parameters, with a validator for each that takes the caller's data."""
    hints = get_type_hints(getattr(Service, operation), include_extras=True)
    del hints["return"]
    return {name: None if name in _PASSED_AS_IS else TypeAdapter(hint) for name, hint in hints.items()}


def _arguments(request: Request) -> dict[str, Any]:
    parameters = _parameters(request.operation)
    arguments: dict[str, Any] = {}
    for name, value in request.names.items():
        arguments[name] = validate(parameters[name], str(value))
    if "query" in parameters:
        arguments["query"] = validate(parameters["query"], request.query)
    elif request.query:
        raise Problem("invalid_request", f"{next(iter(request.query))}: unknown parameter")
    if request.body is not None:
        arguments["body"] = parse(parameters["body"], request.body)
    if "file" in parameters:
        arguments["file"] = request.download if request.upload is None else request.upload
    if "retry" in parameters:
        arguments["retry"] = None
    if "if_match" in parameters:
        arguments["if_match"] = request.if_match
    return arguments


async def _retry(key: str, request: Request) -> Retry | None:
    retry = retry_for(key, request.path.format_map(request.names), request.body or b"")
    return retry if request.upload is None else await with_file(retry, request.query_pairs(), request.upload)


async def _delivered(answer: Any, request: Request) -> Any:
    if isinstance(answer, Created):
        answer = answer.session
    if isinstance(answer, bytes):
        return request.read(answer)
    if is_large_view(answer):
        return request.read(b"".join(view_in_pieces(answer)), answer.etag)
    if isinstance(answer, BaseModel):
        # A session's view holds the live document's own items, which the caller must not be able to change.
        return request.read(answer.model_dump_json().encode(), getattr(answer, "etag", None))
    if request.download is not None and answer is not None:
        async for chunk in answer:
            request.download.write(chunk)
        return None
    return answer


@asynccontextmanager
async def started(database: str | None, retention: float) -> AsyncIterator[Embedded]:
    async with AsyncExitStack() as stack:
        try:
            service = await stack.enter_async_context(running(database, retention, Settings.idle_memory))
        except StoreError as error:
            raise Unavailable("store_unavailable", str(error), 503) from None
        await asyncio.to_thread(load_what_cannot_wait)
        yield Embedded(service)
