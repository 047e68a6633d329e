from concurrent.futures import ThreadPoolExecutor

import pytest

from combandit.service.decisions.batches import PART
from tests.support.api import document, ok, refused

SUMMED = {"kind": "real", "default": 0, "combine": "sum"}


def test_a_retried_select_is_the_same_decision_across_a_restart(api):
    api.create(count=30)
    first = api.post("/select", key="k", session="s", exclude=["i1"], explain=True)
    api.restart()
    again = api.post("/select", key="k", explain=True, exclude=["i1"], session="s")
    assert ok(again) == ok(first)
    assert (first.headers.get("idempotent-replayed"), again.headers["idempotent-replayed"]) == (None, "true")
    assert api.get()["decisions"] == 1


def test_retries_at_once_count_once(api):
    api.create(count=30, rewards=SUMMED)
    with ThreadPoolExecutor(8) as pool:
        (decision,) = {
            *pool.map(
                lambda _: ok(api.post("/select", key="a", session="s", pin=["i0"]))["decision"], range(8)
            )
        }
        list(
            pool.map(
                lambda _: ok(api.post("/observe", key="b", decision=decision, rewards={"i0": 5})), range(8)
            )
        )
    api.wait(601)
    assert api.learned()["i0"] == (1, 5)
    assert sum(item["selected"] for item in api.items().values()) == 2


def test_a_key_is_refused_for_another_request(api):
    api.create()
    ok(api.post("/select", key="k", session="s"))
    refused(api.post("/select", key="k", session="s", pin=["i0"]), 422, "idempotency_mismatch")
    refused(api.post("/sessions/s/items", key="k", items=[{"id": "x"}]), 422, "idempotency_mismatch")
    refused(api.post("/select", key="k" * 256, session="s"), 422, "Idempotency-Key")


def test_a_refused_request_does_not_use_up_its_key(api):
    api.create()
    decision = api.select(pin=["i0"])["decision"]
    refused(api.post("/select", key="a", session="s", only=[]), 409)
    refused(api.post("/observe", key="b", decision=decision, rewards={"i0": 7}), 422)
    ok(api.post("/select", key="a", session="s"))
    ok(api.post("/observe", key="b", decision=decision, rewards={"i0": 1}))


def test_a_retried_create_makes_one_session(api):
    first, again = (ok(api.post("/sessions", key="k", **document(id=None)), 201) for _ in range(2))
    assert first == again
    assert len(ok(api.http.get("/sessions"))["sessions"]) == 1


def test_a_retried_change_does_not_undo_a_later_one(api):
    api.create()
    first = ok(api.post("/sessions/s/items", key="k", items=[{"id": "i0", "retired": True}]))
    ok(api.post("/sessions/s/items", items=[{"id": "i0", "retired": False}]))
    assert ok(api.post("/sessions/s/items", key="k", items=[{"id": "i0", "retired": True}])) == first
    assert api.items()["i0"]["retired"] is False


def test_a_retried_batch_counts_once(api):
    api.create()
    requests = [{"session": "nope"}] + [{"session": "s"}] * (2 * PART)
    first, again = (api.post("/select/batch", key="k", requests=requests) for _ in range(2))
    assert (ok(first), again.headers["idempotent-replayed"]) == (ok(again), "true")
    assert api.get()["decisions"] == 2 * PART


@pytest.mark.parametrize(("hours", "decisions"), [(23, 1), (25, 2)])
def test_a_key_is_kept_for_a_day(api, hours, decisions):
    api.create()
    ok(api.post("/select", key="k", session="s"))
    api.wait(hours * 3600)
    api.run(api.service.upkeep.purge_old)
    ok(api.post("/select", key="k", session="s"))
    assert api.get()["decisions"] == decisions


def test_a_retry_gets_the_first_answer_though_the_request_would_now_be_refused(sqlite_api):
    api = sqlite_api
    api.create(seed=None)
    api.select()
    first = ok(api.post("/select", "key", session="s", pin=["i0"]))
    assert ok(api.post("/select", "key", session="s", pin=["i0"])) == first
    ok(api.post("/sessions/s/items", items=[{"id": "i0", "retired": True}]))
    api.select()
    assert ok(api.post("/select", "key", session="s", pin=["i0"])) == first
    assert (api.get()["decisions"], sum(item["selected"] for item in api.items().values())) == (3, 6)
