"""Lets other threads have the GIL during a long loop in Python."""

from collections.abc import Iterable, Iterator
from itertools import islice
from time import perf_counter, sleep
from typing import TypeVar

T = TypeVar("T")

TURN = 0.001
REST = 0.001
"""Seconds. A request gives up the GIL at every query, so it needs the loop to stay away for a while."""


def pausing(values: Iterable[T], between_looks: int = 32) -> Iterator[T]:
    """For a worker thread, never for the event loop. So many values pass between looks at the clock."""
    values, until = iter(values), perf_counter() + TURN
    for first in values:
        yield first
        yield from islice(values, between_looks)
        if perf_counter() > until:
            sleep(REST)
            until = perf_counter() + TURN
