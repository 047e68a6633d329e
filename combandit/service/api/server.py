"""Run the application under uvicorn."""

import gc
import os
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from tempfile import TemporaryDirectory
from threading import Timer
from typing import Any

import uvicorn

from combandit.service.access.keyring import make_first_key
from combandit.service.api import logs
from combandit.service.api.app import create_app, import_framework
from combandit.service.api.protocol import Http
from combandit.service.api.settings import Settings
from combandit.service.api.workers import Heartbeat, supervise
from combandit.service.priority import be_patient, be_urgent
from combandit.service.runtime.heap import use_one_heap
from combandit.service.runtime.maintenance import data_folder, prepare_database
from combandit.service.runtime.warm_up import load_native_code, load_what_cannot_wait
from combandit.solvers import libraries

KEY_FILE = "combandit.key"
DRAIN_SECONDS = 30
"""How long requests under way get to finish after SIGTERM."""
STOP_SECONDS = DRAIN_SECONDS + 8
"""When a worker that has not ended is killed."""
LOAD_REST_AFTER = 1
"""Seconds. The first selects come before the code that they do not need."""
HTTP_OPTIONS: dict[str, Any] = {
    "http": Http,
    "timeout_keep_alive": Settings.keep_alive,
    "access_log": False,
    "server_header": False,
    "proxy_headers": False,
}


def prepare(settings: Settings, say: Callable[[str], None]) -> None:
    """Migrate, make a key if one is needed, and try the port. Raises StoreError or OSError."""
    key_file = None
    if settings.needs_key and settings.api_key is None:
        key_file = data_folder(settings.database) / KEY_FILE
    # The workers open the database for themselves, but their failures would come as tracebacks.
    first_write = None if key_file is None else partial(make_first_key, path=key_file, now=time.time())
    prepare_database(settings.database, settings.workers, first_write)
    if key_file and key_file.exists():
        say(f"Calls need a key. The first one is in {key_file}")
    elif key_file:
        say("Calls need a key. If none is at hand, start with COMBANDIT_API_KEY set.")
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    socket.create_server((settings.host, settings.port), family=family).close()


def serve(settings: Settings) -> None:
    """Serve until a signal arrives. Exits with a status other than 0 if the service cannot start or go on."""
    if settings.workers == 1:
        _run_worker(settings, None, lambda: None)
        return
    config = uvicorn.Config("", host=settings.host, port=settings.port, log_config=logs.CONFIGURATION)
    listener = config.bind_socket()
    with TemporaryDirectory(prefix="combandit-") as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder  # The workers add up their metrics through files.
        if not supervise(partial(_run_worker, settings), listener, settings.workers, STOP_SECONDS):
            sys.exit(1)


def _run_worker(settings: Settings, listener: socket.socket | None, heartbeat: Heartbeat) -> None:
    async def notify() -> None:
        heartbeat()

    options: dict[str, Any] = HTTP_OPTIONS | {"timeout_keep_alive": settings.keep_alive}
    config = uvicorn.Config(
        create_app(settings),
        host=settings.host,
        port=settings.port,
        workers=settings.workers,
        lifespan="on",
        ws="none",
        log_config=logs.CONFIGURATION,
        timeout_graceful_shutdown=DRAIN_SECONDS,
        callback_notify=notify,
        timeout_notify=0,
        **options,
    )
    server = uvicorn.Server(config)
    with suppress(KeyboardInterrupt):
        use_one_heap()
        load_what_cannot_wait()
        tune_interpreter()
        loader = Timer(LOAD_REST_AFTER, _load_the_rest)
        loader.start()
        try:
            server.run(None if listener is None else [listener])
        finally:
            loader.cancel()
        if not server.started:
            sys.exit(1)


def _load_the_rest() -> None:
    """Load what the model and the dashboard need. Other libraries wait for a session that uses them."""
    be_patient()
    load_native_code()
    import_framework()
    libraries.import_package("scipy.special")
    gc.freeze()  # As in `tune_interpreter`.


def tune_interpreter() -> None:
    be_urgent()
    # The slowest requests would otherwise wait for the garbage collector to walk the libraries' objects.
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)
