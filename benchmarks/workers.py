"""What a second worker adds on PostgreSQL, with the database and wrk on the same machine. Needs both."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.load.wrk import carousel, in_turns, load, top_ten
from tests.support.postgres import Postgres
from tests.support.server import Server

CASES = {
    "top 10 of 100": top_ten(100),
    "10 of 200 with rules": carousel(),
    "top 10 of 20,000": top_ten(20_000),
}


def measure(one, two, document):
    for server in (one, two):
        server.client.delete("/sessions/s1")
        server.client.post("/sessions", json=document).raise_for_status()
        load(server.port, seconds=2)  # Each worker loads the session.
    results = in_turns({1: lambda: load(one.port), 2: lambda: load(two.port)})
    return f"{results[1].rate:,.0f} | {results[2].rate:,.0f} | {results[2].rate / results[1].rate:.2f}"


def main():
    print("| PostgreSQL, requests/s | 1 worker | 2 workers | gain |\n| --- | ---: | ---: | ---: |")
    with (
        TemporaryDirectory() as folder,
        Postgres() as postgres,
        Server(Path(folder), database=postgres.new_database()) as one,
        Server(Path(folder), "--workers", "2", database=postgres.new_database()) as two,
    ):
        for name, document in CASES.items():
            print(f"| {name} | {measure(one, two, document)} |", flush=True)


if __name__ == "__main__":
    main()
