"""A large body is parsed in steps, by another parser. It must mean what a small one does."""

import json

import pytest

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
