"""From what a caller sent to a validated request, within stated limits."""

import gc
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from combandit.service.domain.problems import Problem

MOST_VALUES = 3_000_000
"""The most values in one JSON body. Once parsed, the smallest value takes some 30 times its bytes."""
PARSED_AT_ONCE = 2**18
"""Bytes. pydantic's parser keeps the GIL until it is done, so a larger body is parsed in steps."""
VALUES_AT_ONCE = 256

_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?')
_ESCAPE = re.compile(rb"\\(?:\\|ud[89ab]..\\ud[c-f]|(?P<lone_surrogate>ud[89a-f]))", re.IGNORECASE)

T = TypeVar("T")


def parse(kind: TypeAdapter[T], body: bytes) -> T:
    """Also refuses bad UTF-8, lone surrogates and deep nesting."""
    if len(body) > MOST_VALUES and _has_too_many_values(body):
        raise Problem("too_large", f"the body holds more than {MOST_VALUES:,} JSON values")
    return parse_any_size(kind, body)


def parse_any_size(kind: TypeAdapter[T], body: bytes) -> T:
    if len(body) > PARSED_AT_ONCE:
        with parsed_in_steps(body) as value:
            return validate(kind, value)
    try:
        parsed: T = kind.validator.validate_json(body)
    except ValidationError as error:
        raise Problem.from_validation(error) from None
    return parsed


def validate(kind: TypeAdapter[T], value: Any) -> T:
    try:
        return kind.validate_python(value)
    except ValidationError as error:
        raise Problem.from_validation(error) from None


@contextmanager
def parsed_in_steps(body: bytes) -> Iterator[Any]:
    """The body as plain data. Other threads get their turns while it is made, and while it is freed."""
    with _collector_paused():
        value = _loaded(body)
        try:
            yield value
        except RecursionError:
            raise Problem("invalid_json", "Invalid JSON: it is nested too deeply") from None
        finally:
            _free_items(value)


def _free_items(value: Any, depth: int = 3) -> None:
    """A request has its `items` at the top, and an export within its document."""
    if isinstance(value, dict) and depth:
        items = value.get("items")
        while items and isinstance(items, list):
            del items[-VALUES_AT_ONCE:]
        for member in value.values():
            _free_items(member, depth - 1)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Parsed JSON has no cycles, and a collection that walked all of it would stop every thread."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _loaded(body: bytes) -> Any:
    try:
        if b"\\" in body and any(escape["lone_surrogate"] for escape in _ESCAPE.finditer(body)):
            raise ValueError("lone surrogate in hex escape")
        # The interpreter can switch threads in each call of a hook.
        return json.loads(
            body.decode(),
            object_hook=lambda fields: fields,
            parse_float=lambda text: float(text),
            parse_int=lambda text: int(text),
        )
    except (ValueError, RecursionError) as error:
        raise Problem("invalid_json", f"Invalid JSON: {error}") from None


def _has_too_many_values(body: bytes) -> bool:
    return _separators(body) > MOST_VALUES and _separators(_STRING.sub(b"", body)) > MOST_VALUES


def _separators(text: bytes) -> int:
    starts = range(0, len(text), PARSED_AT_ONCE)
    return sum(text.count(mark, start, start + PARSED_AT_ONCE) for start in starts for mark in b",[")
