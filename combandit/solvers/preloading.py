"""Imports and compiles the solvers at start-up, so that no request waits for that."""

import numpy as np

from combandit.solvers import libraries
from combandit.solvers.compile import compile_actions
from combandit.solvers.oracle import Oracle
from combandit.solvers.problem import solve_problem
from combandit.solvers.registry import list_solvers
from combandit.solvers.spec import Item, Rule, SubsetActions


def warm_up() -> None:
    """Import every solver, and compile the native code or load it from Numba's disk cache."""
    load_native_code()
    import_libraries()


def load_native_code() -> None:
    items = [Item(id=name) for name in "abcd"]
    budget = SubsetActions(kind="subset", rules=[Rule(terms={"a": 2, "b": 3, "d": 4}, max=5)])
    solve_problem(items, budget, {item.id: 1.0 for item in items}, goal="maximize")
    Oracle(compile_actions(items, SubsetActions(kind="subset", size=1))).solve_many(np.ones((2, len(items))))


def import_libraries() -> None:
    libraries.import_all()
    list_solvers()
