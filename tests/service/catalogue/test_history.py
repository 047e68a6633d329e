"""Revisions, restores and If-Match."""

import gzip
import json
import random
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import pytest

from combandit.service.catalogue.patches import patch_between, patched
from combandit.service.domain.session import SessionDocument
from tests.end_to_end.test_stored_data import restore as load_sample
from tests.support.api import Api, document, ok, refused
from tests.support.samples import FOLDER
from tests.support.store import rows

BUDGET = {"name": "budget", "sum": "price", "max": 9}


def restore(api, number, session="s", **body):
    return api.post(f"/sessions/{session}/revisions/{number}/restore", **body)


def change_items(api, *items, **fields):
    return api.post("/sessions/s/items", items=items, **fields)


def revisions(api, session="s"):
    return api.get("/revisions", session, limit=1000)["revisions"]


def changes(revision):
    return [(each["field"], each["before"], each["after"]) for each in revision["changes"]]


def document_in(view):
    return {name: view[name] for name in SessionDocument.model_fields}


def exactly(value):
    """Tells `true` from 1 and 1.0, as `==` does not."""
    return json.dumps(value, sort_keys=True)


def etag(api):
    return api.http.get("/sessions/s").headers["ETag"]


def move(api, edit=lambda export: export):
    export = gzip.decompress(api.http.get("/sessions/s/export").content)
    ok(api.http.delete("/sessions/s"), 204)
    return api.http.post("/sessions/import", content=gzip.compress(edit(export)))


def test_a_patch_gives_its_target():
    rng = random.Random(0)

    def value(depth):
        kind, size = rng.randrange(4 if depth else 2), rng.randrange(4)
        if kind == 0:
            return rng.choice([True, 1, 1.0, None, "drop", ["drop"]])
        if kind == 1:
            return "".join(rng.choices("a\n\r", k=2 * size))
        entries = [value(depth - 1) for _ in range(size)]
        return entries if kind == 2 else {rng.choice("01x"): each for each in entries}

    for _ in range(3000):
        source, target = value(2), value(2)
        patch = patch_between(source, target)
        result = patched(deepcopy(source), json.loads(json.dumps(patch))) if patch else source
        assert exactly(result) == exactly(target)


def test_each_change_has_its_author_and_difference(database):
    with Api(database, api_key="root") as api:
        api.http.headers["Authorization"] = "Bearer root"
        api.create(actions={"kind": "subset", "size": 2, "rules": [BUDGET]})
        api.http.headers["Authorization"] = (
            "Bearer " + ok(api.http.put("/keys/ann", json={"role": "admin"}))["key"]
        )
        ok(api.change(actions={"rules": [BUDGET | {"max": 8}]}, half_life=60))
        ok(change_items(api, {"id": "i0", "retired": True}, {"id": "hat", "attributes": {"price": 2}}))
        ok(api.post("/sessions/s/items/csv", csv="id,price\ni1,7\ni2,3\n"))
        tag = etag(api)
        ok(api.change(half_life=60))
        refused(api.change(actions={"size": 50}), 422)
        assert etag(api) == tag
        found = revisions(api)
        assert [(each["number"], each["author"], each["summary"]) for each in found] == [
            (4, "ann", "changed 1 item"),
            (3, "ann", "retired 1 item; added 1 item"),
            (2, "ann", "changed actions.rules, half_life"),
            (1, "COMBANDIT_API_KEY", "created, with 6 items"),
        ]
        assert list(map(changes, found[:3])) == [
            [('items["i1"].attributes.price', "2", "7")],
            [
                ('items["i0"].retired', "false", "true"),
                ('items["hat"]', None, '{"attributes":{"price":2},"retired":false}'),
            ],
            [("actions.rules[0].max", "9.0", "8.0"), ("half_life", "null", "60.0")],
        ]
        page = api.get("/revisions", limit=3)
        assert api.get("/revisions", cursor=page["next"]) == {"revisions": found[3:], "next": None}


