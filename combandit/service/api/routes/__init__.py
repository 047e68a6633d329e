"""The calls, a file for each topic. A function's name and docstring go into the schema."""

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

TABLE = RouteTable(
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
