"""Two replicas commit to one session at once. Each test stops one in the middle of its transaction."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from combandit.service.decisions.batches import only
from combandit.service.messages.decisions import ObserveRequest, SelectRequest
from combandit.service.runtime import upkeep
from combandit.service.runtime.fingerprints import retry_for
from tests.support.api import Api, ok
from tests.support.server import eventually
from tests.support.store import rows


@pytest.fixture
def replicas(postgres, monkeypatch):
    """They learn of each other's commits only when a test has them catch up."""
    monkeypatch.setattr(upkeep, "FOLLOW_EVERY", 3600)
    url = postgres.new_database()
    with Api(url) as first, Api(url, first.clock) as second:
        yield first, second


@contextmanager
def stopped_in_commit(api, request, retry=None):
    """The request is applied at the start of the block, and committed at its end. Gives its future."""
    applied, go_on = threading.Event(), threading.Event()
    call = api.service.selector.select if isinstance(request, SelectRequest) else api.service.observer.observe

    def deliver(results):
        applied.set()
        go_on.wait(30)
        return only(results)

    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(api.run, lambda: call([request], retry, deliver))
        assert applied.wait(30)
        try:
            yield outcome
        finally:
            go_on.set()


def waiting_for_lock(api, pool, call):
    outcome = pool.submit(call)
    eventually(lambda: rows(api, "SELECT 1 FROM pg_locks WHERE NOT granted"))
    return outcome


def in_memory(api, *, catch_up):
    """For the first two items: observations, their total, times selected, and open decisions."""
    session = api.run(lambda: api.service.registry.named("s"))
    if catch_up:
        api.run(lambda: api.service.registry.catch_up(session))
    known = session.learner.model.statistics
    return [row[:2].tolist() for row in (known.observed, known.earned, known.selected, known.pending)]


def test_different_units_do_not_wait_for_each_other_and_all_is_counted(replicas):
    first, second = replicas
    first.create(size=1, holdout={"share": 1e-9})
    with stopped_in_commit(first, SelectRequest(session="s", unit="ann", pin=["i0"])):
        second.observe(second.select(unit="bob", pin=["i1"]), {"i1": 1})
    assert rows(first, "SELECT version, rounds, decisions, open_decisions FROM sessions") == [(3, 2, 2, 1)]
    assert rows(first, "SELECT version FROM journal ORDER BY version") == [(1,), (2,), (3,)]
    for api in replicas:
        assert in_memory(api, catch_up=True) == [[0, 1], [0, 1], [1, 1], [1, 0]]
    assert first.get("/lift")["policy"]["units"] == 2


def test_one_unit_gets_one_decision(replicas):
    first, second = replicas
    first.create()
    with ThreadPoolExecutor(1) as pool, stopped_in_commit(first, SelectRequest(session="s", unit="u")) as tab:
        other_tab = waiting_for_lock(first, pool, lambda: second.select(unit="u"))
    assert (other_tab.result()["decision"], other_tab.result()["reused"]) == (tab.result().decision, True)


def test_two_reports_for_one_decision_both_count(replicas):
    first, second = replicas
    first.create(size=1, rewards={"kind": "real", "default": 0, "combine": "sum"})
    choice = first.select(pin=["i0"])
    report = ObserveRequest(decision=choice["decision"], rewards={"i0": 3})
    with ThreadPoolExecutor(1) as pool, stopped_in_commit(first, report):
        other = waiting_for_lock(first, pool, lambda: second.observe(choice, {"i0": 4}, close=True))
    assert other.result()["closed"]
    assert first.learned() == second.learned() == {"i0": (1, 7)}


def test_one_idempotency_key_makes_one_decision(replicas):
    first, second = replicas
    first.create()
    retry = retry_for("key", "/select", b'{"session": "s"}')
    with stopped_in_commit(first, SelectRequest(session="s"), retry) as slower:
        answer = ok(second.post("/select", "key", session="s"))
    assert answer["decision"] in slower.exception().answer
    assert first.get()["decisions"] == 1


def test_a_change_to_the_session_waits_for_the_commits_under_way(replicas):
    first, second = replicas
    first.create()
    with ThreadPoolExecutor(1) as pool, stopped_in_commit(first, SelectRequest(session="s")) as choice:
        change = waiting_for_lock(first, pool, lambda: second.change(mode="frozen"))
    ok(change.result())
    assert ok(first.http.get(f"/decisions/{choice.result().decision}"))["mode"] == "learn"
    assert first.get()["decisions"] == 1


def test_nothing_is_taken_back_before_the_other_replicas_commit_that_taught_it(replicas):
    first, second = replicas
    first.create(size=1, policy={"name": "cucb"})
    choice = second.select(pin=["i0"])
    first.select(pin=["i1"])
    # The select takes nothing back, so it counts at once, although an earlier commit is missing.
    assert in_memory(first, catch_up=False) == [[0, 0], [0, 0], [0, 1], [0, 1]]
    first.observe(choice, {"i0": 1})
    # Taking back the open decision now would leave item 0 with -1 of them.
    assert in_memory(first, catch_up=False) == [[0, 0], [0, 0], [0, 1], [0, 1]]
    assert in_memory(first, catch_up=True) == [[1, 0], [1, 0], [1, 1], [0, 1]]
