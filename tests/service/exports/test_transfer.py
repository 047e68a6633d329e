import gzip
import json

import numpy as np
import pytest

from combandit.service.store import transfer
from combandit.service.store.interface import StoreError
from combandit.service.store.tables import EXPORTED
from tests.support.api import Api, ok, refused
from tests.support.files import imported, table, undo

HISTORY = table("item,reward", *((f"i{n % 6}", int(n % 5 == 0)) for n in range(500)))
RICH = {
    "seed": 7,
    "half_life": 1e6,
    "holdout": {"share": 0.3, "horizon": 900},
    "features": {"device": "categorical"},
    "actions": {"kind": "subset", "slots": ["left", "right"]},
}


@pytest.fixture(params=["sqlite", "postgres"])
def target(request, tmp_path):
    to_file = request.param == "sqlite"
    url = f"sqlite:///{tmp_path}/target.db" if to_file else request.getfixturevalue("postgres").new_database()
    with Api(url) as other:
        yield other


def export(api):
    response = api.http.get("/sessions/s/export")
    assert response.status_code == 200, response.text
    return response.content


def load(api, content, key=None, **parameters):
    headers = {"Idempotency-Key": key} if key else {}
    return api.http.post("/sessions/import", content=content, params=parameters, headers=headers)


def visit(api, units):
    """What each visitor was shown. Every other one answers."""
    rng, shown = np.random.default_rng(0), []
    for unit in units:
        answer = api.select(unit=f"u{unit}", context={"device": "ab"[unit % 3 > 0]})
        if unit % 2:
            api.observe(answer, {item: int(rng.random() < 0.3) for item in answer["items"]})
        shown.append((answer["items"], answer["holdout"], answer["reused"]))
    return shown


def row_counts(api):
    tables = [*EXPORTED, "sessions", "definitions", "arrivals"]
    return api.run(
        lambda: api.service.store.read(lambda db: [len(db.query(f"SELECT 1 FROM {t}")) for t in tables])
    )


def test_a_moved_session_goes_on_as_the_original(api, target):
    api.create(**RICH)
    imported(api, HISTORY)
    visit(api, range(20))
    api.wait(1000)
    ok(api.post("/sessions/s/items", items=[{"id": "new"}, {"id": "i5", "retired": True}]))
    visit(api, range(20, 40))
    waiting = api.select(unit="waiting")
    target.clock.now = api.clock.now
    assert ok(load(target, export(api)), 201) == api.get() == target.get()
    for path in ("/lift", "/imports", "/timeline"):
        assert target.get(path) == api.get(path)
    assert target.http.get("/sessions/s/log").text == api.http.get("/sessions/s/log").text

    def go_on(side):
        assert side.select(unit="waiting")["decision"] == waiting["decision"]
        assert side.observe(waiting, {waiting["items"][0]: 1})["status"] == "accepted"
        assert imported(side, HISTORY)["state"] == "duplicate"
        shown = visit(side, range(30, 70))
        ok(undo(side, 1))
        return shown

    assert go_on(target) == go_on(api)
    api.wait(1000)
    target.wait(1000)
    assert target.get("/lift") == api.get("/lift")
    assert target.learned() == {name: pytest.approx(value, 1e-5) for name, value in api.learned().items()}


def test_the_export_is_of_one_instant(api, monkeypatch):
    api.create()
    ok(api.post("/select/batch", requests=[{"session": "s"}] * 600))
    real, service = api.service.store.snapshot, api.service

    class Busy:
        """Closes every decision once the first table has been read."""

        async def __aenter__(self):
            self.snapshot, self.reads = real(), 0
            self.inner = await self.snapshot.__aenter__()
            return self.read

        async def read(self, work):
            self.reads += 1
            if self.reads == 4:
                api.clock.now += 601
                await service.upkeep.close_due()
            return await self.inner(work)

        async def __aexit__(self, *error):
            await self.snapshot.__aexit__(*error)

    monkeypatch.setattr(service.store, "snapshot", Busy)
    content = export(api)
    learned = api.learned()
    assert sum(count for count, _ in learned.values()) == 1200
    ok(api.http.delete("/sessions/s"), 204)
    assert ok(load(api, content), 201)["open_decisions"] == 600
    api.wait(0)
    assert (api.learned(), api.get()["open_decisions"]) == (learned, 0)


def edited(content, old, new):
    text = gzip.decompress(content)
    assert old in text
    return gzip.compress(text.replace(old, new))


