"""What a model file says, whichever its format."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from combandit.solvers import limits
from combandit.solvers.fields import LARGEST_NUMBER
from combandit.solvers.rows import Rows
from combandit.solvers.spec import Goal

# By the custom of both formats, a bound this large means none.
INFINITE = 1e20
LONGEST_NAME = 256


class Malformed(Exception):
    """A fault in a model file. The reader adds where it is."""


def quoted(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:40] + "…")


def number(text: str, *, bound: bool = False) -> float:
    try:
        value = float(text)
    except ValueError:
        raise Malformed(f"expected a number, found {quoted(text)}") from None
    if bound and abs(value) >= INFINITE:
        return math.copysign(math.inf, value)
    if not abs(value) <= LARGEST_NUMBER:
        raise Malformed(f"{quoted(text)} is not a number between -{LARGEST_NUMBER:g} and {LARGEST_NUMBER:g}")
    return value


def _check_range(what: str, lower: float, upper: float) -> None:
    if not lower <= upper or lower == math.inf or upper == -math.inf:
        raise Malformed(f"{what} has bounds that no number meets: {lower:g} to {upper:g}")


@dataclass(slots=True)
class Variable:
    lower: float = 0.0
    upper: float = math.inf
    integer: bool = False

    @property
    def binary(self) -> bool:
        return self.integer and self.lower >= 0 and self.upper <= 1

    @property
    def fixed(self) -> bool:
        return self.lower == self.upper


@dataclass(slots=True)
class Constraint:
    name: str
    terms: dict[str, float] = field(default_factory=dict)
    lower: float = -math.inf
    upper: float = math.inf


@dataclass
class ModelFile:
    goal: Goal = "minimize"
    objective: dict[str, float] = field(default_factory=dict)
    offset: float = 0.0
    variables: dict[str, Variable] = field(default_factory=dict)
    constraints: list[Constraint] = field(default_factory=list)

    def variable(self, name: str) -> Variable:
        """The variable of this name, which is made if it is new."""
        if name not in self.variables:
            if len(self.variables) == limits.ITEMS:
                raise Malformed(f"a model can have at most {limits.ITEMS:,} variables")
            if len(name) > LONGEST_NAME:
                raise Malformed(f"the name {quoted(name)} is longer than {LONGEST_NAME} characters")
            self.variables[name] = Variable()
        return self.variables[name]

    def add(self, constraint: Constraint) -> None:
        if len(self.constraints) == limits.ROWS:
            raise Malformed(f"a model can have at most {limits.ROWS:,} constraints")
        self.constraints.append(constraint)

    def finish(self) -> None:
        """Round the bounds of integers inwards, and refuse bounds that cannot be met."""
        for name, variable in self.variables.items():
            if variable.integer:
                variable.lower, variable.upper = (
                    float(np.ceil(variable.lower)),
                    float(np.floor(variable.upper)),
                )
            _check_range(f"variable {quoted(name)}", variable.lower, variable.upper)
        for constraint in self.constraints:
            _check_range(f"constraint {quoted(constraint.name)}", constraint.lower, constraint.upper)

    def rows(self, columns: Mapping[str, int], fixed: Mapping[str, float]) -> Rows:
        """The constraints over the numbered variables, with the values of the `fixed` ones put in."""
        row, column, value = [], [], []
        constant = np.zeros(len(self.constraints))
        for index, constraint in enumerate(self.constraints):
            for name, coefficient in constraint.terms.items():
                if name in fixed:
                    constant[index] += coefficient * fixed[name]
                else:
                    row.append(index)
                    column.append(columns[name])
                    value.append(coefficient)
        # Taking a constant off a bound rounds it, and must not make a sum that met it exactly miss it.
        rounding = 4 * np.finfo(float).eps * np.abs(constant)
        return Rows.of(
            len(self.constraints),
            [(row, column, value)],
            np.array([constraint.lower for constraint in self.constraints]) - constant - rounding,
            np.array([constraint.upper for constraint in self.constraints]) - constant + rounding,
            [constraint.name for constraint in self.constraints],
        )
