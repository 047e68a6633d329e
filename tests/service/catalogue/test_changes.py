"""A change does what it says, keeps what it leaves out, and never switches a rule off."""

import pytest

from tests.support.api import ok, refused

BAN = {"name": "ban", "where": {"stock": "out of stock"}, "max": 0}
FEED = "id,stock,price,hidden\na,in stock,10,false\nb,in stock,12.5,false\nc,out of stock,8,true\n"


@pytest.fixture
def api(sqlite_api):
    return sqlite_api


def create(api, *rules, feed=FEED, **options):
    session = {"id": "s", "actions": {"kind": "subset", "size": 1, "rules": list(rules)}}
    return api.post("/sessions/csv", session=session, csv=feed, **options)


def by_file(api, feed, **options):
    return api.post("/sessions/s/items/csv", csv=feed, **options)


def by_json(api, *items, **options):
    return api.post("/sessions/s/items", items=list(items), **options)


@pytest.mark.parametrize(
    "value", ["out_of_stock", "OutOfStock", "Out of stock.", "out of stok", "ｏut of stock"]
)
def test_a_respelled_value_is_refused_with_its_rule(api, value):
    before = ok(create(api, BAN), 201)
    for id_ in ("c", "new"):
        refused(by_file(api, f"id,stock\n{id_},{value}\n"), 422, "rule 'ban'", value)
        refused(by_json(api, {"id": id_, "attributes": {"stock": value}}), 422, "rule 'ban'", value)
    assert api.get()["items"] == before["items"]


def test_a_feed_changes_its_words_after_a_rule_for_them_is_added(api):
    ok(create(api, BAN), 201)
    for old, new in (("out of stock", "sold out"), ("out of stock", "out_of_stock")):
        feed = FEED.replace(old, new).replace("in stock", f"not {new}")
        if new == "sold out":
            refused(by_file(api, feed), 422, "rule 'ban'", "'out of stock' is by 'sold out'")
        ok(api.change(actions={"rules": [BAN, {"where": {"stock": new}, "max": 0}]}))
        assert ok(by_file(api, feed))["unusable"] == ["c"]


def test_a_ban_may_wait_for_its_first_item_and_lose_its_last(api):
    assert ok(create(api, BAN, feed=FEED.replace("out of", "in")), 201)["unusable"] == []
    assert ok(by_file(api, FEED))["unusable"] == ["c"]
    assert ok(by_file(api, "id,stock\nc,preorder\n"))["unusable"] == []


@pytest.mark.parametrize(("no", "yes"), [("no", "Yes"), ("f", "t"), ("0", "1"), ("0.0", "1.0"), ("N", "Y")])
def test_a_boolean_attribute_reads_the_usual_spellings(api, no, yes):
    feed = f"id,hidden\na,{no}\nb,{no}\nc,{yes}\n"
    assert ok(create(api, {"where": {"hidden": True}, "max": 0}, feed=feed), 201)["unusable"] == ["c"]
    assert ok(by_file(api, f"id,hidden\nb,{yes}\n"))["unusable"] == ["b", "c"]


def test_an_attribute_keeps_its_type(api):
    ok(create(api, {"name": "ban", "where": {"hidden": True}, "max": 0}), 201)
    refused(by_file(api, "id,hidden\nc,ja\n"), 422, "rule 'ban'", "'ja'")
    refused(by_json(api, {"id": "c", "attributes": {"hidden": 1}}), 422, "rule 'ban'", "boolean")
    refused(by_json(api, {"id": "c", "attributes": {"hidden": "yes"}}, retype=["hidden"]), 422, "rule 'ban'")
    for price in ("€12.50", "n/a"):
        refused(by_file(api, f"id,price\nb,{price}\n"), 422, price, "`retype`")
    ok(by_file(api, "id,price,stock\nb,n/a,0\n", retype=["Price"]))
    assert api.get()["items"][1]["attributes"] == {"stock": "0", "price": "n/a", "hidden": False}


def test_a_respelled_group_or_attribute_name_is_refused(api):
    ok(create(api, {"name": "mix", "per": "stock", "max": 1}), 201)
    refused(by_file(api, "id,stock\nb,In Stock\n"), 422, "rule 'mix'", "'In Stock'", "`exact: true`")
    refused(by_json(api, {"id": "b", "attributes": {"Stock": "gone"}}), 422, "'Stock'", "'stock'")
    ok(api.change(actions={"rules": [{"per": "stock", "max": 1, "exact": True}]}))
    ok(by_file(api, "id,stock\nb,In Stock\n"))


def test_a_new_rule_is_checked_as_at_creation(api):
    ok(create(api), 201)
    for where, words in (({"stock": "Out of Stock"}, "'out of stock'"), ({"stok": "x"}, "'stok'")):
        refused(api.change(actions={"rules": [{"where": where, "max": 0}]}), 422, words)


