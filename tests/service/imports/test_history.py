from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from combandit.service.imports import importer, shares
from combandit.service.store.interface import StoreError
from tests.support.api import ok, refused
from tests.support.files import imported, send, table, undo

MONDAY = table("item,reward", ("i0", 1), ("i0", 0), ("i0", 0), ("i0", 0), ("i1", 1))
LONG = table("item,reward", *((f"i{n % 2}", int(n % 4 == 0)) for n in range(1000)))
FROM_LONG = {"i0": (500, 0.5), "i1": (500, 0)}


def stored_sums(api):
    """The count and total of each audience, slot and item."""
    api.restart()
    cells = api.run(lambda: api.service.registry.named("s")).learner.model.snapshot().merged()
    sums = defaultdict(lambda: np.zeros(2))
    for (_, audience, slot, item, *_), row in zip(cells.keys.T.tolist(), cells.sums.T, strict=True):
        sums[(*cells.audiences.codes[audience], slot), item] += row[:2]
    return sorted((*key, *value) for key, value in sums.items())


def test_a_dry_run_counts_and_changes_nothing(api):
    api.create()
    result = imported(api, MONDAY, dry_run=True)
    assert (result["state"], result["id"], result["imported"], result["reward"]) == ("checked", None, 5, 2)
    assert api.learned() == {}
    assert api.get("/imports")["imports"] == []


def test_the_same_file_counts_once_until_it_is_undone(api):
    api.create()
    assert imported(api, MONDAY, name="monday.csv")["id"] == 1
    api.restart()
    again = imported(api, "\ufeff" + MONDAY.replace(",", ";").replace("\n", "\r\n"))
    assert (again["state"], again["id"], again["imported"], again["repeated"]) == ("duplicate", 1, 0, 5)
    assert api.learned() == {"i0": (4, 0.25), "i1": (1, 1)}
    assert ok(undo(api, 1))["state"] == ok(undo(api, 1))["state"] == "undone"
    assert api.learned() == {}
    assert imported(api, MONDAY)["id"] == 2
    assert api.learned() == {"i0": (4, 0.25), "i1": (1, 1)}
    first = api.get("/imports", limit=1)
    (last,) = api.get("/imports", cursor=first["next"])["imports"]
    assert (first["imports"][0]["state"], last["state"], last["name"]) == ("done", "undone", "monday.csv")
    refused(undo(api, 3), 404)


def test_days_without_times_all_count_however_alike(api):
    api.create()
    imported(api, MONDAY)
    imported(api, MONDAY + "i2,0\n")
    imported(api, MONDAY, label="wednesday")
    for day in ("thursday", "friday"):
        imported(api, table("weekday,item,reward", (day, "i1", 1)))
    assert api.learned() == {"i0": (12, 0.25), "i1": (5, 1), "i2": (1, 0)}


@pytest.mark.parametrize(("column", "stamps"), [("date", ["2026-01-01"] * 3), ("event_id", "abc")])
def test_cumulative_history_adds_only_its_new_rows(api, column, stamps):
    api.create()
    rows = [(stamp, "i0", 1) for stamp in stamps]
    imported(api, table(f"{column},item,reward", *rows[:2]))
    whole = table(f"{column},item,reward", *rows)
    result = imported(api, whole)
    assert (result["imported"], result["repeated"], api.learned()) == (1, 2, {"i0": (3, 1)})
    assert (ok(undo(api, 1))["handed_over"], api.learned()) == (2, {"i0": (3, 1)})
    assert imported(api, whole)["state"] == "duplicate"
    assert (ok(undo(api, 2))["imported"], api.learned()) == (3, {})


def test_a_bad_row_anywhere_refuses_the_file(api):
    api.create()
    bad = LONG + "nobody,1\n\ni0,2\ni0,n/a\ni0,1,5\ni0,\n"
    problem = refused(send(api, bad), 422, "invalid_file", "4 rows", "line 1002", "'nobody'")
    assert [fault["line"] for fault in problem["errors"]] == [1002, 1004, 1005, 1006]
    assert api.learned() == {}
    result = imported(api, bad, skip_bad_rows=True)
    assert (result["imported"], result["refused"], result["blank"], api.learned()) == (1000, 4, 1, FROM_LONG)
    ok(api.post("/sessions/s/items", items=[{"id": "nobody"}]))
    assert imported(api, bad, skip_bad_rows=True)["imported"] == 1


