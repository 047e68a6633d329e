"""What a changing catalogue costs: CPU for each change, delay on two replicas, and memory. Needs Linux.

`python -m benchmarks.changes [cpu] [replicas] [memory]`. The replicas need PostgreSQL, and memory needs git.
"""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.restart import released_server
from tests.support.postgres import Postgres
from tests.support.server import Server

SMALL, LARGE = 1_500, 150_000
CANDIDATES = 80
ROUNDS, TURNS = 60, 3
HISTORY = 20_000
"""Decisions, with their rewards."""
SETTLING = 3
"""Seconds in which a server ends its imports, or frees what a request has used."""
CHANGES_PER_SECOND, SELECTS_PER_SECOND, SECONDS = 50, 40, 8


def product(number, rng):
    attributes = {"brand": f"b{rng.integers(40)}", "price": round(rng.uniform(5, 100), 2), "stock": 10}
    return {"id": f"i{number}", "attributes": attributes}


def shop(size, name="shop"):
    """5 slots, a brand cap, a budget that binds, and two features."""
    rng = np.random.default_rng(size)
    rules = [{"per": "brand", "max": 2}, {"sum": "price", "max": 200}]
    return {
        "id": name,
        "items": [product(number, rng) for number in range(size)],
        "actions": {"kind": "subset", "slots": [f"slot{number}" for number in range(5)], "rules": rules},
        "features": {"device": "categorical", "basket": "numeric"},
    }


