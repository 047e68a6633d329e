"""Select and observe over HTTP, durably, beside a stock FastAPI endpoint and MABWiser. Needs wrk."""

import json
import os
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.load.peers import peer
from benchmarks.load.wrk import carousel, in_turns, load, top_ten
from tests.support.server import Server


def disk_sync(folder, pages):
    """Milliseconds to overwrite so many pages and sync them once."""
    times = []
    with (folder / "probe").open("wb", buffering=0) as file:
        for _ in range(300):
            started = time.perf_counter()
            os.pwrite(file.fileno(), b"x" * 4096 * pages, 0)
            os.fdatasync(file.fileno())
            times.append(time.perf_counter() - started)
    return 1e3 * median(times)


def observe_only(server):
    path = server.folder / "reports"
    with path.open("w") as file:
        for _ in range(6):
            batch = server.client.post(
                "/select/batch", json={"requests": [{"session": "s1"}] * 10_000}
            ).json()
            for answer in batch["results"]:
                rewards = {item: int(item.endswith("7")) for item in answer["items"]}
                print(json.dumps({"decision": answer["decision"], "rewards": rewards}), file=file)
    return load(server.port, "observe", reports=path)


def serve(stack, folder, document):
    server = stack.enter_context(Server(Path(stack.enter_context(TemporaryDirectory(dir=folder)))))
    server.client.post("/sessions", json=document).raise_for_status()
    return server


def main():
    with ExitStack() as stack:
        # Not the system's temporary folder, which may be in memory.
        folder = Path(stack.enter_context(TemporaryDirectory(dir=Path.cwd(), prefix=".benchmark-")))
        stock, mabwiser = (stack.enter_context(peer(folder, name)) for name in ("stock", "mabwiser"))
        plain, ruled, fresh = (
            serve(stack, folder, each) for each in (top_ten(100), carousel(), top_ten(100))
        )
        busy = in_turns(
            {
                "stock FastAPI endpoint": lambda: load(stock.port),
                "MABWiser behind it, storing nothing": lambda: load(mabwiser.port),
                "top 10 of 100": lambda: load(plain.port),
                "top 10 of 100, selects only": lambda: load(fresh.port, "select"),
                "top 10 of 100, observes only": lambda: observe_only(fresh),
                "10 of 200 with rules": lambda: load(ruled.port),
            }
        )
        alone = in_turns(
            {
                "stock": lambda: load(stock.port, connections=1, seconds=2),
                "ours": lambda: load(plain.port, connections=1, seconds=2),
            }
        )
        # One page is the least that can be synced; a lone request's commit has about five.
        syncs = {pages: disk_sync(folder, pages) for pages in (1, 5)}
    base = busy["stock FastAPI endpoint"]
    print(
        "| 64 connections | requests/s | of stock | p99, ms | of stock |\n| --- | ---: | ---: | ---: | ---: |"
    )
    for name, (rate, _, p99) in busy.items():
        print(f"| {name} | {rate:,.0f} | {rate / base.rate:.2f} | {p99:.1f} | {p99 / base.p99:.1f} |")
    ours, theirs = alone["ours"].p50, alone["stock"].p50
    print(f"\nOne connection, median: {ours:.2f} ms; stock {theirs:.2f} ms.")
    for pages, sync in syncs.items():
        print(f"One sync of {4 * pages} KiB takes {sync:.2f} ms, which leaves {ours - theirs - sync:.2f} ms.")


if __name__ == "__main__":
    main()
