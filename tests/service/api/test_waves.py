"""Requests that arrive together are answered as each would be alone."""

import json
import signal
from collections import Counter
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import httpx
import pytest

from tests.support.api import Calls, ok
from tests.support.server import Server

KEY = "the-key-of-the-owner"
SLOTS = ["a", "b", "c"]
SHOP = {
    "count": 12,
    "actions": {
        "kind": "subset",
        "slots": SLOTS,
        "rules": [{"per": "brand", "max": 1}, {"sum": "price", "max": 15}],
    },
    "features": {"device": "categorical"},
    "holdout": {"share": 0.3},
}


def serving(folder, database=None):
    server = Server(folder, database=database, environment={"COMBANDIT_API_KEY": KEY})
    server.client.headers["Authorization"] = f"Bearer {KEY}"
    return server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("waves")) as server:
        yield server


def together(server, requests):
    """Each request is a path, a body, and perhaps headers. The server is stopped while they arrive."""
    with ExitStack() as stack:
        connections = [
            stack.enter_context(closing(HTTPConnection("127.0.0.1", server.port, 60))) for _ in requests
        ]
        for connection in connections:
            connection.request("GET", "/healthz")
            connection.getresponse().read()
        server.process.send_signal(signal.SIGSTOP)
        try:
            for connection, (path, body, *headers) in zip(connections, requests, strict=True):
                sent = {"Authorization": f"Bearer {KEY}"} | (headers[0] if headers else {})
                connection.request("POST", path, json.dumps(body), sent)
        finally:
            server.process.send_signal(signal.SIGCONT)
        answers = [connection.getresponse() for connection in connections]
        return [
            httpx.Response(each.status, headers=each.getheaders(), content=each.read()) for each in answers
        ]


def visit(session, number, **fields):
    return {"session": session, "unit": f"u{number}", "context": {"device": f"d{number % 3}"}} | fields


def obeys_the_rules(answer):
    numbers = [int(item[1:]) for item in answer["items"]]
    return (
        len({number % 3 for number in numbers}) == 3 and sum(numbers) + 3 <= 15 and answer["slots"] == SLOTS
    )


def test_each_select_of_a_wave_is_stored_and_each_reward_learned(server):
    api = Calls(server.client)
    api.create(id="whole", **SHOP)
    requests = [("/select", visit("whole", n), {"X-Request-Id": f"r{n}"}) for n in range(40)]
    responses = together(server, requests)
    answers = list(map(ok, responses))
    assert [each.headers["x-request-id"] for each in responses] == [f"r{n}" for n in range(40)]
    assert all(obeys_the_rules(answer) and answer["optimal"] for answer in answers)
    assert {answer["holdout"] for answer in answers} == {True, False}
    for number, answer in enumerate(answers):
        stored = ok(server.client.get(f"/decisions/{answer['decision']}"))
        assert (stored["unit"], stored["items"], stored["slots"]) == (f"u{number}", answer["items"], SLOTS)
        assert (stored["context"], stored["holdout"]) == ({"device": f"d{number % 3}"}, answer["holdout"])

    reports = [{"decision": each["decision"], "rewards": dict.fromkeys(each["items"], 1)} for each in answers]
    receipts = together(server, [("/observe", report) for report in reports])
    assert list(map(ok, receipts)) == [{"status": "accepted", "closed": True}] * 40
    shown = Counter(item for answer in answers for item in answer["items"])
    assert api.learned("whole") == {item: (count, 1) for item, count in shown.items()}


def test_a_refusal_or_a_special_request_leaves_the_rest_of_its_wave_alone(server):
    api = Calls(server.client)
    api.create(id="mixed", **SHOP)
    keys = {
        name: {"Authorization": f"Bearer {ok(server.client.put(f'/keys/{name}', json=terms))['key']}"}
        for name, terms in [
            ("shop", {"role": "client"}),
            ("other", {"role": "client", "sessions": ["other"]}),
        ]
    }
    expected = [
        (200, visit("mixed", 0), {}),
        (200, visit("mixed", 1, exclude=["i0"]), {}),
        (200, visit("mixed", 2, explain=True), {}),
        (200, visit("mixed", 3), {"Connection": "close"}),
        (200, visit("mixed", 4), keys["shop"]),
        (403, visit("mixed", 5, explain=True), keys["shop"]),
        (404, visit("mixed", 6), keys["other"]),
        (404, visit("mixed", 7), keys["other"]),
        (401, visit("mixed", 8), {"Authorization": "Bearer wrong"}),
        (422, visit("mixed", 9, context={"undeclared": 1}), {}),
        (422, visit("mixed", 10, unit=None), {}),
        (422, visit("mixed", 11, unknown=1), {}),
        (404, visit("missing", 12), {}),
        (404, visit("missing", 13), {}),
        (200, visit("mixed", 14), {}),
    ]
    responses = together(server, [("/select", body, headers) for _, body, headers in expected])
    assert [each.status_code for each in responses] == [status for status, _, _ in expected]
    assert "i0" not in responses[1].json()["items"]
    assert api.get("", "mixed")["decisions"] == 6

    first = responses[0].json()
    reports = [
        {"decision": first["decision"], "rewards": {"not shown": 1}},
        {"decision": first["decision"], "rewards": {first["items"][0]: 1}},
        {"decision": first["decision"][:12] + "0" * 29},
        {"session": "mixed", "unit": "u14", "close": True},
    ]
    responses = together(server, [("/observe", report) for report in reports])
    assert [each.status_code for each in responses] == [422, 200, 410, 200]


