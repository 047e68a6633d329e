"""Real processes, killed and starved while clients use them. KILLS=100 makes a long run of it."""

import os
import random
import resource
import socket
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.api import Calls, ok, refused
from tests.support.postgres import Postgres, programs
from tests.support.server import COMMAND, Server, eventually
from tests.support.traffic import SESSION, Traffic

KILLS = int(os.environ.get("KILLS", 3))


def test_kill_9_loses_nothing_and_counts_nothing_twice(tmp_path, database):
    rng = random.Random(1)
    with Server(tmp_path, database=database) as server:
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


def test_replicas_and_workers_outlive_a_crash_of_the_database_and_of_each_other(tmp_path, postgres):
    with (
        Postgres() as own,
        Server(tmp_path, "--workers", "2", database=own.url()) as first,
        Server(tmp_path, database=own.url()) as second,
    ):
        Calls(first.client).create(**SESSION)
        with Traffic([first.url, second.url], seed=2) as traffic:
            traffic.wait_for_progress(50)
            own.crash()
            eventually(lambda: traffic.failures["store_unavailable"] > 10)
            refused(second.client.get("/readyz"), 503, "store_unavailable")
            ok(second.client.get("/healthz"))
            own.start()
            traffic.wait_for_progress(50)
            second.kill()
            traffic.wait_for_progress()
            second.start()
            traffic.wait_for_progress(50)
        for server in (first, second):
            eventually(lambda server=server: server.client.get("/readyz").is_success)
            traffic.check(Calls(server.client))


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
            traffic.wait_for_progress(100)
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


def test_sigterm_lets_a_request_under_way_finish(tmp_path):
    with Server(tmp_path) as server:
        api = Calls(server.client)
        api.create()
        body = b'{"session": "s"}'
        with socket.create_connection(("127.0.0.1", server.port)) as connection:
            head = b"POST /select HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
            connection.sendall(head + b"Content-Length: %d\r\n\r\n" % len(body))
            assert connection.recv(4096).startswith(b"HTTP/1.1 100")
            server.process.terminate()
            eventually(lambda: "Shutting down" in server.log.read_text())
            connection.sendall(body)
            assert connection.recv(4096).startswith(b"HTTP/1.1 200")
        server.process.wait(30)
        server.start()
        assert api.get()["decisions"] == 1


def test_a_backup_taken_while_serving_can_be_restored(tmp_path, database, request):
    file = tmp_path / "backup"
    with Server(tmp_path, database=database) as server:
        api = Calls(server.client)
        api.create(**SESSION)
        with Traffic([server.url], seed=5) as traffic:
            traffic.wait_for_progress(50)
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
    with Server(tmp_path, database=copy) as restored:
        api = Calls(restored.client)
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
            "200000",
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
