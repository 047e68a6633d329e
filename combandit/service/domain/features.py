"""What a session may be told about its audience."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from combandit.solvers.fields import Id, Number

MOST_FEATURES = 16
LONGEST_VALUE = 1024

FeatureKind = Literal["categorical", "numeric"]
FeatureValue = bool | float | str | None
Features = Annotated[dict[Id, FeatureKind], Field(max_length=MOST_FEATURES)]
Context = Annotated[
    dict[Id, Annotated[bool, Field(strict=True)] | Number | str | None], Field(max_length=MOST_FEATURES)
]


def is_same_context(one: Context | None, other: Context | None) -> bool:
    """Python takes true for 1 and false for 0, but they are different categories."""
    if not one or not other:
        return not one and not other
    return one == other and all(isinstance(one[name], bool) == isinstance(other[name], bool) for name in one)


def check_context(features: Mapping[str, FeatureKind], context: Mapping[str, FeatureValue] | None) -> None:
    """Raise ValueError for an undeclared feature or a value of the wrong type. `None` means missing."""
    for name, value in (context or {}).items():
        kind = features.get(name)
        if kind is None:
            declared = ", ".join(map(repr, features)) or "none"
            raise ValueError(
                f"feature {name!r} is not declared; add it to the session's `features` (now: {declared})"
            )
        if isinstance(value, str) and len(value) > LONGEST_VALUE:
            raise ValueError(f"the value of feature {name!r} is longer than {LONGEST_VALUE} characters")
        if kind == "numeric" and isinstance(value, bool | str):
            raise ValueError(f"feature {name!r} is numeric, so it takes a number or null, not {value!r}")
        if kind == "categorical" and isinstance(value, float) and not value.is_integer():
            raise ValueError(
                f"feature {name!r} is categorical, so it takes a string, a boolean, a whole number or null, "
                f"not {value!r}; declare it `numeric` if it is a measurement"
            )
