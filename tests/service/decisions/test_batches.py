from collections import Counter

import pytest

from combandit.service.decisions import batches
from combandit.service.messages.batches import MOST_REQUESTS
from combandit.solvers.placing import ranked_search
from tests.support.api import ok, refused


def results(api, path, requests):
    return ok(api.post(path, requests=requests))["results"]


def test_each_entry_has_its_own_result_in_order(api):
    api.create()
    api.create(id="t", size=3)
    requests = [
        {"session": "s", "pin": ["i0"]},
        {"session": "nope"},
        {"session": "t", "unit": "u"},
        {"session": "s", "colour": 1},
        7,
        {"session": "t", "unit": "u"},
    ]
    first, unknown, sticky, bad_field, not_an_object, same = results(api, "/select/batch", requests)
    assert [each["status"] for each in (unknown, bad_field, not_an_object)] == [404, 422, 422]
    assert same == sticky | {"reused": True}
    report = {"decision": first["decision"], "rewards": {"i0": 1}, "close": True}
    reports = [report, report, report | {"rewards": {"i0": 0}}, {"session": "t", "unit": "u", "close": True}]
    statuses = [each["status"] for each in results(api, "/observe/batch", reports)]
    assert statuses == ["accepted", "duplicate", 409, "accepted"]
    assert api.learned()["i0"] == (1, 1)
    assert [item["selected"] for item in api.items("t").values()].count(1) == 3


@pytest.mark.parametrize("policy", ["auto", "cucb", "escb", "g-cts"])
def test_recipients_get_variety(sqlite_api, policy):
    api = sqlite_api
    api.create(count=20, size=3, policy={"name": policy}, seed=1)
    answers = results(api, "/select/batch", [{"session": "s", "unit": str(n)} for n in range(600)])
    shown = Counter(name for answer in answers for name in answer["items"])
    assert len({answer["decision"] for answer in answers}) == 600
    assert len({frozenset(answer["items"]) for answer in answers}) > 100
    assert min(shown[f"i{n}"] for n in range(20)) > 30  # Of an even share of 90.
    assert {name: item["selected"] for name, item in api.items().items()} == shown


def test_listed_sets_of_different_sizes(sqlite_api):
    sets = [["i0"], ["i1", "i2", "i3"]]
    sqlite_api.create(actions={"kind": "sets", "sets": sets}, policy={"name": "random"})
    answers = results(sqlite_api, "/select/batch", [{"session": "s"}] * 200)
    assert {frozenset(answer["items"]) for answer in answers} == {frozenset(each) for each in sets}


def test_explanations_stop_at_the_largest_answer(sqlite_api, monkeypatch):
    monkeypatch.setattr(batches, "LARGEST_ANSWER", 10_000)
    sqlite_api.create(count=300)
    answers = results(sqlite_api, "/select/batch", [{"session": "s", "explain": True}] * 5)
    assert [answer.get("status") for answer in answers] == [None, None, 413, 413, 413]
    assert sqlite_api.get()["decisions"] == 2


def test_the_limits_of_a_batch(sqlite_api):
    assert results(sqlite_api, "/select/batch", []) == []
    refused(sqlite_api.post("/select/batch", requests=[{}] * (MOST_REQUESTS + 1)), 422, str(MOST_REQUESTS))


def test_a_retry_follows_the_cuts_of_its_first_attempt(sqlite_api, monkeypatch):
    api, requests = sqlite_api, [{"session": "s"}] * 12
    api.create()
    monkeypatch.setattr(batches, "PART", 5)
    first = ok(api.post("/select/batch", "key", requests=requests))
    monkeypatch.setattr(batches, "PART", 2)
    assert ok(api.post("/select/batch", "key", requests=requests)) == first
    assert api.get()["decisions"] == 12


def test_a_draw_that_needs_a_longer_search_is_solved_and_not_replaced(sqlite_api, monkeypatch):
    actions = {"kind": "subset", "slots": ["a", "b", "c"], "rules": [{"sum": "price", "max": 20}]}

    def chosen(session):
        sqlite_api.create(id=session, count=20, actions=actions, seed=3)
        answers = results(sqlite_api, "/select/batch", [{"session": session}] * 30)
        assert all(each["optimal"] and each["slots"] == actions["slots"] for each in answers)
        return [each["items"] for each in answers]

    at_once = chosen("first")
    monkeypatch.setattr(ranked_search, "_STEPS_PER_ROW", 0)
    monkeypatch.setattr(ranked_search, "_CELLS_PER_ROW", 0)
    assert chosen("second") == at_once
    assert len(set(map(tuple, at_once))) > 10
