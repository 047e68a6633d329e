import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from combandit.service.decisions.batches import only
from combandit.service.messages.decisions import ObserveRequest, SelectRequest
from combandit.service.runtime import committer, solving
from combandit.service.runtime.engine import Engine
from combandit.service.runtime.idempotency import Retry
from combandit.service.store import decisions, timeline
from combandit.service.store.interface import StoreError
from tests.support.api import ok, refused
from tests.support.server import eventually


def test_concurrent_requests_share_a_commit(api):
    api.create()

    async def select_at_once():
        select = api.service.selector.select
        await asyncio.gather(*(select([SelectRequest(session="s")], None, only) for _ in range(50)))
        return (await api.service.registry.current("s"))[1]

    head = api.run(select_at_once)
    assert (head.decisions, head.version) == (50, 1)


def test_selects_that_are_cancelled_before_their_commit_leave_no_trace(api):
    api.create()

    async def select_at_once():
        tasks = [asyncio.create_task(selecting(api)()) for _ in range(60)]
        await asyncio.sleep(0)
        for task in tasks[1::3]:
            task.cancel()
        answers = await asyncio.gather(*tasks, return_exceptions=True)
        await api.service.committer.finish()
        counts = (await api.service.registry.named("s")).learner.model.statistics.selected.tolist()
        return [each.items for each in answers if not isinstance(each, BaseException)], counts

    shown, counts = api.run(select_at_once)
    assert len(shown) == api.get()["decisions"] == 40
    assert len({frozenset(items) for items in shown}) > 2
    assert counts == [sum(f"i{item}" in items for items in shown) for item in range(6)]


def test_a_failed_write_leaves_memory_as_it_was(api, monkeypatch):
    api.create(policy={"name": "cucb"})
    decision = api.select(pin=["i0"])["decision"]
    known = api.run(lambda: api.service.registry.named("s")).learner.model.statistics
    before = known.table.tolist(), known.rounds

    def fail(*_):
        raise StoreError("the disk is full")

    monkeypatch.setattr(timeline, "add", fail)
    refused(api.post("/select", session="s"), 503, "store_unavailable")
    refused(api.post("/select/batch", requests=[{"session": "s"}] * 3), 503)
    refused(api.post("/observe", decision=decision, rewards={"i0": 1}, close=True), 503)
    refused(api.http.get("/readyz"), 503)
    assert (known.table.tolist(), known.rounds) == before
    monkeypatch.undo()
    ok(api.http.get("/readyz"))
    assert ok(api.post("/observe", decision=decision, rewards={"i0": 1}))["status"] == "accepted"


def at_once(api, *calls):
    """The answer or exception of each, when all are waiting for the same commit."""

    async def run():
        async with api.service.committer.between_commits:
            tasks = []
            for call in calls:
                tasks.append(asyncio.create_task(call()))
                while len(api.service.committer._waiting) < len(tasks):
                    await asyncio.sleep(0.001)
        return await asyncio.gather(*tasks, return_exceptions=True)

    return api.run(run)


def selecting(api, deliver=only, retry=None, session="s", **fields):
    return lambda: api.service.selector.select([SelectRequest(session=session, **fields)], retry, deliver)


def observing(api, selection, deliver=only):
    request = ObserveRequest(decision=selection["decision"], rewards=dict.fromkeys(selection["items"], 1.0))
    return lambda: api.service.observer.observe([request], None, deliver)


def crash(*_):
    raise RuntimeError("a bug")


def assert_memory_is_the_store(api, session="s"):
    def remembered():
        known = api.run(lambda: api.service.registry.named(session)).learner.model.statistics
        return known.table[:7].tolist(), known.rounds

    before = remembered()
    api.restart()
    assert remembered() == before


def test_a_job_that_crashes_changes_nothing_and_spares_its_neighbours(api):
    api.create()
    spared, lost = api.select(pin=["i0", "i1"]), api.select(pin=["i2", "i3"])
    # A crash comes after the job's changes, which the unit's other selects have by then seen.
    results = at_once(
        api,
        observing(api, spared),
        selecting(api, unit="ann"),
        selecting(api, unit="ann"),
        observing(api, lost, crash),
        selecting(api, crash, Retry("key", "body"), unit="bob"),
        selecting(api, unit="bob", explain=True),
    )
    receipt, first_tab, second_tab, *failures, bob = results
    assert [type(each) for each in failures] == [RuntimeError] * 2
    assert dict(receipt) == {"status": "accepted", "closed": True}
    assert (first_tab["reused"], dict(second_tab)) == (False, dict(first_tab) | {"reused": True})
    assert (bob["reused"], len(bob["weights"])) == (False, 6)
    assert (api.get()["decisions"], api.get()["open_decisions"]) == (4, 3)
    assert api.learned() == {"i0": (1, 1), "i1": (1, 1)}
    assert_memory_is_the_store(api)
    ok(api.post("/select", "key", session="s"))


