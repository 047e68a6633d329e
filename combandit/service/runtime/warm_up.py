"""Paying for imports and compilation before any request does."""

from combandit.service.learning import warm_up as policies
from combandit.service.quotas import prices
from combandit.solvers.warm_up import import_libraries
from combandit.solvers.warm_up import load_native_code as load_solvers


def warm_up() -> None:
    load_native_code()
    import_libraries()


def load_native_code() -> None:
    """Slow on the first start only: Numba keeps what it compiles on disk."""
    load_solvers()
    policies.warm_up()
    prices.warm_up()
