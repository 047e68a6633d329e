"""The HTTP application."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send

from combandit.service.api.gate import Gate
from combandit.service.api.routes import TABLE
from combandit.service.api.settings import Settings
from combandit.service.api.waves import Waves
from combandit.service.facade import running
from combandit.service.runtime.threads import FairExecutor

THREADS = 64
"""For slow reads, reports and other work that has no pool of its own."""
THREADS_PER_SESSION = 2


def create_app(settings: Settings, clock: Callable[[], float] = time.time) -> ASGIApp:
    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[dict[str, object]]:
        asyncio.get_running_loop().set_default_executor(FairExecutor("work", THREADS, THREADS_PER_SESSION))
        async with running(settings.database, settings.retention, settings.idle_memory, clock) as service:
            if settings.api_key is not None:
                service.keyring.admit(settings.api_key)
            yield {"service": service, "waves": Waves(gate, service)}

    gate = Gate(_Framework(), Router(lifespan=lifespan), settings, TABLE)
    return gate


def import_framework() -> ASGIApp:
    """Importing FastAPI would be a fifth of the start-up. Selects, observes and health checks need none."""
    from combandit.service.api.framework import API

    return API


class _Framework:
    """FastAPI's application, from the first request that needs it."""

    _app: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._app is None:
            self._app = await asyncio.to_thread(import_framework)
        await self._app(scope, receive, send)
