"""A small session's selects while another session makes one heavy request after another.

The selects are due at a steady pace, and each is timed from when it was due, so a stall counts for every
select that it delays.

`python -m benchmarks.neighbours [CASE...]` measures the cases whose names hold one of these words, or all.
The others are still run if later cases need what they create.
"""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.load.wrk import top_ten
from tests.support.server import Server

ITEMS = 200_000
DECISIONS = 30_000
BATCH = 10_000
PACE = 0.005
"""Seconds between the small session's selects."""
SECONDS = 1.5
"""A case is repeated for at least so long."""
NEEDED_LATER = (
    *("create a huge session", "export the huge session"),
    *("full batches of selects", "full batches of observes", "import history", "export the busy session"),
)


def encoded(value):
    return json.dumps(value).encode()


class Caller:
    """Sends bytes and leaves answers unread, so that this process does not delay its own selects."""

    def __init__(self, port):
        self._connection = HTTPConnection("127.0.0.1", port, timeout=600)

    def __call__(self, method, path, body=None, key=None):
        self._connection.request(method, path, body, {"Idempotency-Key": key} if key else {})
        response = self._connection.getresponse()
        content = response.read()
        assert response.status < 300, (path, content[:500])
        return content


def products(items, cents):
    return [
        {
            "id": f"sku-{n}",
            "attributes": {"name": f"Item {n}", "brand": f"b{n % 500}", "price": n % 90 + cents},
        }
        for n in range(items)
    ]


def hard_session():
    """A knapsack in ten dimensions, which no solver proves within the time limit."""
    rng, document = np.random.default_rng(5), top_ten(250, "hard", time_limit=1)
    for item in document["items"]:
        item["attributes"] = {f"w{k}": int(weight) for k, weight in enumerate(rng.integers(1, 1_000, 10))}
    rules = [{"sum": f"w{k}", "max": 30_000} for k in range(10)]
    return document | {"actions": {"kind": "subset", "rules": rules}}


def cases(call, items=ITEMS, decisions=DECISIONS, seconds=SECONDS):
    """Name → the heavy work. Later cases use the sessions that earlier ones create and fill."""
    rules = [{"per": "brand", "max": 1}, {"sum": "price", "max": 200}]
    actions = {"kind": "subset", "size": 5, "rules": rules}
    huge = encoded({"id": "huge", "items": products(items, 0.5), "actions": actions})
    replaced = encoded({"items": products(items, 0.99)})
    other_rules = encoded({"actions": {"rules": [{"per": "brand", "max": 2}]}})
    half_the_ids = encoded({"session": "huge", "only": [f"sku-{n}" for n in range(0, items, 2)]})
    weights = {f"sku-{n}": n % 997 for n in range(items)}
    problem = encoded({"items": products(items, 0.5), "actions": actions, "weights": weights})
    units = [f"u{n}" for n in range(decisions)]
    batches = [
        encoded({"requests": [{"session": "busy", "unit": unit} for unit in units[start : start + BATCH]]})
        for start in range(0, decisions, BATCH)
    ]
    history = (
        "item,reward\n" + "".join(f"i{n % 300},{int(n % 7 == 0)}\n" for n in range(10 * decisions))
    ).encode()
    some_units = encoded({"units": units[:BATCH]})
    call("POST", "/sessions", encoded(top_ten(300, "busy")))
    call("POST", "/sessions", encoded(hard_session()))
    kept, keys = {}, map(str, count())

    def select_in_batches():
        kept["selections"] = [call("POST", "/select/batch", batch, next(keys)) for batch in batches]

    def observe_in_batches():
        # Reading the decisions' ids with a JSON parser would stall this process.
        for answer in kept["selections"]:
            ids = [part.partition(b'"')[0] for part in answer.split(b'"decision":"')[1:]]
            entries = b",".join(b'{"decision":"%b","rewards":{},"close":true}' % each for each in ids)
            call("POST", "/observe/batch", b'{"requests":[%b]}' % entries, next(keys))

    def export(session):
        kept[session] = call("GET", f"/sessions/{session}/export")

    def load(session):
        call("DELETE", f"/sessions/{session}")
        call("POST", "/sessions/import", kept[session])

    once = {
        "create a huge session": lambda: call("POST", "/sessions", huge, next(keys)),
        "replace its items": lambda: call("POST", "/sessions/huge/items", replaced, next(keys)),
        "change its rules": lambda: call("PATCH", "/sessions/huge", other_rules, next(keys)),
        "export the huge session": lambda: export("huge"),
        "load the huge export": lambda: load("huge"),
        "full batches of selects": select_in_batches,
        "full batches of observes": observe_in_batches,
        "import history": lambda: call("POST", "/sessions/busy/imports?history=true", history),
        "export the busy session": lambda: export("busy"),
        "load the busy export": lambda: load("busy"),
        "retract": lambda: call("POST", "/sessions/busy/retractions", some_units),
        "erase": lambda: call("POST", "/erasures", some_units),
    }
    repeated = {
        "read the huge session": lambda: call("GET", "/sessions/huge"),
        "select from it": lambda: call("POST", "/select", b'{"session": "huge"}'),
        "select with `explain`": lambda: call("POST", "/select", b'{"session": "huge", "explain": true}'),
        "select with half its ids as `only`": lambda: call("POST", "/select", half_the_ids),
        "its /items, by estimate": lambda: call("GET", "/sessions/huge/items?limit=1000&order=estimate"),
        "its /items, searched": lambda: call("GET", "/sessions/huge/items?search=item+7&order=name"),
        "its /best": lambda: call("GET", "/sessions/huge/best"),
        "a what-if on it": lambda: call("POST", "/sessions/huge/what-if", other_rules),
        "a /solve of as many items": lambda: call("POST", "/solve", problem),
        "a hard solve": lambda: call("POST", "/select", b'{"session": "hard"}'),
        "the log": lambda: call("GET", "/sessions/busy/log?format=csv"),
    }
    return once | {name: repeating(work, seconds) for name, work in repeated.items()}


