"""What every way of installing has to be able to do."""

import re

from tests.support.api import Calls, ok

RULES = [{"per": "brand", "max": 1}, {"sum": "price", "max": 8}]


def do_main_job(http):
    api = Calls(http)
    api.create(actions={"kind": "subset", "size": 2, "rules": RULES})
    chosen = api.select()
    assert api.observe(chosen, dict.fromkeys(chosen["items"], 1)) == {"status": "accepted", "closed": True}
    assert api.learned() == dict.fromkeys(chosen["items"], (1, 1))

    session = api.get()
    weights = {item["id"]: item["attributes"]["price"] for item in session["items"]}
    items = [{"id": item["id"], "attributes": item["attributes"]} for item in session["items"]]
    for solver in ("auto", "ortools-mip", "pulp", "enumerate"):
        solved = api.post("/solve", items=items, actions=session["actions"], weights=weights, solver=solver)
        assert ok(solved)["value"] == 8

    assert "/select" in ok(http.get("/openapi.json"))["paths"]
    assert "combandit_sessions 1" in http.get("/metrics").text
    for page in ("/", "/docs"):
        files = re.findall(r'"(static/[^"]+)"', http.get(page).text)
        assert len(files) >= 4
        for name in files:
            assert http.get(f"/{name}").status_code == 200, name
