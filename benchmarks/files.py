"""Large files in and out, and what a live visitor feels meanwhile.

The session has 5 slots of 300 items, a brand cap, a budget, a holdout, a category and a number as features.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from benchmarks.load.servers import import_root
from benchmarks.load.wrk import shop, top_ten
from benchmarks.scale import megabytes
from tests.support.api import ok
from tests.support.server import Server

ITEMS, SLOTS, BATCH = 300, 5, 2_000
DEVICES = ["phone", "tablet", "desktop"]
COMPARED = ("import history", "undo it", "import rewards by unit")


class Figures(NamedTuple):
    seconds: float
    cpu: float
    median: float
    p99: float
    worst: float
    peak: float


def write_history(path, rows):
    rng, start = np.random.default_rng(0), time.time() - rows
    columns = (rng.integers(size, size=rows).tolist() for size in (ITEMS, SLOTS, len(DEVICES), 20_000, 50))
    with path.open("w") as file:
        print("timestamp,item_id,position,device,basket,click", file=file)
        file.writelines(
            f"{datetime.fromtimestamp(start + number, UTC)},i{item},{slot + 1},"
            f"{DEVICES[device]},{cents / 100},{int(luck == 0)}\n"
            for number, (item, slot, device, cents, luck) in enumerate(zip(*columns, strict=True))
        )


def write_results(path, rows, server):
    """A campaign of five items a mail, and a report on each item by recipient."""
    rng, mails = np.random.default_rng(1), rows // SLOTS
    with path.open("w") as file:
        print("email,item,click", file=file)
        for start in range(0, mails, BATCH):
            context = {"device": rng.choice(DEVICES), "basket": round(rng.uniform(0, 200), 2)}
            emails = [f"{n}@example.com" for n in range(start, min(start + BATCH, mails))]
            requests = [{"session": "mail", "unit": email, "context": context} for email in emails]
            answers = ok(server.client.post("/select/batch", json={"requests": requests}))["results"]
            for email, answer in zip(emails, answers, strict=True):
                file.writelines(f"{email},{item},{int(rng.random() < 0.02)}\n" for item in answer["items"])


def measure(server, work):
    """Do the work while a visitor of another session asks for a choice every 20 ms."""
    waits, used = [], server.cpu_seconds()

    def timed():
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(timed)
        while not (waits and done.done()):
            asked = time.perf_counter()
            ok(server.client.post("/select", json={"session": "live"}))
            waits.append(1000 * (time.perf_counter() - asked))
            time.sleep(0.02)
    return Figures(
        done.result(), server.cpu_seconds() - used, *np.percentile(waits, [50, 99, 100]), megabytes(server)
    )


def run(server, rows, chosen):
    """The figures for each kind of work whose name has one of the `chosen` words."""
    http, folder = server.client, server.folder
    http.timeout = 3600

    def upload(address, file, status=200):
        with (folder / file).open("rb") as content:
            return ok(http.post(address, content=content), status)

    def import_all(session, file):
        assert upload(f"/sessions/{session}/imports", file)["imported"] == rows

    def download(address, file):
        with http.stream("GET", address) as response, (folder / file).open("wb") as content:
            content.writelines(response.raise_for_status().iter_bytes())

    ok(http.post("/sessions", json=top_ten(100, "live")), 201)
    for session in ("first", "shop", "mail"):
        ok(http.post("/sessions", json=shop() | {"id": session, "rewards": {"window": 86_400}}), 201)
    # What is loaded or compiled at its first use is not part of the work.
    write_history(folder / "history.csv", 1_000)
    upload("/sessions/first/imports", "history.csv")
    for session in ("first", "live"):
        ok(http.post("/select", json={"session": session, "unit": "first"}))
    yield "nothing", measure(server, lambda: time.sleep(2))
    if "history" in chosen:
        write_history(folder / "history.csv", rows)
        yield "import history", measure(server, lambda: import_all("shop", "history.csv"))
        yield "undo it", measure(server, lambda: ok(http.post("/sessions/shop/imports/1/undo")))
    if "rewards" in chosen:
        write_results(folder / "results.csv", rows, server)
        yield "import rewards by unit", measure(server, lambda: import_all("mail", "results.csv"))
    if "out" in chosen:
        yield "log as CSV", measure(server, lambda: download("/sessions/mail/log?format=csv", "log.csv"))
        yield "export", measure(server, lambda: download("/sessions/mail/export", "mail.gz"))
        ok(http.delete("/sessions/mail"), 204)
        yield "purge it, load the export", measure(server, lambda: upload("/sessions/import", "mail.gz", 201))


def figures_of(checkout, options, chosen):
    with TemporaryDirectory(dir=Path.cwd(), prefix=".benchmark-") as name:
        environment = checkout and {"PYTHONPATH": str(import_root(checkout.resolve(), Path(name)))}
        database = None if checkout else options.database
        with Server(Path(name), database=database, environment=environment) as server:
            return dict(run(server, options.rows, chosen))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="?", default=100_000)
    parser.add_argument("--beside", type=Path, help="another checkout, whose imports are timed too")
    parser.add_argument(
        "--only", nargs="+", default=["history", "rewards", "out"], help="some of the defaults"
    )
    parser.add_argument("--database", help="a URL in place of a new SQLite file")
    options = parser.parse_args()
    ours = figures_of(None, options, options.only)
    theirs = figures_of(options.beside, options, set(options.only) - {"out"}) if options.beside else {}
    print(
        f"| {options.rows:,} rows | s | CPU s | live median, ms | p99 | worst | peak MiB "
        "| beside: s | CPU s | p99 | times as fast |"
    )
    print("| --- |" + " ---: |" * 10)
    for name, each in ours.items():
        cells = [f"{figure:.1f}" for figure in each[:4]] + [f"{each.worst:.0f}", f"{each.peak:.0f}"]
        other = theirs.get(name) if name in COMPARED else None
        beside = (other.seconds, other.cpu, other.p99, other.seconds / each.seconds) if other else ()
        print(f"| {name} | {' | '.join(cells + ([f'{figure:.1f}' for figure in beside] or [''] * 4))} |")


if __name__ == "__main__":
    main()
