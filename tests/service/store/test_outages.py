"""A service on a database that restarts, turns read-only, is locked, loses its standby or fails over."""

import socket
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import psycopg
import pytest

from combandit.service.runtime import upkeep
from combandit.service.store import postgres_pool, replays, sqlite
from combandit.service.store.interface import TimedOut
from tests.support.api import Api, document, ok, refused
from tests.support.postgres import Postgres, url_of_both
from tests.support.server import eventually
from tests.support.store import rows

OURS = "FROM pg_stat_activity WHERE application_name = 'combandit'"
AWAITING_STANDBY = f"{OURS} AND wait_event = 'SyncRep'"


@pytest.fixture
def idle(monkeypatch):
    """No background work touches the database, so a request is the first to meet each change."""
    for interval in ("CLOSE_EVERY", "FOLLOW_EVERY", "PURGE_DELETED_EVERY"):
        monkeypatch.setattr(upkeep, interval, 3600)


@pytest.fixture
def pair(postgres):
    with Postgres() as primary, Postgres(primary) as standby:
        yield primary, standby


def test_the_first_write_after_a_restart_succeeds(postgres, idle):
    with Postgres() as own, Api(own.url()) as api:
        api.create()
        for call in (api.select, api.get, lambda: ok(api.http.get("/readyz"))):
            own.crash()
            own.start()
            call()
        own.crash()
        refused(api.post("/select", session="s"), 503, "store_unavailable")
        own.start()
        api.select()
        assert api.get()["decisions"] == 2


