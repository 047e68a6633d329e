import subprocess
import sys

import pytest

from combandit.service.runtime.warm_up import load_native_code
from combandit.solvers.native import readiness


def test_the_plain_types_load_no_solver_library():
    """A remote client imports them, and should not pay for libraries that it never calls."""
    code = "import sys, combandit.client; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "combandit.solvers.spec" in loaded.split()
    assert not {"numpy", "numba", "ortools", "scipy", "pulp"} & set(loaded.split())


def test_a_server_starts_without_the_libraries_that_few_sessions_need():
    code = (
        "import sys; from combandit.service.api import server; server.load_native_code(); print(*sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)  # Fills Numba's cache.
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    unneeded = {"fastapi", "ortools", "pulp", "scipy.linalg", "scipy.sparse", "scipy.special"}
    assert not unneeded & set(loaded.split())


def test_a_start_leaves_code_for_later_only_if_the_cache_was_filled_in_the_same_circumstances(monkeypatch):
    if readiness._mark() is None:
        pytest.skip("Numba has no cache")
    load_native_code()
    assert readiness.is_cached()
    for name, other in (("_PACKAGE", readiness._PACKAGE / "solvers"), ("get_host_cpu_name", lambda: "other")):
        with monkeypatch.context() as patch:
            patch.setattr(readiness, name, other)
            assert not readiness.is_cached()
