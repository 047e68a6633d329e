import pytest

from tests.support.api import Api, ok, refused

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


def test_every_call_but_the_health_checks_needs_a_key(guarded):
    paths = ok(guarded.http.get("/openapi.json"))["paths"]
    calls = [(method, path) for path, methods in paths.items() for method in methods]
    for wrong in ("", "Bearer", "Bearer wrong", f"Basic {ADMIN}"):
        for method, path in [*calls, ("get", "/openapi.json")]:
            response = guarded.http.request(method, path, headers={"Authorization": wrong})
            assert response.status_code == (200 if path in ("/healthz", "/readyz") else 401), path


def test_roles(guarded):
    client, viewer = (
        bearer(ok(guarded.http.put(f"/keys/{r}", json={"role": r}))["key"]) for r in ("client", "viewer")
    )
    post, get = guarded.http.post, guarded.http.get
    decision = ok(post("/select", json={"session": "s"}, headers=client))["decision"]
    ok(post("/observe", json={"decision": decision, "close": True}, headers=client))
    explained = {"session": "s", "explain": True}
    refused(post("/select", json=explained, headers=client), 403, "explain")
    refused(post("/select/batch", json={"requests": [explained]}, headers=client), 403, "explain")
    for path in ("/sessions", "/sessions/s/items", "/sessions/s/best", f"/decisions/{decision}", "/metrics"):
        refused(get(path, headers=client), 403, "client")
        assert get(path, headers=viewer).status_code == 200
    for headers in (client, viewer):
        for path in ("/keys", "/sessions/s/log", "/sessions/s/export", "/sessions/s/log%0A"):
            refused(get(path, headers=headers), 403)
        refused(guarded.http.delete("/sessions/s", headers=headers), 403)
        refused(post("/sessions/s/items", json={"items": [{"id": "x"}]}, headers=headers), 403)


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
