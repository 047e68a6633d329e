"""Lists, conditions, missing attributes and neighbours, as a shop sends them."""

import pytest

from tests.support.api import ok, refused

ITEMS = [
    {"id": "lamp", "attributes": {"tags": ["new", "home"], "price": 30, "room": "study"}},
    {"id": "desk", "attributes": {"tags": ["home"], "price": 90, "room": "study"}},
    {"id": "wine", "attributes": {"tags": ["adult", "new"], "price": 9, "room": "cellar"}},
    {"id": "card", "attributes": {"tags": []}},
]
SLOTS = ["left", "middle", "right"]


@pytest.fixture
def api(sqlite_api):
    return sqlite_api


def create(api, *rules, items=ITEMS, **actions):
    return api.post("/sessions", id="s", items=items, actions={"kind": "subset", "rules": rules, **actions})


def create_from(api, text, *rules, **options):
    session = {"id": "s", "actions": {"kind": "subset", "size": 1, "rules": rules}}
    return api.post("/sessions/csv", session=session, csv=text, **options)


def set_attributes(api, id_, **attributes):
    return api.post("/sessions/s/items", items=[{"id": id_, "attributes": attributes}])


@pytest.mark.parametrize(
    ("rule", "banned"),
    [
        ({"where": {"tags": "new"}}, ["lamp", "wine"]),
        ({"where": {"tags": {"in": ["adult", "unheard of"]}}}, ["wine"]),
        ({"where": {"tags": {"in": ["new"], "not": "home"}}}, ["wine"]),
        ({"where": {"price": {"gt": 9, "lte": 30}}}, ["lamp"]),
        ({"where": {"room": {"not": "study"}}}, ["wine", "card"]),
        ({"where": {"room": {"not": "study"}}, "missing": "skip"}, ["wine"]),
        ({"where": {"id": {"not": ["lamp", "card"]}}}, ["desk", "wine"]),
        ({"per": "tags"}, ["lamp", "desk", "wine"]),
        ({"per": "id", "sum": "price", "max": 30, "missing": "skip"}, ["desk"]),
    ],
)
def test_a_ban_holds_exactly_its_items_and_is_stored_as_sent(api, rule, banned):
    ok(create(api, {"max": 0} | rule), 201)
    api.restart()
    session = api.get()
    assert session["unusable"] == banned
    assert rule.items() <= session["actions"]["rules"][0].items()
    assert [item["attributes"] for item in session["items"]] == [item["attributes"] for item in ITEMS]


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ({"where": {"tags": {"in": ["Adult"]}}}, "item 'wine' has 'adult'"),
        ({"where": {"tags": {"not": {"in": ["adullt"]}}}}, "item 'wine' has 'adult'"),
        ({"where": {"price": {"in": ["30"]}}}, "item 'lamp' has 30"),
        ({"where": {"room": {"gt": 1}}}, "compares 'room' with a number"),
        ({"where": {"price": {"gt": 30, "lte": 30}}}, "no number meets"),
        ({"sum": "prise", "missing": "skip"}, "none has the attribute 'prise'"),
        ({"sum": "tags"}, "not a number for item 'lamp'"),
        ({"per": "room"}, 'missing: "skip"'),
        ({"per": "id", "max": 3}, "at most 1 in an action"),
        ({"apart": "tags"}, "takes no `max`"),
        ({"apart": "tags", "max": None}, "needs `slots`"),
        ({"where": {"price": {"gt": 100}}, "min": 1}, "cannot be met"),
    ],
)
def test_a_faulty_rule_is_refused_by_name(api, rule, words):
    refused(create(api, {"name": "mine", "max": 1} | rule), 422, "'mine'", words)


@pytest.mark.parametrize(
    ("wanted", "words"),
    [
        (["new"], 'write {"in": [...]}'),
        ({}, "a condition needs"),
        ({"gt": 1, "lt": None}, "no null"),
        ({"over": 1}, "where.price.over: unknown field"),
        ({"gt": "5"}, "where.price.gt"),
        ({"in": 5}, "where.price.in"),
    ],
)
def test_a_malformed_condition_says_where(api, wanted, words):
    refused(create(api, {"where": {"price": wanted}, "max": 0}), 422, words)


