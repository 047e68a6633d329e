"""Returns freed memory to the system. glibc would keep much of what a large document once took."""

import asyncio
import ctypes
import mmap
import platform
from pathlib import Path

TRIM_EVERY = 0.5
WASTE = 4 * 2**20
"""Bytes that must have fallen idle since the last trim. Less would soon be wanted again."""
PATIENCE = 20
"""A trim stops every thread that allocates, so up to this many are put off while large work goes on."""

_M_ARENA_MAX = -8
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def use_one_heap() -> None:
    """A trim cannot free the end of a thread's own heap. Under the GIL, threads seldom allocate at once."""
    if _glibc is not None:
        _glibc.mallopt(_M_ARENA_MAX, 1)


class Heap:
    def __init__(self) -> None:
        self._allocated = self._least_overhead = self._turns_waited = 0

    async def trim(self) -> None:
        if _glibc is None:
            return
        before, self._allocated = self._allocated, _allocated(_glibc)
        overhead = _resident() - self._allocated
        self._least_overhead = min(self._least_overhead, overhead)
        if overhead < self._least_overhead + WASTE:
            return
        self._turns_waited += 1
        if abs(self._allocated - before) < WASTE or self._turns_waited > PATIENCE:
            await asyncio.to_thread(_glibc.malloc_trim, 0)
            self._least_overhead, self._turns_waited = _resident() - _allocated(_glibc), 0


class _Mallinfo(ctypes.Structure):
    """See mallinfo(3). Its fields wrap at 4 GiB, which costs one needless or late trim."""

    _fields_ = [
        (name, ctypes.c_uint)
        for name in (
            "arena",
            "ordblks",
            "smblks",
            "hblks",
            "hblkhd",
            "usmblks",
            "fsmblks",
            "uordblks",
            "fordblks",
            "keepcost",
        )
    ]


def _allocated(glibc: ctypes.CDLL) -> int:
    glibc.mallinfo.restype = _Mallinfo
    info = glibc.mallinfo()
    return int(info.uordblks + info.hblkhd)


def _resident() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
