"""The log, and whole sessions, out and in. These name every visitor, so only admins may read them."""

from collections.abc import AsyncIterator
from contextlib import ExitStack
from typing import IO

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from combandit.service.api.routes.sessions import answer_created
from combandit.service.api.routing import GIB, Router, accepts
from combandit.service.api.uploads import CHUNK, binary, files
from combandit.service.facade import Service
from combandit.service.messages.queries import LoadQuery, LogQuery
from combandit.service.messages.sessions import SessionView
from combandit.service.runtime.idempotency import Retry

GZIP = "application/gzip"
LOG_TYPES = {"jsonl": "application/x-ndjson", "csv": "text/csv"}

router = Router(tags=["files"])


@router.get(
    "/sessions/{id}/log",
    response_class=StreamingResponse,
    responses={200: {"content": binary(LOG_TYPES["jsonl"])["content"] | binary(LOG_TYPES["csv"])["content"]}},
)
async def get_log(id: str, query: LogQuery, service: Service) -> StreamingResponse:
    """Stream the decisions and their rewards, oldest first."""
    return StreamingResponse(await service.get_log(id, query), media_type=LOG_TYPES[query.format])


@router.get("/sessions/{id}/export", response_class=StreamingResponse, responses={200: binary(GZIP)})
async def export_session(id: str, service: Service) -> StreamingResponse:
    """A snapshot of the session with all that it knows, for `/sessions/import`."""
    # The export is written out first, so that a slow download does not keep a transaction open.
    with ExitStack() as stack:
        file = stack.enter_context(files.temporary())
        await service.export_session(id, file)
        return _Download(file, stack.pop_all())


@router.post(
    "/sessions/import",
    response_model=SessionView,
    status_code=201,
    openapi_extra={"requestBody": binary(GZIP) | {"required": True}},
)
@accepts(body_limit=16 * GIB)
async def import_session(
    query: LoadQuery,
    service: Service,
    retry: Retry | None,
    request: Request,
) -> Response:
    """Take in an exported session. It appears whole or not at all, and goes on as the original would."""
    async with files.received(request, retry) as (file, retry):
        return answer_created(request, await service.import_session(file, query, retry), True)


class _Download(StreamingResponse):
    """Sends a file, and cleans up whether or not the caller stays to the end."""

    def __init__(self, file: IO[bytes], cleanup: ExitStack) -> None:
        super().__init__(self._chunks(file), headers={"Content-Length": str(file.tell())}, media_type=GZIP)
        self._cleanup = cleanup

    @staticmethod
    async def _chunks(file: IO[bytes]) -> AsyncIterator[bytes]:
        file.seek(0)
        while chunk := file.read(CHUNK):
            yield chunk

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._cleanup:
            await super().__call__(scope, receive, send)
