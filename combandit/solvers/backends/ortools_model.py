"""Builds and runs OR-Tools' models."""

from typing import Any

import numpy as np
from ortools.linear_solver.python import model_builder_helper as ortools

from combandit.solvers.errors import SolverFailed
from combandit.solvers.libraries import csr_matrix
from combandit.solvers.model.program import Instance, Program
from combandit.solvers.model.rows import Rows
from combandit.solvers.query import Floats

Status = ortools.SolveStatus


def linear_model(rows: Rows, lower: Floats, upper: Floats, objective: Floats) -> ortools.ModelBuilderHelper:
    """A model that maximizes the objective, with no integer variables yet."""
    matrix = csr_matrix((rows.value, (rows.row, rows.column)), shape=(len(rows), len(lower)))
    # OR-Tools' stubs mistype arrays.
    arrays: list[Any] = [lower, upper, objective, rows.lower, rows.upper, matrix]
    model = ortools.ModelBuilderHelper()
    model.fill_model_from_sparse_data(*arrays)
    model.set_maximize(True)
    return model


class Template:
    """Built once. Each solve works on a copy, so threads share nothing and wait for no lock."""

    def __init__(self, program: Program, *, integer: bool) -> None:
        self._program = program
        self._model = linear_model(program.rows, program.lower, program.upper, np.zeros(len(program.lower)))
        for variable in np.flatnonzero(program.integer & integer).tolist():
            self._model.set_var_integrality(variable, True)

    def model(self, instance: Instance) -> ortools.ModelBuilderHelper:
        program, rows = self._program, self._program.rows
        model = ortools.ModelBuilderHelper()
        model.overwrite_model(self._model)
        model.set_objective_coefficients(list(range(len(instance.objective))), instance.objective.tolist())
        for setter, wanted, built in (
            (model.set_var_lower_bound, instance.lower, program.lower),
            (model.set_var_upper_bound, instance.upper, program.upper),
            (model.set_constraint_lower_bound, instance.row_lower, rows.lower),
            (model.set_constraint_upper_bound, instance.row_upper, rows.upper),
        ):
            changed = np.flatnonzero(wanted != built)
            for index, value in zip(changed.tolist(), wanted[changed].tolist(), strict=True):
                setter(index, value)
        return model


def add_row(model: ortools.ModelBuilderHelper, coefficients: Floats, upper: float) -> int:
    row: int = model.add_linear_constraint()
    model.set_constraint_lower_bound(row, -np.inf)
    model.set_constraint_upper_bound(row, upper)
    for variable in np.flatnonzero(coefficients).tolist():
        model.add_term_to_constraint(row, variable, coefficients[variable])
    return row


def run(
    engine: str, parameters: str, model: ortools.ModelBuilderHelper, seconds: float
) -> ortools.ModelSolverHelper:
    """Solve without the GIL. The status is then optimal, feasible, infeasible or not solved."""
    solver = ortools.ModelSolverHelper(engine)
    # OR-Tools reads a limit of 0 as none.
    solver.set_time_limit_in_seconds(min(max(seconds, 1e-3), 1e6))
    solver.set_solver_specific_parameters(parameters)
    solver.solve(model)
    if solver.status() not in (Status.OPTIMAL, Status.FEASIBLE, Status.INFEASIBLE, Status.NOT_SOLVED):
        raise SolverFailed(
            f"OR-Tools ended with status {solver.status().name} {solver.status_string()}".strip()
        )
    return solver