def test_a_damaged_export_changes_nothing(sqlite_api, target):
    api = sqlite_api
    api.create()
    decision = api.select()["decision"].encode()
    content = export(api)
    middle = len(content) // 2
    damaged = [
        b"",
        b'{"id": "s"}',
        content[:middle],
        content[:-1],
        content + content,
        content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :],
        edited(content, b'["end"]\n', b""),
        edited(content, b'["journal"', b'["api_keys"'),
        edited(content, decision, b"0" * len(decision)),
    ]
    for each in damaged:
        refused(load(target, each), 422, "invalid_file")
    refused(
        load(target, edited(content, b'session","version":', b'session","version":99')), 422, "version 99"
    )
    assert not any(row_counts(target))


def test_an_export_with_impossible_lessons_or_cells_is_refused(sqlite_api, target):
    """They would index arrays in compiled code, which checks no bounds."""
    api = sqlite_api
    api.create(seed=1, size=1, features={"device": "categorical"})
    api.observe(api.select(context={"device": "phone"}, pin=["i5"]), {"i5": 1}, close=True)
    content = export(api)
    for old, new, name in (
        (b"[5]", b"[6]", "journal"),
        (b"[1.0]", b"[1.0,0.0]", "journal"),
        (b'\\"categories\\":[\\"phone\\"]', b'\\"categories\\":[]', "checkpoints"),
        (b'\\"slots\\":[\\"\\"]', b'\\"slots\\":[]', "checkpoints"),
    ):
        changed = edited(content, old, new)
        refused(load(target, changed), 422, name)
    assert not any(row_counts(target))
    ok(load(target, content), 201)


@pytest.mark.parametrize("table", ["journal", "checkpoints"])
def test_an_export_with_impossible_actions_is_refused(sqlite_api, tmp_path, table):
    api = sqlite_api
    api.create(seed=1, rewards={"per": "action"})
    # A seeded session's checkpoint is its last fit, so only the last decision is in the journal.
    for pin in [["i4", "i5"]] * 40:
        ok(api.post("/observe", decision=api.select(pin=pin)["decision"], reward=1))
    api.select(pin=["i2", "i3"])
    content, name = export(api), b"2 3" if table == "journal" else b"4 5"
    with Api(f"sqlite:///{tmp_path}/target.db") as target:
        for other in (b"4 6", b"4 -1", b"4 4", b"four", b"4 5:[", b"4 5:[]", b"4 5:[1,2]", b"9" * 30):
            changed = edited(content, b'"%s\\"' % name, b'"%s\\"' % other)
            refused(load(target, changed), 422, "invalid_file", table)
        assert not any(row_counts(target))
        ok(load(target, content), 201)


def test_an_export_with_impossible_history_is_refused(sqlite_api, target):
    api = sqlite_api
    api.create(features={"device": "categorical"})
    ok(api.http.post("/sessions/s/imports", content="item,device,reward\ni5,tv,1\n"))
    content = export(api)
    for old, new in (
        (b"1 BBQ==", b"1 BBg=="),
        (b"1 BBQ==", b"1 "),
        (b'[\\"tv\\"]', b"[]"),
    ):  # Item 5 becomes 6.
        refused(load(target, edited(content, old, new)), 422, "invalid_file", "does not fit")
    ok(load(target, content), 201)


def test_ids_must_be_free(sqlite_api, target):
    api = sqlite_api
    api.create()
    shown = api.select()
    content = export(api)
    refused(load(api, content, new_id="copy"), 409, "already here")
    target.create()
    refused(load(target, content), 409, "`new_id`")
    made = ok(load(target, content, key="k", new_id="moved"), 201)
    assert ok(load(target, content, key="k", new_id="moved"), 201) == made
    target.restart()
    assert target.get(session="moved")["id"] == "moved"
    assert ok(target.http.get(f"/decisions/{shown['decision']}"))["session"] == "moved"


def test_a_copy_that_dies_halfway_is_never_seen_and_is_cleared_away(api, monkeypatch):
    api.create()
    ok(api.post("/select/batch", requests=[{"session": "s"}] * 300))
    content = export(api)
    ok(api.http.delete("/sessions/s"), 204)

    def fail(*_, **__):
        raise StoreError("the process has died")

    def die_before_the_end():
        with monkeypatch.context() as patch:
            patch.setattr(transfer, "end_reservation", fail)
            refused(load(api, content), 503)

    die_before_the_end()
    refused(api.http.get("/sessions/s"), 404)
    api.wait(601)  # Its decisions fall due, and are left alone.
    assert sum(row_counts(api)) > 300
    api.run(api.service.upkeep.drop_abandoned)
    api.run(api.service.upkeep.purge_deleted)
    assert not any(row_counts(api))
    die_before_the_end()
    assert ok(load(api, content), 201)["decisions"] == 300


def test_an_unseeded_copy_draws_for_itself(sqlite_api):
    sqlite_api.create()
    assert json.loads(gzip.decompress(export(sqlite_api)).splitlines()[1])["generator"] is None
