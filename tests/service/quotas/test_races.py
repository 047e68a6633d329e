"""A `max` holds while replicas race for it, and while they are killed."""

import os
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support.api import Api, Calls, ok
from tests.support.quotas import batch, ranked, shown, standing, void
from tests.support.server import Server, eventually
from tests.support.traffic import SESSION, Traffic

KILLS = int(os.environ.get("KILLS", 1))


@pytest.fixture
def replicas(postgres):
    url = postgres.new_database()
    with Api(url) as first, Api(url, first.clock) as second, Api(url, first.clock) as third:
        yield first, second, third


def test_replicas_that_all_want_the_same_items_give_each_out_once(replicas):
    """Frozen, every replica prefers the best item that it believes is left, so nearly all draws collide."""
    replicas[0].create(**ranked(400, quotas=[{"per": "id", "max": 1}, {"where": {"brand": "b0"}, "max": 51}]))
    with ThreadPoolExecutor(9) as pool:
        work = [(api, size) for size in (1, 12, 1, 1, 5) * 2 for api in replicas]
        answers = [each for part in pool.map(lambda job: batch(*job), work) for each in part]
    counts = shown(answers)
    assert (len(counts), counts.total()) == (240, 240)
    assert sum(int(name[1:]) % 3 == 0 for name in counts) == 51
    assert [standing(api)["used"] for api in replicas] == [240] * 3


def test_one_unit_on_many_replicas_keeps_its_cap(replicas):
    cap = {"per": "id", "per_unit": True, "max": 2}
    replicas[0].create(**ranked(30, features={"page": "numeric"}, quotas=[cap]))
    with ThreadPoolExecutor(6) as pool:
        answers = pool.map(lambda n: replicas[n % 3].select(unit="u", context={"page": n // 2}), range(48))
        decisions = {each["decision"]: each for each in answers}
    assert len(decisions) == 24
    assert max(shown(decisions.values()).values()) == 2


def test_what_happens_on_one_replica_reaches_the_choices_of_another(replicas):
    first, second, _ = replicas
    stock = {"per": "id", "counts": "rewards", "max": 1}
    first.create(**ranked(quotas=[{"items": ["i0"], "max": 1}, stock]))
    second.select(exclude=["i0"])
    taken = first.select()
    first.observe(first.select(), {"i1": 1})
    assert second.select()["items"] == ["i2", "i3"]
    void(first, taken)
    eventually(lambda: "i0" in second.select()["items"])


class Claims:
    """A writer that selects from a session with scarce items, and voids some of what it gets."""

    QUOTAS = (
        {"name": "each", "per": "id", "max": 3},
        {"name": "own", "per": "id", "per_unit": True, "max": 1},
    )

    def __init__(self):
        self.kept = {}

    def step(self, caller, number):
        units = [f"u{caller.rng.randrange(20)}" for _ in range(caller.rng.randrange(1, 4))]
        requests = [
            {"session": "scarce", "unit": unit, "context": {"n": caller.rng.random()}} for unit in units
        ]
        for unit, answer in zip(
            units, caller.post("/select/batch", requests=requests)["results"], strict=True
        ):
            if number % 3:
                self.kept[answer["decision"]] = unit, answer["items"]
            else:
                caller.post(f"/decisions/{answer['decision']}/void")


def test_kills_neither_lose_a_count_nor_pass_a_max(database, tmp_path):
    rng, claims = random.Random(1), Claims()
    with ExitStack() as stack:
        count = 1 if database.startswith("sqlite") else 2
        servers = [stack.push(Server(tmp_path, database=database).launch()) for _ in range(count)]
        api, *_ = [Calls(server.wait_until_up().client) for server in servers]
        api.create(**SESSION)
        api.create(id="scarce", **ranked(5_000 * KILLS, features={"n": "numeric"}, quotas=Claims.QUOTAS))
        with Traffic([each.url for each in servers], seed=1, writers=[claims] * 3) as traffic:
            for number in range(KILLS):
                traffic.wait_for_progress()
                time.sleep(rng.uniform(0, 0.2))
                servers[number % count].kill()
                servers[number % count].start()
            traffic.wait_for_progress()
        assert traffic.failures["no answer"]
        seen = Counter((unit, item) for unit, items in claims.kept.values() for item in items)
        given = Counter(item for _, item in seen.elements())
        assert (max(seen.values()), max(given.values())) == (1, 3)
        for server in servers:
            each = ok(server.client.get("/sessions/scarce/quotas", params={"limit": 1_000}))["quotas"][0]
            assert each["used"] == given.total()
            assert all(group["used"] == given[group["value"]] for group in each["groups"])
