"""One request to the service, in a form that either transport can send."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from math import inf
from typing import IO, Any, Protocol

from pydantic import TypeAdapter
from pydantic_core import PydanticSerializationError, from_json, to_json

from combandit.client.errors import error_for
from combandit.service.domain.problems import Problem
from combandit.service.domain.session import SessionDocument

_CODE_IF_MISSING = {"id": "unknown_session", "decision": "unknown_decision"}
_LARGE_VIEW = 2**16
"""Bytes. A larger document's items become objects only when they are read."""

adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


@dataclass(slots=True)
class Request:
    operation: str
    """The name of the facade's method, which is also the operation's id in the schema."""
    method: str
    path: str
    """With a `{name}` for each of `names`."""
    names: dict[str, Any]
    answer: Any
    """The type of the answer."""
    query: dict[str, Any] = field(default_factory=dict)
    body: bytes | None = None
    idempotency_key: str | None = None
    if_match: str | None = None
    deadline: float = inf
    """When the caller stops waiting, by `time.monotonic`. No retry starts after it."""
    upload: IO[bytes] | None = None
    download: IO[bytes] | None = None

    def __post_init__(self) -> None:
        # Such a name would send the request to another path, and nothing can have one.
        for name, value in self.names.items():
            text = str(value)
            if text in ("", ".", "..") or "/" in text or not text.isprintable():
                code = _CODE_IF_MISSING.get(name, "invalid_request")
                raise error_for(Problem(code, f"there is no {'session' if name == 'id' else name} {text!r}"))

    def query_pairs(self) -> list[tuple[str, str]]:
        """The query as a URL has it: a list repeats its name, and any value but text is JSON."""
        return [
            (name, each if isinstance(each, str) else to_json(each).decode())
            for name, value in self.query.items()
            for each in (value if isinstance(value, list) else [value])
        ]

    def read(self, answer: bytes, etag: str | None = None) -> Any:
        """Fields that a newer service has added are ignored."""
        validate = partial(adapter(self.answer).validate_json, extra="ignore")
        # A line break would come from a proxy that rewrites JSON. Pages of items use it as their separator.
        if len(answer) > _LARGE_VIEW and issubclass(self.answer, SessionDocument) and b"\n" not in answer:
            from combandit.service.messages.encoding import items_apart

            fields, items = items_apart(answer)
            record = validate(fields)
            record.items = items
        else:
            record = validate(answer)
        if etag and hasattr(record, "etag"):
            record.etag = etag
        return record


class Transport(Protocol):
    async def send(self, request: Request) -> Any:
        """Gives the answer as `request.answer`, or raises a CombanditError."""


def as_json(value: object) -> bytes:
    """Both transports go through JSON, so that they accept the same values and keep none of the caller's."""
    try:
        return to_json(value, fallback=_plain)
    except PydanticSerializationError as error:
        raise error_for(Problem("invalid_request", f"a value cannot be written as JSON: {error}")) from None


def as_query(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in from_json(as_json(fields)).items() if value is not None}


def _plain(value: Any) -> object:
    """Takes NumPy's and pandas' numbers and arrays, and any mapping or collection."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return dict(value) if isinstance(value, Mapping) else list(value)
