"""Returns freed memory to the system. glibc would keep much of what a large document once took."""

import asyncio
import ctypes
import mmap
import platform
from pathlib import Path

TRIM_EVERY = 0.5
TRIMS_AFTER_GROWTH = 8
"""The work that made the process grow may take a few seconds more to free what it used."""
GROWTH = 16 * 2**20
"""Bytes by which the process must have grown since the last trim. Less would soon be wanted again."""

_M_ARENA_MAX = -8
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def use_one_heap() -> None:
    """A trim cannot free the end of a thread's own heap. Under the GIL, threads seldom allocate at once."""
    if _glibc is not None:
        _glibc.mallopt(_M_ARENA_MAX, 1)


class Heap:
    def __init__(self) -> None:
        self._trimmed_size = 0
        self._trims_due = 0

    async def trim(self) -> None:
        if _glibc is None:
            return
        if _resident() > self._trimmed_size + GROWTH:
            self._trims_due = TRIMS_AFTER_GROWTH
        if self._trims_due:
            self._trims_due -= 1
            await asyncio.to_thread(_glibc.malloc_trim, 0)
            self._trimmed_size = _resident()


def _resident() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
