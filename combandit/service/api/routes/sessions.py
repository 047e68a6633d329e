"""Sessions with their catalogues and revisions."""

import asyncio
from collections.abc import AsyncIterator, Iterable

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from combandit.service.api.routing import Router, accepts, session_url
from combandit.service.catalogue.changes import ItemsChange, SessionChange
from combandit.service.facade import Service
from combandit.service.messages.encoding import is_large_view, view_in_pieces
from combandit.service.messages.items import ItemsChanged
from combandit.service.messages.problems import encode
from combandit.service.messages.queries import PageQuery, SessionQuery, SessionsQuery
from combandit.service.messages.revisions import Restored, RestoreRequest, RevisionNumber, RevisionPage
from combandit.service.messages.sessions import NewSession, SessionPage, SessionView
from combandit.service.runtime.idempotency import Retry

JSON = "application/json"

router = Router(tags=["sessions"])


@router.post(
    "/sessions",
    response_model=SessionView,
    status_code=201,
    responses={200: {"model": SessionView, "description": "The same document was sent before."}},
)
async def create_session(
    body: NewSession, service: Service, retry: Retry | None, request: Request
) -> Response:
    """Create a session. Sending the same document again is harmless."""
    return answer_created(request, *await service.create_session(body, retry))


@router.get("/sessions")
@accepts("viewer")
async def list_sessions(query: SessionsQuery, service: Service) -> SessionPage:
    """List sessions, in order of id."""
    return await service.list_sessions(query)


@router.get(
    "/sessions/{id}",
    response_model=SessionView,
    responses={304: {"description": "The document is the one that `If-None-Match` names."}},
)
@accepts("viewer")
async def get_session(
    id: str,
    query: SessionQuery,
    service: Service,
    if_match: str | None,
    if_none_match: str | None,
) -> Response:
    """Read a session's document and its counts. The `ETag` stands for the document."""
    view = await service.get_session(id, query, if_match)
    # The comparison is weak, so `W/` before a tag makes no difference. See RFC 9110, section 13.1.2.
    if if_none_match and (if_none_match.strip() == "*" or view.etag in if_none_match):
        return Response(status_code=304, headers={"etag": view.etag, "cache-control": "no-store"})
    return tagged(view, cache_control="no-store")  # The counts change while the tag stays the same.


@router.patch("/sessions/{id}", response_model=SessionView)
async def change_session(
    id: str, body: SessionChange, service: Service, retry: Retry | None, if_match: str | None
) -> Response:
    """Change the rules, the policy or other settings. What was learned stays, and so do open decisions."""
    return tagged(await service.change_session(id, body, retry, if_match))


@router.delete("/sessions/{id}", status_code=204)
async def delete_session(id: str, service: Service, if_match: str | None) -> None:
    """Delete a session, with its log, its revisions and all that it learned."""
    await service.delete_session(id, if_match)


@router.post("/sessions/{id}/items", response_model=ItemsChanged)
async def change_items(
    id: str, body: ItemsChange, service: Service, retry: Retry | None, if_match: str | None
) -> Response:
    """Add, change, retire or restore items. A change that leaves no action is refused."""
    return tagged(await service.change_items(id, body, retry, if_match))


@router.get("/sessions/{id}/revisions")
@accepts("viewer")
async def list_revisions(id: str, query: PageQuery, service: Service) -> RevisionPage:
    """Each change to the session's document, newest first: when, by which key, and what changed."""
    return await service.list_revisions(id, query)


@router.post("/sessions/{id}/revisions/{number}/restore", response_model=Restored)
async def restore_revision(
    id: str,
    number: RevisionNumber,
    service: Service,
    retry: Retry | None,
    if_match: str | None,
    body: RestoreRequest = RestoreRequest(),  # noqa: B008
) -> Response:
    """Bring back an earlier document, as a new revision. What was learned stays. Later items are retired."""
    return tagged(await service.restore_revision(id, number, body, retry, if_match))


def tagged(answer: SessionView | ItemsChanged, status: int = 200, **headers: str) -> Response:
    """The answer with its `ETag`. Many items are sent a piece at a time, between other requests."""
    headers = {name.replace("_", "-"): value for name, value in headers.items()} | {"etag": answer.etag}
    if is_large_view(answer):
        return StreamingResponse(_paced(view_in_pieces(answer)), status, headers, JSON)
    return Response(encode(answer), status, headers, JSON)


async def _paced(pieces: Iterable[bytes]) -> AsyncIterator[bytes]:
    for piece in pieces:
        yield piece
        await asyncio.sleep(0)


def answer_created(request: Request, session: SessionView, is_new: bool) -> Response:
    return tagged(session, 201 if is_new else 200, location=session_url(request.scope, str(session.id)))
