"""Real processes, killed and starved while clients use them. KILLS=100 makes a long run of it."""

import errno
import os
import random
import resource
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import cycle, islice
from pathlib import Path

import httpx
import pytest

from tests.support.api import Api, Calls, ok, refused
from tests.support.postgres import Postgres, programs, url_of_both
from tests.support.server import COMMAND, Server, children, eventually
from tests.support.store import query
from tests.support.traffic import SESSION, Traffic
from tests.support.writers import Imports, Items, Keys, Rules, Sessions

KILLS = int(os.environ.get("KILLS", 2))


def test_kill_9_loses_nothing_and_counts_nothing_twice_on_sqlite(tmp_path):
    rng = random.Random(1)
    with Server(tmp_path) as server:
        api = Calls(server.client)
        api.create(**SESSION)
        api.create(id="patient", rewards={"window": 86_400})
        waiting = api.select("patient", pin=["i0"])
        with Traffic([server.url], seed=1) as traffic:
            for _ in range(KILLS):
                traffic.wait_for_progress()
                time.sleep(rng.uniform(0, 0.3))
                server.kill()
                server.start()
        assert traffic.failures["no answer"]
        traffic.check(api)
        assert api.observe(waiting, {"i0": 1}) == {"status": "accepted", "closed": False}


def test_three_replicas_race_every_kind_of_write_through_kills_a_freeze_and_a_failover(tmp_path, postgres):
    headers = {"Authorization": "Bearer admin-key"}
    with Postgres() as primary, Postgres(primary) as standby, ExitStack() as stack:
        primary.wait_for_standbys_at_commit()
        options = {
            "database": url_of_both(primary, standby),
            "environment": {"COMBANDIT_API_KEY": "admin-key"},
        }
        replicas = [stack.push(Server(tmp_path, **options).launch()) for _ in range(3)]
        for replica in replicas:
            replica.wait_until_up().client.headers.update(headers)
        Calls(replicas[0].client).create(**SESSION)
        writers = [Items(), Items(), Rules(), Imports(), Imports(), Sessions(), Keys()]

        def outage():
            """Let more than the longest allowed wait pass, and check that no request waited it out."""
            start = time.monotonic()
            for replica in replicas:
                ok(replica.client.get("/healthz"))
            with ThreadPoolExecutor() as pool:
                for response in pool.map(lambda replica: replica.client.get("/readyz", timeout=5), replicas):
                    refused(response, 503, "store_unavailable")
            time.sleep(max(start + 5.5 - time.monotonic(), 0))
            outages.append((start, time.monotonic()))

        outages = []
        with Traffic([each.url for each in replicas], 2, writers=writers, headers=headers) as traffic:
            for replica in islice(cycle(replicas), KILLS):
                traffic.wait_for_progress(2)
                replica.kill()
                replica.start()
            with primary.frozen():
                outage()
            traffic.wait_for_progress(2)
            standby.crash()
            outage()
            standby.start()
            traffic.wait_for_progress(2)
            stack.enter_context(primary.frozen())
            standby.promote()
            traffic.wait_for_progress(2)
        assert traffic.failures["no answer"]
        assert max(traffic.longest_wait(*each) for each in outages) < (5,)
        for replica in replicas:
            traffic.check(Calls(replica.client))


def test_workers_are_replaced_while_one_serves_and_the_status_tells_when_none_can(tmp_path, postgres):
    def workers():
        return [
            pid
            for pid in children(server.process.pid)
            if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()
        ]

    def logged(words, times):
        eventually(lambda: server.log.read_text().count(words) >= times, 120)

    with Postgres() as own, Server(tmp_path, "--workers", "2", database=own.url()) as server:
        logged("startup complete", 2)
        time.sleep(0.5)  # Until the first heartbeats.
        Calls(server.client).create()
        own.crash()
        os.kill(workers()[0], signal.SIGKILL)
        logged("startup failed", 1)
        ok(httpx.get(f"{server.url}/healthz", trust_env=False))
        own.start()
        logged("startup complete", 3)
        ok(httpx.post(f"{server.url}/select", json={"session": "s"}, trust_env=False))
        own.crash()
        for worker in workers():
            os.kill(worker, signal.SIGKILL)
        assert server.process.wait(120) == 1


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    if subprocess.call(
        ["sh", "-c", 'mount -t tmpfs -o size=32m none "$0"', folder], stderr=subprocess.DEVNULL
    ):
        pytest.skip("mounting a small file system needs root on Linux")
    yield folder
    subprocess.check_call(["umount", folder])


def test_a_full_disk_gives_503_and_memory_stays_with_the_store(tmp_path, small_disk):
    with Server(tmp_path, database=f"sqlite:///{small_disk}/combandit.db") as server:
        api = Calls(server.client)
        api.create(**SESSION)
        api.create(id="still", policy={"name": "cucb"})
        decision = api.select("still", pin=["i0"])["decision"]
        with Traffic([server.url], seed=3) as traffic:
            traffic.wait_for_progress()
            subprocess.call(["cp", "/dev/zero", small_disk / "filler"], stderr=subprocess.DEVNULL)
            eventually(lambda: traffic.failures["store_unavailable"] > 20)
            before = api.items("still")
            refused(api.post("/select", session="still"), 503, "store_unavailable")
            refused(api.post("/observe", decision=decision, rewards={"i0": 1}, close=True), 503)
            assert api.items("still") == before
            (small_disk / "filler").unlink()
            traffic.wait_for_progress()
        ok(server.client.get("/readyz"))
        traffic.check(api)
        server.kill()
        server.start()
        traffic.check(api)
        assert api.items("still") == before


