import gzip
import json
from hashlib import sha256

import pytest

from combandit.service.repairs import erasing
from combandit.service.store import erasures
from combandit.service.store.comparisons import unit_id
from combandit.service.store.decisions import unit_key
from combandit.service.store.imported_rows import decoded_keys, order_of_unit
from combandit.service.store.interface import StoreError
from combandit.service.store.opening import WRITTEN_TABLES
from tests.support.api import Api, ok, refused
from tests.support.files import imported, table, undo
from tests.support.repairs import check_against_log, erase, log, retract, sums, unretract, visit
from tests.support.server import eventually
from tests.support.store import rows

UNIT, TOWN = "ann@example.com", "Llanfairpwll"
SESSION = {
    "features": {"town": "categorical"},
    "holdout": {"share": 0.3},
    "rewards": {"kind": "real", "default": 0, "combine": "sum"},
}
REQUEST = {"unit": UNIT, "context": {"town": TOWN}, "pin": ["i0"]}


def stored(api):
    return str([rows(api, f"SELECT * FROM {name}") for name in WRITTEN_TABLES])


def imported_keys(api, unit):
    """The keys of imported rows that show this unit."""
    keys = [
        key for (text,) in rows(api, "SELECT keys FROM imported_rows") for key in decoded_keys(text).tolist()
    ]
    return [key for key in keys if key[0] == order_of_unit(unit)]


def leave_traces(api):
    """Get the unit into every table that can hold it. Gives the texts that would identify it."""
    api.create(**SESSION)
    visit(api, 150, context={"town": "Leeds"})
    voided = api.select(key="select", **REQUEST)["decision"]
    ok(api.post(f"/decisions/{voided}/void", key="void"))
    for _ in range(3):
        api.observe(api.select(**REQUEST), {"i0": 2}, close=True)
        visit(api, 50, context={"town": "York"})
    ok(api.post("/observe/batch", key="batch", requests=[{"session": "other", "unit": UNIT, "close": True}]))
    file = table("unit,item,reward", (UNIT, "i0", 5), (UNIT, "i0", 6), ("u1", "i0", 1))
    imported(api, file)
    retract(api, key="retract", units=[UNIT])
    unretract(api, 1)
    retract(api, units=[UNIT])
    api.get("/lift")
    key = voided[:12]
    assert imported_keys(api, UNIT)
    experiments = rows(api, "SELECT DISTINCT experiment FROM arm_sums")
    secrets = rows(api, "SELECT secret FROM fingerprint_secret")
    digests = [unit_key(key, UNIT), *(unit_id(key, number, UNIT) for (number,) in experiments)]
    traces = [UNIT, TOWN, *digests, *(text for (text,) in secrets)]
    assert len(traces) == 5
    assert all(trace in stored(api) for trace in traces)
    body = json.dumps({"session": "s"} | REQUEST, sort_keys=True)
    return [*traces, sha256(f"/select {body}".encode()).hexdigest()]


def test_nothing_stored_identifies_an_erased_unit(api, tmp_path):
    api.create(id="other")
    traces = leave_traces(api)
    before = sums(api), api.get("/lift"), api.get("/timeline")
    digests = {digest for _, digest in imported_keys(api, UNIT)}
    assert erase(api, UNIT, key="erase") == {"decisions": 4, "sessions": ["s"]}
    left = [decoded_keys(text).tolist() for (text,) in rows(api, "SELECT keys FROM imported_rows")]
    assert sum(map(len, left)) == 3
    assert not {*digests, order_of_unit(UNIT)} & {number for keys in left for key in keys for number in key}
    files = "".join(path.read_bytes().decode("latin-1") for path in tmp_path.glob("combandit.db*"))
    export = gzip.decompress(api.http.get("/sessions/s/export").content).decode()
    answers = str([log(api), api.get("/features"), api.get("/retractions")])
    for place in (stored(api), files, export, answers):
        assert [trace for trace in traces if trace in place] == []
    assert (sums(api), api.get("/lift"), api.get("/timeline")) == before
    assert erase(api, UNIT, key="erase")["decisions"] == 4
    assert erase(api, UNIT)["decisions"] == 0
    api.restart()
    unretract(api, 2)
    check_against_log(api)
    total = sums(api)["i0"][1]
    ok(undo(api, 1))
    assert sums(api)["i0"][1] == total - 12
    assert rows(api, "SELECT * FROM imported_rows") == []


