"""Gives the event loop the GIL and a core before the threads that do slow work.

A thread that wants the GIL asks its holder to drop it only after a whole switch interval in which the GIL
was never released. Slow work that releases it briefly and often, as hashing and NumPy do, can therefore keep
the event loop out for as long as it runs. A very short interval ends that, but then the slow work would
interrupt the event loop just as soon. Linux lets each thread say how late its timers may be, and that gives
each thread an interval of its own.
"""

import ctypes
import sys

SWITCH_INTERVAL = 0.0001
"""Seconds, where all threads must have the same. The event loop waits for the GIL often in each select."""
URGENT_INTERVAL = 0.000_01
PATIENT_INTERVAL = 0.001

_PR_SET_TIMERSLACK = 29
_libc = ctypes.CDLL(None) if sys.platform == "linux" else None


def be_urgent() -> None:
    """Call it on the event loop's thread. The threads that it starts are urgent until they say otherwise."""
    sys.setswitchinterval(URGENT_INTERVAL if _allow_lateness(1e-6) else SWITCH_INTERVAL)


def be_patient() -> None:
    """Call it at the start of any other thread."""
    _allow_lateness(PATIENT_INTERVAL)


def _allow_lateness(seconds: float) -> bool:
    """Set the calling thread's timer slack. False if the system has none."""
    nanoseconds = ctypes.c_ulong(round(seconds * 1e9))
    return _libc is not None and _libc.prctl(_PR_SET_TIMERSLACK, nanoseconds, 0, 0, 0) == 0
