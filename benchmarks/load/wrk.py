"""Load from wrk, on loopback, for a few seconds."""

import os
import subprocess
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

SCRIPT = Path(__file__).with_name("visitors.lua")


class Load(NamedTuple):
    rate: float
    p50: float
    p99: float
    """Milliseconds."""
    requests: float
    cpu: float = 0.0
    """Microseconds of the server's CPU time for each request, in all its threads."""


def load(port, mode="both", *, connections=64, seconds=3, sessions=1, reports=""):
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=10s", "-s", SCRIPT]
    output = subprocess.check_output(
        [*command, f"http://127.0.0.1:{port}", "--", mode, str(sessions), reports]
    )
    *figures, failures = map(float, output.splitlines()[-1].split())
    if failures:
        raise RuntimeError(f"{failures:.0f} requests failed")
    return Load(*figures)


def timed_load(server, mode="both", **options):
    """A load with its `cpu`, which varies less than the rate does on a busy machine. Needs Linux."""
    before = _cpu_seconds(server.process.pid)
    result = load(server.port, mode, **options)
    return result._replace(cpu=1e6 * (_cpu_seconds(server.process.pid) - before) / result.requests)


def _cpu_seconds(process):
    user, system = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def in_turns(runs, turns=3):
    """Name → the median of each figure. Taking turns spreads the machine's moods over all of them."""
    results = [{name: run() for name, run in runs.items()} for _ in range(turns)]
    return {name: Load(*map(median, zip(*(turn[name] for turn in results), strict=True))) for name in runs}


def top_ten(count, name="s1", **fields):
    items = [{"id": f"i{number}"} for number in range(count)]
    return {"id": name, "items": items, "actions": {"kind": "subset", "size": 10}} | fields


def _products(count, rng):
    document = top_ten(count)
    for item in document["items"]:
        item["attributes"] = {"brand": int(rng.integers(20)), "price": round(rng.uniform(5, 100), 2)}
    return document


def carousel():
    """10 of 200, with 20 brand caps, a budget and 30 exclusive pairs."""
    rng = np.random.default_rng(11)
    document = _products(200, rng)
    pairs = [{"items": [f"i{n}" for n in rng.choice(200, 2, replace=False)], "max": 1} for _ in range(30)]
    document["actions"]["rules"] = [{"per": "brand", "max": 2}, {"sum": "price", "max": 350}, *pairs]
    return document


def shop():
    """5 slots of 300 items, with a brand cap, a budget that binds, two features and a holdout."""
    rules = [{"per": "brand", "max": 2}, {"sum": "price", "max": 200}]
    return _products(300, np.random.default_rng(12)) | {
        "actions": {"kind": "subset", "slots": [f"slot{number}" for number in range(5)], "rules": rules},
        "features": {"device": "categorical", "basket": "numeric"},
        "holdout": {"share": 0.1},
    }
