"""Clients that stall, against the real protocol with short limits and a trivial application."""

import asyncio
import socket
import threading
from contextlib import suppress

import pytest
import uvicorn

from combandit.service.api import protocol
from tests.support.server import eventually

GET = b"GET /%b HTTP/1.1\r\nHost: localhost\r\n"
LARGE = 2**26


async def app(scope, receive, send):
    if scope["path"] == "/slow":
        await asyncio.sleep(1.5)
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": bytes(LARGE if scope["path"] == "/large" else 1)})


@pytest.fixture
def served(monkeypatch):
    monkeypatch.setattr(protocol, "CHECK_EVERY", 0.05)
    monkeypatch.setattr(protocol, "STALL_SECONDS", 0.5)
    options = {"lifespan": "off", "ws": "none", "log_config": None, "timeout_keep_alive": 1}
    server = uvicorn.Server(uvicorn.Config(app, http=protocol.Http, **options))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        eventually(lambda: server.started)
        with socket.create_connection(listener.getsockname(), timeout=20) as connection:
            eventually(lambda: server.server_state.connections)
            yield server, connection
        server.should_exit = True
        thread.join()


@pytest.mark.parametrize(
    ("start", "drip", "answer"),
    [
        (b"", b"", b""),
        (GET % b"", b"", b"HTTP/1.1 408"),
        (GET % b"" + b"X: ", b"x", b"HTTP/1.1 408"),
        (GET % b"" + b"\r\n", b"\r\n", b"HTTP/1.1 200"),
        (GET % b"" + b"Content-Length: 9999999\r\n\r\n", b"x", b"HTTP/1.1 200"),
        (GET % b"slow" + b"\r\n", b"", b"HTTP/1.1 200"),
        (GET % b"large" + b"\r\n", b"", b"HTTP/1.1 200"),
    ],
    ids=[
        "silence",
        "half headers",
        "slow headers",
        "blank lines",
        "unwanted body",
        "slow answer",
        "unread answer",
    ],
)
def test_a_client_cannot_hold_a_connection(served, start, drip, answer):
    server, connection = served

    def dropped():
        with suppress(ConnectionError):
            connection.sendall(drip)
        return not server.server_state.connections

    connection.sendall(start)
    eventually(dropped, 20)
    assert connection.recv(12) == answer


def test_endless_headers_are_refused(served, monkeypatch):
    _, connection = served
    monkeypatch.setattr(protocol, "STALL_SECONDS", 60)
    connection.sendall(GET % b"" + b"X: ")
    with suppress(ConnectionError):
        connection.sendall(b"x" * 2**20)
    assert connection.recv(12) == b"HTTP/1.1 431"
