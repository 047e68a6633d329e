import asyncio
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest
import uvicorn

from combandit.service.api import app, intake
from combandit.service.api.protocol import Http
from combandit.service.api.settings import Settings
from combandit.service.decisions import drafts
from combandit.service.decisions.batches import only
from combandit.service.domain.problems import Problem
from combandit.service.learning.model import online
from combandit.service.messages.decisions import ObserveRequest, SelectRequest
from combandit.service.runtime import committer
from combandit.service.runtime.queues import Origin, Shares, current_origin
from combandit.service.runtime.threads import WorkerPool
from tests.support.api import Api, document, ok, refused
from tests.support.server import eventually


def test_greedy_sessions_leave_room_for_the_next():
    shares, taken = Shares("calls", 1_000), dict.fromkeys("abcd", 0)
    for _ in range(1_000):
        for session in taken:
            with suppress(Problem):
                shares.take(session)
                taken[session] += 1
    assert list(taken.values()) == [200] * 4
    shares.take("newcomer", 200)
    shares.give_back("newcomer", 200)
    for session in "abcd":
        shares.give_back(session, 200)
    shares.take("alone", 1_000)


def test_a_backlog_of_selects_is_refused_for_its_own_session_only(tmp_path, monkeypatch):
    monkeypatch.setattr(intake, "MOST_REQUESTS", 6)
    with Api(f"sqlite:///{tmp_path}/combandit.db") as api, ThreadPoolExecutor(9) as pool:
        api.create()
        api.create(id="other")
        pause = api.service.committer.between_commits
        api.run(pause.acquire)
        try:
            flood = [pool.submit(api.post, "/select", session="s") for _ in range(8)]
            eventually(lambda: sum(call.done() for call in flood) + len(api.service.committer._waiting) == 8)
            refused(api.post("/select", session="s"), 429, "for this session")
            ok(api.http.get("/sessions/other/timeline"))
            waiting = len(api.service.committer._waiting)
            other = pool.submit(api.select, "other")
            eventually(lambda: other.done() or len(api.service.committer._waiting) > waiting)
        finally:
            api.run(pause.release)
        assert len(other.result()["items"]) == 2


def test_sessions_take_turns_in_commits(sqlite_api, monkeypatch):
    api, answered = sqlite_api, []
    api.create()
    api.create(id="other")
    monkeypatch.setattr(committer, "GROUP_SIZE", 2)

    async def select(session):
        await api.service.selector.select([SelectRequest(session=session)], None, only)
        answered.append(session)

    async def run():
        async with api.service.committer.between_commits:
            tasks = [asyncio.create_task(select(session)) for session in ["s"] * 20 + ["other"]]
            while len(api.service.committer._waiting) < len(tasks):
                await asyncio.sleep(0)
        await asyncio.gather(*tasks)

    api.run(run)
    assert answered.index("other") < 2


def test_a_select_whose_caller_has_left_is_dropped_and_a_reward_is_kept(sqlite_api):
    api, left = sqlite_api, threading.Event()
    api.create()
    shown = api.select()
    report = ObserveRequest(decision=shown["decision"], rewards=dict.fromkeys(shown["items"], 1.0))

    async def run():
        current_origin.set(Origin("s", left.is_set))
        async with api.service.committer.between_commits:
            calls = [api.service.select(SelectRequest(session="s"), None), api.service.observe(report, None)]
            tasks = list(map(asyncio.create_task, calls))
            while len(api.service.committer._waiting) < len(tasks):
                await asyncio.sleep(0)
            left.set()
        return await asyncio.gather(*tasks, return_exceptions=True)

    dropped, _ = api.run(run)
    assert dropped.code == "request_timeout"
    assert api.get()["decisions"] == 1
    assert api.learned() == dict.fromkeys(shown["items"], (1, 1))
    assert sum(item["selected"] for item in api.items().values()) == 2


def test_a_pool_keeps_threads_for_other_sessions_and_skips_abandoned_work():
    pool, go_on, left, done = WorkerPool("jobs", 2, 16), threading.Event(), threading.Event(), []

    async def run():
        current_origin.set(Origin("busy", left.is_set))
        stuck = asyncio.create_task(pool.run(lambda: go_on.wait(60)))
        waiting = [asyncio.create_task(pool.run(lambda: done.append(1), droppable=True)) for _ in range(7)]
        await asyncio.sleep(0)
        with pytest.raises(Problem, match="for this session"):
            await pool.run(int)
        assert await pool.run(lambda: 7, "other") == 7
        left.set()
        go_on.set()
        assert await stuck
        return await asyncio.gather(*waiting, return_exceptions=True)

    assert [outcome.code for outcome in asyncio.run(run())] == ["request_timeout"] * 7
    assert not done
    pool.close()


def test_work_in_the_loops_own_threads_waits_only_behind_its_own_session(sqlite_api):
    go_on = threading.Event()

    async def run():
        current_origin.set(Origin("busy"))
        stuck = [asyncio.create_task(asyncio.to_thread(go_on.wait, 60)) for _ in range(2 * app.THREADS)]
        await asyncio.sleep(0)
        current_origin.set(Origin("other"))
        await asyncio.to_thread(go_on.set)
        return await asyncio.gather(*stuck)

    assert all(sqlite_api.run(run))


def test_a_select_waits_for_an_overdue_fit_and_other_sessions_do_not(sqlite_api, monkeypatch):
    api, entered, go_on, fitted = sqlite_api, threading.Event(), threading.Event(), online._fitted
    api.create(count=40, size=1)
    api.create(id="other")
    api.select("other")
    rows = "".join(f"i{n % 40},{int(n % 40 == 7)}\n" for n in range(20_000))
    ok(api.http.post("/sessions/s/imports?history=true", content=f"item,reward\n{rows}"))
    model = api.run(lambda: api.service.registry.named("s")).learner.model

    def slow_fit(snapshot, frame):
        if snapshot is model.basis:
            entered.set()
            go_on.wait(60)
        return fitted(snapshot, frame)

    monkeypatch.setattr(online, "_fitted", slow_fit)
    monkeypatch.setattr(online, "BACKGROUND_WORK", 0)
    monkeypatch.setattr(drafts, "LONGEST_WAIT_FOR_FIT", 60)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(api.select)
        assert entered.wait(60)
        api.select("other")
        assert not waiting.done()
        go_on.set()
    assert waiting.result()["items"] == ["i7"]


def test_the_server_sees_a_closed_connection(tmp_path):
    application = app.create_app(Settings(database=f"sqlite:///{tmp_path}/combandit.db"))
    server = uvicorn.Server(uvicorn.Config(application, http=Http, ws="none", log_config=None))

    async def until(check):
        async with asyncio.timeout(60):
            while not check():
                await asyncio.sleep(0.01)

    async def leave_while_waiting(http):
        committer = server.lifespan.state["service"].committer
        await http.post("/sessions", json=document())
        async with committer.between_commits:
            select = asyncio.create_task(http.post("/select", json={"session": "s"}))
            await until(lambda: committer._waiting)
            select.cancel()
            await until(lambda: not server.server_state.connections)
        await http.post("/select", json={"session": "s"})
        return ok(await http.get("/sessions/s"))["decisions"]

    async def run(listener):
        serving = asyncio.create_task(server.serve([listener]))
        await until(lambda: server.started)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            async with httpx.AsyncClient(base_url=url, timeout=60, trust_env=False) as http:
                return await leave_while_waiting(http)
        finally:
            server.should_exit = True
            await serving

    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert asyncio.run(run(listener)) == 1
