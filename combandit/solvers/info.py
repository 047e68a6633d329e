"""What a solver can do, as the API lists it."""

from typing import Literal

from pydantic import BaseModel

from combandit.solvers.fields import PUBLISHED
from combandit.solvers.spec import Kind

Capability = Literal["rules", "bonus", "helpers"]


class SolverInfo(BaseModel):
    """A solver and what it can do."""

    model_config = PUBLISHED

    name: str
    available: bool
    problem: str | None
    """Why it is not available."""
    kinds: list[Kind]
    capabilities: list[Capability]
    """`rules`: any linear rules. `bonus`: ESCB's index. `helpers`: models with other variables than items."""
