"""Choosing and observing."""

from fastapi import APIRouter, Response

from combandit.service.api.parameters import Retrying, Serving
from combandit.service.api.routing import MIB, Route, accepts
from combandit.service.messages.batches import ObserveBatch, Receipts, SelectBatch, Selections
from combandit.service.messages.decisions import (
    DecisionView,
    ObserveRequest,
    Receipt,
    Selection,
    SelectRequest,
)

router = APIRouter(route_class=Route, tags=["decisions"])


@router.post("/select", response_model=Selection)
@accepts("client", body_limit=4 * MIB, direct=True)
async def select(body: SelectRequest, service: Serving, retry: Retrying) -> bytes:
    """Choose the best allowed action. The decision is on disk before it is answered."""
    return await service.select_as_json(body, retry)


@router.post("/observe", response_model=Receipt)
@accepts("client", body_limit=4 * MIB, direct=True)
async def observe(body: ObserveRequest, service: Serving, retry: Retrying) -> bytes:
    """Report rewards for some or all of a decision's items. They are learned together when it closes."""
    return await service.observe_as_json(body, retry)


@router.post("/select/batch", response_model=Selections)
@accepts("client")
async def select_batch(body: SelectBatch, service: Serving, retry: Retrying) -> Response:
    """Make many independent choices. Each result, in order, is an answer or a problem."""
    return Response(await service.select_batch(body, retry), media_type="application/json")


@router.post("/observe/batch", response_model=Receipts)
@accepts("client")
async def observe_batch(body: ObserveBatch, service: Serving, retry: Retrying) -> Response:
    """Report rewards for many decisions. Each result, in order, is an answer or a problem."""
    return Response(await service.observe_batch(body, retry), media_type="application/json")


@router.get("/decisions/{decision}")
@accepts("viewer")
async def get_decision(decision: str, service: Serving) -> DecisionView:
    """Read a decision back, with its rewards so far."""
    return await service.get_decision(decision)


@router.post("/decisions/{decision}/void")
@accepts("client")
async def void_decision(decision: str, service: Serving, retry: Retrying) -> DecisionView:
    """Say that a decision was never shown. It teaches nothing, even if it has already closed."""
    return await service.void_decision(decision, retry)
