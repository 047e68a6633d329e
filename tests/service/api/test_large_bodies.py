"""A large body is parsed in steps, by another parser. It must mean what a small one does."""

import json

import pytest

from combandit.service.domain.pages import PAGE_LENGTH
from combandit.service.messages.encoding import PAGES_AT_ONCE
from combandit.service.messages.parsing import PARSED_AT_ONCE
from combandit.service.runtime.fingerprints import retry_for
from tests.support.api import document, ok, refused

PADDING = b" " * PARSED_AT_ONCE


@pytest.mark.parametrize(
    "attribute",
    [
        *(rb'"\ud83d\ude00"', rb'"\\ud83d"', rb'"\\\ud83d"', rb'"\ud83d"', rb'"\uDE00"', rb'"\ud83d\u0041"'),
        *(b'"\xff"', b'"\xed\xa0\xbd"', '"é"'.encode(), b'"\n"', b"NaN", b"1e400", b"1.0", b"true", b"1,"),
        *(b"9" * 5_000, b"[" * 5_000, b'["a"]', b"null"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_padding_changes_no_answer(sqlite_api, attribute):
    body = json.dumps(document(id="ID")).encode().replace(b'"price": 1', b'"x": ' + attribute)
    small, large = (
        sqlite_api.http.post("/sessions", content=body.replace(b"ID", name) + padding)
        for name, padding in [(b"small", b""), (b"large", PADDING)]
    )
    assert large.status_code == small.status_code < 500
    if small.status_code != 400:
        assert large.json().get("items") == small.json().get("items")
        assert large.json().get("detail") == small.json().get("detail")


@pytest.mark.parametrize(
    "fields", [{}, document(600) | {"e": []}, {"requests": [{"unit": "é", "a": 1.5}] * 257}]
)
def test_padding_changes_no_fingerprint(fields):
    body = json.dumps(fields).encode()
    assert retry_for("k", "/p", body + PADDING) == retry_for("k", "/p", body)


def test_a_large_batch_is_replayed_and_a_changed_one_refused(sqlite_api):
    sqlite_api.create()

    def send(count):
        body = json.dumps({"requests": [{"session": "s"}] * count}).encode() + PADDING
        return sqlite_api.http.post("/select/batch", content=body, headers={"Idempotency-Key": "k"})

    assert ok(send(3)) == ok(send(3))
    refused(send(4), 422, "idempotency_mismatch")


def test_a_view_that_is_sent_in_pieces_is_whole(sqlite_api):
    count = 2 * PAGES_AT_ONCE * PAGE_LENGTH + 1
    sent = document(count)
    sent["items"][-1]["attributes"]["name"] = "two\nlines"
    created = sqlite_api.post("/sessions", **sent)
    view = sqlite_api.get()
    assert [{name: item[name] for name in ("id", "attributes")} for item in view["items"]] == sent["items"]
    assert ok(created, 201) == view == sqlite_api.get(items=False) | {"items": view["items"]}
    assert created.headers["location"] == "sessions/s"
    assert created.headers["etag"] == sqlite_api.http.get("/sessions/s").headers["etag"]


def test_an_unchanged_document_is_not_sent_again(sqlite_api):
    api = sqlite_api
    api.create()
    tag = api.http.get("/sessions/s").headers["etag"]

    def read(tags):
        return api.http.get("/sessions/s", headers={"If-None-Match": tags})

    api.select()
    for tags in (tag, f"W/{tag}", f'"other", {tag}', "*"):
        assert (ok(read(tags), 304), read(tags).headers["etag"]) == (None, tag)
    ok(api.change(half_life=60))
    assert ok(read(tag))["half_life"] == 60