def test_a_commit_that_is_run_again_forgets_what_it_saw(api, monkeypatch):
    api.create()
    save = decisions.save

    def save_unless_marked(db, changed):
        return crash() if any(each.resamples for each in changed) else save(db, changed)

    monkeypatch.setattr(decisions, "save", save_unless_marked)
    failure, answer = at_once(api, selecting(api, unit="ann", resamples=1), selecting(api, unit="ann"))
    assert isinstance(failure, RuntimeError)
    assert not answer["reused"]
    assert ok(api.http.get(f"/decisions/{answer['decision']}"))["state"] == "open"


@pytest.mark.parametrize("statement", ["INSERT INTO migrations VALUES (1)", "SELECT ?"])
def test_a_statement_that_the_database_rejects_spares_its_neighbours(api, statement):
    api.create()

    def write_badly(db):
        db.execute("DELETE FROM definitions")
        db.execute(statement)

    before, failure, after = at_once(
        api, selecting(api), lambda: api.service.committer.write(write_badly), selecting(api)
    )
    assert isinstance(failure, StoreError)
    assert len(before["items"]) == len(after["items"]) == 2
    assert_memory_is_the_store(api)


def test_a_commit_that_may_have_landed_is_not_run_again(sqlite_api, monkeypatch):
    api, write = sqlite_api, sqlite_api.service.store.write
    api.create()

    async def lose_the_link(work, *, brief):
        await write(work, brief=brief)
        raise StoreError("the link broke")

    monkeypatch.setattr(api.service.store, "write", lose_the_link)
    assert [type(each) for each in at_once(api, selecting(api), selecting(api))] == [StoreError] * 2
    assert api.get()["decisions"] == 2


def test_memory_that_fails_to_follow_a_commit_is_loaded_again(sqlite_api, monkeypatch):
    api = sqlite_api
    for name in ("s", "other"):
        api.create(id=name)
    monkeypatch.setattr(api.run(lambda: api.service.registry.named("s")), "learn", crash)
    at_once(api, selecting(api), selecting(api, session="other"))
    api.select()
    assert sum(item["selected"] for item in api.items().values()) == 4
    assert_memory_is_the_store(api, "other")


def test_a_full_queue_is_refused_with_retry_after(sqlite_api, monkeypatch):
    api = sqlite_api
    api.create()
    monkeypatch.setattr(committer, "MOST_WAITING", 2)
    pause = api.service.committer.between_commits
    api.run(pause.acquire)
    with ThreadPoolExecutor(5) as pool:
        calls = [pool.submit(api.post, "/select", session="s") for _ in range(5)]
        eventually(lambda: sum(call.done() for call in calls) == 3)
        api.run(pause.release)
    responses = sorted((call.result() for call in calls), key=lambda response: response.status_code)
    assert [response.status_code for response in responses] == [200, 200, 429, 429, 429]
    assert responses[-1].headers["retry-after"] == "1"
    assert sum(item["selected"] for item in api.items().values()) == 4


def test_a_stuck_solve_holds_up_neither_other_sessions_nor_the_health_check(sqlite_api, monkeypatch):
    api, entered, go_on = sqlite_api, threading.Event(), threading.Event()
    api.create(solver="ortools-mip")
    api.create(id="other")
    solve = Engine.solve

    def stuck(engine, question):
        entered.set()
        go_on.wait(60)
        return solve(engine, question)

    monkeypatch.setattr(Engine, "solve", stuck)
    monkeypatch.setattr(solving, "MOST_WAITING_PER_SESSION", 1)
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(api.select)
        entered.wait(60)
        api.select("other")
        ok(api.http.get("/healthz"))
        refused(api.post("/select", session="s"), 429, "overloaded")
        assert not slow.done()
        go_on.set()
    assert len(slow.result()["items"]) == 2
