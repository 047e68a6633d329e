"""CSV files in: rewards, history and items."""

from starlette.requests import Request
from starlette.responses import Response

from combandit.service.api.routes.sessions import answer_created, tagged
from combandit.service.api.routing import GIB, Router, accepts
from combandit.service.api.uploads import binary, files
from combandit.service.catalogue.item_files import SessionWithItemsFile
from combandit.service.facade import Service
from combandit.service.messages.imports import ImportOptions, ImportPage, ImportResult, ImportView
from combandit.service.messages.items import ItemsChanged
from combandit.service.messages.queries import ImportNumber, PageQuery
from combandit.service.messages.sessions import SessionView
from combandit.service.runtime.idempotency import Retry
from combandit.service.sheets.items import ItemsFile

router = Router(tags=["files"])


@router.post("/sessions/{id}/imports", openapi_extra={"requestBody": binary("text/csv") | {"required": True}})
@accepts(body_limit=GIB)
async def import_file(
    id: str, query: ImportOptions, request: Request, service: Service, retry: Retry | None
) -> ImportResult:
    """Import rewards for decisions, or history for a warm start. Rows that are known already count once."""
    async with files.received(request, retry) as (file, retry):
        return await service.import_file(id, file, query, retry)


@router.get("/sessions/{id}/imports")
@accepts("viewer")
async def list_imports(id: str, query: PageQuery, service: Service) -> ImportPage:
    """The session's imports, with the progress of those under way."""
    return await service.list_imports(id, query)


@router.post("/sessions/{id}/imports/{number}/undo")
async def undo_import(id: str, number: ImportNumber, service: Service, retry: Retry | None) -> ImportView:
    """Take back what an import taught. Its file can then be imported again."""
    return await service.undo_import(id, number, retry)


@router.post(
    "/sessions/csv",
    response_model=SessionView,
    status_code=201,
    responses={200: {"model": SessionView, "description": "The same document and items were sent before."}},
)
async def create_session_from_csv(
    body: SessionWithItemsFile, service: Service, retry: Retry | None, request: Request
) -> Response:
    """Create a session whose items come from a CSV file."""
    return answer_created(request, *await service.create_session_from_csv(body, retry))


@router.post("/sessions/{id}/items/csv", response_model=ItemsChanged)
async def change_items_from_csv(
    id: str, body: ItemsFile, service: Service, retry: Retry | None, if_match: str | None
) -> Response:
    """Add, change, retire or restore the items that a CSV file lists. The others stay."""
    return tagged(await service.change_items_from_csv(id, body, retry, if_match))
