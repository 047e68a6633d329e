"""Rate, memory and restart time with many sessions, many items and many open decisions. Needs wrk."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.load.wrk import load, top_ten
from tests.support.server import Server

CASES = {
    "1 session of 100 items": (1, 100, 0),
    "1,000 sessions of 100 items": (1_000, 100, 0),
    "1 session of 100,000 items": (1, 100_000, 0),
    "1,000,000 open decisions": (1, 100, 1_000_000),
}


def megabytes(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def measure(server, sessions, items, open_decisions):
    post = server.client.post
    for number in range(1, sessions + 1):
        post("/sessions", json=top_ten(items, f"s{number}", rewards={"window": 86_400})).raise_for_status()
    for _ in range(open_decisions // 10_000):
        post("/select/batch", json={"requests": [{"session": "s1"}] * 10_000}).raise_for_status()
    rate, _, p99, *_ = load(server.port, seconds=5, sessions=sessions)
    memory = megabytes(server)
    server.kill()
    started = time.perf_counter()
    server.start()
    post("/select", json={"session": "s1"}).raise_for_status()
    return f"{rate:,.0f} | {p99:.0f} | {memory:.0f} | {time.perf_counter() - started:.1f}"


def main():
    print(
        "| SQLite, 64 connections | requests/s | p99, ms | peak memory, MiB | `kill -9` to next select, s |"
    )
    print("| --- | ---: | ---: | ---: | ---: |")
    for name, case in CASES.items():
        with (
            TemporaryDirectory(dir=Path.cwd(), prefix=".benchmark-") as folder,
            Server(Path(folder)) as server,
        ):
            print(f"| {name} | {measure(server, *case)} |", flush=True)


if __name__ == "__main__":
    main()
