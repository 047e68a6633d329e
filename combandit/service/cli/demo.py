"""`combandit demo`."""

import signal
import socket
import threading
from contextlib import suppress
from tempfile import TemporaryDirectory

import click

from combandit.service.api.settings import Settings


@click.command()
@click.option(
    "--port",
    default=Settings.port,
    type=click.IntRange(0, 65_535),
    show_default=True,
    help="The port to listen on; 0 takes any free one.",
)
def demo(port: int) -> None:
    """Watch three sessions learn from simulated traffic.

    Runs the service on this machine only, with a shop's carousel, a town's routes and a landing page, until
    Ctrl-C. The database is thrown away.
    """
    # Holding the port from the start makes sure that the traffic goes to this server and no other.
    try:
        listener = socket.create_server((Settings.host, port))
    except OSError as error:
        raise click.ClickException(
            f"cannot use port {port}; give another --port ({error.strerror})"
        ) from None
    # uvicorn raises a signal again once it has stopped, and by default SIGTERM would skip the clean-up.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with listener, TemporaryDirectory(prefix="combandit-demo-") as folder, suppress(KeyboardInterrupt):
        click.echo("Starting. The first time, compiling takes about a minute.", err=True)
        _serve(listener, Settings(database=f"sqlite:///{folder}/demo.db"))


def _serve(listener: socket.socket, settings: Settings) -> None:
    import uvicorn

    from combandit.service.api.app import create_app
    from combandit.service.api.server import HTTP_OPTIONS
    from combandit.service.cli.demo_traffic import drive
    from combandit.service.runtime.warm_up import warm_up

    warm_up()
    url = f"http://{settings.host}:{listener.getsockname()[1]}"

    def announce() -> None:
        click.echo(f"Open {url}/ to watch, or {url}/docs to try the API. Ctrl-C stops the demo.")

    threading.Thread(target=drive, args=(url, announce), daemon=True).start()
    config = uvicorn.Config(
        create_app(settings), lifespan="on", ws="none", log_level="warning", **HTTP_OPTIONS
    )
    uvicorn.Server(config).run([listener])
