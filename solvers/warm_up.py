"""Paying for imports and compilation before any request does."""

from combandit.solvers.problem import solve_problem
from combandit.solvers.registry import list_solvers
from combandit.solvers.spec import Item, Rule, SubsetActions


def warm_up() -> None:
    """Import every solver and compile the native code, or load it from Numba's disk cache."""
    list_solvers()
    items = [Item(id=id_) for id_ in "abc"]
    actions = SubsetActions(kind="subset", rules=[Rule(terms={"a": 2, "b": 3, "c": 4}, max=5)])
    solve_problem(items, actions, dict.fromkeys("abc", 1.0))
