"""Choosing and observing."""

from starlette.responses import Response

from combandit.service.api.routing import MIB, Router, accepts
from combandit.service.facade import Service
from combandit.service.messages.batches import ObserveBatch, Receipts, SelectBatch, Selections
from combandit.service.messages.decisions import (
    DecisionView,
    ObserveRequest,
    Receipt,
    Selection,
    SelectRequest,
)
from combandit.service.runtime.idempotency import Retry

router = Router(tags=["decisions"])


@router.post("/select", response_model=Selection)
@accepts("client", body_limit=4 * MIB, direct=True, wave=Service.select_wave)
async def select(body: SelectRequest, service: Service, retry: Retry | None) -> bytes:
    """Choose the best allowed action. The decision is on disk before it is answered."""
    return await service.select_as_json(body, retry)


@router.post("/observe", response_model=Receipt)
@accepts("client", body_limit=4 * MIB, direct=True, wave=Service.observe_wave)
async def observe(body: ObserveRequest, service: Service, retry: Retry | None) -> bytes:
    """Report rewards for some or all of a decision's items. They are learned together when it closes."""
    return await service.observe_as_json(body, retry)


@router.post("/select/batch", response_model=Selections)
@accepts("client")
async def select_batch(body: SelectBatch, service: Service, retry: Retry | None) -> Response:
    """Make many independent choices. Each result, in order, is an answer or a problem."""
    return Response(await service.select_batch(body, retry), media_type="application/json")


@router.post("/observe/batch", response_model=Receipts)
@accepts("client")
async def observe_batch(body: ObserveBatch, service: Service, retry: Retry | None) -> Response:
    """Report rewards for many decisions. Each result, in order, is an answer or a problem."""
    return Response(await service.observe_batch(body, retry), media_type="application/json")


@router.get("/decisions/{decision}")
@accepts("viewer")
async def get_decision(decision: str, service: Service) -> DecisionView:
    """Read a decision back, with its rewards so far."""
    return await service.get_decision(decision)


@router.post("/decisions/{decision}/void")
@accepts("client")
async def void_decision(decision: str, service: Service, retry: Retry | None) -> DecisionView:
    """Say that a decision was never shown. It teaches nothing, even if it has already closed."""
    return await service.void_decision(decision, retry)