def test_a_restore_keeps_what_was_learned_and_a_dry_run_changes_nothing(api):
    api.create(count=2, size=1)
    ok(change_items(api, {"id": "hat"}))
    api.observe(api.select(pin=["hat"]), {"hat": 1})
    before = api.get(), revisions(api), etag(api)
    preview = restore(api, 1, dry_run=True)
    assert changes(ok(preview)["revision"]) == [('items["hat"].retired', "false", "true")]
    refused(restore(api, 3), 404, "its last is 2")
    refused(restore(api, 0), 422)
    refused(restore(api, 1, dryrun=True), 422)
    refused(api.http.post("/sessions/s/revisions/1/restore?dry_run=true"), 422)
    assert (api.get(), revisions(api), preview.headers["ETag"]) == before
    done = ok(api.http.post("/sessions/s/revisions/1/restore"))
    assert done["revision"] == revisions(api)[0]
    assert done["revision"]["summary"] == "restored revision 1: retired 1 item"
    assert api.learned() == {"hat": (1, 1)}
    refused(api.post("/select", session="s", pin=["hat"]), 422, "retired")
    assert ok(restore(api, 2, key="k")) == ok(restore(api, 2, key="k"))
    assert (len(revisions(api)), api.select(pin=["hat"])["items"]) == (4, ["hat"])


def random_change(api, rng, step):
    rules = [BUDGET | {"max": 12}, {"per": "brand", "max": 2}, {"terms": {"i0": 1, "i1": step}, "max": 50}]
    attributes = {"price": rng.choice([1, 1.0, 2.5]), "note": rng.choice([None, True, 1, "a\nb", "a\n\0é"])}
    item = {"id": rng.choice(["i1", "i2", f"new{step}"]), "attributes": attributes | {"brand": "b0"}}
    item |= {"retired": rng.random() < 0.3, "prior": rng.choice([None, {"mean": 0.5}])}
    settings = [
        {"actions": {"rules": rng.sample(rules, rng.randrange(4))}},
        {"actions": {"kind": "sets", "sets": [["i0", "i3"], ["i4", "i5"]][: rng.randint(1, 2)]}},
        {"actions": {"kind": "subset", "size": 2, "slots": rng.choice([[], ["x", "y"], ["y", "x"]])}},
        {"features": {name: rng.choice([None, "numeric"]) for name in rng.sample("abc", 2)}},
        {"policy": rng.choice([{"name": "bg-cts", "lambda": 1}, {"name": "auto"}])},
        {"holdout": rng.choice([None, {"share": 0.1}]), "rewards": {"default": rng.choice([None, 0])}},
    ]
    if rng.random() < 0.4:
        return change_items(api, item, retype=["note"], allow_new_ids=True)
    return api.change(**rng.choice(settings))


def test_random_histories_against_a_copy_of_each_document(api, database, monkeypatch):
    monkeypatch.setattr("combandit.service.catalogue.differences.PART_LENGTH", 40)
    rng = random.Random(database[:6])
    copies = [document_in(api.create())]
    for step in range(90):
        if step == 60:
            before = revisions(api)
            ok(move(api), 201)
            assert revisions(api) == before
        elif rng.random() < 0.3:
            number = rng.randint(1, len(copies))
            then, now = copies[number - 1], copies[-1]
            later = [item | {"retired": True} for item in now["items"][len(then["items"]) :]]
            ok(restore(api, number))
            copies.append(document_in(api.get()))
            assert exactly(copies[-1]) == exactly(then | {"items": then["items"] + later})
            assert list(copies[-1]["features"]) == list(then["features"])
        else:
            ok(random_change(api, rng, step))
            if exactly(changed := document_in(api.get())) != exactly(copies[-1]):
                copies.append(changed)
    assert [each["number"] for each in revisions(api)] == list(range(len(copies), 0, -1))


def test_a_small_change_stores_little(sqlite_api):
    api, stored = (
        sqlite_api,
        "SELECT LENGTH(body) FROM revisions UNION ALL SELECT LENGTH(content) FROM revision_patches",
    )
    terms = {"terms": {f"i{n}": 1 for n in range(2000)}, "max": 2}
    api.create(count=2000, actions={"kind": "subset", "size": 2, "rules": [terms]})
    ok(change_items(api, {"id": "i7", "attributes": {"price": 1}}))
    ok(api.change(actions={"rules": [BUDGET, terms]}))
    ok(restore(api, 1))
    assert sum(size for (size,) in rows(api, stored)) < 2000
    ok(change_items(api, *({"id": f"i{n}", "attributes": {"note": "x" * 400}} for n in range(150))))
    latest = revisions(api)[0]
    assert (len(latest["changes"]), latest["change_count"], len(changes(latest)[0][2])) == (100, 150, 300)


