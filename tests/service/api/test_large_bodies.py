"""A large body is parsed in steps, by another parser. It must mean what a small one does."""

import gzip
import json

import pytest
from pydantic import ValidationError

from combandit.service.catalogue import history
from combandit.service.domain.pages import PAGE_LENGTH
from combandit.service.domain.problems import Problem
from combandit.service.messages.encoding import PAGES_AT_ONCE
from combandit.service.messages.parsing import PARSED_AT_ONCE
from combandit.service.runtime.fingerprints import retry_for
from combandit.solvers import limits
from combandit.solvers.fields import VALIDATED_AT_ONCE
from combandit.solvers.spec import Rule
from tests.support.api import document, ok, refused
from tests.support.store import rows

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


LARGE = PAGES_AT_ONCE * PAGE_LENGTH + 70


def test_a_retry_gets_the_large_view_of_its_first_attempt_though_the_items_have_changed(api):
    def create():
        return api.post("/sessions", "create", **document(LARGE))

    def change():
        return api.http.patch("/sessions/s", json={"half_life": 60}, headers={"Idempotency-Key": "change"})

    created = ok(create(), 201)
    ok(api.post("/sessions/s/items", items=[{"id": "new"}, {"id": "i3", "attributes": {"price": 0}}]))
    changed = ok(change())
    ok(api.post("/sessions/s/items", items=[{"id": "newer"}, {"id": "i70", "retired": True}]))
    api.restart()
    assert (ok(create(), 201), ok(change())) == (created, changed)
    assert (len(changed["items"]), create().headers["location"]) == (LARGE + 1, "sessions/s")
    assert rows(api, "SELECT MAX(LENGTH(answer)) FROM replays")[0][0] < 2_000


def test_a_large_session_moves_whole_through_an_export(api):
    api.create(count=2 * LARGE)
    before, export = api.get(), api.http.get("/sessions/s/export").content
    assert len(gzip.decompress(export)) > PARSED_AT_ONCE
    ok(api.http.delete("/sessions/s"), 204)
    ok(api.http.post("/sessions/import", content=export), 201)
    api.restart()
    assert api.get() == before


def test_a_large_session_that_fails_at_its_last_commit_leaves_no_rows(sqlite_api, monkeypatch):
    def refuse(*_):
        assert rows(api, "SELECT COUNT(*) FROM document_parts") == [(PAGES_AT_ONCE + 2,)]
        raise Problem("overloaded", "not now")

    api = sqlite_api
    monkeypatch.setattr("combandit.service.runtime.bulk.CHARACTERS_PER_COMMIT", 50_000)
    monkeypatch.setattr(history, "add_creation", refuse)
    refused(api.post("/sessions", **document(LARGE)), 429)
    refused(api.http.get("/sessions/s"), 404)
    api.run(api.service.upkeep.purge_deleted)
    assert rows(api, "SELECT COUNT(*) FROM document_parts") == [(0,)]


@pytest.mark.parametrize("fault", [None, "late", "too many"])
def test_long_lists_and_mappings_mean_the_same_in_steps(fault):
    ids = [f"i{n}" for n in range(limits.ITEMS + 1 if fault == "too many" else 2 * VALIDATED_AT_ONCE + 1)]
    ids[-1] = "" if fault == "late" else ids[-1]
    for rule in ({"items": ids, "max": 1}, {"terms": dict.fromkeys(ids, 1), "max": 1}):
        outcomes = []
        for validate in (Rule.model_validate, lambda fields: Rule.model_validate_json(json.dumps(fields))):
            try:
                outcomes.append(validate(rule))
            except ValidationError as error:
                outcomes.append([(each["type"], each["loc"]) for each in error.errors()])
        assert outcomes[0] == outcomes[1]
        assert isinstance(outcomes[0], Rule) == (fault is None)
