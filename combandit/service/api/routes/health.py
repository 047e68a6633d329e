"""Liveness, readiness and metrics."""

from starlette.responses import PlainTextResponse

from combandit.service.api.routing import Router, accepts
from combandit.service.facade import Service
from combandit.service.messages.health import Health

router = Router(tags=["health"])


@router.get("/healthz")
@accepts("anyone", direct=True)
async def check_alive(service: Service) -> Health:
    """The process is running."""
    return await service.check_alive()


@router.get("/readyz")
@accepts("anyone", direct=True)
async def check_ready(service: Service) -> Health:
    """The database answers and takes writes."""
    return await service.check_ready()


@router.get("/metrics", response_class=PlainTextResponse)
@accepts("viewer")
async def get_metrics(service: Service) -> str:
    """Prometheus metrics."""
    return await service.get_metrics()
