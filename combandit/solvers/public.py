"""The names that `combandit.solvers` gives."""

from combandit.solvers.backends.mip import MipSolver
from combandit.solvers.compile import compile_actions
from combandit.solvers.errors import (
    Infeasible,
    InvalidProblem,
    OutOfTime,
    SolverError,
    SolverFailed,
    Unsupported,
)
from combandit.solvers.info import SolverInfo
from combandit.solvers.model.action_set import ActionSet
from combandit.solvers.model.program import Cut, Instance
from combandit.solvers.model.task import Result, Task
from combandit.solvers.oracle import Oracle
from combandit.solvers.preloading import warm_up
from combandit.solvers.problem import Solution, solve_problem
from combandit.solvers.query import Answer, Query, Restriction, Survey
from combandit.solvers.registry import list_solvers
from combandit.solvers.solver import Solver
from combandit.solvers.spec import Actions, Item, Rule

__all__ = [
    "ActionSet",
    "Actions",
    "Answer",
    "Cut",
    "Infeasible",
    "Instance",
    "InvalidProblem",
    "Item",
    "MipSolver",
    "Oracle",
    "OutOfTime",
    "Query",
    "Restriction",
    "Result",
    "Rule",
    "Solution",
    "Solver",
    "SolverError",
    "SolverFailed",
    "SolverInfo",
    "Survey",
    "Task",
    "Unsupported",
    "compile_actions",
    "list_solvers",
    "solve_problem",
    "warm_up",
]
