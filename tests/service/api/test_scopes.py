"""Keys that reach only some sessions."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest

from combandit.service.api.examples import REQUESTS
from combandit.service.api.routes import TABLE
from combandit.service.domain.caller import Scope
from tests.support.api import Api, Calls, document, ok, refused

OTHER = "team-a-secret"


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def make_key(api, name, sessions, role="admin", by="root"):
    return api.http.put(f"/keys/{name}", json={"role": role, "sessions": sessions}, headers=bearer(by))


class As(Calls):
    """Makes the short calls with another key."""

    def __init__(self, api, key):
        self.http, self.key, self._api = self, key, api

    def send(self, method, path, headers=(), **options):
        return self._api.http.request(method, path, headers=bearer(self.key) | dict(headers), **options)

    def post(self, path, key=None, **body):
        return self.send("POST", path, {"Idempotency-Key": key} if key else {}, json=body)

    def read(self, path, **parameters):
        return ok(self.send("GET", path, params=parameters))


@pytest.fixture
def root(database):
    with Api(database, api_key="root") as api:
        api.http.headers.update(bearer("root"))
        yield api


@pytest.fixture
def team(root):
    return As(root, ok(make_key(root, "b", ["team-b-*"]))["key"])


def test_patterns_against_brute_force():
    def texts(letters, longest):
        return ["".join(each) for size in range(1, longest + 1) for each in product(letters, repeat=size)]

    ids, patterns = texts("a[z", 5), texts("a[*", 3)
    matched = {
        pattern: {each for each in ids if re.fullmatch(re.escape(pattern).replace(r"\*", ".*"), each)}
        for pattern in patterns
    }
    for pattern in patterns:
        scope = Scope([pattern])
        assert set(filter(scope.reaches, ids)) == matched[pattern]
        for other in patterns:
            assert scope.covers([other]) == (matched[other] <= matched[pattern])
    assert not Scope(["a?", "[ab]", "a."]).reaches("ab")
    assert not Scope(["*a" * 100 + "b"]).reaches("a" * 250)


def every_call(decision, export):
    """A request for each route in the schema, aimed at the other team's session wherever it can be."""
    names = {"id": OTHER, "decision": decision, "number": 1, "name": "a"}
    report = {"decision": decision, "close": True}
    for route in TABLE.routes:
        if not route.include_in_schema or route.name == "make_key":
            continue
        method, path = route.method, route.path.format_map(names)
        example = re.sub('"(home|sale)"', f'"{OTHER}"', json.dumps(REQUESTS.get(route.name, {})))
        yield method, path, export if route.name == "import_session" else example
    yield "POST", "/observe", json.dumps(report)
    yield "POST", "/observe/batch", json.dumps({"requests": [report]})
    yield "GET", "/sessions?limit=1&cursor=team", ""
    yield "GET", f"/audit?session={OTHER}", ""


def test_no_route_answers_differently_because_another_session_exists(root, team):
    root.create(id=OTHER)
    decision = root.select(OTHER, unit="visitor-17")["decision"]
    export = root.http.get(f"/sessions/{OTHER}/export").content
    ok(root.http.delete(f"/sessions/{OTHER}"), 204)
    team.create(id="team-b-1")

    def answers(send):
        found = {}
        for number, (method, path, body) in enumerate(every_call(decision, export)):
            response = send(method, path, {"Idempotency-Key": f"k{number}"}, content=body)
            found[number, method, path] = response.status_code, re.sub(r'"seconds":[^,}]*', "", response.text)
        return found

    alone = answers(team.send)
    ok(root.http.post("/sessions/import", content=export), 201)
    ok(make_key(root, "a", ["team-a-*"]))
    ok(root.post("/select", key="k0", session=OTHER))
    before = root.get("", OTHER), root.items(OTHER), ok(root.http.get("/keys"))
    assert answers(team.send) == alone
    # A key of a scope that is new has no stored answers, so its batches run afresh.
    fresh = As(root, ok(make_key(root, "b", ["team-b-*", "more"]))["key"])
    for call, (status, text) in answers(fresh.send).items():
        assert status == alone[call][0] < 500
        assert text == alone[call][1] or "more" in text, call
    assert (root.get("", OTHER), root.items(OTHER)) == before[:2]
    assert ok(root.http.get("/keys"))["keys"][0] == before[2]["keys"][0]


def test_a_team_works_in_its_own_sessions(root, team):
    team.create(id="team-b-1")
    root.create(id=OTHER)
    results = ok(team.post("/select/batch", requests=[{"session": "team-b-1"}, {"session": OTHER}]))[
        "results"
    ]
    assert team.observe(results[0], {}, close=True)["closed"]
    assert results[1]["code"] == "unknown_session"
    refused(team.post("/sessions", **document(id=None)), 403, "team-b-*")
    refused(team.send("GET", "/metrics"), 403)
    shop = As(root, ok(make_key(root, "shop", ["team-b-1"], "client", by=team.key))["key"])
    assert len(shop.read("/sessions/team-b-1/best")["items"]) == 2


