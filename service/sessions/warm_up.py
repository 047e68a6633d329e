"""Paying for imports and compilation before any request does."""

from combandit import solvers
from combandit.service.learning import warm_up as policies
from combandit.service.learning.context import warm_up as context


def warm_up() -> None:
    """Compile all the native code that requests use, or load it from Numba's disk cache."""
    solvers.warm_up()
    policies.warm_up()
    context.warm_up()
