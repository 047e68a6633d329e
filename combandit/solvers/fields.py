"""Field types shared by every document that users send."""

import ast
import inspect
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice, pairwise
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, GetCoreSchemaHandler, ValidationError
from pydantic_core import core_schema

# Sums of squares of such numbers stay far from overflow.
LARGEST_NUMBER = 1e15

Number = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-LARGEST_NUMBER, le=LARGEST_NUMBER)]
Id = Annotated[str, Field(min_length=1, max_length=256)]

VALIDATED_AT_ONCE = 2_048


class InSteps:
    """Last in the annotation of a list or mapping that may be long. One call of pydantic keeps the GIL.

    Only plain data is validated in steps. JSON that pydantic reads itself is short.
    """

    @classmethod
    def __get_pydantic_core_schema__(cls, kind: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        whole = handler(kind)
        in_steps = partial(_validated_in_steps, whole.get("max_length", math.inf))
        return core_schema.json_or_python_schema(
            whole, core_schema.no_info_wrap_validator_function(in_steps, whole)
        )


def _validated_in_steps(longest: float, given: Any, validate: Callable[[Any], Any]) -> Any:
    if type(given) in (list, dict) and VALIDATED_AT_ONCE < len(given) <= longest:
        kind = type(given)
        result, entries = kind(), iter(given if kind is list else given.items())
        add = result.extend if kind is list else result.update
        with suppress(ValidationError):  # The whole is then validated, so that a fault has its true place.
            while part := kind(islice(entries, VALIDATED_AT_ONCE)):
                add(validate(part))
            return result
    return validate(given)


def field_descriptions(model: type) -> dict[str, str]:
    """The docstring under each field, by name. Pydantic's own option would read them all at each start."""
    found = {}
    for base in reversed(model.__mro__):
        if base.__module__.startswith("combandit."):
            (definition,) = ast.parse(inspect.getsource(base)).body
            for pair in pairwise(ast.iter_child_nodes(definition)):
                match pair:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = inspect.cleandoc(text)
    return found


def _describe_fields(schema: dict[str, Any], model: type) -> None:
    for name, text in field_descriptions(model).items():
        # A field such as `not_` has that name only because its own is a keyword.
        if (field := schema["properties"].get(name.removesuffix("_"))) is not None:
            field["description"] = text


PUBLISHED = ConfigDict(defer_build=True, json_schema_extra=_describe_fields)
"""For a model in the API's schema. It is built on first use, since a command or a start needs only a few."""


class Document(BaseModel):
    """A JSON object that refuses fields it does not know."""

    model_config = PUBLISHED | ConfigDict(extra="forbid", serialize_by_alias=True)
