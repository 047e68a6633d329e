"""A quota that can never hold is refused when it is made."""

import pytest

from tests.support.api import document, ok, refused
from tests.support.quotas import change_item, standing

B0, B1 = {"where": {"brand": "b0"}}, {"where": {"brand": "b1"}}
ACTIONS = {"kind": "subset", "size": 4, "rules": [B0 | {"min": 1, "max": 1}, {"items": ["i11"], "max": 0}]}
REFUSED = [
    ({}, "needs `max`"),
    ({"min": 5, "max": 4}, "`min` above"),
    ({"min_share": 0.5, "max_share": 0.4}, "`min_share` above"),
    ({"max": 0, "min_share": 0.1}, "allows nothing"),
    ({"max": 0.15}, "`max_share`"),
    ({"max": 5, "until": "2020-01-01T00:00:00Z"}, "has passed"),
    ({"max": 5, "items": ["nothing"]}, "'nothing'"),
    ({"max": 5, "where": {"brand": "B0"}}, "b0"),
    ({"max": 5, "where": {"colour": "red"}}, "'colour'"),
    ({"max": 5, "per": "colour"}, "'colour'"),
    ({"max": "stock", "per": "id"}, "'stock'"),
    ({"max": "brand", "per": "id"}, "no number"),
    ({"max": "price"}, 'per: "id"'),
    ({"max": "price", "per": "id", "min": 2}, "for 'i0', has a `min` above"),
    ({"max": 3}, "even one action"),
    (B0 | {"max": 0}, "even one action"),
    (B0 | {"max": 0, "counts": "rewards"}, "even one action"),
    ({"per": "id", "max": 0}, "even one action"),
    ({"per": "brand", "max": 1}, "even one action"),
    ({"max": "500", "items": ["i1"]}, "without quotes"),
    ({"min": 1, "where": {"brand": "another maker"}}, "none of the items"),
    ({"min": 1, "items": ["i11"]}, "no action holds"),
    (B0 | {"min_share": 0.3}, "can never hold"),
    (B0 | {"max_share": 0.2}, "can never hold"),
    ({"items": ["i1"], "min_share": 0.26}, "can never hold"),
    ({"per": "brand", "min_share": 0.34}, "3 values of 'brand'"),
    ({"per": "id", "max_share": 0.08}, "12 values of 'id'"),
]


def test_each_is_refused_with_its_name_and_nothing_changes(sqlite_api):
    api = sqlite_api
    api.create(count=12, actions=ACTIONS)
    for quota, words in REFUSED:
        quotas = [{"name": "q", **quota}]
        refused(api.change(quotas=quotas), 422, "quota 'q'", words)
        refused(
            api.post("/sessions", **document(12, id="t", actions=ACTIONS, quotas=quotas)),
            422,
            "quota 'q'",
            words,
        )
    refused(api.change(quotas=[{"name": "q", "max": 9}] * 2), 422, "named 'q'")
    together = [
        B1 | {"name": "one", "min_share": 0.5},
        {"name": "two", "where": {"brand": "b2"}, "min_share": 0.3},
    ]
    refused(api.change(quotas=together), 422, "'one'", "'two'", "together")
    refused(api.change(actions={"rules": [B0 | {"min": 0.15}]}), 422, "`quotas`")
    assert len(api.get("/revisions")["revisions"]) == 1


def test_shares_that_no_mix_of_actions_keeps_are_refused_by_name(sqlite_api):
    api = sqlite_api
    api.create(count=12, actions={"kind": "subset", "size": 2})
    idle = {"name": "idle", "items": ["i2"], "max_share": 0.45}
    halves = [{"name": name, "items": [name], "min_share": 0.15} for name in ("i1", "i4")]
    for goals, cap, just_enough in [
        ([B1 | {"name": "sponsor", "min_share": 0.4}], {"per": "brand"}, 0.4),
        ([B1 | {"name": "sponsor", "min_share": 0.4}], {"per": "id"}, 0.1),
        (halves, B1, 0.3),
    ]:
        for limit in ({"max_share": just_enough - 0.001}, B1 | {"max": 0}):
            answer = api.change(quotas=[*goals, idle, cap | limit | {"name": "cap"}])
            refused(answer, 422, "'cap'", "together", *(repr(goal["name"]) for goal in goals))
            assert "idle" not in answer.text
        ok(api.change(quotas=[*goals, idle, cap | {"name": "cap", "max_share": just_enough}]))


def test_a_min_that_another_quotas_max_leaves_no_room_for_is_refused(sqlite_api):
    api = sqlite_api
    api.create(count=12)
    goal, cap = B1 | {"name": "goal", "min": 41}, {"name": "cap", "per": "id", "max": 10}
    refused(api.change(quotas=[goal, cap]), 422, "quota 'goal'", "the 40 that quota 'cap' allows")
    for number, looser in enumerate([{"period": 60}, {"per_unit": True}, {"items": ["i1"]}, {"max": 11}]):
        ok(api.change(quotas=[goal | {"name": f"goal {number}"}, cap | looser]))


@pytest.mark.parametrize("quota", [B0 | {"min_share": 0.25, "max_share": 0.25}, B1 | {"max": 0}, {"max": 4}])
def test_what_can_just_hold_is_taken(sqlite_api, quota):
    sqlite_api.create(count=12, actions=ACTIONS, quotas=[quota])
    assert len(sqlite_api.select()["items"]) == 4


def test_an_empty_cell_in_a_file_does_not_let_an_item_escape(sqlite_api):
    sqlite_api.create(quotas=[B0 | {"name": "q", "max": 900}])
    file = "id,brand,price\ncoat,b0,3\ncoat-xl,,4\n"
    refused(sqlite_api.post("/sessions/s/items/csv", csv=file), 422, "'coat-xl'", "quota 'q'")


def test_no_change_of_items_lets_one_escape_a_max(sqlite_api):
    api = sqlite_api
    api.create(
        count=40, quotas=[{"name": "q", "per": "id", "max": "price"}, B0 | {"sum": "price", "max": 900}]
    )
    refused(change_item(api, "new", attributes={"brand": "b1"}), 422, "quota 'q'", "'new'")
    refused(change_item(api, "i1", attributes={"brand": "B0"}), 422, "quota 2", "B0")
    refused(change_item(api, "i0", attributes={"price": -1}), 422, "quota 2", "negative")
    ok(change_item(api, "i1", attributes={"price": -1}))
    assert standing(api)["exhausted_count"] == 1
    ok(api.change(quotas=[{"name": "q", "per": "id", "max": "price", "missing": "skip"}]))
    ok(change_item(api, "new", attributes={"brand": "b1"}))
    assert standing(api)["group_count"] == 40