def test_service_resumes_when_the_database_is_writable_again(postgres):
    url = postgres.new_database()
    with Api(url) as api:
        api.create()
        name = url.rpartition("/")[2]
        postgres.sql(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        postgres.sql(f"SELECT pg_terminate_backend(pid, 10000) {OURS} AND datname = '{name}'")
        refused(api.post("/select", session="s"), 503, "store_unavailable")
        refused(api.http.get("/readyz"), 503)
        postgres.sql(f"ALTER DATABASE {name} RESET default_transaction_read_only")
        eventually(lambda: api.http.get("/readyz").is_success)
        api.select()


def test_a_slow_statement_is_waited_for_and_a_blocked_one_is_not(postgres, idle):
    url = postgres.new_database()
    with Api(url) as api, psycopg.connect(url) as other:
        api.create()
        assert rows(api, f"SELECT 1 FROM pg_sleep({postgres_pool.LONGEST_WAIT + 0.5})") == [(1,)]
        other.execute("LOCK sessions")
        with pytest.raises(TimedOut):
            rows(api, "SELECT 1 FROM sessions")
        other.rollback()
        eventually(lambda: api.post("/select", session="s").is_success)


def test_nothing_is_acknowledged_that_the_synchronous_standby_lacks(pair, idle):
    primary, standby = pair
    primary.sql("ALTER ROLE combandit SET synchronous_commit = local")
    primary.wait_for_standbys_at_commit()

    def select():
        return api.post("/select", "key", session="s")

    def cancel_the_wait():
        eventually(lambda: primary.sql(f"SELECT pg_cancel_backend(pid) {AWAITING_STANDBY}"))

    with Api(url_of_both(standby, primary)) as api, ThreadPoolExecutor(1) as pool:
        api.create()
        standby.crash()
        # Once an operator cancels the wait, the commit is visible on the primary alone.
        first = pool.submit(select)
        cancel_the_wait()
        refused(first.result(), 503, "store_unavailable")
        assert api.get()["decisions"] == 1
        refused(select(), 503, "store_unavailable")
        refused(api.post("/sessions", **document()), 503)
        for _ in range(3):
            time.sleep(postgres_pool.COOL_DOWN)
            refused(api.http.get("/readyz"), 503)
        assert primary.sql(f"SELECT COUNT(*) {AWAITING_STANDBY}") == [(1,)]
        standby.start()
        eventually(lambda: api.http.get("/readyz").is_success)
        assert select().headers["idempotent-replayed"] == "true"
        assert api.get()["decisions"] == 1


@pytest.mark.parametrize("in_earlier_write", [False, True])
def test_a_write_that_has_waited_already_does_not_wait_in_full_for_its_commit(pair, idle, in_earlier_write):
    """As when it gets a lock just as the holder gives up. The two waits together must stay under 5 s."""
    primary, standby = pair
    primary.wait_for_standbys_at_commit()

    async def wait_then_write():
        # A write that changes nothing commits without the standby.
        write = partial(api.service.committer.write, parts=())
        if in_earlier_write:
            await write(sleep)
        await write(replays.probe if in_earlier_write else lambda db: (sleep(db), replays.probe(db)))

    def sleep(db):
        db.query("SELECT pg_sleep(2)")

    with Api(url_of_both(primary, standby)) as api:
        api.create()
        standby.crash()
        with pytest.raises(TimedOut, match=r"a commit took over 1\.5 s"):
            api.run(wait_then_write)
        standby.start()
        eventually(lambda: api.http.get("/readyz").is_success)


def test_replicas_reload_after_a_failover_that_lost_commits_whose_numbers_are_used_again(pair, idle):
    primary, standby = pair
    url = url_of_both(primary, standby)

    def add_and_reward(api, item):
        ok(api.post("/sessions/s/items", items=[{"id": item}]))
        api.observe(api.select(pin=[item]), {item: 1})

    numbers = "SELECT revision, version FROM sessions"
    with Api(url) as first, Api(url, first.clock) as second:
        first.create(count=2, size=1)
        eventually(lambda: standby.sql("SELECT to_regclass('sessions')")[0][0] and standby.sql(numbers))
        standby.crash()
        add_and_reward(first, "lost")
        assert first.learned() == second.learned() == {"lost": (1, 1)}
        before = primary.sql(numbers)
        primary.crash()
        standby.start()
        standby.promote()
        add_and_reward(second, "kept")
        assert standby.sql(numbers) == before
        # Its copy has the right numbers, and another item in this place.
        refused(first.post("/select", session="s", pin=["lost"]), 422, "lost")
        assert first.learned() == second.learned() == {"kept": (1, 1)}


def test_new_connections_try_the_last_good_host_first(postgres):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hosts = f"127.0.0.1:{silent.getsockname()[1]},127.0.0.1:{postgres.port}"
        with Api(postgres.new_database().replace(f"127.0.0.1:{postgres.port}", hosts)) as api:
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(lambda _: rows(api, "SELECT 1 FROM pg_sleep(0.2)"), range(4)))
            silent.setblocking(False)
            silent.accept()[0].close()
            with pytest.raises(BlockingIOError):
                silent.accept()


def test_a_database_that_is_put_back_under_open_connections_is_reloaded(postgres):
    url = postgres.new_database()
    with Api(url) as api:
        api.create()
        api.observe(api.select(pin=["i0", "i1"]), {"i0": 1}, close=True)
        postgres.sql("DELETE FROM statistics; UPDATE sessions SET version = 0", url)
        eventually(lambda: api.learned() == {})


def test_health_checks_answer_while_another_program_holds_the_sqlite_lock(sqlite_api, monkeypatch, tmp_path):
    api = sqlite_api
    api.create()
    with closing(sqlite3.connect(tmp_path / "combandit.db")) as other, ThreadPoolExecutor(1) as pool:
        other.execute("BEGIN IMMEDIATE")
        monkeypatch.setattr(sqlite, "LONGEST_WAIT", 0.1)
        refused(api.post("/select", session="s"), 503, "store_unavailable")
        refused(api.http.get("/readyz"), 503)
        monkeypatch.setattr(sqlite, "LONGEST_WAIT", 60)
        waiting = pool.submit(api.select)
        eventually(api.service.committer.between_commits.locked)
        ok(api.http.get("/healthz"))
        assert api.get()["decisions"] == 0
        other.rollback()
        assert len(waiting.result()["items"]) == 2
