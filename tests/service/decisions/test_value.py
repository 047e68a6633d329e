"""A session's `value`: rates are learned, and multiplied by an attribute as it stands at the choice."""

import csv
import io

import pytest

from combandit.service.domain.policy import PolicySettings
from combandit.service.domain.scenario import Scenario
from combandit.service.simulation.runner import simulate
from tests.support.api import document, ok, refused

RATES = {"cheap": 0.5, "dear": 0.2, "dull": 0.1}
MARGINS = {"cheap": 2, "dear": 20, "dull": 5}


def create(api, margins=MARGINS, size=1, **fields):
    """Priors of great strength stand in for a long history."""
    items = [
        {"id": name, "attributes": {"margin": margin}, "prior": {"mean": RATES[name], "strength": 1e6}}
        for name, margin in margins.items()
    ]
    return api.create(**{"items": items, "size": size, "value": "margin", "seed": 1} | fields)


def change_item(api, name, **fields):
    return api.post("/sessions/s/items", items=[{"id": name, **fields}])


@pytest.mark.parametrize("policy", ["auto", "cucb", "escb", "b-cts", "g-cts", "bg-cts"])
def test_a_changed_value_acts_on_the_next_select(sqlite_api, policy):
    api = sqlite_api
    create(api, policy={"name": policy})
    chosen = api.select(explain=True)
    assert chosen["items"] == ["dear"]
    assert chosen["weights"] == pytest.approx({"cheap": 1, "dear": 4, "dull": 0.5}, rel=0.1)
    ok(change_item(api, "dear", attributes={"margin": 2}))
    assert api.select()["items"] == ["cheap"]
    assert api.select(only=["dear", "dull"])["items"] == ["dull"]
    batch = ok(api.post("/select/batch", requests=[{"session": "s"}] * 5))["results"]
    assert [each["items"] for each in batch] == [["cheap"]] * 5


def test_reports_are_in_units_of_value(sqlite_api):
    api = sqlite_api
    create(api, size=2)
    best = api.get("/best")
    assert (best["items"], best["value"]) == (["dear", "cheap"], pytest.approx(5))
    assert 4.9 < best["interval"][0] < 5 < best["interval"][1] < 5.1
    other = ok(api.post("/sessions/s/what-if", exclude=["dear"]))
    assert other["difference"] == pytest.approx(-3.5)
    assert -3.6 < other["difference_interval"][0] < -3.5 < other["difference_interval"][1] < -3.4
    items = api.items(order="worth")
    assert list(items) == ["dear", "cheap", "dull"]
    assert [items["dear"][field] for field in ("estimate", "value", "worth")] == pytest.approx([0.2, 20, 4])
    ok(api.change(value=None))
    assert api.get("/best")["value"] == pytest.approx(0.7)


def test_a_retired_item_has_an_estimate_but_no_worth(sqlite_api):
    create(sqlite_api)
    ok(change_item(sqlite_api, "dear", retired=True))
    items = sqlite_api.items(order="worth", direction="ascending")
    assert list(items) == ["dull", "cheap", "dear"]
    assert (items["dear"]["worth"], items["dear"]["worth_interval"]) == (None, None)
    assert items["dear"]["estimate"] == pytest.approx(0.2)


def test_a_files_column_is_the_value_in_any_letter_case(sqlite_api):
    session = {"id": "s", "actions": {"kind": "subset", "size": 1}, "value": "margin"}
    ok(sqlite_api.post("/sessions/csv", session=session, csv="SKU,Margin\ncheap,2\ndear,20\n"), 201)
    assert sqlite_api.items()["dear"]["value"] == 20


