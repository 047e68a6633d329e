"""What an endpoint can ask for besides its path, query and body."""

import re
from typing import Annotated

from fastapi import Depends, Header, Request

from combandit.service.api.routing import Decoded
from combandit.service.facade import Service
from combandit.service.runtime.fingerprints import retry_for
from combandit.service.runtime.idempotency import Retry

# The IETF's draft makes the key a quoted string of RFC 8941. Most clients send it bare.
_QUOTED = re.compile(r'"((?:[^"\\]|\\["\\])*)"')
_ESCAPE = re.compile(r"\\(.)")


def retry_from(header: str, path: str, body: bytes) -> Retry:
    key = _ESCAPE.sub(r"\1", quoted[1]) if (quoted := _QUOTED.fullmatch(header)) else header
    return retry_for(key, path, body)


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


IfMatch = Annotated[str | None, Depends(_if_match)]
IfNoneMatch = Annotated[str | None, Depends(_if_none_match)]
Serving = Annotated[Service, Depends(_service)]
Retrying = Annotated[Retry | None, Depends(_retry)]
