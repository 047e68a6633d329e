"""Files for a session that takes one reward for a whole action."""

import pytest

from tests.service.imports.test_history import stored_sums
from tests.support.api import ok, refused
from tests.support.files import imported, send, undo

PER_ACTION = {"per": "action"}
SLOTS = {"kind": "subset", "slots": ["top", "side"]}


def reward_of(api, shown):
    return ok(api.http.get(f"/decisions/{shown['decision']}")).get("reward")


def test_a_row_of_rewards_is_for_the_whole_action(api):
    api.create(rewards=PER_ACTION)
    ann, bob = (api.select(unit=unit, pin=["i0", "i1"]) for unit in ("ann", "bob"))
    refused(send(api, "unit,item,reward\nann,i0,1\n"), 422, "line 2", "whole action", "`item_column`")
    result = imported(api, "unit,converted\nann,yes\nbob,no\n")
    assert (result["imported"], result["reward"], reward_of(api, ann), reward_of(api, bob)) == (2, 1, 1, 0)
    assert api.learned() == {"i0": (2, 0.5), "i1": (2, 0.5)}
    ok(undo(api, 1))
    assert (reward_of(api, ann), api.learned()) == (None, {})


@pytest.mark.parametrize(
    ("actions", "text"),
    [
        (None, "items,device,reward\ni2|i0,tv,1\n"),
        (None, 'date,action,device,reward\n2026-01-02,"[""i0"", ""i2""]",tv,1\n'),
        (None, "Item 1,Item 2,Item 3,device,reward\ni2,i0,,tv,1\n"),
        (SLOTS, "event_id,items,device,reward\ne,i2|i0,tv,1\n"),
        (SLOTS, "side,top,device,reward\ni0,i2,tv,1\n"),
    ],
)
def test_a_row_of_history_teaches_what_a_live_decision_does(sqlite_api, actions, text):
    api = sqlite_api
    api.create(
        rewards=PER_ACTION, features={"device": "categorical"}, **({"actions": actions} if actions else {})
    )
    pins = [{"item": "i0", "slot": "side"}, {"item": "i2", "slot": "top"}] if actions else ["i0", "i2"]
    ok(api.post("/observe", decision=api.select(pin=pins, context={"device": "tv"})["decision"], reward=1))
    live = stored_sums(api)
    assert imported(api, text)["imported"] == 1
    assert stored_sums(api) == [
        (audience, item, 2 * count, 2 * total) for audience, item, count, total in live
    ]
    ok(undo(api, 1))
    assert stored_sums(api) == live


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("item,reward\ni0,1\n", "must list all its items"),
        ("items,reward\ni0|i0,1\n", "'i0' twice"),
        ("items,reward\ni0|i1|i2,1\n", "2 slots"),
        ("items,reward\ni0|hat,1\n", "no item 'hat'"),
        ("items,reward\ni0||i1,1\n", "2 slots"),
        ("top,reward\ni0,1\n", "'side'"),
        ("top,side,reward\n,,1\n", "no items"),
    ],
)
def test_history_that_is_no_action_is_refused(sqlite_api, text, words):
    sqlite_api.create(rewards=PER_ACTION, actions=SLOTS)
    refused(send(sqlite_api, text), 422, words)
