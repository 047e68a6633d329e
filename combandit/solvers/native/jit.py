"""The decorators that compile functions with Numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit

from combandit.solvers.native.disk_cache import DiskCache, fingerprint, remove_stale_files

Function = TypeVar("Function", bound=Callable[..., Any])

# The wrapper options and `_nrt` are not documented, so pyproject.toml bounds Numba's version.
_COMMON: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_INNER: dict[str, Any] = _COMMON | {"no_cpython_wrapper": True}
_IN_PLACE: dict[str, Any] = _INNER | {"_nrt": False}
_INLINED: dict[str, Any] = _IN_PLACE | {"forceinline": True}

# Numba compiles a function again for each literal that it is called with. Pass this in place of 0.
ZERO = cast(int, np.intp(0))


def entry(function: Function) -> Function:
    """Called from Python. It is kept in Numba's disk cache, and runs without the GIL."""
    # Numba names the cache's files after the function, so edited sources get new files.
    function.__qualname__ += f"_{fingerprint(function.__module__)}"
    compiled: Any = njit(nogil=True, **_COMMON)(function)
    if compiled is not function:  # NUMBA_DISABLE_JIT leaves it as it is.
        with suppress(RuntimeError):  # Numba found no folder that it may write to.
            compiled._cache = DiskCache(function)
            remove_stale_files(compiled._cache.cache_path, function.__module__)
    return cast(Function, compiled)


def inner(function: Function) -> Function:
    """Called only from compiled code."""
    return cast(Function, njit(**_INNER)(function))


def in_place(function: Function) -> Function:
    """Called only from compiled code, and makes no arrays, so it need not count references to them."""
    return cast(Function, njit(**_IN_PLACE)(function))


def inlined(function: Function) -> Function:
    """Like `in_place`, and copied into its callers, since passing a tuple of many arrays is slow."""
    return cast(Function, njit(**_INLINED)(function))
