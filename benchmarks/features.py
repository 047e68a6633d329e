"""The CPU time of each feature, on a small session and on a large one. Needs Linux.

For each call, the service's time is what HTTP costs it, and the client's is what the Python client adds.
The baselines are in the first row: `/healthz`, and a Python that only imports click and httpx.
`python -m benchmarks.features [WORD ...]` runs the features that have these words.
"""

import io
import os
import resource
import subprocess
import sys
import time
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from combandit import Client
from tests.support.server import COMMAND, Server

SIZES = {"small": (100, 1_000), "large": (20_000, 10_000)}
"""Items, and closed decisions."""
TURNS = 2
RULES = [{"per": "brand", "max": 1}, {"sum": "price", "max": 200}]


def filled(client, name, items, decisions):
    """Gives the session's items."""
    listed = [
        {"id": f"i{n}", "attributes": {"name": f"Item {n}", "brand": f"b{n % 50}", "price": n % 90 + 1}}
        for n in range(items)
    ]
    actions = {"kind": "subset", "size": 5, "rules": RULES}
    client.create(
        id=name, items=listed, actions=actions, features={"city": "categorical"}, holdout={"share": 0.1}
    )

    def candidates(visit):
        return [f"i{(visit * 7 + n) % items}" for n in range(40)]

    for start in range(0, decisions, 1_000):
        visitors = [
            {"unit": f"{name}{n}", "context": {"city": f"c{n % 5}"}, "only": candidates(n)}
            for n in range(start, start + 1_000)
        ]
        chosen = client.select_batch({"session": name} | visitor for visitor in visitors)
        client.observe_batch(
            {"decision": each.decision, "rewards": {each.items[0]: n % 2}, "close": True}
            for n, each in enumerate(chosen)
        )
    return listed


def features(client, name, items, decisions):
    """Name → a call of the Python client, and the command that does the same, if there is one."""
    listed, numbers = filled(client, name, items, decisions), count()
    solvable = {"items": listed, "actions": {"kind": "subset", "size": 5, "rules": RULES}}
    weights = {item["id"]: n * 7_919 % 1_009 for n, item in enumerate(listed)}
    units = [f"{name}{n}" for n in range(decisions // 10)]

    def visit():
        return {"session": name, "unit": f"v{next(numbers)}"}

    def retract_and_undo():
        client.undo_retraction(name, client.retract(name, units=units).id)

    def select_and_observe():
        client.observe(client.select(name, unit=visit()["unit"]).decision, close=True)

    def copy():
        client.delete(client.create(solvable, id=f"{name}-copy").id)

    def import_and_undo():
        rows = "".join(f"i{n % items},{n % 2}\n" for n in range(decisions))
        client.undo_import(name, client.import_file(name, f"item,reward\n{rows}".encode()).id)

    def move():
        client.export(name, file := io.BytesIO())
        client.delete(name)
        client.load(file.getvalue())

    return {
        "select": (lambda: client.select(name, unit=visit()["unit"]), f"select {name} --unit ann"),
        "select and observe": (select_and_observe, None),
        "100 selects in a batch": (lambda: client.select_batch(visit() for _ in range(100)), None),
        "list sessions": (client.sessions, "sessions"),
        "read a session": (lambda: client.session(name), None),
        "read it without items": (lambda: client.session(name, items=False), None),
        "freeze, then learn again": (
            lambda: [client.change(name, mode=mode) for mode in ("frozen", "learn")],
            f"mode {name} learn",
        ),
        "change an item": (
            lambda: client.change_items(name, [{"id": "i1", "attributes": {"price": next(numbers) % 90}}]),
            None,
        ),
        "create and delete": (copy, None),
        "revisions": (lambda: client.revisions(name), f"revisions {name}"),
        "restore a revision": (lambda: client.restore(name, 1), f"revert {name} 1 --yes"),
        "the top 100 items": (lambda: client.items(name, order="estimate", limit=100), f"report {name}"),
        "all items": (lambda: client.items(name), None),
        "search the items": (lambda: client.items(name, search="item 7", limit=100), None),
        "best": (lambda: client.best(name), None),
        "what-if": (lambda: client.what_if(name, exclude=["i1"]), f"what-if {name} --exclude i1"),
        "lift": (lambda: client.lift(name), None),
        "trend": (lambda: client.trend(name), None),
        "timeline": (lambda: client.timeline(name), None),
        "features": (lambda: client.features(name), None),
        "the log, as records": (lambda: client.log(name), None),
        "the log, as CSV": (lambda: client.save_log(name, io.BytesIO(), format="csv"), f"log {name}"),
        "export": (lambda: client.export(name, io.BytesIO()), f"export {name} {name}.gz"),
        "export, delete and load": (move, None),
        "import history, and undo it": (import_and_undo, None),
        "retract a tenth, and undo it": (retract_and_undo, None),
        "erase a unit": (lambda: client.erase([units.pop()]), f"erase {name}0 --yes"),
        "solve": (lambda: client.solve(**solvable, weights=weights), None),
        "metrics": (client.metrics, None),
    }


def time_call(server, call):
    """The least milliseconds in the service, and in this process."""
    turns = []
    for _ in range(TURNS):
        service, own = server.cpu_seconds(), time.process_time()
        call()
        turns.append((server.cpu_seconds() - service, time.process_time() - own))
    return [1_000 * min(each) for each in zip(*turns, strict=True)]


def time_command(server, command):
    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(server.folder)}
    environment, turns = os.environ | bytecode | {"COMBANDIT_URL": server.url}, []
    for _ in range(TURNS):  # The first may compile bytecode.
        before = used()
        subprocess.run(command, cwd=server.folder, env=environment, capture_output=True, check=True)
        turns.append(used() - before)
    return 1_000 * min(turns)


def main():
    print("| ms of CPU | service, small | large | client, small | large | command, small | large |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    with (
        TemporaryDirectory(dir=Path.cwd(), prefix=".benchmark-") as folder,
        Server(Path(folder)) as server,
        Client(server.url, timeout=600) as client,
    ):
        sessions = [features(client, name, *size) for name, size in SIZES.items()]
        service, own = time_call(server, client.check_alive)
        bare = time_command(server, [sys.executable, "-c", "import click, httpx"])
        print(f"| baseline | {service:.1f} | | {own:.1f} | | {bare:.0f} | |")
        for name in sessions[0]:
            if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
                continue
            calls, commands = zip(*(each[name] for each in sessions), strict=True)
            service, own = zip(*(time_call(server, call) for call in calls), strict=True)
            shell = [
                f"{time_command(server, [*COMMAND, *line.split()]):.0f}" if line else "" for line in commands
            ]
            print(
                "|",
                " | ".join([name, *(f"{each:,.1f}" for each in (*service, *own)), *shell]),
                "|",
                flush=True,
            )


if __name__ == "__main__":
    main()
