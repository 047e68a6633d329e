"""SciPy's functions, each imported on first use, since importing SciPy would be a third of a start.

Import them from here inside a function, or at the top of a module that is itself imported on first use.
"""

from importlib import import_module
from threading import Lock
from types import ModuleType
from typing import Any

_MODULES = {
    "betaincinv": "scipy.special",
    "gammaincinv": "scipy.special",
    "ndtri": "scipy.special",
    "stdtrit": "scipy.special",
    "csr_array": "scipy.sparse",
    "csr_matrix": "scipy.sparse",
    "hstack": "scipy.sparse",
    "vstack": "scipy.sparse",
    "cholesky": "scipy.linalg",
    "dtrtri": "scipy.linalg.lapack",
    "csgraph": "scipy.sparse",
    "dijkstra": "scipy.sparse.csgraph",
    "minimum_spanning_tree": "scipy.sparse.csgraph",
    "linear_sum_assignment": "scipy.optimize",
    "nnls": "scipy.optimize",
}
# SciPy's packages import each other, so two threads that import them at once can deadlock.
_importing = Lock()


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    found = globals()[name] = getattr(import_package(_MODULES[name]), name)
    return found


def import_package(name: str) -> ModuleType:
    with _importing:
        return import_module(name)


def import_all() -> None:
    for name in _MODULES:
        __getattr__(name)