def test_empty_cells_do_not_escape_a_ban(api):
    ban = {"name": "drafts", "where": {"live": False}, "max": 0}
    feed = "id,Live\nhat-s,true\nhat-l,\ncoat-s,false\ncoat-l,\n"
    problem = refused(create(api, ban, feed=feed), 422, "rule 'drafts'", "`allow_empty`")
    assert [fault["line"] for fault in problem["errors"]] == [3, 5]
    assert ok(create(api, ban, feed=feed, allow_empty=["Live"]), 201)["unusable"] == ["coat-s"]
    refused(by_file(api, "id,published\nscarf,false\n"), 422, "rule 'drafts'")


@pytest.mark.parametrize("near", ["B", "b ", "cafe", "7", "sku_1"])
def test_a_near_miss_of_an_id_makes_no_item(api, near):
    ok(create(api, feed="id\nb\ncafé\n007\nSKU-1\n"), 201)
    refused(by_json(api, {"id": near, "retired": True}), 422, "but there is", "`allow_new_ids`")
    refused(by_file(api, f'id,price\n"{near}",1\n'), 422, "but there is")
    assert ok(by_json(api, {"id": near}, allow_new_ids=True))["added"] == 1


def test_another_unicode_form_of_an_id_is_read_in_a_file_and_named_in_json(api):
    ok(create(api, feed="id\nb\ncafé\n"), 201)
    refused(by_json(api, {"id": "cafe\u0301", "retired": True}), 422, r"'cafe\u0301'", r"'caf\xe9'")
    assert ok(by_file(api, "id,retired\ncafe\u0301,yes\n"))["changed"] == 1


def test_an_unknown_item_cannot_be_retired(api):
    ok(create(api), 201)
    refused(by_json(api, {"id": "z", "retired": True}), 422, "no item 'z' to retire")


def test_a_near_miss_of_a_node_makes_no_node(api):
    items = [{"id": "e", "attributes": {"from": "Ann", "to": 1}}]
    api.create(items=items, actions={"kind": "matching"})
    refused(by_json(api, {"id": "f", "attributes": {"from": "ann", "to": 2}}), 422, "node 'ann'", "'Ann'")
    ok(by_file(api, "id,from,to\nf,Ann,1\n"))


def test_patch_keeps_what_it_leaves_out(api):
    before = api.create(
        actions={
            "kind": "subset",
            "size": 2,
            "slots": ["top", "side"],
            "rules": [{"per": "brand", "max": 1}],
        },
        policy={"name": "b-cts", "prior": "jeffreys"},
        features={"age": "numeric", "plan": "categorical"},
        slot_effects={"top": 2, "side": 1},
        holdout={"share": 0.1, "items": ["i0", "i1"], "horizon": 60},
    )
    change = {
        "actions": {"kind": "subset"},
        "policy": {"name": "b-cts"},
        "features": {"device": "categorical"},
        "slot_effects": {"top": 3},
        "holdout": {"share": 0.2},
    }
    assert ok(api.change(**change)) == before | {name: before[name] | part for name, part in change.items()}
    after = ok(api.change(actions={"slots": [], "size": 3}, slot_effects=None, features={"age": None}))
    assert after["actions"] == before["actions"] | {"slots": None, "size": 3}
    assert list(after["features"]) == ["plan", "device"]
    after = ok(api.change(actions={"kind": "sets", "sets": [["i0", "i1"], ["i0", "i3"]]}))
    assert "i3" in after["unusable"]
    assert "i3" not in ok(api.change(actions={"rules": []}))["unusable"]
    ok(api.change(actions={"size": None}))


def test_a_prior_keeps_what_its_change_leaves_out(api):
    api.create(items=[{"id": "a", "prior": {"mean": 0.5, "strength": 20}}, {"id": "b"}])
    ok(by_file(api, "id,prior_mean\na,0.25\n"))
    assert api.get()["items"][0]["prior"] == {"mean": 0.25, "strength": 20}
    refused(by_file(api, "id,prior_strength\nb,5\n"), 422, "prior_mean")


@pytest.mark.parametrize(("items", "expected"), [(None, "abc"), ([{"id": "a"}, {"id": "b"}], "ab")])
def test_a_models_new_binary_variable_is_an_item_unless_items_were_listed(api, items, expected):
    def model(names):
        text = (
            f"Maximize\n o: a\nSubject To\n one: {' + '.join(names)} <= 1\nBinary\n {' '.join(names)}\nEnd\n"
        )
        return {"kind": "model", "format": "lp", "text": text}

    api.create(items=items, actions=model("ab"))
    assert "".join(item["id"] for item in ok(api.change(actions=model("cab")))["items"]) == expected
