"""Choosing for 100,000 recipients in batches, beside single calls, and what live traffic feels. Needs wrk."""

import json
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.load.wrk import load, top_ten
from benchmarks.scale import megabytes
from tests.support.server import Server

RECIPIENTS = 100_000
BATCH = 10_000


def recipients(count, named=True):
    return [
        {"session": "s1"} | ({"unit": f"{uuid.uuid4()}@example.com"} if named else {}) for _ in range(count)
    ]


def rate(server, path, bodies, decisions):
    bodies = [json.dumps(body) for body in bodies]
    started = time.perf_counter()
    responses = [server.client.post(path, content=body) for body in bodies]
    seconds = time.perf_counter() - started
    assert sum(response.content.count(b'"decision"') for response in responses) == decisions
    return decisions / seconds


def in_batches(server, named):
    bodies = [{"requests": recipients(BATCH, named)} for _ in range(RECIPIENTS // BATCH)]
    return rate(server, "/select/batch", bodies, RECIPIENTS)


def main():
    with TemporaryDirectory(dir=Path.cwd(), prefix=".benchmark-") as folder, Server(Path(folder)) as server:
        server.client.post("/sessions", json=top_ten(100)).raise_for_status()
        load(server.port)  # Something to have learned.
        single = rate(server, "/select", recipients(3_000), 3_000)
        before = megabytes(server)
        rates = {
            "single calls in turn, from httpx": single,
            "single calls in turn, from wrk": load(server.port, "select", connections=1).rate,
            "single calls on 64 connections, from wrk": load(server.port, "select").rate,
            "batches of 10,000, from httpx": in_batches(server, named=False),
            "batches of 10,000, each entry with a `unit`": in_batches(server, named=True),
        }
        with ThreadPoolExecutor(1) as pool:
            campaign = pool.submit(lambda: [in_batches(server, named=True) for _ in range(2)])
            time.sleep(1)
            live = load(server.port, connections=1, seconds=2)
            assert not campaign.done()
        grown = megabytes(server) - before
    print("| top 10 of 100 | decisions/s | of the first |\n| --- | ---: | ---: |")
    for name, value in rates.items():
        print(f"| {name} | {value:,.0f} | {value / single:.1f} |")
    print(f"\nLive calls during a campaign: median {live.p50:.0f} ms, p99 {live.p99:.0f} ms.")
    print(f"Peak memory grew by {grown:.0f} MiB over {4 * RECIPIENTS:,} decisions.")


if __name__ == "__main__":
    main()
