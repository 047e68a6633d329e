"""Keeps the memory of idle sessions within a budget. A session that has left is loaded again on demand."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from combandit.service.runtime.footprint import footprint
from combandit.service.runtime.registry import Registry

EVICT_EVERY = 2
IDLE_AFTER = 10
"""Seconds. A session that is used more often always stays, since loading it each time would cost more."""


@dataclass(slots=True)
class _Resident:
    last_used: float
    size: int = 0
    measured_at: tuple[int, int] | None = None
    """The session's revision and version then. Other replicas' commits make even an idle one grow."""


class Evictor:
    def __init__(self, registry: Registry, budget: int, clock: Callable[[], float]) -> None:
        """`budget` is in bytes."""
        self._registry, self._budget, self._clock = registry, budget, clock
        self._residents: dict[str, _Resident] = {}
        """By key, from the one that was used longest ago."""

    async def evict_idle(self) -> None:
        now = self._clock()
        for key in self._registry.take_used():
            self._residents.pop(key, None)
            self._residents[key] = _Resident(now)
        self._residents = {key: each for key, each in self._residents.items() if self._registry.holds(key)}
        idle = {key: each for key, each in self._residents.items() if now - each.last_used >= IDLE_AFTER}
        for key, resident in idle.items():
            await self._measure(key, resident)
        excess = sum(resident.size for resident in idle.values()) - self._budget
        for key, resident in idle.items():
            if excess <= 0:
                return
            self._registry.evict(key)
            excess -= resident.size

    async def _measure(self, key: str, resident: _Resident) -> None:
        session = self._registry.in_memory(key)
        if session and resident.measured_at != (session.revision, session.version):
            resident.measured_at = session.revision, session.version
            resident.size = await asyncio.to_thread(footprint, session)
