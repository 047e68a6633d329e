"""How per-item formulas are compiled."""

from typing import cast

from numba import njit

from combandit.solvers.native.jit import Function


def formula(function: Function) -> Function:
    """Inlined into compiled callers and free to reorder sums, so that loops use vector instructions.

    Numba's disk cache watches only the caller's file: after editing a formula, delete `__pycache__`.
    """
    compile_ = njit(error_model="numpy", fastmath={"reassoc", "nsz", "nnan"}, forceinline=True)
    return cast(Function, compile_(function))
