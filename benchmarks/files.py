"""Large files in and out, and what a live visitor feels meanwhile. Takes `[ROWS [DATABASE_URL]]`."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.load.wrk import top_ten
from benchmarks.scale import megabytes
from tests.support.api import ok
from tests.support.server import Server

BATCH = 10_000


def write_history(path, rows):
    rng, start = np.random.default_rng(0), time.time() - rows
    with path.open("w") as file:
        print("timestamp,item_id,click", file=file)
        for number, (item, click) in enumerate(
            zip(rng.integers(100, size=rows), rng.random(rows), strict=True)
        ):
            print(f"{datetime.fromtimestamp(start + number, UTC)},i{item},{int(click < 0.02)}", file=file)


def write_results(path, rows, server):
    """A campaign of ten items a mail, and a report on each by recipient."""
    with path.open("w") as file:
        print("email,item,click", file=file)
        for start in range(0, rows // 10, BATCH):
            emails = [f"{n}@example.com" for n in range(start, min(start + BATCH, rows // 10))]
            requests = [{"session": "big", "unit": email} for email in emails]
            mails = ok(server.client.post("/select/batch", json={"requests": requests}))["results"]
            for email, mail in zip(emails, mails, strict=True):
                file.writelines(f"{email},{item},{int(n == 0)}\n" for n, item in enumerate(mail["items"]))


def cpu_seconds(server):
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(server, name, rows, work):
    """Do the work while a visitor asks for a choice every 20 ms, and print a row of the table."""
    waits, started, used = [], time.perf_counter(), cpu_seconds(server)
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(work)
        while not done.done():
            asked = time.perf_counter()
            ok(server.client.post("/select", json={"session": "live"}))
            waits.append(1000 * (time.perf_counter() - asked))
            time.sleep(0.02)
    done.result()
    seconds, (median, p99, worst) = time.perf_counter() - started, np.percentile(waits, [50, 99, 100])
    figures = f"{median:.0f} | {p99:.0f} | {worst:.0f} | {megabytes(server):.0f}"
    print(f"| {name} | {rows:,} | {seconds:.1f} | {cpu_seconds(server) - used:.1f} | {figures} |", flush=True)


def main(rows=200_000, database=None):
    with (
        TemporaryDirectory(dir=Path.cwd(), prefix=".benchmark-") as name,
        Server(folder := Path(name), database=database) as server,
    ):
        http = server.client
        http.timeout = 3600

        def upload(address, file, status=200):
            with (folder / file).open("rb") as content:
                return ok(http.post(address, content=content), status)

        def import_all(file):
            assert upload("/sessions/big/imports", file)["imported"] == rows

        def download(address, file):
            with http.stream("GET", address) as response, (folder / file).open("wb") as content:
                content.writelines(response.raise_for_status().iter_bytes())

        for session in ("live", "big"):
            ok(http.post("/sessions", json=top_ten(100, session, rewards={"window": 86_400})), 201)
        write_history(folder / "history.csv", rows)
        write_results(folder / "results.csv", rows, server)
        print("| work | rows | s | CPU s | live median, ms | p99 | worst | peak MiB |")
        print("| --- |" + " ---: |" * 7)
        measure(server, "nothing", 0, lambda: time.sleep(2))
        measure(server, "import history", rows, lambda: import_all("history.csv"))
        measure(server, "undo it", rows, lambda: ok(http.post("/sessions/big/imports/1/undo")))
        measure(server, "import rewards by unit", rows, lambda: import_all("results.csv"))
        measure(server, "log as CSV", rows, lambda: download("/sessions/big/log?format=csv", "log.csv"))
        measure(server, "export", rows, lambda: download("/sessions/big/export", "big.gz"))
        ok(http.delete("/sessions/big"), 204)
        measure(server, "purge it, load the export", rows, lambda: upload("/sessions/import", "big.gz", 201))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]), *sys.argv[2:])
