"""Steps that the tests of quotas share."""

from collections import Counter
from datetime import UTC, datetime

from tests.support.api import ok


def ranked(count=6, size=2, best=0.9, **fields):
    """A session that, without quotas, always prefers the earlier items. Brands b0, b1 and b2 alternate."""
    items = [
        {
            "id": f"i{n}",
            "attributes": {"brand": f"b{n % 3}", "price": n + 1, "stock": 2},
            "prior": {"mean": best * (1 - n / count), "strength": 1e6},
        }
        for n in range(count)
    ]
    return {"items": items, "size": size, "seed": 1, "mode": "frozen"} | fields


def batch(api, count, **fields):
    requests = fields.pop("requests", None) or [{"session": "s", **fields}] * count
    return ok(api.post("/select/batch", requests=requests))["results"]


def shown(selections):
    return Counter(item for each in selections for item in each.get("items", ()))


def standing(api, name=None, session="s"):
    listed = api.get("/quotas", session)["quotas"]
    return next(each for each in listed if name in (None, each["name"]))


def after(api, seconds):
    return datetime.fromtimestamp(api.clock.now + seconds, UTC).isoformat()


def void(api, selection):
    return ok(api.post(f"/decisions/{selection['decision']}/void"))


def change_item(api, name, **fields):
    return api.post("/sessions/s/items", items=[{"id": name, **fields}])