def test_pages_skip_other_sessions(root, team, monkeypatch):
    monkeypatch.setattr("combandit.service.runtime.paging.ROWS_AT_ONCE", 2)
    for name in ("a", "b", "c", "Team-b-0", "team-b-1", "team-b-2", "team-c", "z"):
        root.create(id=name)
    first = team.read("/sessions", limit=1)
    second = team.read("/sessions", limit=1, cursor=first["next"])
    assert [page["sessions"][0]["id"] for page in (first, second)] == ["team-b-1", "team-b-2"]
    assert (first["next"], second["next"]) == ("team-b-1", None)


def test_an_import_does_not_name_a_copy_outside_the_scope(root, team):
    team.create(id="team-b-1")
    export = team.send("GET", "/sessions/team-b-1/export").content
    ok(team.send("DELETE", "/sessions/team-b-1"), 204)
    refused(team.send("POST", "/sessions/import?new_id=elsewhere", content=export), 403)
    ok(root.http.post(f"/sessions/import?new_id={OTHER}", content=export), 201)
    assert OTHER not in refused(team.send("POST", "/sessions/import", content=export), 409)["detail"]


def test_each_scope_has_its_own_idempotency_keys(root, team):
    team.create(id="team-b-1")
    first = ok(team.post("/select", key="k", session="team-b-1"))
    assert ok(root.post("/select", key="k", session="team-b-1")) != first
    rotated = As(root, ok(make_key(root, "b", ["team-b-*"]))["key"])
    assert ok(rotated.post("/select", key="k", session="team-b-1")) == first
    narrowed = As(root, ok(make_key(root, "b", ["team-b-2"]))["key"])
    refused(narrowed.post("/select", key="k", session="team-b-1"), 404)


def test_a_key_makes_and_touches_no_wider_key(root, team):
    other = As(root, ok(make_key(root, "a", ["team-a-*", "team-b-1"]))["key"])
    for wider in (None, ["*"], ["team-*"], ["team-b*"], ["team-b-1", "x"], ["*team-b-*"]):
        refused(make_key(root, "new", wider, by=team.key), 403, "wider")
    refused(make_key(root, "new", [], by=team.key), 422, "sessions")
    refused(make_key(root, "COMBANDIT_API_KEY", ["team-b-1"], by=team.key), 422)
    refused(make_key(root, "a", ["team-b-1"], by=team.key), 403)
    refused(team.send("DELETE", "/keys/a"), 404)
    ok(make_key(root, "new", ["team-b-*-eu"], by=team.key))
    root.restart()
    assert {key["name"]: key["sessions"] for key in team.read("/keys")["keys"]} == {
        "b": ["team-b-*"],
        "new": ["team-b-*-eu"],
    }
    assert [key["name"] for key in other.read("/keys")["keys"]] == ["a"]


def test_the_audit_log_has_each_act_and_its_author(root, team):
    team.create(id="team-b-1")
    root.create(id=OTHER)
    ok(make_key(root, "shop", ["team-b-1"], "client", by=team.key))
    ok(make_key(root, "shop", ["team-b-2"], "viewer", by=team.key))
    refused(make_key(root, "shop", ["*"], by=team.key), 403)
    ok(team.send("DELETE", "/keys/shop"), 204)
    ok(team.send("DELETE", "/sessions/team-b-1"), 204)
    ok(root.http.delete(f"/sessions/{OTHER}"), 204)
    root.run(root.service.upkeep.purge_deleted)
    first = team.read("/audit", limit=3)
    seen = first["entries"] + team.read("/audit", cursor=first["next"])["entries"]
    assert [(each["author"], each["act"], each["detail"]) for each in seen] == [
        ("b", "session_deleted", "'team-b-1'"),
        ("b", "key_revoked", "'shop': viewer of 'team-b-2'"),
        ("b", "key_replaced", "'shop': viewer of 'team-b-2'; it was client of 'team-b-1'"),
        ("b", "key_made", "'shop': client of 'team-b-1'"),
        ("COMBANDIT_API_KEY", "key_made", "'b': admin of 'team-b-*'"),
    ]
    assert ok(root.http.get("/audit"))["entries"][1:] == seen
    assert len(ok(root.http.get("/audit", params={"session": OTHER}))["entries"]) == 1


def test_of_two_teams_that_race_for_a_name_one_gets_it(postgres):
    url = postgres.new_database()
    with Api(url, api_key="root") as first, Api(url, api_key="root") as second, ThreadPoolExecutor(2) as pool:
        teams = [
            (api, name, ok(make_key(api, name, [name]))["key"]) for api, name in [(first, "a"), (second, "b")]
        ]
        for number in range(10):
            made = [pool.submit(make_key, api, f"k{number}", [name], by=key) for api, name, key in teams]
            assert sorted(each.result().status_code for each in made) == [200, 403]