def repeating(work, seconds):
    def repeat():
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            work()

    return repeat


def waits_during(work, select):
    """The milliseconds that each select took from when it was due."""
    waits = []
    with ThreadPoolExecutor(1) as pool:
        running, due = pool.submit(work), time.perf_counter()
        while not running.done() or not waits:
            time.sleep(max(due - time.perf_counter(), 0))
            select()
            answered = time.perf_counter()
            # Those that fell due meanwhile would have shared its commit.
            overdue = np.arange(due, answered, PACE)
            waits += (1_000 * (answered - overdue)).tolist()
            due += PACE * len(overdue)
        running.result()
    return np.array(waits)


def rehearse(call):
    """A process builds a route and imports its libraries on first use, which the cases should not count."""
    for work in cases(call, 3_000, 200, 0.01).values():
        work()
    for session in ("huge", "busy", "hard"):
        call("DELETE", f"/sessions/{session}")


def compare(server, words):
    small, heavy = Caller(server.port), Caller(server.port)
    small("POST", "/sessions", encoded(top_ten(100, "small")))

    def select():
        small("POST", "/select", b'{"session": "small"}')

    rehearse(heavy)
    chosen = cases(heavy)
    time.sleep(2)  # The rehearsal's rows are being deleted.
    quiet = np.percentile(waits_during(lambda: time.sleep(4), select), 99)
    print("| beside | which takes, s | p99, ms | ratio to quiet | longest, ms |")
    print(f"| --- | ---: | ---: | ---: | ---: |\n| nothing | | {quiet:.1f} | 1 | |", flush=True)
    for name, work in chosen.items():
        if words and not any(word in name for word in words):
            if name in NEEDED_LATER:
                work()
            continue
        waits = waits_during(work, select)
        p99 = np.percentile(waits, 99)
        figures = f"{len(waits) * PACE:.1f} | {p99:.1f} | {p99 / quiet:.1f} | {waits.max():.0f}"
        print(f"| {name} | {figures} |", flush=True)


def main():
    sys.setswitchinterval(0.0001)  # The thread that makes the heavy requests must not delay the selects.
    with TemporaryDirectory(dir=Path.cwd(), prefix=".benchmark-") as folder, Server(Path(folder)) as server:
        compare(server, sys.argv[1:])


if __name__ == "__main__":
    main()
