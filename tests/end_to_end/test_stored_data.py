"""What earlier releases wrote opens whole, and goes on working."""

import gzip
import json
import sqlite3
from contextlib import closing

import psycopg
import pytest

from combandit.service.store import opening
from combandit.service.store.interface import sqlite_path
from tests.support.api import Api, ok, refused
from tests.support.samples import FAVOURITES, FOLDER, HISTORY, SESSIONS, VIEWER_KEY, readings, send
from tests.support.store import query


@pytest.fixture(params=sorted(FOLDER.iterdir()), ids=lambda folder: folder.name)
def sample(request):
    return request.param


@pytest.fixture
def answers(sample):
    return json.loads((sample / "answers.json").read_text("utf-8"))


def restore(sample, database):
    """The dump is SQLite's. PostgreSQL takes its rows, into the tables of the same schema version."""
    dump = (sample / "database.sql").read_text("utf-8")
    if path := sqlite_path(database):
        with closing(sqlite3.connect(path)) as db:
            db.executescript(dump)
        return
    rows = [line for line in dump.splitlines() if line.startswith("INSERT")]
    versions = [row for row in rows if row.startswith('INSERT INTO "migrations"')]
    scripts = opening.migrations()[: len(versions)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(opening, "migrations", lambda: scripts)
        query(database, "SELECT 1")
    with psycopg.connect(database, client_encoding="utf8") as db:
        db.execute("\n".join(row for row in rows if row not in versions))


def assert_holds(found, recorded, place="answer"):
    """A later release may answer with more fields."""
    if isinstance(recorded, dict):
        for name, value in recorded.items():
            assert_holds(found[name], value, f"{place}.{name}")
    elif isinstance(recorded, list):
        for number, pair in enumerate(zip(found, recorded, strict=True)):
            assert_holds(*pair, f"{place}[{number}]")
    else:
        assert found == (pytest.approx(recorded) if isinstance(recorded, float) else recorded), place


def check_plain(api, waiting):
    assert api.select("plain", unit="ann")["decision"] == waiting["decision"]
    assert api.learned("plain") == {"i0": (2, 0.5), "i2": (1, 1)}
    assert api.observe(waiting, {"i0": 1, "i1": 0}) == {"status": "accepted", "closed": True}
    assert ok(api.post("/sessions/plain/imports/1/undo"))["state"] == "undone"
    # A later decision has closed, so the reopened one counts in the mean as silent.
    assert api.learned("plain") == {"i0": (2, pytest.approx(2 / 3)), "i1": (1, 0)}
    api.wait(601)  # The decision that the undo reopened closes with no reward.
    assert api.learned("plain") == {"i0": (3, pytest.approx(2 / 3)), "i1": (1, 0), "i2": (1, 0)}
    assert "i3" not in api.select("plain")["items"]


def check_rich(api, waiting):
    for device, favourite in FAVOURITES.items():
        means = api.items("rich", context=json.dumps({"device": device, "age": 30}))
        (other,) = set(FAVOURITES.values()) - {favourite}
        assert means[favourite]["estimate"] > means[other]["estimate"] + 0.3
    again = api.select("rich", unit="zoë", context={"device": "phone", "age": 41.5})
    assert_holds(again, waiting | {"reused": True})
    assert api.observe(waiting, {"i2": 1, "i3": 0})["status"] == "accepted"
    assert send(api, "rich", HISTORY)["state"] == "duplicate"
    assert ok(api.post("/sessions/rich/imports/1/undo"))["state"] == "undone"
    assert {name: count for name, (count, _) in api.learned("rich").items()} == {"i2": 7, "i3": 7}
    # Had a context come to be counted in other rows, the undo would have missed those that hold it.
    for device in FAVOURITES:
        left = api.items("rich", context=json.dumps({"device": device}))
        assert left["i0"]["observations"] == left["i1"]["observations"] == 0


def check_sessions(api, answers):
    for session in SESSIONS:
        recorded = {name: value for name, value in answers[session].items() if name != "arms"}
        assert_holds(readings(api, session), recorded, session)
    # Release 0.1.0 had one held-out unit waiting for its horizon, which now counts at once.
    arms = {"policy": {"units": 4, "mean": 0}, "holdout": {"units": 3, "waiting": 0, "mean": 1 / 3}}
    assert_holds(api.get("/lift", "rich"), arms)
    check_rich(api, answers["open"]["rich"])
    check_plain(api, answers["open"]["plain"])
    api.wait(900)
    lift = api.get("/lift", "rich")
    assert lift["policy"]["units"] + lift["holdout"]["units"] == 7
    assert lift["holdout"]["mean"] == pytest.approx(2 / 3)


def test_a_released_database(sample, answers, database):
    restore(sample, database)
    api = Api(database, api_key="admin")
    api.clock.now = answers["now"]
    with api:
        api.http.headers["Authorization"] = f"Bearer {VIEWER_KEY}"
        assert [each["id"] for each in ok(api.http.get("/sessions"))["sessions"]] == list(SESSIONS)
        refused(api.post("/select", session="plain"), 403)
        api.http.headers["Authorization"] = "Bearer admin"
        assert_holds(ok(api.http.get("/keys")), answers["keys"])
        retried = api.post("/select", "first", session="plain", unit="ann", pin=["i0", "i1"])
        assert ok(retried) == answers["open"]["plain"]
        check_sessions(api, answers)


def test_a_released_document_is_split_at_its_first_change(sample, database):
    restore(sample, database)
    with Api(database) as api:
        before = api.get(session="plain")
        for price in (8, 9):
            ok(api.post("/sessions/plain/items", items=[{"id": "i1", "attributes": {"price": price}}]))
            api.restart()
            before["items"][1]["attributes"]["price"] = price
            after = api.get(session="plain")
            assert (after["items"], after["actions"]) == (before["items"], before["actions"])
        restored = ok(api.post("/sessions/plain/revisions/1/restore"))
        assert restored["items"][1]["attributes"]["price"] == 2


def test_released_decisions_can_be_repaired(sample, answers, tmp_path):
    database = f"sqlite:///{tmp_path}/combandit.db"
    restore(sample, database)
    api = Api(database, api_key="admin")
    api.clock.now = answers["now"]
    with api:
        api.http.headers["Authorization"] = "Bearer admin"
        before = readings(api, "rich")
        units = sorted({each["unit"] for each in before["log"]})
        ok(api.post("/sessions/rich/retractions", units=units))
        assert ok(api.post("/erasures", units=units))["decisions"] == len(before["log"])
        ok(api.post("/sessions/rich/retractions/1/undo"))
        after = readings(api, "rich")
        assert {(each["unit"], each["context"]) for each in after["log"]} == {(None, None)}
        assert_holds(after, {name: before[name] for name in ("items", "timeline", "arms")})


def test_released_exports(sample, answers, api):
    api.clock.now = answers["now"]
    for session in SESSIONS:
        export = gzip.compress((sample / f"{session}.jsonl").read_bytes())
        ok(api.http.post("/sessions/import", content=export), 201)
    check_sessions(api, answers)
