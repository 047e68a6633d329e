"""What all messages share."""

from collections.abc import Iterable
from dataclasses import Field as DataclassField
from datetime import UTC, datetime
from functools import cache, partial
from operator import is_
from threading import RLock
from typing import Annotated, Any, ClassVar, Self, TypeVar, dataclass_transform

from pydantic import Field
from pydantic.dataclasses import dataclass, rebuild_dataclass
from pydantic.json_schema import SkipJsonSchema

from combandit.solvers.fields import PUBLISHED

T = TypeVar("T")

_building = RLock()

Omittable = Annotated[T | SkipJsonSchema[None], Field(exclude_if=partial(is_, None))]
"""A field of an answer that is left out of the JSON when it is None."""

ETag = Annotated[SkipJsonSchema[str], Field(exclude=True)]
"""A field that HTTP carries as the `ETag` header, and not in the JSON. It is empty in a replayed answer."""


@dataclass_transform(kw_only_default=True)
class Record:
    """The base of answers. Each subclass is a dataclass, so `pandas.DataFrame` takes a list of them.

    A field can also be read by its name, which makes `dict(record)` and `**record` work.
    """

    __dataclass_fields__: ClassVar[dict[str, DataclassField[Any]]]

    def __init_subclass__(cls) -> None:
        dataclass(cls, kw_only=True, config=PUBLISHED)

    def __new__(cls, *_: object, **__: object) -> Self:
        _build(cls)  # type: ignore[arg-type]
        return super().__new__(cls)

    @classmethod
    def unchecked(cls, fields: dict[str, Any]) -> Self:
        """For the answers to selects and observes, where checking costs too much. Give every field."""
        _build(cls)  # type: ignore[arg-type]
        record = object.__new__(cls)
        record.__dict__ = fields
        return record

    def keys(self) -> Iterable[str]:
        return self.__dataclass_fields__.keys()

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


@cache
def _build(record: Any) -> None:
    """Pydantic would do this by itself on first use, but for a dataclass it takes no lock."""
    with _building:
        rebuild_dataclass(record)


def instant(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
