"""What is asked and answered when a solver is used with no session."""

from typing import Annotated

from pydantic import Field

from combandit.service.domain.pages import Pages
from combandit.service.domain.session import MOST_ITEMS, TimeLimit
from combandit.service.messages.fields import Record
from combandit.solvers.fields import Document, Id, InSteps, Number
from combandit.solvers.info import SolverInfo
from combandit.solvers.spec import Actions, Goal, Item


class ListedItems(Pages[Item]):
    entry = Item
    longest = MOST_ITEMS


class SolveRequest(Document):
    """Maximize Σ weights + √(Σ bonus) over the allowed actions. When minimizing, the root is subtracted."""

    items: ListedItems | None = None
    """Only a `model` may leave them out."""
    actions: Actions
    weights: Annotated[dict[Id, Number], InSteps] | None = None
    """One for every item. Without them, a `model` is solved for its own objective."""
    bonus: Annotated[dict[Id, Annotated[Number, Field(ge=0)]], InSteps] | None = None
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
