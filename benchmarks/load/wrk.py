"""Load from wrk, on loopback, for a few seconds."""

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


def load(port, mode="both", *, connections=64, seconds=3, sessions=1, reports=""):
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=10s", "-s", SCRIPT]
    output = subprocess.check_output(
        [*command, f"http://127.0.0.1:{port}", "--", mode, str(sessions), reports]
    )
    *figures, failures = map(float, output.splitlines()[-1].split())
    if failures:
        raise RuntimeError(f"{failures:.0f} requests failed")
    return Load(*figures)


def in_turns(runs, turns=3):
    """Name → the median of each figure. Taking turns spreads the machine's moods over all of them."""
    results = [{name: run() for name, run in runs.items()} for _ in range(turns)]
    return {name: Load(*map(median, zip(*(turn[name] for turn in results), strict=True))) for name in runs}


def top_ten(count, name="s1", **fields):
    items = [{"id": f"i{number}"} for number in range(count)]
    return {"id": name, "items": items, "actions": {"kind": "subset", "size": 10}} | fields


def carousel():
    """10 of 200, with 20 brand caps, a budget and 30 exclusive pairs."""
    rng = np.random.default_rng(11)
    document = top_ten(200)
    for item in document["items"]:
        item["attributes"] = {"brand": int(rng.integers(20)), "price": round(rng.uniform(5, 100), 2)}
    pairs = [{"items": [f"i{n}" for n in rng.choice(200, 2, replace=False)], "max": 1} for _ in range(30)]
    document["actions"]["rules"] = [{"per": "brand", "max": 2}, {"sum": "price", "max": 350}, *pairs]
    return document
