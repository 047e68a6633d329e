"""Taking decisions back, and erasing units."""

from combandit.service.api.routing import Router, accepts
from combandit.service.facade import Service
from combandit.service.messages.queries import PageQuery
from combandit.service.messages.repairs import (
    Erased,
    ErasureRequest,
    RetractionNumber,
    RetractionPage,
    RetractionRequest,
    RetractionView,
)
from combandit.service.runtime.idempotency import Retry

router = Router(tags=["repairs"])


@router.post("/sessions/{id}/retractions")
async def retract(id: str, body: RetractionRequest, service: Service, retry: Retry | None) -> RetractionView:
    """Take back what some decisions taught, by unit or by time. They also leave the timeline and the lift."""
    return await service.retract(id, body, retry)


@router.get("/sessions/{id}/retractions")
@accepts("viewer")
async def list_retractions(id: str, query: PageQuery, service: Service) -> RetractionPage:
    """The session's retractions, newest first, with the progress of those under way."""
    return await service.list_retractions(id, query)


@router.post("/sessions/{id}/retractions/{number}/undo")
async def undo_retraction(
    id: str, number: RetractionNumber, service: Service, retry: Retry | None
) -> RetractionView:
    """Let a retraction's decisions teach again, except those that another retraction covers."""
    return await service.undo_retraction(id, number, retry)


@router.post("/erasures")
async def erase(body: ErasureRequest, service: Service, retry: Retry | None) -> Erased:
    """Remove units and their contexts for good, from every session that the key reaches. Rewards stay."""
    return await service.erase(body, retry)
