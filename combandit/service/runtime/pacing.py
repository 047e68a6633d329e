"""Long work on the event loop takes turns with live requests."""

import asyncio
from time import perf_counter

TURN = 0.002
"""Seconds of work between pauses."""
REST = 0.001
"""Seconds that background work sleeps in a pause, since a request needs several passes of the event loop."""
IDLE_PASSES = 0.0001
"""Seconds. Two passes of the event loop that take less had no request to work on."""


class Pacer:
    """It rests only while others have work."""

    def __init__(self, rest: float = 0) -> None:
        self._rest = rest
        self._until = perf_counter() + TURN

    async def pause(self) -> None:
        if (paused := perf_counter()) > self._until:
            await asyncio.sleep(0)
            if self._rest:
                await asyncio.sleep(0)  # The first pass only finds the requests that have come.
                if perf_counter() - paused > IDLE_PASSES:
                    await asyncio.sleep(self._rest)
            self._until = perf_counter() + TURN
