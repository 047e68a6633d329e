"""The HTTP application."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from starlette.types import ASGIApp

from combandit.service.api import errors, schema
from combandit.service.api.gate import Gate
from combandit.service.api.routes import (
    decisions,
    health,
    imports,
    keys,
    pages,
    repairs,
    reports,
    sessions,
    solving,
    transfer,
)
from combandit.service.api.routing import RouteTable
from combandit.service.api.settings import Settings
from combandit.service.facade import Service, running
from combandit.service.runtime.threads import FairExecutor

ROUTERS = (
    decisions.router,
    sessions.router,
    reports.router,
    imports.router,
    transfer.router,
    repairs.router,
    solving.router,
    keys.router,
    health.router,
    pages.router,
)
TABLE = RouteTable(ROUTERS)
THREADS = 64
"""For slow reads, reports and other work that has no pool of its own."""
THREADS_PER_SESSION = 2


class Api(FastAPI):
    def __init__(self, **options: Any) -> None:
        super().__init__(
            title="combandit",
            version=version("combandit"),
            summary="Learns which combination of items works best, under your rules.",
            openapi_url=None,
            redirect_slashes=False,
            separate_input_output_schemas=False,
            generate_unique_id_function=lambda route: route.name,
            exception_handlers=dict.fromkeys((*errors.EXPECTED, Exception), errors.handle),
            **options,
        )
        for router in ROUTERS:
            self.include_router(router)

    def openapi(self) -> dict[str, Any]:
        return schema.describe(self, TABLE.routes)


def create_app(settings: Settings, clock: Callable[[], float] = time.time) -> ASGIApp:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Service]]:
        asyncio.get_running_loop().set_default_executor(FairExecutor("work", THREADS, THREADS_PER_SESSION))
        async with running(settings.database, settings.retention, settings.idle_memory, clock) as service:
            if settings.api_key is not None:
                service.keyring.admit(settings.api_key)
            yield {"service": service}

    return Gate(Api(lifespan=lifespan), settings, TABLE)
