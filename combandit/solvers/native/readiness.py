"""Remembers that all the native code is in Numba's disk cache, so that a start need not load it to know."""

import hashlib
import os
import sys
from contextlib import suppress
from pathlib import Path

import numba
from llvmlite.binding import get_host_cpu_features, get_host_cpu_name

from combandit.solvers.native.check import check_rows

_PACKAGE = Path(__file__).parents[2]


def is_cached() -> bool:
    """Whether `note_cached` was called with these very sources, by this Numba on this kind of processor."""
    try:
        return (mark := _mark()) is not None and mark.read_text("ascii") == _circumstances()
    except OSError:
        return False


def note_cached() -> None:
    if mark := _mark():
        with suppress(OSError):
            mark.write_text(_circumstances(), "ascii")


def _mark() -> Path | None:
    """It is named like the cache's own files, and so is deleted with them. None if there is no cache."""
    stats = getattr(check_rows, "stats", None)  # NUMBA_DISABLE_JIT leaves a plain function.
    return Path(stats.cache_path, "readiness.nbi") if stats and stats.cache_path else None


def _circumstances() -> str:
    sources = []
    for folder, inner, names in os.walk(_PACKAGE):
        inner[:] = [name for name in inner if name != "__pycache__"]
        for status in (os.stat(f"{folder}/{name}") for name in names if name.endswith(".py")):  # noqa: PTH116
            sources.append((status.st_size, int(status.st_mtime)))  # A container image keeps whole seconds.
    settings = sorted(pair for pair in os.environ.items() if pair[0].startswith("NUMBA_"))
    processor = get_host_cpu_name()
    with suppress(RuntimeError):  # LLVM does not know the features of every kind of processor.
        processor += get_host_cpu_features().flatten()
    facts = sorted(sources), numba.__version__, sys.version, settings, processor
    return hashlib.sha256(ascii(facts).encode()).hexdigest()
