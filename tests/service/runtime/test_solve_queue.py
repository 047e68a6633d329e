import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from combandit.service.runtime import solving
from combandit.service.runtime.engine import Engine
from combandit.solvers.errors import out_of_time
from tests.support.api import refused


@pytest.mark.parametrize("long_selects", [1, solving.THREADS_PER_SESSION])
def test_long_selects_do_not_hold_up_a_short_one(sqlite_api, monkeypatch, long_selects):
    api, entered, go_on = sqlite_api, threading.Semaphore(0), threading.Event()
    api.create(solver="ortools-mip")
    solve = Engine.solve

    def stuck_if_long(engine, question):
        if question.query.time_limit > 1:
            entered.release()
            go_on.wait(60)
        return solve(engine, question)

    monkeypatch.setattr(Engine, "solve", stuck_if_long)
    with ThreadPoolExecutor(long_selects) as pool:
        slow = [pool.submit(api.select, time_limit=8 + number) for number in range(long_selects)]
        assert all(entered.acquire(timeout=60) for _ in slow)
        assert len(api.select()["items"]) == 2
        assert not any(call.done() for call in slow)
        go_on.set()
    assert all(len(call.result()["items"]) == 2 for call in slow)


def test_a_select_that_runs_out_of_time_names_the_limit_that_was_set(sqlite_api, monkeypatch):
    def fail(_, question):
        raise out_of_time(question.query.time_limit)

    sqlite_api.create(solver="ortools-mip")
    monkeypatch.setattr(Engine, "solve", fail)
    assert "within 7 s" in refused(sqlite_api.post("/select", session="s", time_limit=7), 503)["detail"]
