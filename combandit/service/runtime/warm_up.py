"""Paying for imports and compilation before any request does."""

from combandit.service.learning import warm_up as policies
from combandit.service.quotas import prices
from combandit.solvers import preloading


def warm_up() -> None:
    load_native_code()
    preloading.import_libraries()


def load_native_code() -> None:
    """Slow on the first start only: Numba keeps what it compiles on disk."""
    preloading.load_native_code()
    policies.warm_up()
    prices.warm_up()
