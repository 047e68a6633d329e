import gc
import tracemalloc
import weakref

import pytest

from combandit.service.runtime.eviction import IDLE_AFTER
from combandit.service.runtime.footprint import footprint
from tests.support.api import Api, Clock, ok
from tests.support.server import eventually


def key_of(api, session):
    return api.run(lambda: api.service.registry.named(session)).key


def sweep(api, seconds=IDLE_AFTER):
    evict = api.service.upkeep.evictor.evict_idle
    api.run(evict)
    api.clock.now += seconds
    api.run(evict)


def evict_all(api, session="s"):
    """Fails unless the session's memory is freed with no help from the garbage collector."""
    copy = weakref.ref(api.run(lambda: api.service.registry.named(session)))
    api.select("other")  # The committer remembers its last transaction.
    gc.disable()
    try:
        sweep(api)
        eventually(lambda: copy() is None, seconds=10)
    finally:
        gc.enable()


def play(api, rounds, **fields):
    chosen = []
    for _ in range(rounds):
        selection = api.select(**fields)
        api.observe(selection, {item: int(item in ("i1", "i4")) for item in selection["items"]})
        chosen.append(selection["items"])
    return chosen


def test_an_evicted_session_comes_back_with_all_that_it_learned(database):
    with Api(database, idle_memory=0) as api:
        api.create()
        api.create(id="other")
        play(api, 10)
        waiting, before, best = api.select(unit="ann"), api.learned(), api.get("/best")["items"]
        evict_all(api)
        assert (api.learned(), api.get("/best")["items"]) == (before, best)
        evict_all(api)
        assert api.select(unit="ann")["decision"] == waiting["decision"]
        evict_all(api)
        ok(api.post("/sessions/s/items", items=[{"id": "i1", "retired": True}]))
        assert "i1" not in api.select()["items"]
        evict_all(api)
        api.wait(601)
        assert api.get()["open_decisions"] == 0
        assert sum(item["observations"] for item in api.items().values()) == 24


def test_eviction_changes_no_choice_of_a_seeded_session(tmp_path):
    class SteadyClock(Clock):
        def __call__(self):
            return self.now

    def choices(idle_memory):
        with Api(f"sqlite:///{tmp_path}/{idle_memory}.db", SteadyClock(), idle_memory=idle_memory) as api:
            api.create(count=12, seed=3)
            api.create(id="other")
            chosen = []
            for _ in range(4):
                chosen += play(api, 12)
                (sweep if idle_memory else evict_all)(api)
            return chosen

    assert choices(0) == choices(256)


def test_the_sessions_that_were_used_longest_ago_leave_until_the_rest_fit(tmp_path):
    with Api(f"sqlite:///{tmp_path}/combandit.db", idle_memory=4) as api:
        keys = {}
        for name in "abcde":
            api.create(id=name, count=2_000)
            keys[name] = key_of(api, name)
            sweep(api, 0)
        registry = api.service.registry
        room = 4 * 2**20 // footprint(registry.in_memory(keys["a"]))
        assert 1 <= room <= 3
        api.clock.now += IDLE_AFTER
        api.get("/items", "a")
        ok(api.http.get("/sessions"))
        sweep(api, 0)
        assert [name for name in keys if registry.holds(keys[name])] == ["a", *"bcde"[-room:]]


def test_a_copy_that_a_request_still_holds_is_not_loaded_twice(tmp_path):
    with Api(f"sqlite:///{tmp_path}/combandit.db", idle_memory=0) as api:
        api.create()
        held = api.run(lambda: api.service.registry.named("s"))
        sweep(api)
        assert not api.service.registry.holds(held.key)
        assert api.run(lambda: api.service.registry.named("s")) is held


def test_the_footprint_is_near_what_eviction_frees(tmp_path):
    with Api(f"sqlite:///{tmp_path}/combandit.db", idle_memory=0) as api:
        api.create(id="other")
        tracemalloc.start()
        try:
            api.create(
                count=4_000, actions={"kind": "subset", "size": 2, "rules": [{"per": "brand", "max": 1}]}
            )
            play(api, 3)
            api.get("/items", search="i7")
            estimate = footprint(api.run(lambda: api.service.registry.named("s")))
            gc.collect()
            before, _ = tracemalloc.get_traced_memory()
            evict_all(api)
            freed = before - tracemalloc.get_traced_memory()[0]
        finally:
            tracemalloc.stop()
        assert estimate == pytest.approx(freed, rel=0.3)
