"""For how much of its time one busy worker keeps a session's row locked, on PostgreSQL. Needs that and wrk.

The worker is never idle, so this is also the lock's share of a request's work. A second connection looks
at the row at random moments, and takes no lock itself.
"""

import random
import time
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg

from benchmarks.load.servers import Servers
from benchmarks.load.wrk import load, shop, top_ten
from tests.support.postgres import Postgres

SECONDS = 8
CASES = {"a shop's request": (shop(), "shop"), "top 10 of 100": (top_ten(100), "both")}

# A row names the transaction that locks or replaces it in `xmax`. A new cluster's ids have no epoch to add.
IS_LOCKED = "SELECT xmax::text <> '0' AND pg_xact_status(xmax::text::xid8) = 'in progress' FROM sessions"


def measure(server, mode):
    """Requests a second, and the share of looks that found the row locked."""
    load(server.port, mode, seconds=1)
    with ThreadPoolExecutor(1) as pool, psycopg.connect(server.database, autocommit=True) as connection:
        running, end, looks = pool.submit(load, server.port, mode, seconds=SECONDS), time.time() + SECONDS, []
        while time.time() < end:
            looks.append(connection.execute(IS_LOCKED).fetchone()[0])
            time.sleep(random.expovariate(300))
        return running.result().rate, sum(looks) / len(looks)


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--beside", type=Path, help="another checkout, to measure too")
    beside = parser.parse_args().beside
    print("| 64 connections | requests/s | row locked | for each request, µs | the lock allows, requests/s |")
    print("| --- | ---: | ---: | ---: | ---: |")
    with Postgres() as postgres:
        for name, (document, mode) in CASES.items():
            for checkout in [None, beside] if beside else [None]:
                with Servers() as servers:
                    rate, share = measure(servers.serving(document, checkout, postgres.new_database()), mode)
                row = f"the same, from {checkout.name}" if checkout else name
                print(
                    f"| {row} | {rate:,.0f} | {share:.1%} | {1e6 * share / rate:.0f} | {rate / share:,.0f} |"
                )


if __name__ == "__main__":
    main()
