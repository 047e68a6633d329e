"""Files of many blocks, chunks and parts, all of which are made tiny here."""

import random
import subprocess
import sys
from collections import Counter

import pytest

from combandit.service.imports import importer, plan, shares, spooling
from combandit.service.sheets import blocks
from tests.service.imports.test_history import stored_sums
from tests.support.api import ok, refused
from tests.support.files import imported, rewards_of, send, table, undo


@pytest.fixture(autouse=True)
def tiny(monkeypatch):
    sizes = {
        blocks: {"MOST_LINES": 40, "_LINES_AT_ONCE": 8},
        spooling: {"RUN": 70, "BLOCK": 10},
        shares: {"HISTORY_ROWS": 8, "REWARD_ROWS": 7, "DECISIONS": 2},
        plan: {"CHUNK": 30, "ROWS_AT_ONCE": 2},
        importer: {"ROWS_AT_ONCE": 20},
    }
    for module, names in sizes.items():
        for name, size in names.items():
            monkeypatch.setattr(module, name, size)


def totals(rows):
    """Each item's count and mean, from rows that end with an item and a reward."""
    counts, sums = Counter(row[-2] for row in rows), Counter()
    for *_, item, reward in rows:
        sums[item] += reward
    return {item: (count, pytest.approx(sums[item] / count)) for item, count in counts.items()}


def test_overlapping_logs_count_each_row_once_whatever_is_undone(api):
    api.create()
    rng, files = random.Random(1), {}
    for step in "iiuiuu":
        if step == "i":
            rows = [
                (f"2026-01-0{rng.randint(1, 2)}", f"i{rng.randrange(2)}", rng.randint(0, 1))
                for _ in range(150)
            ]
            files[imported(api, table("date,item,reward", *rows))["id"]] = Counter(rows)
        else:
            ok(undo(api, number := rng.choice(list(files))))
            del files[number]
        union = Counter()
        for each in files.values():
            union |= each
        assert api.learned() == totals(list(union.elements()))


def test_an_event_id_counts_once_however_far_apart_its_rows_are(sqlite_api):
    sqlite_api.create()
    rows = [(f"e{n % 70}" if n % 2 else "same", "i0", n % 2) for n in range(200)]
    problem = refused(send(sqlite_api, table("event_id,item,reward", *rows, ("same", "i0", 1))), 422)
    assert [fault["line"] for fault in problem["errors"]] == [202]
    imported(sqlite_api, table("event_id,item,reward", *rows))
    assert sqlite_api.learned() == totals(set(rows))


def test_a_units_rows_are_taken_in_the_order_of_the_file(sqlite_api):
    api = sqlite_api
    api.create(rewards={"kind": "bounded", "low": 0, "high": 5, "default": 0, "combine": "sum"})
    shown = {f"u{n}": api.select(unit=f"u{n}", pin=["i0", "i1"]) for n in range(4)}
    rows = [(unit, "i0", amount) for amount in [5, -5] * 20 + [3] for unit in shown]
    problem = refused(send(api, table("unit,item,reward", *rows, ("u2", "i0", 3))), 422, "the sum, 6,")
    assert [fault["line"] for fault in problem["errors"]] == [166]
    assert imported(api, table("unit,item,reward", *rows))["imported"] == 164
    assert [rewards_of(api, each) for each in shown.values()] == [{"i0": 3}] * 4
    ok(api.post("/erasures", units=["u1"]))
    ok(undo(api, 1))
    assert [rewards_of(api, each) for each in shown.values()] == [{}] * 4


def test_cumulative_files_by_unit_count_each_row_once_whatever_is_undone(sqlite_api):
    api, rng = sqlite_api, random.Random(3)
    api.create(rewards={"kind": "real", "default": 0, "combine": "sum"})
    shown = {f"u{n}": api.select(unit=f"u{n}", pin=["i0", "i1"]) for n in range(30)}
    rows = [(rng.choice(list(shown)), rng.choice(["i0", "i1"]), rng.randint(1, 2)) for _ in range(150)]

    def check(standing):
        expected = {unit: Counter() for unit in shown}
        for unit, item, reward in standing:
            expected[unit][item] += reward
        assert {unit: rewards_of(api, each) for unit, each in shown.items()} == expected

    for end in (80, 150):
        result = imported(api, table("unit,item,reward", *rng.sample(rows[:end], end)), cumulative=True)
        check(rows[:end])
    assert (result["imported"], result["repeated"]) == (70, 80)
    for number, left in ((1, rows), (2, [])):
        ok(undo(api, number))
        check(left)


def test_an_undo_between_two_chunks_leaves_its_rows_to_the_import_under_way(sqlite_api, monkeypatch):
    api = sqlite_api
    api.create()
    shown = [api.select(unit=f"u{n}", pin=["i0", "i1"]) for n in range(40)]
    first, second = ([(f"u{n}", item, 1) for n in range(40)] for item in ("i0", "i1"))
    imported(api, table("unit,item,reward", *first))
    chunks = plan.Plan.chunks

    async def with_an_undo(self):
        async for rows in chunks(self):
            yield rows
            await api.service.undo_import("s", 1, None)

    monkeypatch.setattr(plan.Plan, "chunks", with_an_undo)
    assert imported(api, table("unit,item,reward", *first, *second))["imported"] == 80
    assert [rewards_of(api, each) for each in shown] == [{"i0": 1, "i1": 1}] * 40


def test_a_row_that_two_files_had_outlasts_an_erasure_and_one_undo(api):
    api.create()
    shown = api.select(unit="ann", pin=["i0", "i1"])
    imported(api, "unit,item,reward\nann,i0,1\n")
    imported(api, "unit,item,reward\nann,i0,1\nann,i1,0\n")
    ok(api.post("/erasures", units=["ann"]))
    for number, left in ((1, {"i0": 1, "i1": 0}), (2, {})):
        ok(undo(api, number))
        assert rewards_of(api, shown) == left


def test_features_with_empty_cells_teach_what_live_decisions_do(sqlite_api):
    api, rng = sqlite_api, random.Random(2)
    api.create(size=1, features={"device": "categorical", "age": "numeric"})
    rows = [
        (rng.choice(["", "tv", "phone"]), rng.choice(["", 0, -1.5]), "i0", rng.randint(0, 1))
        for _ in range(40)
    ]
    for device, age, item, reward in rows:
        context = {name: value for name, value in (("device", device), ("age", age)) if value != ""}
        api.observe(api.select(pin=[item], context=context), {item: reward})
    live = stored_sums(api)
    imported(api, table("device,age,item,reward", *rows))
    assert stored_sums(api) == [
        (audience, item, 2 * count, 2 * total) for audience, item, count, total in live
    ]
    export = api.http.get("/sessions/s/export").content
    ok(api.http.delete("/sessions/s"), 204)
    ok(api.http.post("/sessions/import", content=export), 201)
    ok(undo(api, 1))
    assert stored_sums(api) == live


def test_polars_is_loaded_only_for_a_file():
    code = (
        "import sys, combandit.service.api.app, combandit.service.cli.main; sys.exit('polars' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