def test_twins_in_one_wave_make_one_decision(server):
    api = Calls(server.client)
    api.create(id="twins", **SHOP)
    retried = ("/select", visit("twins", 1), {"Idempotency-Key": "sent three times"})
    responses = together(server, [*[("/select", visit("twins", 0))] * 3, *[retried] * 3])
    tabs, retries = [ok(each) for each in responses[:3]], responses[3:]
    assert len({each["decision"] for each in tabs}) == len({each.content for each in retries}) == 1
    assert sorted(each["reused"] for each in tabs) == [False, True, True]
    assert sum("idempotent-replayed" in each.headers for each in retries) == 2
    assert api.get("", "twins")["decisions"] == 2
    assert sum(item["selected"] for item in api.items("twins").values()) == 6


def test_each_select_of_a_wave_keeps_to_its_own_candidates_and_limits(server):
    api = Calls(server.client)
    api.create(id="scored", count=30, actions={"kind": "subset", "slots": SLOTS})
    api.select("scored", where={"brand": "b0"})
    offers = [{f"i{(n + step) % 30}": step / 10 for step in range(5 + n % 3)} for n in range(20)]
    limits = [
        {"only": ["i4", "i5", "i6"]},
        {"where": {"brand": "b0"}},
        {"pin": [{"item": "i9", "slot": "c"}]},
    ]
    bodies = [{"candidates": offer} for offer in offers] + limits
    responses = together(server, [("/select", {"session": "scored"} | body) for body in bodies])
    *scored, listed, filtered, pinned = map(ok, responses)
    for offer, answer in zip(offers, scored, strict=True):
        stored = ok(server.client.get(f"/decisions/{answer['decision']}"))
        assert stored["scores"] == {item: offer[item] for item in answer["items"]}
        assert answer["optimal"]
    tops = [
        answer["items"][0] == max(offer, key=offer.get) for offer, answer in zip(offers, scored, strict=True)
    ]
    assert sum(tops) >= 12
    assert sorted(listed["items"]) == ["i4", "i5", "i6"]
    assert all(int(item[1:]) % 3 == 0 for item in filtered["items"])
    assert pinned["items"][2] == "i9"


@pytest.mark.parametrize("is_scored", [False, True])
def test_a_wave_uses_up_its_quotas_and_passes_none(server, is_scored):
    api, name = Calls(server.client), f"stock-{is_scored}"
    stock, fatigue = {"per": "id", "max": 4}, {"per": "id", "per_unit": True, "max": 1}
    api.create(id=name, count=6, size=1, quotas=[stock, fatigue])
    first = api.select(name, unit="u0")
    api.observe(first, {}, close=True)
    offer = {"candidates": {f"i{n}": float(f"i{n}" in first["items"]) for n in range(6)}} if is_scored else {}
    units = [f"u{n}" for n in [0, 1, 1, *range(2, 30)]]
    responses = together(server, [("/select", {"session": name, "unit": unit} | offer) for unit in units])
    assert {each.json().get("code") for each in responses} == {None, "no_action"}
    # If the wave is split, the repeated unit may hold a second draft for a moment, which leaves one over.
    responses.append(api.post("/select", session=name, unit="last"))
    answers = {each.json()["decision"]: each.json() for each in responses if each.status_code == 200}
    shown = Counter(item for answer in [first, *answers.values()] for item in answer["items"])
    assert shown == {f"i{n}": 4 for n in range(6)}
    assert responses[0].json().get("items") != first["items"]
    assert responses[1].json().get("decision") == responses[2].json().get("decision")


def test_a_wave_heeds_a_change_that_another_replica_has_just_made(tmp_path, postgres):
    database = postgres.new_database()
    with serving(tmp_path, database) as first, serving(tmp_path, database) as second:
        api = Calls(first.client)
        api.create(count=3, size=2)
        earlier = [Calls(second.client).select() for _ in range(4)]
        ok(first.client.post("/sessions/s/items", json={"items": [{"id": "i0", "retired": True}]}))
        reports = [("/observe", {"decision": each["decision"], "close": True}) for each in earlier]
        responses = together(second, [("/select", {"session": "s"})] * 8 + reports)
        assert [sorted(ok(each)["items"]) for each in responses[:8]] == [["i1", "i2"]] * 8
        assert all(ok(each)["closed"] for each in responses[8:])
        assert api.get()["decisions"] == 12
