"""`combandit serve`."""

import os
from typing import Any

import click

from combandit.service.api.settings import Settings
from combandit.service.cli import options
from combandit.service.cli.database import store_errors
from combandit.service.cli.importing import without_collections
from combandit.service.cli.options import setting


class _PortOption(click.Option):
    def resolve_envvar_value(self, ctx: click.Context) -> str | None:
        """Ignore the `tcp://ADDRESS:PORT` that Kubernetes puts here for a Service named combandit."""
        value = super().resolve_envvar_value(ctx)
        return None if value is not None and "://" in value else value


@click.command()
@setting("--host", default=Settings.host, help="The address to listen on. Any but loopback needs a key.")
@setting(
    "--port",
    cls=_PortOption,
    default=Settings.port,
    type=click.IntRange(0, 65_535),
    help="The port to listen on.",
)
@options.database
@setting(
    "--workers", default=Settings.workers, type=click.IntRange(1, 256), help="Processes; needs PostgreSQL."
)
@setting(
    "--allowed-host", multiple=True, metavar="NAME", help="On loopback, also answer to this name. Repeatable."
)
@setting(
    "--retention",
    default=Settings.retention,
    type=click.FloatRange(1, 1e10),
    metavar="SECONDS",
    help="How long decisions stay in the log and take late rewards.",
)
@setting(
    "--idle-memory",
    default=Settings.idle_memory,
    type=click.IntRange(0),
    metavar="MIB",
    help="How much memory each process spends on sessions that are not in use.",
)
@setting(
    "--keep-alive",
    default=Settings.keep_alive,
    type=click.IntRange(1, 86_400),
    metavar="SECONDS",
    help="How long an idle connection stays open. Keep it above the load balancer's idle timeout.",
)
@setting("--access-log", is_flag=True, help="Log every request, not only changes, refusals and slow ones.")
def serve(allowed_host: tuple[str, ...], **chosen: Any) -> None:
    """Run the service.

    With COMBANDIT_API_KEY set, every call needs that key or one made with it. Without it, a key is made on
    the first start on any address but loopback.
    """
    names = tuple(name.strip() for value in allowed_host for name in value.split(","))
    run(
        Settings(
            allowed_hosts=names, api_key=os.environ.get("COMBANDIT_API_KEY", "").strip() or None, **chosen
        )
    )


def run(settings: Settings) -> None:
    with without_collections():
        from combandit.service.api import server

    with store_errors():
        server.prepare(settings, click.echo)
    server.serve(settings)
