"""Field types shared by every document that users send."""

import ast
import inspect
from itertools import pairwise
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

# Sums of squares of such numbers stay far from overflow.
LARGEST_NUMBER = 1e15

Number = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-LARGEST_NUMBER, le=LARGEST_NUMBER)]
Id = Annotated[str, Field(min_length=1, max_length=256)]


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
