"""A solution of the user's own mixed-integer program."""

from collections.abc import Collection, Mapping
from copy import copy
from dataclasses import replace

import numpy as np

from combandit.solvers.errors import InvalidProblem
from combandit.solvers.formats.lp import read_lp
from combandit.solvers.formats.model_file import ModelFile
from combandit.solvers.formats.mps import read_mps
from combandit.solvers.model.catalogue import Catalogue
from combandit.solvers.model.kinds.shape import Objective, Shape
from combandit.solvers.model.program import Helpers
from combandit.solvers.model.rows import Rows
from combandit.solvers.spec import Item, ModelActions


def read_model(spec: ModelActions, *, fresh: bool = True) -> ModelFile:
    """Sessions ignore the objective, so a doubtful word there is refused only when `fresh` from a user."""
    return read_mps(spec.text) if spec.format == "mps" else read_lp(spec.text, strict_objective=fresh)


def binary_items(file: ModelFile) -> list[Item]:
    items = [Item(id=name) for name, variable in file.variables.items() if variable.binary]
    if not items:
        raise InvalidProblem("the model has no binary variables, so there are no items to choose")
    return items


def _rows(file: ModelFile, columns: Mapping[str, int], fixed: Mapping[str, float]) -> Rows:
    """The constraints over the numbered variables, with the values of the `fixed` ones put in."""
    row, column, value = [], [], []
    constant = np.zeros(len(file.constraints))
    for index, constraint in enumerate(file.constraints):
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
        len(file.constraints),
        [(row, column, value)],
        np.array([constraint.lower for constraint in file.constraints]) - constant - rounding,
        np.array([constraint.upper for constraint in file.constraints]) - constant + rounding,
        [constraint.name for constraint in file.constraints],
    )


class Model(Shape):
    objective: Objective

    def __init__(self, catalogue: Catalogue, file: ModelFile) -> None:
        super().__init__(catalogue)
        for id_, active in zip(catalogue.ids, catalogue.active, strict=True):
            if active and not (id_ in file.variables and file.variables[id_].binary):
                raise InvalidProblem(f"item {id_!r} is not a binary variable of the model")
        others = {name: variable for name, variable in file.variables.items() if name not in catalogue.index}
        # Fixed helpers become constants, because Gurobi and OR-Tools write an objective's constant as one.
        fixed = {name: variable.lower for name, variable in others.items() if variable.fixed}
        helpers = {name: variable for name, variable in others.items() if name not in fixed}
        count = len(catalogue)
        columns = dict(catalogue.index) | {name: count + number for number, name in enumerate(helpers)}

        rows = _rows(file, columns, fixed)
        mixed = rows.totals(rows.column >= count) > 0
        self.rows = Rows.stack([rows.select(~mixed), self._bounds_of_items(catalogue, file)])
        self.only_rows = not helpers
        self._helpers = Helpers(
            np.array([variable.lower for variable in helpers.values()], float),
            np.array([variable.upper for variable in helpers.values()], float),
            np.array([variable.integer for variable in helpers.values()], bool),
            rows.select(mixed),
            from_model=bool(helpers),
        )
        weights = np.array([file.objective.get(name, 0.0) for name in columns])
        offset = file.offset + sum(file.objective.get(name, 0.0) * value for name, value in fixed.items())
        self.objective = Objective(weights[:count], weights[count:], offset, file.goal)

    @staticmethod
    def _bounds_of_items(catalogue: Catalogue, file: ModelFile) -> Rows:
        bounded = {
            name: variable
            for name, variable in file.variables.items()
            if name in catalogue.index and (variable.lower > 0 or variable.upper < 1)
        }
        return Rows.of(
            len(bounded),
            [(np.arange(len(bounded)), catalogue.positions(bounded, "the model"), 1)],
            [variable.lower for variable in bounded.values()],
            [variable.upper for variable in bounded.values()],
            [f"bounds of {name}" for name in bounded],
        )

    def helpers(self) -> Helpers:
        return self._helpers

    def without(self, names: Collection[str]) -> "Model":
        model = copy(self)
        model._helpers = replace(self._helpers, rows=self._helpers.rows.without(names))
        return model

    def impossible(self, ends: tuple[int, int] | None) -> str:
        return "the model has no solution"
