import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from combandit.service.runtime import closing, upkeep
from combandit.service.runtime.engine import Engine
from tests.support.api import ok
from tests.support.server import eventually
from tests.support.store import execute


def open_decisions(api):
    return {each["id"]: each["open_decisions"] for each in ok(api.http.get("/sessions"))["sessions"]}


@pytest.fixture
def restarted(api, monkeypatch):
    """Session `cold` is not in memory, and its decisions are the first to fall due, more than a page."""
    monkeypatch.setattr(closing, "ROWS_AT_ONCE", 3)
    api.create(id="cold")
    for unit in "abcde":
        api.select("cold", unit=unit)
    # These tests sweep by hand. A second sweep, in the background, could also try to load the session.
    monkeypatch.setattr(upkeep, "CLOSE_EVERY", 1e6)
    api.restart()
    api.create()
    api.select(unit="a")
    return api


def test_a_slow_load_delays_only_its_own_session(restarted, monkeypatch):
    api, go_on, build = restarted, threading.Event(), Engine.__init__
    monkeypatch.setattr(
        Engine, "__init__", lambda *args, **options: (go_on.wait(60), build(*args, **options))[1]
    )
    with ThreadPoolExecutor(1) as pool:
        sweep = pool.submit(api.wait, 601)
        try:
            eventually(lambda: open_decisions(api) == {"cold": 5, "s": 0}, seconds=10)
            api.select(unit="b")
            api.clock.now += 601
            eventually(lambda: open_decisions(api) == {"cold": 5, "s": 0}, seconds=10)
        finally:
            go_on.set()
        sweep.result()
    assert open_decisions(api) == {"cold": 0, "s": 0}


def test_a_failing_load_stops_only_its_own_session_and_is_tried_again(restarted, monkeypatch):
    api, attempts = restarted, []
    with monkeypatch.context() as patch:
        patch.setattr(Engine, "__init__", lambda *_, **__: attempts.append(1) or 1 / 0)
        for unit in "bc":
            api.select(unit=unit)
            api.wait(601)
            assert open_decisions(api) == {"cold": 5, "s": 0}
        api.wait(1)
    assert len(attempts) == 2
    api.wait(closing.RETRY_AFTER)
    assert open_decisions(api) == {"cold": 0, "s": 0}


@pytest.mark.parametrize("damage", ['\'{"unit": "ann"\'', "'{\"closed\": true, ' || SUBSTR(body, 2)"])
def test_a_damaged_decision_stays_open_alone(api, monkeypatch, caplog, damage):
    monkeypatch.setattr(closing, "ROWS_AT_ONCE", 3)
    api.create()
    api.create(id="other")
    made = [api.select()["decision"] for _ in range(8)]
    api.select("other")
    for decision in made[:4]:
        execute(api, f"UPDATE decisions SET body = {damage} WHERE id = ?", decision)
    api.wait(601)
    assert open_decisions(api) == {"s": 4, "other": 0}
    assert '"ann"' not in caplog.text


def test_a_chore_ends_quietly_once_the_thread_pools_have_stopped(caplog):
    async def chore():
        pool.submit(print)

    pool = ThreadPoolExecutor()
    pool.shutdown()
    asyncio.run(asyncio.wait_for(upkeep.every(0, chore), 30))
    assert not caplog.records
