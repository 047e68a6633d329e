import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

from combandit.service.sessions import committer, solving
from combandit.service.sessions.batches import only
from combandit.service.sessions.engine import Engine
from combandit.service.sessions.messages import SelectRequest
from combandit.service.store import sessions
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


def test_a_failed_write_leaves_memory_as_it_was(api, monkeypatch):
    api.create(policy={"name": "cucb"})
    decision = api.select(pin=["i0"])["decision"]
    known = api.run(lambda: api.service.registry.named("s")).learner.statistics
    before = known.table.tolist(), known.rounds

    def fail(_, heads):
        raise StoreError("the disk is full")

    monkeypatch.setattr(sessions, "save_heads", fail)
    refused(api.post("/select", session="s"), 503, "store_unavailable")
    refused(api.post("/select/batch", requests=[{"session": "s"}] * 3), 503)
    refused(api.post("/observe", decision=decision, rewards={"i0": 1}, close=True), 503)
    refused(api.http.get("/readyz"), 503)
    assert (known.table.tolist(), known.rounds) == before
    monkeypatch.undo()
    ok(api.http.get("/readyz"))
    assert ok(api.post("/observe", decision=decision, rewards={"i0": 1}))["status"] == "accepted"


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