def test_a_change_of_items_cannot_switch_a_rule_off(api):
    rules = {"where": {"tags": "adult"}, "max": 0}, {"where": {"price": {"gt": 50}}, "max": 0}
    ok(create(api, *rules, {"apart": "room", "missing": "skip"}, slots=SLOTS[:2]), 201)
    refused(set_attributes(api, "card", tags=["Adult"]), 422, "rule 1", "'Adult'")
    refused(set_attributes(api, "card", tags=["adult|new"]), 422, "rule 1", "`list_columns`")
    refused(set_attributes(api, "card", tags="adult, new"), 422, "holds list values")
    refused(set_attributes(api, "card", tags=[7]), 422, "tags[0]")
    refused(set_attributes(api, "card", price="99"), 422, "rule 2")
    refused(set_attributes(api, "card", room="Study"), 422, "rule 3")
    renamed = [
        {"id": "wine", "attributes": {"tags": ["18+"]}},
        {"id": "desk", "attributes": {"tags": ["flat"]}},
    ]
    refused(api.post("/sessions/s/items", items=renamed), 422, "'adult' is by '18+'")
    assert ok(set_attributes(api, "wine", tags=["new"]))["unusable"] == ["desk"]


def test_neighbours_are_kept_apart_in_selects_baselines_and_solves(api):
    rule = {"name": "variety", "apart": "tags"}
    refused(create(api, rule, items=ITEMS[:3], slots=SLOTS), 422, "'variety'", "any order")
    ok(create(api, rule, slots=SLOTS), 201)
    for _ in range(10):
        assert api.select(only=["lamp", "desk", "card"])["items"][1] == "card"
    assert api.select(only=["lamp", "desk"])["short"]
    pins = [{"item": "lamp", "slot": "left"}, {"item": "desk", "slot": "middle"}]
    refused(api.post("/select", session="s", pin=pins), 409, "'variety'")
    refused(api.change(holdout={"share": 0.5, "items": ["lamp", "desk", "card"]}), 422, "holdout.items")
    weights = {"lamp": 5, "desk": 4, "wine": 3, "card": 1}
    solved = ok(api.post("/solve", items=ITEMS, actions=api.get()["actions"], weights=weights))
    assert (solved["items"], solved["value"]) == (["lamp", "card", "desk"], 10)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("id,tags\nwine,adult | new|\nlamp,new\ncard,[]\n", {"list_columns": {"Tags": "|"}}),
        ('id,tags\nwine,"adult, new"\nlamp,new\ncard,","\n', {"list_columns": {"tags": ","}}),
        ('id,tags\nwine,"[""adult"", ""new""]"\nlamp,"[""new""]"\ncard,[]\n', {}),
        ("id,tags\nwine,\"['adult', 'new']\"\nlamp,['n\\x65w']\ncard,[]\n", {}),
        ("id,tags\nwine,['adult' 'new']\nlamp,['new']\ncard,[]\n", {"list_columns": {"tags": "|"}}),
    ],
)
def test_a_file_carries_lists(api, text, options):
    session = ok(create_from(api, text, {"where": {"tags": "adult"}, "max": 0}, **options), 201)
    assert [item["attributes"]["tags"] for item in session["items"]] == [["adult", "new"], ["new"], []]
    assert session["unusable"] == ["wine"]
    refused(api.post("/sessions/s/items/csv", csv="id,tags\nlamp,adult;new\n"), 422, "`list_columns`")


@pytest.mark.parametrize(
    "cell", ["[draft] 'a'", "['a' + 'b']", "['\\N{x}']", "['\\ud800']", "['a', 1]", "['a"]
)
def test_other_text_in_brackets_stays_text(sqlite_api, cell):
    session = ok(create_from(sqlite_api, f'id,note\nlamp,"{cell}"\n'), 201)
    assert session["items"][0]["attributes"] == {"note": cell}


def test_a_separator_is_never_guessed(api):
    text = "id,tags\nwine,adult|new\ngin,adult\nlamp,new\n"
    refused(create_from(api, text, {"where": {"tags": "adult"}, "max": 0}), 422, "`list_columns`")
    refused(create_from(api, text, {"per": "tags", "max": 1}), 422, "`list_columns`")
    assert ok(create_from(api, text), 201)["items"][0]["attributes"] == {"tags": "adult|new"}


def test_a_later_rule_treats_missing_attributes_as_an_earlier_one_does(api):
    text, ban = "id,live\nhat,true\ncoat-s,false\ncoat-l,\n", {"where": {"live": False}, "max": 0}
    refused(create_from(api, text, ban), 422, "'coat-l'", "rule 1")
    ok(create_from(api, text), 201)
    api.restart()
    refused(api.change(actions={"rules": [ban]}), 422, "'coat-l'", "rule 1", 'missing: "skip"')
    assert ok(api.change(actions={"rules": [ban | {"missing": "skip"}]}))["unusable"] == ["coat-s"]

    ok(api.http.delete("/sessions/s"), 204)
    ok(create_from(api, text, allow_empty=["live"]), 201)
    assert ok(api.change(actions={"rules": [ban]}))["unusable"] == ["coat-s"]
