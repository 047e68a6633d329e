import json
import re
import socket
import time

import pytest

from tests.support.api import Calls, ok
from tests.support.server import Server

OFFER = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAEAAEAAAAIAAAAB"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("protocol")) as server:
        Calls(server.client).create()
        yield server


def exchange(server, *parts):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        for part in parts:
            connection.sendall(part)
            time.sleep(0.05)  # Apart, so that each is read alone.
        return connection.makefile("rb").read()


def test_an_offer_to_upgrade_is_declined_and_the_body_is_read(server):
    body = json.dumps({"session": "s", "exclude": [f"other-{n}" for n in range(50_000)]}).encode()
    before = Calls(server.client).get()["decisions"]
    for content in (body, body, iter([body[:9], body[9:]])):
        assert len(ok(server.client.post("/select", content=content, headers=OFFER))["items"]) == 2
    assert Calls(server.client).get()["decisions"] == before + 3


@pytest.mark.parametrize("cut", [20, 85, -16, -3])
def test_offers_may_be_pipelined_and_split_anywhere(server, cut):
    request = b"POST /select HTTP/1.1\r\nHost: localhost\r\nUpgrade: h2c\r\nConnection: upgrade%b\r\n"
    request += b'Content-Length: 16\r\n\r\n{"session": "s"}'
    both = request % b"" + request % b"\r\nConnection: close"
    assert exchange(server, both[:cut], both[cut:]).count(b"HTTP/1.1 200 OK") == 2


@pytest.mark.parametrize("start", [b"CONNECT localhost:1 HTTP/1.1", b"nonsense"])
def test_what_is_not_a_plain_request_is_refused(server, start):
    assert exchange(server, start + b"\r\nHost: localhost\r\n\r\n").startswith(b"HTTP/1.1 400")


def test_an_answer_in_one_write_is_like_one_sent_through_asgi(server):
    headers = {"X-Request-Id": "mine", "Idempotency-Key": "written once"}
    at_once = server.client.post("/select", json={"session": "s"}, headers=headers)
    # A connection that is about to close takes the usual way.
    closing = headers | {"Idempotency-Key": "written twice", "Connection": "close"}
    usual = server.client.post("/select", json={"session": "s"}, headers=closing)
    assert usual.headers.pop("connection") == "close"
    assert at_once.headers.keys() == usual.headers.keys()
    for answer in (at_once, usual):
        assert len(ok(answer)["items"]) == 2
        assert (answer.headers["content-type"], answer.headers["x-request-id"]) == (
            "application/json",
            "mine",
        )


def test_pipelined_requests_are_answered_in_order(server):
    request = b"POST /select HTTP/1.1\r\nHost: localhost\r\nX-Request-Id: %b\r\n"
    request += b'Content-Length: 16\r\n\r\n{"session": "s"}'
    answers = exchange(server, request % b"1" + request % b"2", request % b"3\r\nConnection: close")
    assert re.findall(rb"200 OK.*?x-request-id: (\d)", answers, re.DOTALL) == [b"1", b"2", b"3"]


def test_a_connection_that_is_idle_after_a_select_is_closed(tmp_path):
    request = b'POST /select HTTP/1.1\r\nHost: localhost\r\nContent-Length: 16\r\n\r\n{"session": "s"}'
    with Server(tmp_path, "--keep-alive", "1") as server:
        Calls(server.client).create()
        assert exchange(server, request).startswith(b"HTTP/1.1 200 OK")


@pytest.mark.parametrize("pause", [0, 1.5])
def test_a_body_may_come_apart_from_its_headers(server, pause):
    head = b"POST /select HTTP/1.1\r\nHost: localhost\r\nContent-Length: 16\r\nConnection: close\r\n\r\n"
    silence = [b""] * int(pause / 0.05)
    assert exchange(server, head, b'{"session"', *silence, b': "s"}').startswith(b"HTTP/1.1 200 OK")
