"""The query parameters of calls that read."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, BeforeValidator, Field, TypeAdapter, WithJsonSchema

from combandit.service.domain.features import Context
from combandit.service.domain.problems import Problem
from combandit.service.domain.session import PathId
from combandit.service.messages.parsing import parse
from combandit.solvers.fields import Document, Id

ItemOrder = Literal["catalogue", "name", "selected", "observations", "mean", "estimate", "worth"]
Direction = Literal["ascending", "descending"]
LogFormat = Literal["jsonl", "csv"]
ImportNumber = Annotated[int, Field(ge=1, le=10**9, description="The import's `id`.")]

_CONTEXT = TypeAdapter[Context](Context)


def _read_context(value: object) -> object:
    try:
        return parse(_CONTEXT, value.encode()) if isinstance(value, str) else value
    except Problem as problem:
        raise ValueError(f"give a JSON object of feature values ({problem})") from None


class ContextQuery(Document):
    context: Annotated[Context, BeforeValidator(_read_context), WithJsonSchema({"type": "string"})] | None = (
        None
    )
    """A JSON object, such as `{"device": "phone"}`."""


class PageQuery(Document):
    limit: Annotated[int, Field(ge=1, le=1_000)] = 100
    """How many to give at most."""
    cursor: Annotated[str, Field(pattern="^[0-9]{0,9}$")] = ""
    """The last page's `next`."""


class SessionsQuery(PageQuery):
    cursor: Annotated[str, Field(pattern=r"^[^\x00]*$")] = ""
    """The last page's `next`."""


class SessionQuery(Document):
    items: bool = True
    """Whether to list the items."""


class ItemQuery(ContextQuery, PageQuery):
    order: ItemOrder = "catalogue"
    """As added, by name or else id, most first, or best first."""
    direction: Direction | None = None
    """In place of the order's usual one."""
    search: str = ""
    """Words that the id, `name` or `title` must hold, whatever their case and accents."""

    @property
    def start(self) -> int:
        return int(self.cursor or 0)


class TimelineQuery(Document):
    span: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 86_400
    """How many seconds back to go."""


class LiftQuery(Document):
    since: AwareDatetime | None = None
    """Only visits from then on."""
    until: AwareDatetime | None = None
    """Only visits before then."""


class TrendQuery(Document):
    item: Id | None = None
    """An item whose estimate to give beside the level."""


class LogQuery(Document):
    format: LogFormat = "jsonl"
    """A decision a line, or an item a row."""
    since: AwareDatetime | None = None
    """Only decisions made from then on."""
    until: AwareDatetime | None = None
    """Only decisions made before then."""


class LoadQuery(Document):
    new_id: PathId | None = None
    """In place of the exported session's id."""
