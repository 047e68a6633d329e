"""The dashboard and the API reference. They hold no data: their scripts call the API, with a key."""

import mimetypes

from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.staticfiles import StaticFiles

from combandit.service.api.routing import Router, accepts

router = Router(include_in_schema=False)

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # Kept, but checked, so that an upgrade shows at once.
}
_files = StaticFiles(packages=[("combandit.service.api", "static"), ("fastapi_swagger", "resources")])

# Windows can call scripts text/plain, and browsers then refuse them.
mimetypes.add_type("text/javascript", ".js")


@router.get("/")
@accepts("anyone")
async def dashboard(request: Request) -> Response:
    return await static_file("index.html", request)


@router.get("/docs")
@accepts("anyone")
async def reference(request: Request) -> Response:
    return await static_file("docs.html", request)


@router.get("/docs/")
@accepts("anyone")
async def to_reference() -> Response:
    """The page's relative links would not work under the slash."""
    return RedirectResponse("../docs")


@router.get("/openapi.json")
@accepts("viewer")
async def get_schema(request: Request) -> Response:
    return JSONResponse(request.app.openapi())


@router.get("/static/{name}")
@accepts("anyone")
async def static_file(name: str, request: Request) -> Response:
    response = await _files.get_response(name, request.scope)
    response.headers.update(_HEADERS)
    return response
