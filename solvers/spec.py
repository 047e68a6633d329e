"""Items, rules and action kinds as users write them."""

from typing import Annotated, Literal

from pydantic import Field

from combandit.solvers.fields import Document, Id, Number


class Item(Document):
    id: Id
    attributes: dict[Id, bool | int | Number | str] = Field(default_factory=dict)
    retired: bool = False


class SubsetActions(Document):
    kind: Literal["subset"]
    size: int | None = None


Actions = Annotated[SubsetActions, Field()]