def test_what_outlasts_the_log_is_erased_too(sqlite_api):
    api = sqlite_api
    api.create(id="other")
    traces = leave_traces(api)
    unretract(api, 2)
    lift = api.get("/lift")
    api.wait(api.settings.retention + 86_400)
    api.run(api.service.upkeep.purge_old)
    assert erase(api, UNIT)["decisions"] == 0
    # Only the category stays, in sums that nothing links to the unit any more.
    assert [trace for trace in traces if trace in stored(api)] in ([], [TOWN])
    assert imported_keys(api, UNIT) == []
    assert api.get("/lift") == lift


def test_a_retry_is_still_answered_alike_after_an_erasure(sqlite_api):
    api = sqlite_api
    api.create(rewards=SESSION["rewards"])
    api.select(unit="bob", pin=["i0"])
    report = {"key": "k", "session": "s", "unit": "bob", "rewards": {"i0": 3}}
    first = ok(api.post("/observe", **report))
    refused(api.post("/observe", **report | {"unit": "eve"}), 422, "idempotency_mismatch")
    erase(api, UNIT)
    assert ok(api.post("/observe", **report)) == first
    assert log(api)[0]["rewards"] == {"i0": 3}
    refused(api.post("/select", key="k", session="s", unit="bob"), 422, "idempotency_mismatch")


def test_an_erasure_that_was_cut_short_is_completed_by_another(sqlite_api, monkeypatch):
    api = sqlite_api
    api.create(id="other")
    traces = leave_traces(api)

    def fail(*_, **__):
        raise StoreError("the disk is full")

    monkeypatch.setattr(erasing, "DECISIONS_AT_ONCE", 2)
    with monkeypatch.context() as broken:
        broken.setattr(erasures, "drop_journal", fail)
        refused(api.post("/erasures", units=[UNIT]), 503)
    api.restart()
    erase(api, UNIT)
    assert [trace for trace in traces if trace in stored(api)] == []


def test_another_replica_follows_an_erasure(postgres):
    url = postgres.new_database()
    with Api(url) as one, Api(url, one.clock) as other:
        one.create(**SESSION)
        shown = other.select(**REQUEST)
        other.observe(shown, {"i0": 2}, close=True)
        erase(one, UNIT)
        eventually(lambda: TOWN not in str(other.get("/features")))
        other.observe(shown, {"i0": 7}, replace=True)
        eventually(lambda: sums(one)["i0"] == sums(other)["i0"] == (1, 7))
        assert TOWN not in stored(one)


@pytest.mark.parametrize(("patterns", "reached"), [(["a-*"], ["a-1"]), (None, ["a-1", "b-1"])])
def test_an_erasure_reaches_what_its_key_does(tmp_path, patterns, reached):
    with Api(f"sqlite:///{tmp_path}/combandit.db", api_key="root") as api:
        api.http.headers["Authorization"] = "Bearer root"
        for name in ("a-1", "b-1"):
            api.create(id=name)
            api.select(name, unit=UNIT)
        key = ok(api.http.put("/keys/team", json={"role": "admin", "sessions": patterns}))["key"]
        answer = api.http.post(
            "/erasures", json={"units": [UNIT]}, headers={"Authorization": f"Bearer {key}"}
        )
        assert ok(answer)["sessions"] == reached
        assert [name for name in ("a-1", "b-1") if log(api, name)[0]["unit"] is None] == reached
        entry = ok(api.http.get("/audit"))["entries"][0]
        assert (entry["act"], entry["author"]) == ("erased", "team")
