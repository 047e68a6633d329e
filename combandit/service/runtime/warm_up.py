"""Paying for imports and compilation before any request does."""

from combandit.service.learning import warm_up as policies
from combandit.service.quotas import order, prices
from combandit.solvers import preloading
from combandit.solvers.native import readiness


def warm_up() -> None:
    load_native_code()
    preloading.import_libraries()


def load_native_code() -> None:
    """Slow on the first start only: Numba keeps what it compiles on disk."""
    preloading.load_native_code()
    policies.warm_up()
    prices.warm_up()
    order.warm_up()
    if not readiness.is_cached():
        readiness.note_cached()


def load_what_cannot_wait() -> None:
    """No request may wait for the compiler, nor spend its time limit on loading a compiled solver.

    Any other function that is in the cache loads on its first call, in a few milliseconds.
    """
    if readiness.is_cached():
        preloading.load_native_code()
    else:
        load_native_code()
