"""Keeps Numba's disk cache current, and quick to load.

Numba checks only the file that defines a cached function, but it also compiles in functions and constants
from other files. So each cached function is named after a fingerprint of every file that its module imports.
"""

import hashlib
import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.runtime import rtsys

# A pattern is enough, and far faster than parsing: the project's imports are absolute and formatted by ruff.
_IMPORT = re.compile(r"^(?:from ([\w.]+) )?import (\([^)]*\)|.*)", re.MULTILINE)


class _Contents(CompileResultCacheImpl):  # type: ignore[misc]
    def reduce(self, result: Any) -> tuple[Any, ...]:
        """Leave out the environments that hold no constants. Loading some of them imports SciPy."""
        *code, environments = super().reduce(result)
        return (*code, tuple(each for each in environments if each.consts))


class DiskCache(FunctionCache):  # type: ignore[misc]
    """Numba's own cache imports the whole compiler before it loads a function, which takes 0.3 s.

    Code that is compiled already needs only the runtime. It must not hash strings, since only the
    compiler's import sets the secret for that. These names are private, so Numba's version is bounded.
    """

    _impl_class = _Contents

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


@cache
def fingerprint(module: str) -> str:
    """A hash of the module's source, and of all of its package's sources that it imports, at any depth."""
    root = Path(str(sys.modules[module].__file__))
    root = root.parents[module.count(".") + (root.name == "__init__.py")]
    reached, waiting = set(), [module]
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            waiting += _imports(root, name)
    return hashlib.sha256(b"".join(_source(root, name) for name in sorted(reached))).hexdigest()[:12]


@cache
def _imports(root: Path, module: str) -> list[str]:
    """The modules of its own package that it imports. A name from a package may be a module itself."""
    found = []
    for origin, names in _IMPORT.findall(_source(root, module).decode()):
        found += [origin] if origin else re.findall(r"[\w.]+", names)
        if origin and _is_package(root, origin):
            found += [f"{origin}.{each}" for each in re.findall(r"\w+", names)]
    return [name for name in found if name.partition(".")[0] == module.partition(".")[0]]


@cache
def _is_package(root: Path, module: str) -> bool:
    return (root / module.replace(".", "/")).is_dir()


@cache
def _source(root: Path, module: str) -> bytes:
    """The module's text, or nothing if there is no such module."""
    ending = "/__init__.py" if _is_package(root, module) else ".py"
    try:
        return (root / (module.replace(".", "/") + ending)).read_bytes()
    except FileNotFoundError:
        return b""


@cache
def remove_stale_files(folder: str, module: str) -> None:
    """Delete what was compiled from other versions of this module, or from deleted modules beside it."""
    source = Path(str(sys.modules[module].__file__))
    for file in Path(folder).glob("*.nb[ic]"):
        stem = file.name.partition(".")[0]
        outdated = stem == source.stem and fingerprint(module) not in file.name
        if outdated or not source.with_stem(stem).exists():
            # Another process may be deleting it too.
            with suppress(OSError):
                file.unlink()
