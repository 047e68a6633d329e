"""Select and observe over HTTP, durably, beside a stock FastAPI endpoint and MABWiser. Needs wrk."""

import json
import os
import time
from argparse import ArgumentParser
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.load.servers import Servers
from benchmarks.load.wrk import carousel, in_turns, load, shop, timed_load, top_ten

SHOP_SECONDS = 10


def print_table(title, results):
    """The first result is the stock endpoint's."""
    stock = next(iter(results.values()))
    print(f"| {title} | requests/s | of stock | p99, ms | CPU for each, µs |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for name, each in results.items():
        print(
            f"| {name} | {each.rate:,.0f} | {each.rate / stock.rate:.2f} | {each.p99:.1f} | {each.cpu:.0f} |"
        )
    print(flush=True)


def compare(title, name, document, run, beside):
    """One kind of request, sent to the stock endpoint, to this checkout and perhaps to another."""
    with Servers() as servers:
        contenders = {"stock FastAPI endpoint": servers.peer("stock"), name: servers.serving(document)}
        if beside:
            contenders[f"the same, from {beside.name}"] = servers.serving(document, beside)
        print_table(title, in_turns({name: partial(run, server) for name, server in contenders.items()}))


def shop_request(beside):
    run = partial(timed_load, mode="shop", seconds=SHOP_SECONDS)
    compare(f"64 connections, runs of {SHOP_SECONDS} s", "a shop's request", shop(), run, beside)


def barest_request(beside):
    compare("64 connections", "top 10 of 100", top_ten(100), timed_load, beside)


def other_requests(_):
    with Servers() as servers:
        stock, mabwiser = servers.peer("stock"), servers.peer("mabwiser")
        ruled, plain = servers.serving(carousel()), servers.serving(top_ten(100))
        runs = {
            "stock FastAPI endpoint": lambda: timed_load(stock),
            "MABWiser behind it, storing nothing": lambda: timed_load(mabwiser),
            "top 10 of 100, selects only": lambda: timed_load(plain, "select"),
            "top 10 of 100, observes only": lambda: _observes_only(plain),
            "10 of 200 with rules": lambda: timed_load(ruled),
        }
        print_table("64 connections", in_turns(runs))


def _observes_only(server):
    path = server.folder / "reports"
    with path.open("w") as file:
        for _ in range(6):
            batch = server.client.post("/select/batch", json={"requests": [{"session": "s1"}] * 10_000})
            for answer in batch.json()["results"]:
                rewards = {item: int(item.endswith("7")) for item in answer["items"]}
                print(json.dumps({"decision": answer["decision"], "rewards": rewards}), file=file)
    return timed_load(server, "observe", reports=path, seconds=2)


def one_connection(_):
    with Servers() as servers:
        pair = {"stock": servers.peer("stock"), "ours": servers.serving(top_ten(100))}
        alone = in_turns({name: partial(load, pair[name].port, connections=1, seconds=2) for name in pair})
        ours, theirs = alone["ours"].p50, alone["stock"].p50
        print(f"One connection, median: {ours:.2f} ms; stock {theirs:.2f} ms.")
        # One page is the least that can be synced. A lone request's commit has about five.
        for pages in (1, 5):
            sync = _disk_sync(servers.folder, pages)
            left = ours - theirs - sync
            print(f"One sync of {4 * pages} KiB takes {sync:.2f} ms, which leaves {left:.2f} ms.")


def _disk_sync(folder, pages):
    """Milliseconds to overwrite so many pages and sync them once."""
    times = []
    with (folder / "probe").open("wb", buffering=0) as file:
        for _ in range(300):
            started = time.perf_counter()
            os.pwrite(file.fileno(), b"x" * 4096 * pages, 0)
            os.fdatasync(file.fileno())
            times.append(time.perf_counter() - started)
    return 1e3 * median(times)


PARTS = {"shop": shop_request, "barest": barest_request, "others": other_requests, "alone": one_connection}


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=PARTS, action="append", help="run only this part")
    parser.add_argument("--beside", type=Path, help="another checkout, to run `shop` and `barest` on too")
    options = parser.parse_args()
    for part in options.part or PARTS:
        PARTS[part](options.beside)


if __name__ == "__main__":
    main()
