"""The solvers, with no session."""

from combandit.service.api.routing import Router, accepts
from combandit.service.facade import Service
from combandit.service.messages.solving import Solved, SolveRequest, Solvers

router = Router(tags=["solvers"])


@router.post("/solve")
async def solve(body: SolveRequest, service: Service) -> Solved:
    """Find the best action for given weights. Nothing is stored."""
    return await service.solve(body)


@router.get("/solvers")
@accepts("viewer")
async def list_solvers(service: Service) -> Solvers:
    """The solvers that are present, plug-ins included, and what each can do."""
    return await service.list_solvers()