def test_a_model_goes_back_without_its_new_variable(sqlite_api):
    api, text = sqlite_api, "Maximize\n obj: x\nSubject To\n c: x + y{} <= 1\nBinary\n x y{}\nEnd\n"
    api.create(items=None, actions={"kind": "model", "format": "lp", "text": text.format("", "")})
    ok(api.change(actions={"text": text.format(" + z", " z")}))
    assert changes(revisions(api)[0])[0] == ("actions.text[3]", '" c: x + y <= 1"', '" c: x + y + z <= 1"')
    view = ok(restore(api, 1))
    assert (view["actions"]["text"], view["items"][2]["retired"]) == (text.format("", ""), True)


def test_a_released_session_starts_at_its_present_state(database):
    load_sample(FOLDER / "0.1.0", database)
    with Api(database) as api:
        before, (first,) = document_in(api.get("", "rich")), revisions(api, "rich")
        assert (first["number"], first["author"]) == (1, None)
        ok(api.http.patch("/sessions/rich", json={"half_life": None}))
        assert revisions(api, "rich")[1:] == [first]
        assert document_in(ok(restore(api, 1, "rich"))) == before


def test_an_edited_export_is_refused_or_cannot_be_restored(sqlite_api):
    api = sqlite_api
    api.create()
    ok(api.change(half_life=60))
    ok(move(api, lambda export: export.replace(b'[\\"set\\",null]', b'[\\"in\\",7]')), 201)
    refused(restore(api, 1), 422, "edited export")
    refused(move(api, lambda export: export.replace(b"change_count", b"other")), 422, "invalid_file")


GUARDED = [
    ("PATCH", "/sessions/s", {"half_life": 5}),
    ("POST", "/sessions/s/items", {"items": [{"id": "hat"}]}),
    ("POST", "/sessions/s/items/csv", {"csv": "id,price\ni0,9\n"}),
    ("POST", "/sessions/s/revisions/1/restore", None),
    ("GET", "/sessions/s", None),
    ("DELETE", "/sessions/s", None),
]


def test_every_change_honours_if_match(api):
    stale = api.post("/sessions", **document()).headers["ETag"]
    ok(api.change(half_life=60))
    for method, path, body in GUARDED:
        tag, before = etag(api), revisions(api)
        for wrong in (stale, f"W/{tag}", tag.strip('"'), "", '"*"'):
            refused(api.http.request(method, path, json=body, headers={"If-Match": wrong}), 412)
        api.select()
        assert (etag(api), revisions(api)) == (tag, before)
        headers = [("If-Match", f'"a,b", {stale}'), ("If-Match", tag)]
        response = api.http.request(method, path, json=body, headers=headers)
        assert response.is_success
        assert method == "DELETE" or response.headers["ETag"] == etag(api)
    refused(api.http.delete("/sessions/s", headers={"If-Match": "*"}), 404)


def test_a_tag_outlasts_a_restart_but_not_its_session(api):
    api.create()
    tags = [etag(api)]
    api.restart()
    assert etag(api) == tags[0]
    ok(api.http.delete("/sessions/s", headers={"If-Match": "*"}), 204)
    api.create()
    tags.append(etag(api))
    for _ in range(2):
        tags.append(move(api).headers["ETag"])
    assert len(set(tags)) == 4
    headers = {"If-Match": tags[-1], "Idempotency-Key": "k"}
    first, again = (ok(api.http.patch("/sessions/s", json={"half_life": 5}, headers=headers)) for _ in "12")
    assert first == again


@pytest.mark.parametrize("guarded", [True, False])
def test_replicas_race(postgres, guarded):
    url = postgres.new_database()
    with Api(url) as first, Api(url, first.clock) as second, ThreadPoolExecutor(4) as pool:
        first.create()
        for turn in range(5):
            options = {"headers": {"If-Match": etag(second)} if guarded else {}}
            sent = [
                pool.submit(
                    api.http.post, "/sessions/s/items", json={"items": [{"id": f"n{turn}-{n}"}]}, **options
                )
                for n, api in enumerate([first, second] * 2)
            ]
            statuses = sorted(each.result().status_code for each in sent)
            assert statuses == ([200, 412, 412, 412] if guarded else [200] * 4)
        count = len(revisions(second))
        assert count == (6 if guarded else 21)
        for number in range(1, count + 1):
            items = ok(restore(first, number, dry_run=True))["items"]
            assert sum(not item["retired"] for item in items) == 5 + number
