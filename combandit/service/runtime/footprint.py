"""Estimates the memory that a session holds, by following its references."""

import gc
import sys
from asyncio import AbstractEventLoop
from collections.abc import Iterable
from concurrent.futures import Executor
from contextvars import Context
from types import ModuleType, TracebackType
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np

SAMPLE = 256
"""Of a container's entries, about so many stand for all."""
_SHARED = (ModuleType, Executor, AbstractEventLoop, Context, TracebackType)
"""These lead to the rest of the process, as classes and functions do."""

_caches: WeakValueDictionary[int, WeakKeyDictionary[Any, Any]] = WeakValueDictionary()


def session_cache() -> WeakKeyDictionary[Any, Any]:
    """A mapping from sessions to something made from them, which counts in their footprints."""
    cache: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
    _caches[id(cache)] = cache
    return cache


def footprint(session: object) -> int:
    """In bytes. What a solver's library holds outside Python is not seen."""
    return _size([session, *(cache.get(session) for cache in list(_caches.values()))])


def _size(roots: Iterable[object]) -> int:
    waiting = [(root, 1.0) for root in roots]
    seen: dict[int, object] = {}
    total = 0.0
    while waiting:
        value, weight = waiting.pop()
        if id(value) in seen or callable(value) or isinstance(value, _SHARED):
            continue
        seen[id(value)] = value
        total += weight * sys.getsizeof(value)
        parts = _parts_of(value)
        # The step is odd, so that a dictionary's keys and values are both sampled.
        step = len(parts) // SAMPLE | 1
        waiting += [(part, weight * step) for part in parts[::step]]
    return round(total)


def _parts_of(value: object) -> Any:
    if not isinstance(value, np.ndarray):
        return gc.get_referents(value)
    # An array counts its data only if it owns it.
    return value if value.base is None and value.dtype == object else [value.base]
