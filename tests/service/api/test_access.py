import pytest

from combandit.service.api.routes import TABLE
from tests.support.api import Api, documented_calls, ok, refused

ADMIN = "a-key-from-the-settings"


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "localhost.example"},
        {"Host": "["},
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://127.0.0.1:3000"},
        {"Origin": "null"},
    ],
)
def test_loopback_refuses_foreign_pages(sqlite_api, headers):
    refused(sqlite_api.http.get("/sessions", headers=headers), 403, "foreign_host")
    refused(sqlite_api.http.post("/select", headers=headers), 403, "foreign_host")


def test_loopback_admits_itself_and_a_named_proxy(tmp_path):
    with Api(f"sqlite:///{tmp_path}/db", allowed_hosts=("Shop.example",)) as api:
        for host in ("localhost:8000", "[::1]:8000", "127.0.0.1", "shop.example"):
            ok(api.http.get("/sessions", headers={"Host": host, "Origin": f"http://{host}"}))


@pytest.fixture
def guarded(database):
    with Api(database, host="0.0.0.0", api_key=ADMIN) as api:
        api.http.headers.update(bearer(ADMIN))
        api.create()
        yield api


def test_each_call_is_open_to_the_documented_roles_and_no_others(tmp_path):
    documented = {call: row.callers for call, row in documented_calls().items()}
    with Api(f"sqlite:///{tmp_path}/db", api_key=ADMIN) as api:
        keys = {"admin": bearer(ADMIN)}
        for role in ("client", "viewer"):
            keys[role] = bearer(
                ok(api.http.put(f"/keys/{role}", json={"role": role}, headers=keys["admin"]))["key"]
            )
        paths = ok(api.http.get("/openapi.json", headers=keys["admin"]))["paths"]
        assert documented.keys() == {(method.upper(), path) for path in paths for method in paths[path]}
        documented["GET", "/openapi.json"] = {"viewer"}
        for (method, path), callers in documented.items():
            for verb in (method, "HEAD") if method == "GET" else (method,):
                for url in (path, path + "/", path + "%0A"):
                    for role, headers in keys.items():
                        status = api.http.request(verb, url, headers=headers).status_code
                        if role == "admin" or callers & {role, "anyone"}:
                            assert status not in (401, 403), (role, verb, url)
                        else:
                            assert status in ((403, 404, 405) if "%" in url else (403,)), (role, verb, url)
            for wrong in ("", "Bearer", "Bearer wrong", f"Basic {ADMIN}"):
                status = api.http.request(method, path, headers={"Authorization": wrong}).status_code
                assert status == (200 if "anyone" in callers else 401), (method, path)


def test_only_pages_and_health_checks_are_public(guarded):
    del guarded.http.headers["Authorization"]
    public = {route.path for route in TABLE.routes if route.terms.public}
    assert public == {"/", "/docs", "/docs/", "/static/{name}", "/healthz", "/readyz"}
    refused(guarded.http.get("/nothing"), 401)
    refused(guarded.http.post("/healthz"), 401)


def test_a_client_may_select_and_observe_but_not_explain(guarded):
    client = bearer(ok(guarded.http.put("/keys/shop", json={"role": "client"}))["key"])
    post = guarded.http.post
    decision = ok(post("/select", json={"session": "s"}, headers=client))["decision"]
    ok(post("/observe", json={"decision": decision, "close": True}, headers=client))
    explained = {"session": "s", "explain": True}
    refused(post("/select", json=explained, headers=client), 403, "explain")
    refused(post("/select/batch", json={"requests": [explained]}, headers=client), 403, "explain")


def test_keys_are_stored_hashed_and_can_be_revoked(guarded):
    key = ok(guarded.http.put("/keys/shop", json={"role": "admin"}))["key"]
    guarded.restart()
    assert [each.keys() for each in ok(guarded.http.get("/keys", headers=bearer(key)))["keys"]] == [
        {"name", "role", "created_at"}
    ]
    rows = guarded.run(lambda: guarded.service.store.read(lambda db: db.query("SELECT * FROM api_keys")))
    assert len(rows) == 1
    assert key not in str(rows)
    ok(guarded.http.delete("/keys/shop", headers=bearer(ADMIN)), 204)
    refused(guarded.http.get("/sessions", headers=bearer(key)), 401)