def test_an_import_that_was_cut_short_is_finished_by_sending_it_again(api, monkeypatch):
    api.create()
    real = importer.apply_share

    def failing(transaction, session, record, *rest):
        faults = real(transaction, session, record, *rest)
        if record.imported > 500:
            raise StoreError("the disk is full")
        return faults

    with monkeypatch.context() as patch:
        patch.setattr(importer, "apply_share", failing)
        patch.setattr(shares, "HISTORY_ROWS", 200)
        refused(send(api, LONG), 503)
    api.restart()
    (cut,) = api.get("/imports")["imports"]
    assert (cut["state"], cut["imported"], cut["pending"]) == ("applying", 400, 600)
    done = imported(api, LONG)
    assert (done["id"], done["state"], done["imported"], api.learned()) == (1, "done", 1000, FROM_LONG)
    ok(undo(api, 1))
    assert api.learned() == {}


def test_the_same_file_from_several_callers_at_once_counts_once(api):
    api.create()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: imported(api, LONG), range(3)))
    assert api.learned() == FROM_LONG


def test_a_retry_gets_the_first_answer(api):
    api.create()
    first = imported(api, MONDAY, key="k")
    assert imported(api, MONDAY, key="k") == first
    refused(send(api, LONG, key="k"), 422, "idempotency_mismatch")
    refused(send(api, MONDAY, key="k", label="other"), 422, "idempotency_mismatch")


def test_old_rows_weigh_less_under_a_half_life(api):
    api.create(half_life=86_400)
    now = int(api.clock.now)
    imported(api, table("time,item,reward", (now - 2 * 86_400, "i0", 1), (now, "i0", 0), (10**8, "i1", 1)))
    items = api.items()
    assert items["i0"]["effective_observations"] == pytest.approx(1.25)
    assert items["i0"]["mean"] == pytest.approx(0.2)
    assert items["i1"]["effective_observations"] == 0
    api.wait(100 * 86_400)
    api.observe(api.select(pin=["i0"]), {"i0": 1}, close=True)
    ok(undo(api, 1))
    assert api.learned()["i0"] == (1, pytest.approx(1))
    refused(send(api, table("time,item,reward", ("2100-01-01", "i0", 1))), 422, "future")