class Caller:
    """One connection, with less work for each request than httpx has."""

    def __init__(self, server, size, name="shop", seed=0):
        self._connection = HTTPConnection("127.0.0.1", server.port, timeout=120)
        self.size, self.name, self._rng = size, name, np.random.default_rng(seed)
        self._added, self._retired = count(size), iter(self._rng.permutation(size).tolist())

    def post(self, path, body):
        self._connection.request("POST", path, json.dumps(body), {"Content-Type": "application/json"})
        response = self._connection.getresponse()
        answer = response.read()
        if response.status >= 300:
            raise RuntimeError(f"{path}: {answer[:300]}")
        return json.loads(answer)

    def request(self, among_candidates):
        context = {"device": f"d{self._rng.integers(3)}", "basket": round(self._rng.uniform(0, 99))}
        only = [f"i{number}" for number in self._rng.integers(self.size, size=CANDIDATES).tolist()]
        return {"session": self.name, "context": context} | ({"only": only} if among_candidates else {})

    def select(self, among_candidates=True):
        return self.post("/select", self.request(among_candidates))

    def change(self, kind="price"):
        item = {"id": f"i{self._rng.integers(self.size)}"}
        if kind == "add":
            item = product(next(self._added), self._rng)
        elif kind == "retire":
            item = {"id": f"i{next(self._retired)}", "retired": True}
        else:
            item["attributes"] = {kind: round(self._rng.uniform(5, 100), 2)}
        self.post(f"/sessions/{self.name}/items", {"items": [item]})

    def make_history(self):
        for _ in range(HISTORY // 500):
            chosen = self.post("/select/batch", {"requests": [self.request(True) for _ in range(500)]})
            reports = [
                {
                    "decision": each["decision"],
                    "rewards": {i: int(self._rng.random() < 0.05) for i in each["items"]},
                }
                for each in chosen["results"]
            ]
            self.post("/observe/batch", {"requests": reports})


CHANGES = {
    "an attribute that no rule reads": "stock",
    "a price, under the budget": "price",
    "retiring an item": "retire",
    "adding an item": "add",
}


@contextmanager
def started(make=Server, **options):
    with (
        TemporaryDirectory(dir=Path.cwd(), prefix=".benchmark-") as folder,
        make(Path(folder), **options) as server,
    ):
        yield server


def cpu():
    def milliseconds(caller, kind, among_candidates):
        before = server.cpu_seconds()
        for _ in range(ROUNDS):
            caller.change(kind)
            caller.select(among_candidates)
        return 1_000 * (server.cpu_seconds() - before) / ROUNDS

    print(f"| one change, then a select | history | among | {SMALL:,} items, ms | {LARGE:,}, ms | ratio |")
    print("| --- | --- | --- | ---: | ---: | ---: |")
    with started() as server:
        callers = [Caller(server, size, f"s{size}") for size in (SMALL, LARGE)]
        for caller in callers:
            caller.post("/sessions", shop(caller.size, caller.name))
        for history in ("none", f"{HISTORY:,} decisions"):
            for caller in callers if history != "none" else ():
                caller.make_history()
            for among, name in ((True, f"{CANDIDATES} candidates"), (False, "all")):
                for label, kind in CHANGES.items():
                    turns = [[milliseconds(caller, kind, among) for caller in callers] for _ in range(TURNS)]
                    small, large = map(median, zip(*turns, strict=True))
                    print(
                        f"| {label} | {history} | {name} | {small:.1f} | {large:.1f} | {large / small:.1f} |",
                        flush=True,
                    )


def paced(call, per_second):
    """Milliseconds for each call, from when it was due. So a stall counts for every call that it delays."""
    begun, delays = time.perf_counter(), []
    for number in range(per_second * SECONDS):
        due = begun + number / per_second
        time.sleep(max(due - time.perf_counter(), 0))
        call()
        delays.append(1_000 * (time.perf_counter() - due))
    return delays


def replicas(size=20_000):
    print(
        f"| p99 of a select, {size:,} items | quiet, ms | {CHANGES_PER_SECOND} changes a second, ms | ratio |"
    )
    print("| --- | ---: | ---: | ---: |")
    with ExitStack() as stack:
        database = stack.enter_context(Postgres()).new_database()
        servers = [stack.enter_context(started(database=database)) for _ in range(2)]
        editor, pool = Caller(servers[0], size), stack.enter_context(ThreadPoolExecutor(3))
        editor.post("/sessions", shop(size))
        visitors = [Caller(server, size, seed=seed) for seed, server in enumerate(servers, 1)]
        for _ in range(100):
            editor.change()
            for visitor in visitors:
                visitor.select(False)
        delays = {False: [[], []], True: [[], []]}
        for changing in (False, True) * TURNS:
            # The rates differ a little, so that selects meet changes at every stage.
            selects = [
                pool.submit(paced, lambda each=each: each.select(False), SELECTS_PER_SECOND + 1 + 2 * number)
                for number, each in enumerate(visitors)
            ]
            if changing and (lag := paced(editor.change, CHANGES_PER_SECOND)[-1]) > 250:
                print(f"The changes fell {lag:.0f} ms behind their rate.", file=sys.stderr)
            for kept, found in zip(delays[changing], selects, strict=True):
                kept += found.result()
        for name, *pair in zip(("the replica that takes them", "the other"), *delays.values(), strict=True):
            quiet, busy = (np.quantile(each, 0.99) for each in pair)
            print(f"| {name} | {quiet:.1f} | {busy:.1f} | {busy / quiet:.1f} |", flush=True)


def memory(size=200_000):
    def megabytes(server):
        time.sleep(SETTLING)
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        return [int(status.partition(f"{field}:")[2].split()[0]) / 1024 for field in ("VmRSS", "VmHWM")]

    def measured(server):
        server.kill()  # A first start may compile, which takes memory of its own.
        caller, found = Caller(server.start(), size), {}
        found["with no session"], _ = megabytes(server)
        caller.post("/sessions", shop(size))
        caller.select(False)
        found["once created"], found["peak while it is created"] = megabytes(server)
        for kind in ["price", "retire", "stock"] * 2:
            caller.change(kind)
            caller.select(False)
        found["after six changes"], found["peak under changes"] = megabytes(server)
        server.kill()
        Caller(server.start(), size).select(False)
        found["after a restart"], _ = megabytes(server)
        return found

    print(f"| memory, {size:,} items | 0.1.0, MiB | now, MiB | ratio |")
    print("| --- | ---: | ---: | ---: |")
    with started(released_server, environment={}) as server:
        before = measured(server)
    with started() as server:
        for name, now in measured(server).items():
            print(f"| {name} | {before[name]:,.0f} | {now:,.0f} | {now / before[name]:.2f} |")


def main():
    tables = {"cpu": cpu, "replicas": replicas, "memory": memory}
    for name in sys.argv[1:] or tables:
        tables[name]()
        print()


if __name__ == "__main__":
    main()
