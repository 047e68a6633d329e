"""Long work on the event loop takes turns with live requests."""

import asyncio
from time import perf_counter

TURN = 0.002


class Pacer:
    def __init__(self) -> None:
        self._until = perf_counter() + TURN

    async def pause(self) -> None:
        if perf_counter() > self._until:
            await asyncio.sleep(0)
            self._until = perf_counter() + TURN