FLAKY_SOLVER = """
import random
from combandit.solvers.backends.enumerator import Enumerator

class Flaky(Enumerator):
    def quick(self, task):
        return None

    def solve(self, task):
        result, luck = super().solve(task), random.random()
        if luck < 0.1:
            raise MemoryError
        if luck < 0.2:
            result.items = result.items[:1]
        return result
"""


def test_a_failing_solver_gives_503_and_never_a_wrong_action(tmp_path):
    (tmp_path / "flaky.py").write_text(FLAKY_SOLVER)
    (metadata := tmp_path / "flaky-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: flaky\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[combandit.solvers]\nflaky = flaky:Flaky\n")
    with Server(tmp_path, environment={"PYTHONPATH": str(tmp_path)}) as server:
        api = Calls(server.client)
        api.create(**SESSION)
        eventually(lambda: api.change(solver="flaky").is_success)
        with Traffic([server.url], seed=4, batches=False) as traffic:
            traffic.wait_for_progress(25)
        assert traffic.failures["solver_failed"]
        traffic.check(api)

        # With the plug-in gone, rewards are still taken, and another solver can be chosen.
        last = eventually(lambda: api.post("/select", session="s").json().get("decision"))
        (metadata / "entry_points.txt").unlink()
        server.kill()
        server.start()
        refused(api.post("/select", session="s"), 503, "flaky")
        ok(api.post("/observe", decision=last, close=True))
        ok(api.change(solver="auto"))
        assert len(api.select()["items"]) == 3


@contextmanager
def request_under_way(server):
    """Gives a function that sends the rest of a select, and gives the answer's status."""
    body = b'{"session": "s"}'

    def finish():
        connection.sendall(body)
        return int(connection.recv(4096).split()[1])

    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        head = b"POST /select HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
        connection.sendall(head + b"Content-Length: %d\r\n\r\n" % len(body))
        assert connection.recv(4096).startswith(b"HTTP/1.1 100")
        yield finish


def refuses_connections(server):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", server.port)) == errno.ECONNREFUSED


def test_sigterm_refuses_new_connections_and_lets_a_request_under_way_finish(tmp_path, postgres):
    with Server(tmp_path, "--workers", "2", database=postgres.new_database()) as server:
        Calls(server.client).create()
        with request_under_way(server) as finish:
            server.process.terminate()
            eventually(lambda: refuses_connections(server), 20)
            assert finish() == 200
        assert server.process.wait(30) == 0
    assert query(server.database, "SELECT decisions FROM sessions") == [(1,)]


def test_sigterm_ends_the_service_while_the_database_is_frozen(tmp_path, postgres):
    with Postgres() as own, Server(tmp_path, database=own.url()) as server:
        Calls(server.client).create()
        with request_under_way(server) as finish, own.frozen():
            server.process.terminate()
            assert finish() == 503
            server.process.wait(15)


def test_a_backup_taken_while_serving_can_be_restored(tmp_path, database, request):
    file = tmp_path / "backup"
    with Server(tmp_path, database=database) as server:
        api = Calls(server.client)
        api.create(**SESSION)
        with Traffic([server.url], seed=5) as traffic:
            traffic.wait_for_progress(12)
            at_least = api.get()["decisions"]
            if database.startswith("sqlite"):
                copy = f"sqlite:///{tmp_path}/restored.db"
                subprocess.check_call([*COMMAND, "backup", file, "--database", database])
                subprocess.check_call([*COMMAND, "restore", file, "--database", copy])
            else:
                copy = request.getfixturevalue("postgres").new_database()
                subprocess.check_call([programs() / "pg_dump", "--format=custom", "--file", file, database])
                subprocess.check_call([programs() / "pg_restore", "--dbname", copy, file])
        assert not traffic.failures
    with Api(copy, time.time) as api:
        eventually(lambda: api.get()["open_decisions"] == 0)
        assert sum(count for count, _ in api.learned().values()) == 3 * api.get()["decisions"] >= 3 * at_least


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="capping another process's memory needs Linux")
def test_input_past_the_limits_is_refused_under_a_memory_cap(tmp_path):
    items = [{"id": str(n), "attributes": {"own": n}} for n in range(20_000)]
    per_item = [{"name": str(n), "per": "own", "max": 0.5} for n in range(5_000)]
    subset = {"kind": "subset", "size": 1}
    cases = [
        ("/sessions", {"content": iter([b" " * 2**20] * 33)}, "32 MiB"),
        ("/sessions", {"content": b"[" * 1_000_000}, "recursion"),
        ("/sessions", {"content": b'{"items": [' + b"[]," * 9_000_000 + b"[]]}"}, "values"),
        ("/sessions", {"json": {str(n): 0 for n in range(1_000_000)}}, "fields"),
        (
            "/sessions",
            {"json": {"items": [{"id": str(n)} for n in range(200_001)], "actions": subset}},
            "200,000",
        ),
        (
            "/sessions",
            {"json": {"items": items, "actions": subset | {"rules": [{"max": 1}] * 10_001}}},
            "10000",
        ),
        ("/sessions", {"json": {"items": items, "actions": subset | {"rules": per_item}}}, "per"),
        (
            "/solve",
            {"json": {"actions": {"kind": "model", "format": "lp", "text": " " * 10_000_001}}},
            "text",
        ),
        ("/select/batch", {"json": {"requests": [{"session": "s"}] * 500_000}}, "10000"),
    ]
    with Server(tmp_path) as server:
        api = Calls(server.client)
        api.create()
        data_pages = int(Path(f"/proc/{server.process.pid}/statm").read_text().split()[5])
        cap = data_pages * resource.getpagesize() + 768 * 2**20
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (cap, cap))
        for path, body, word in cases:
            response = server.client.post(path, **body)
            assert response.is_client_error, response.text
            assert word in response.json()["detail"]
        assert len(api.select()["items"]) == 2
