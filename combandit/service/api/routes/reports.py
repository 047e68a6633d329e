"""What a session has learned."""

from combandit.service.api.routing import Router, accepts
from combandit.service.facade import Service
from combandit.service.messages.queries import ContextQuery, ItemQuery, LiftQuery, TimelineQuery, TrendQuery
from combandit.service.messages.quotas import QuotaList, QuotaQuery
from combandit.service.messages.reports import (
    Best,
    EffectsReport,
    FeatureList,
    ItemPage,
    LiftReport,
    Timeline,
    Trend,
    WhatIf,
)
from combandit.service.reports.what_if import WhatIfRequest

router = Router(tags=["reports"])


@router.get("/sessions/{id}/items")
@accepts("viewer")
async def list_items(id: str, query: ItemQuery, service: Service) -> ItemPage:
    """Each item's observations, plain mean and estimate, with 95% intervals."""
    return await service.list_items(id, query)


@router.get("/sessions/{id}/best")
@accepts("client", "viewer")
async def get_best(id: str, query: ContextQuery, service: Service) -> Best:
    """The best action by the estimates, with no exploration. It makes no decision."""
    return await service.get_best(id, query)


@router.get("/sessions/{id}/effects")
@accepts("viewer")
async def get_effects(id: str, query: ContextQuery, service: Service) -> EffectsReport:
    """With one reward for each action: each item's effect, the strongest pairs, and the best actions."""
    return await service.get_effects(id, query)


@router.post("/sessions/{id}/what-if")
@accepts("viewer")
async def what_if(id: str, body: WhatIfRequest, service: Service) -> WhatIf:
    """The best action under other rules or a request's narrowing, against today's. It changes nothing."""
    return await service.what_if(id, body)


@router.get("/sessions/{id}/trend")
@accepts("viewer")
async def get_trend(id: str, query: TrendQuery, service: Service) -> Trend:
    """How the overall level of rewards has moved, and one item's estimate."""
    return await service.get_trend(id, query)


@router.get("/sessions/{id}/features")
@accepts("viewer")
async def list_features(id: str, service: Service) -> FeatureList:
    """The session's features, with the categories that it has seen."""
    return await service.list_features(id)


@router.get("/sessions/{id}/quotas")
@accepts("viewer")
async def list_quotas(id: str, query: QuotaQuery, service: Service) -> QuotaList:
    """Each quota's use, pace and price."""
    return await service.list_quotas(id, query)


@router.get("/sessions/{id}/lift")
@accepts("viewer")
async def get_lift(id: str, query: LiftQuery, service: Service) -> LiftReport:
    """How much more a unit earns under the policy than in the holdout."""
    return await service.get_lift(id, query)


@router.get("/sessions/{id}/timeline")
@accepts("viewer")
async def get_timeline(id: str, query: TimelineQuery, service: Service) -> Timeline:
    """Closed decisions and their reward over time, for the policy and the holdout."""
    return await service.get_timeline(id, query)
