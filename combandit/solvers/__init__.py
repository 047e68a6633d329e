"""Finds the best allowed action for given weights. It knows nothing of learning, storage or HTTP.

`compile.py` turns items and rules into an `ActionSet` (`model/`). An `Oracle` answers queries on it through a
solver (`backends/`), and the solver `auto` picks among special `methods/`.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from combandit.solvers.public import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        # These names are imported on first use, so that the client can have `spec` without NumPy.
        if find_spec(f"{__name__}.{name}"):
            return import_module(f"{__name__}.{name}")
        return getattr(import_module(f"{__name__}.public"), name)
