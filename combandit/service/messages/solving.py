"""What is asked and answered when a solver is used with no session."""

from typing import Annotated

from pydantic import Field

from combandit.service.domain.session import MOST_ITEMS, TimeLimit
from combandit.service.messages.fields import Record
from combandit.solvers.fields import Document, Id, Number
from combandit.solvers.info import SolverInfo
from combandit.solvers.spec import Actions, Goal, Item


class SolveRequest(Document):
    """Maximize Σ weights + √(Σ bonus) over the allowed actions. When minimizing, the root is subtracted."""

    items: Annotated[list[Item], Field(min_length=1, max_length=MOST_ITEMS)] | None = None
    """Only a `model` may leave them out."""
    actions: Actions
    weights: dict[Id, Number] | None = None
    """One for every item. Without them, a `model` is solved for its own objective."""
    bonus: dict[Id, Annotated[Number, Field(ge=0)]] | None = None
    goal: Goal | None = None
    """`maximize` when left out, or a `model`'s own sense if it has no `weights`. A `path` must state it."""
    solver: Id = "auto"
    time_limit: TimeLimit = 10


class Solved(Record):
    """The best action found."""

    items: list[str]
    value: float
    optimal: bool
    """Whether it is proven, within the tolerance that docs/solvers.md states."""
    gap: float | None
    solver: str
    goal: Goal
    """The sense that was taken. A model file that states none is minimized."""


class Solvers(Record):
    """The solvers that are present."""

    solvers: list[SolverInfo]
