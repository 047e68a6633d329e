"""What a session may be told about its audience."""

from typing import Annotated, Literal

from pydantic import Field

from combandit.solvers.fields import Id, Number

Features = Annotated[dict[Id, Literal["categorical", "numeric"]], Field(max_length=16)]
Context = Annotated[dict[Id, bool | Number | str | None], Field(max_length=16)]