def test_lift_and_the_log_use_the_value_at_each_choice(api):
    create(api, holdout={"share": 0.5, "items": ["cheap"]})
    chosen = [api.select(unit=f"u{n}") for n in range(12)]
    ok(change_item(api, "dear", attributes={"margin": 300}))
    for each in chosen:
        api.observe(each, {each["items"][0]: 1})
    api.restart()
    for lift in (api.get("/lift"), api.get("/lift", since="2027-01-15T08:00:00.00002Z")):
        assert (lift["policy"]["mean"], lift["holdout"]["mean"], lift["lift"]) == (20, 2, 18)
    assert {point["reward"] / point["decisions"] for point in api.get("/timeline")["points"]} <= {2, 20}
    assert api.items()["dear"]["mean"] == 1
    rows = csv.DictReader(io.StringIO(api.http.get("/sessions/s/log?format=csv").text))
    assert {(row["item"], row["value"]) for row in rows} == {("dear", "20"), ("cheap", "2")}
    ok(api.change(value=None))
    assert api.get("/lift")["policy"]["visits"] == 0


def test_a_loss_is_avoided_and_explored_towards_fewer_sales(sqlite_api):
    api = sqlite_api
    create(api, {"cheap": -2, "dear": -20, "dull": -5})
    assert api.select()["items"] == ["dull"]
    best = api.get("/best")
    assert -0.51 < best["interval"][0] < best["value"] < best["interval"][1] < -0.49
    items = [{"id": name, "attributes": {"margin": -1}} for name in "ab"]
    ok(api.post("/sessions", **document(size=1, id="new", items=items, value="margin", seed=1)), 201)
    for _ in range(30):
        api.observe(chosen := api.select("new"), {chosen["items"][0]: int(chosen["items"] == ["a"])})
    assert api.items("new")["b"]["selected"] > 24


@pytest.mark.parametrize("attributes", [{}, {"margin": "12"}, {"margin": True}, {"margin": ["1"]}])
def test_an_item_without_a_number_is_refused(sqlite_api, attributes):
    items = [{"id": "a", "attributes": {"margin": 1}}, {"id": "b", "attributes": attributes}]
    sent = document(size=1, items=items, value="margin")
    refused(sqlite_api.post("/sessions", **sent), 422, "`value`", "'margin'", "'b'")


@pytest.mark.parametrize("count", [4, 200])
def test_no_change_leaves_an_item_in_play_without_a_value(sqlite_api, count):
    api = sqlite_api
    api.create(count=count, value="price")
    refused(api.change(value="brand"), 422, "'brand'", "'i0'", f"{count - 1} more")
    refused(change_item(api, "i1", attributes={"price": None}), 422, "'price'", "'i1'")
    refused(change_item(api, "new", attributes={"brand": "b0"}), 422, "'price'", "'new'")
    ok(change_item(api, "i1", attributes={"price": None}, retired=True))
    assert "i1" not in api.select()["items"] + api.get("/best")["items"]
    refused(change_item(api, "i1", retired=False), 422, "'price'", "'i1'")
    ok(change_item(api, "new", attributes={"brand": "b0", "price": 1e9}))
    assert "new" in api.select()["items"]


def test_one_reward_for_an_action_has_no_value(sqlite_api):
    sent = document(value="price", rewards={"per": "action"})
    refused(sqlite_api.post("/sessions", **sent), 422, "`value`", "`rewards.per`")


@pytest.mark.parametrize("actions", [{"size": 1}, {"slots": ["only"]}])
def test_the_simulator_counts_regret_in_value(actions):
    items = [{"id": name, "attributes": {"margin": margin}} for name, margin in MARGINS.items()]
    scenario = Scenario.model_validate(
        {
            "items": items,
            "actions": {"kind": "subset", **actions},
            "value": "margin",
            "means": RATES,
            "rounds": 400,
        }
    )
    results = simulate(
        scenario, {name: PolicySettings(name=name) for name in ("auto", "random")}, 3, workers=1
    )
    regret = {name: result.curves[:, -1].mean() for name, result in results.items()}
    assert regret["random"] == pytest.approx(400 * (4 - (1 + 4 + 0.5) / 3), rel=0.1)
    assert regret["auto"] < regret["random"] / 4
