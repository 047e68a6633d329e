"""Concurrent clients that retry until they are answered, and a check of their history against the store."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx

from tests.support.api import ok
from tests.support.server import eventually

CLIENTS = 6
PATIENCE = 300

# Under `sum`, a report that counted twice would change a total. The short window makes some rewards late.
SESSION = {
    "count": 20,
    "size": 3,
    "rewards": {"kind": "real", "default": 0, "combine": "sum", "window": 0.3},
    "seed": 1,
}


class Traffic:
    """Runs inside `with`. Every request carries an idempotency key and is sent until acknowledged."""

    def __init__(self, urls, seed, batches=True):
        self._urls, self._seed, self._batches = urls, seed, batches
        self._stopping = threading.Event()
        self._abandoned = False
        self._shown = {}
        self._rewards = []
        self.failures = Counter()

    def __enter__(self):
        self._pool = ThreadPoolExecutor(CLIENTS)
        self._clients = [self._pool.submit(self._visit_until_stopped, number) for number in range(CLIENTS)]
        return self

    def __exit__(self, failure, *_):
        self._stopping.set()
        self._abandoned = failure is not None
        self._pool.shutdown()
        for client in self._clients:
            client.result()

    def wait_for_progress(self, decisions=10):
        target = len(self._shown) + decisions
        eventually(lambda: len(self._shown) >= target or any(client.done() for client in self._clients), 60)

    def _visit_until_stopped(self, number):
        rng = random.Random(f"{self._seed} {number}")
        with httpx.Client(timeout=30, trust_env=False) as http, suppress(InterruptedError):
            earlier = []
            while not self._stopping.is_set():
                earlier += self._select(http, rng)
                for _ in range(rng.randrange(3)):
                    # Mostly the newest decision, and sometimes one long closed.
                    self._observe(http, rng, earlier[-1] if rng.random() < 0.7 else rng.choice(earlier))

    def _select(self, http, rng):
        request = {"session": "s"} | ({"unit": f"u{rng.randrange(30)}"} if rng.random() < 0.3 else {})
        if self._batches and rng.random() < 0.1:
            answers = self._send(http, rng, "/select/batch", {"requests": [request] * 4})["results"]
        else:
            answers = [self._send(http, rng, "/select", request)]
        for answer in answers:
            assert self._shown.setdefault(answer["decision"], answer["items"]) == answer["items"]
        return answers

    def _observe(self, http, rng, answer):
        item, reward = rng.choice(answer["items"]), rng.randrange(1, 1_000)
        report = {"decision": answer["decision"], "rewards": {item: reward}, "close": rng.random() < 0.3}
        assert self._send(http, rng, "/observe", report)["status"] in ("accepted", "late")
        self._rewards.append((answer["decision"], item, reward))

    def _send(self, http, rng, path, body):
        headers = {"Idempotency-Key": f"{rng.getrandbits(128):x}"}
        deadline = time.monotonic() + PATIENCE
        while not self._abandoned and time.monotonic() < deadline:
            try:
                response = http.post(random.choice(self._urls) + path, json=body, headers=headers)
                if response.status_code not in (429, 503):
                    return ok(response)
                assert response.headers["retry-after"]
                self.failures[response.json()["code"]] += 1
            except httpx.TransportError:
                self.failures["no answer"] += 1
            time.sleep(0.05)
        assert self._abandoned, f"{path} was never answered"
        raise InterruptedError

    def check(self, api):
        """Nothing that was acknowledged is lost, and nothing counts twice."""
        eventually(lambda: api.get()["open_decisions"] == 0)
        assert api.get()["decisions"] == len(self._shown)
        shown = Counter(item for items in self._shown.values() for item in items)
        totals, by_decision = Counter(), {decision: Counter() for decision in self._shown}
        for decision, item, reward in self._rewards:
            totals[item] += reward
            by_decision[decision][item] += reward
        for name, item in api.items().items():
            assert item["observations"] == item["selected"] == shown[name]
            assert round((item["mean"] or 0) * item["observations"]) == totals[name]
        for decision, items in self._shown.items():
            stored = ok(api.http.get(f"/decisions/{decision}"))
            assert (stored["items"], stored["rewards"]) == (items, by_decision[decision])
        print(f"{len(self._shown)} decisions, {len(self._rewards)} rewards, retries: {dict(self.failures)}")