def test_positions_and_context_are_learned_as_live_decisions_are(api):
    fields = {
        "actions": {"kind": "subset", "slots": ["top", "side"]},
        "features": {"device": "categorical", "age": "numeric", "member": "categorical"},
    }
    api.create(**fields)
    pins = [{"item": "i0", "slot": "top"}, {"item": "i1", "slot": "side"}]
    shown = api.select(pin=pins, context={"device": "phone", "age": 31.5, "member": True})
    api.observe(shown, {"i0": 1, "i1": 0})
    live = stored_sums(api)
    text = "Item;Position;Click;Device;Years;Member\ni0;1;1;phone;31,5;TRUE\ni1;side;0;phone;31,5;TRUE\n"
    imported(api, text, context_column="age=Years")
    assert len(live) == 2
    assert stored_sums(api) == [(layer, item, 2 * count, 2 * total) for layer, item, count, total in live]
    ok(api.change(features={}))
    ok(undo(api, 1))
    assert stored_sums(api) == live
    refused(send(api, "item,position,click\ni0,0,1\n"), 422, "position from 1 to 2")


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("", {}, "empty"),
        ("item,reward\n", {}, "no rows"),
        ("item,score\ni0,1\n", {}, "'score'"),
        ("item,click,cost\ni0,1,1\n", {}, "'click' or 'cost'"),
        ("item,reward\ni0,1\n", {"item_column": "sku"}, "no column 'sku'"),
        ("item,reward\né,1\n".encode("cp1252"), {}, "`encoding`"),
        ("item,reward\ni0,1\n".encode("utf-16"), {}, "`encoding`"),
        ("item,reward\ni0,1\n", {"encoding": "zlib"}, "no text encoding"),
        ("item,reward\ni0,1\n", {"timezone": "../Mars"}, "no zone"),
        ('item,reward\n"i0,1\ni1,0\n', {}, "quote"),
        ("item,reward\n7,1\n", {}, "'007'"),
        ("date,item,reward\n01/02/2026,i0,1\n", {}, "`time_format`"),
        ("x" * 200_000, {}, "longer"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause(sqlite_api, text, options, words):
    sqlite_api.create(items=[{"id": "i0"}, {"id": "007"}])
    refused(send(sqlite_api, text, **options), 422, "invalid_file", words)


def test_deleting_a_session_deletes_its_imports(api):
    api.create()
    imported(api, LONG)
    ok(api.http.delete("/sessions/s"), 204)
    api.run(api.service.upkeep.purge_deleted)
    sql = (
        "SELECT id FROM imports UNION SELECT id FROM imported_rows UNION SELECT session FROM import_versions"
    )
    assert api.run(lambda: api.service.store.read(lambda db: db.query(sql))) == []


def test_ids_that_look_the_same_are_the_same(sqlite_api):
    sqlite_api.create(items=[{"id": "Café hat"}, {"id": "007"}, {"id": "7"}])
    imported(
        sqlite_api,
        "Clicks by item\n\nDate\tItem ID\tClick\n2026/01/02\tCafe\u0301\xa0hat\t1\n2026/01/02\t007\t0",
    )
    assert sqlite_api.learned() == {"Café hat": (1, 1), "007": (1, 0)}


def test_one_file_under_two_constant_rewards_is_two_imports(sqlite_api):
    sqlite_api.create()
    states = [imported(sqlite_api, "item\ni0\n", reward=reward)["state"] for reward in (0, 1, 0, 1)]
    assert (states, sqlite_api.learned()) == (["done", "done", "duplicate", "duplicate"], {"i0": (2, 0.5)})


@pytest.mark.parametrize(
    ("text", "item"),
    [
        ('item,reward\r\n" a",1\r\n', " a"),
        ("item,reward\n a,1\n", " a"),
        ('reward, item\n1, "a"\n', "a"),
        ("reward, item\n1, b \n", "b"),
        ('"Note\r\n(x, y, z)",item,reward\r\n"a\nb",a,1\r\n', "a"),
        ("item,reward\n\ufeffitem,reward\nb,1\n", "b"),
    ],
)
def test_quotes_spaces_and_line_breaks_are_read_as_rfc_4180_says(sqlite_api, text, item):
    sqlite_api.create(items=[{"id": " a"}, {"id": "a"}, {"id": "b"}])
    imported(sqlite_api, text)
    assert sqlite_api.learned() == {item: (1, 1)}


def test_categories_reach_the_audience_that_a_select_names(sqlite_api):
    api = sqlite_api
    api.create(size=1, features={"plan": "categorical", "member": "categorical"})
    api.observe(api.select(pin=["i0"], context={"plan": 7, "member": True}), {"i0": 1})
    live = stored_sums(api)
    imported(api, "item,reward,plan,member\ni0,1,7.0,t\n")
    assert stored_sums(api) == [(layer, item, 2 * count, 2 * total) for layer, item, count, total in live]


def test_a_row_that_was_skipped_is_the_one_that_comes_in_later(sqlite_api):
    api, text = sqlite_api, "item,reward\nhat,1\ni0,0\n"
    api.create()
    imported(api, text, skip_bad_rows=True)
    ok(api.post("/sessions/s/items", items=[{"id": "hat"}]))
    imported(api, text)
    assert api.learned() == {"hat": (1, 1), "i0": (1, 0)}


def test_what_would_count_twice_or_be_dropped_is_refused(sqlite_api):
    api, timed = sqlite_api, "time,item,reward\n2026-01-02 03:00,i0,1\n"
    api.create()
    imported(api, timed)
    refused(send(api, timed, timezone="Asia/Tokyo"), 422, "import 1 is this file", "`label`")
    refused(send(api, MONDAY, cumulative=True), 422, "import 1", "event ids")
    imported(api, "event_id,item,reward\ne,i1,1\n")
    refused(send(api, "event_id,item,reward\ne,i1,0\n"), 422, "an earlier file", "reward 1")
    refused(send(api, "event_id,item,reward\nf,i1,0\nf,i1,1\n"), 422, "line 3", "`event_column`")
    assert api.learned() == {"i0": (1, 1), "i1": (1, 1)}
