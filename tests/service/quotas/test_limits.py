"""A `max` is never exceeded, and counts exactly what it should."""

import random
from collections import Counter

import pytest

from combandit.service.quotas.allowance import Allowance
from tests.support.api import Api, ok, refused
from tests.support.files import imported, table, undo
from tests.support.quotas import batch, change_item, ranked, shown, standing, void
from tests.support.store import rows

COUPON = {"name": "coupon", "items": ["i0"], "max": 3}
FATIGUE = {"name": "fatigue", "per": "id", "per_unit": True, "max": 2, "period": 3_600}
STOCK = {"name": "stock", "per": "id", "counts": "rewards", "max": "stock"}


def visit(api, unit):
    """The decision is closed, so that the unit's next visit is a new one."""
    selection = api.select(unit=unit)
    api.observe(selection, {}, close=True)
    return selection["items"]


def test_a_max_holds_through_batches_retries_reuse_voids_and_a_restart(api):
    api.create(**ranked(quotas=[COUPON]))
    first = api.select(unit="u")
    assert api.select(unit="u")["reused"]
    retried = [ok(api.post("/select", key="k", session="s")) for _ in range(2)]
    assert retried[0] == retried[1]
    assert standing(api)["used"] == 2
    assert [each["items"] for each in batch(api, 3)] == [["i0", "i1"], ["i1", "i2"], ["i1", "i2"]]
    assert api.select(unit="u")["decision"] == first["decision"]
    api.restart()
    assert standing(api) | {"used": 3, "max": 3, "state": "exhausted", "price": 0} == standing(api)
    void(api, first)
    void(api, first)
    assert shown(batch(api, 5))["i0"] == 1


@pytest.mark.parametrize("only", [None, ["i0", "i1", "i3", "i4", "i6", "i7"]])
def test_the_last_of_a_group_goes_to_its_best_items(sqlite_api, only):
    api = sqlite_api
    api.create(
        **ranked(
            9,
            4,
            quotas=[{"where": {"brand": "b0"}, "max": 3}, {"sum": "price", "items": ["i1", "i4"], "max": 12}],
        )
    )
    chosen = [set(api.select(only=only)["items"]) for _ in range(3)]
    if only is None:
        assert chosen == [{"i0", "i1", "i2", "i3"}, {"i0", "i1", "i2", "i4"}, {"i1", "i2", "i5", "i7"}]
    else:
        assert chosen == [{"i0", "i1", "i3", "i4"}, {"i0", "i1", "i7"}, {"i1", "i7"}]


def test_fractions_fill_a_max_and_do_not_pass_it(sqlite_api):
    items = [{"id": "a", "attributes": {"cost": 0.1}}, {"id": "b", "attributes": {"cost": 0.2 + 1e-11}}]
    sqlite_api.create(items=items, size=1, quotas=[{"sum": "cost", "items": ["a"], "max": 0.3}])
    assert shown(batch(sqlite_api, 5, only=["a"])) == {"a": 3}
    sqlite_api.create(
        id="t", items=[*items, {"id": "c", "attributes": {"cost": 0}}], quotas=[{"sum": "cost", "max": 0.3}]
    )
    assert set(sqlite_api.select("t", only=["a", "b"], pin=["a"])["items"]) == {"a"}


def test_what_is_left_makes_a_short_action_and_then_none(sqlite_api):
    api = sqlite_api
    api.create(**ranked(3, quotas=[{"name": "once", "per": "id", "max": 1}, COUPON]))
    assert api.select()["items"] == ["i0", "i1"]
    assert refused(api.post("/select", session="s", pin=["i1"]), 409, "no_action", "'i1'", "'once'")[
        "conflict"
    ] == ["once"]
    last = api.select()
    assert (last["items"], last["short"]) == (["i2"], True)
    refused(api.post("/select", session="s"), 409, "no_action", "'once'")


def test_a_unit_keeps_its_decision_when_nothing_is_left_for_a_new_one(sqlite_api, monkeypatch):
    monkeypatch.setattr("combandit.service.decisions.selecting._should_look_first", lambda _: False)
    sqlite_api.create(count=2, quotas=[{"per": "id", "max": 1}])
    assert sqlite_api.select(unit="u")["decision"] == sqlite_api.select(unit="u")["decision"]


def test_a_unit_near_its_cap_keeps_its_short_action_through_a_change(sqlite_api):
    api = sqlite_api
    api.create(**ranked(3, quotas=[FATIGUE | {"max": 1}]))
    visit(api, "u")
    short = api.select(unit="u")
    ok(change_item(api, "i0", attributes={"price": 2}))
    assert api.select(unit="u") == short | {"reused": True}


def test_a_sticky_unit_gets_a_full_action_once_there_is_room(sqlite_api):
    api = sqlite_api
    api.create(**ranked(2, sticky=3_600, quotas=[COUPON | {"max": 1, "period": 60}]))
    api.select()
    short = api.select(unit="u")
    assert api.select(unit="u") == short | {"short": True, "reused": True}
    api.clock.now += 61
    assert api.select(unit="u")["items"] == ["i0", "i1"]


def test_a_rule_that_needs_a_used_up_item_names_both(sqlite_api):
    actions = {"kind": "subset", "size": 2, "rules": [{"name": "lead", "items": ["i0"], "min": 1}]}
    sqlite_api.create(**ranked(actions=actions, quotas=[COUPON]))
    assert batch(sqlite_api, 4)[-1]["conflict"] == ["lead", "coupon"]


def test_a_period_starts_the_count_again_and_an_old_void_adds_nothing(api):
    api.create(**ranked(quotas=[COUPON | {"period": 100.1}]))
    for _ in range(3):
        old = batch(api, 5)
        assert shown(old)["i0"] == 3
        api.clock.now += 100.1
        assert standing(api)["used"] == 0
    api.select()
    void(api, old[0])
    assert shown(batch(api, 5))["i0"] == 2


def test_a_frequency_cap_is_each_units_own(api):
    api.create(**ranked(quotas=[FATIGUE]))
    assert [visit(api, "u") for _ in range(3)] == [["i0", "i1"], ["i0", "i1"], ["i2", "i3"]]
    assert visit(api, "v") == api.select()["items"] == ["i0", "i1"]
    void(api, api.select(unit="v"))
    assert [visit(api, "v") for _ in range(2)] == [["i0", "i1"], ["i2", "i3"]]
    api.clock.now += 3_600
    assert visit(api, "u") == ["i0", "i1"]
    api.run(api.service.upkeep.purge_old)
    assert len(rows(api, "SELECT id FROM quota_units")) == 1
    ok(api.post("/erasures", units=["u"]))
    assert rows(api, "SELECT id FROM quota_units") == []


def test_a_cap_holds_for_a_unit_that_a_new_process_has_never_seen(sqlite_api):
    sqlite_api.create(**ranked(seed=None, quotas=[FATIGUE | {"max": 1}]))
    assert visit(sqlite_api, "u") == ["i0", "i1"]
    sqlite_api.restart()
    assert visit(sqlite_api, "u") == ["i2", "i3"]


def test_a_large_catalogue_finds_what_has_run_out_without_looking_at_every_item(sqlite_api, monkeypatch):
    api, scans = sqlite_api, []
    monkeypatch.setattr("combandit.service.decisions.shortlists.FEWEST_ITEMS", 0)
    monkeypatch.setattr(
        Allowance, "completed", lambda *given, real=Allowance.completed: scans.append(1) or real(*given)
    )
    quotas = [FATIGUE | {"max": 1}, STOCK | {"max": 1}, {"where": {"brand": "b2"}, "max": 1}]
    api.create(**ranked(12, 3, actions={"kind": "subset", "slots": list("abc")}, quotas=quotas))
    assert visit(api, "u") == ["i0", "i1", "i2"]
    assert visit(api, "u") == ["i3", "i4", "i6"]
    api.observe(sold := api.select(), {"i1": 1})
    assert shown(batch(api, 10)) == {"i0": 10, "i3": 10, "i4": 10}
    refused(api.post("/select", session="s", unit="u", pin=["i3"]), 409, "'fatigue'")
    api.observe(sold, {"i1": 0}, replace=True)
    assert api.select()["items"] == ["i0", "i1", "i3"]
    assert len(scans) == 2


def test_one_unit_many_times_in_a_batch(sqlite_api):
    api = sqlite_api
    api.create(**ranked(120, features={"page": "numeric"}, quotas=[FATIGUE | {"max": 1}, {"max": 120}]))
    requests = [{"session": "s", "unit": "u", "context": {"page": n // 2}} for n in range(120)]
    answers = batch(api, 0, requests=requests)
    assert [each["reused"] for each in answers] == [False, True] * 60
    assert shown(answers[::2]) == {f"i{n}": 1 for n in range(120)}


def test_stock_leaves_with_its_rewards_and_returns_with_a_delivery(api):
    api.create(**ranked(quotas=[STOCK]))
    sticky, *others = [api.select(unit=unit) for unit in "uvw"]
    api.observe(others[0], {"i0": 1, "i1": 0})
    api.observe(others[0], {"i0": 1})
    assert api.select(unit="u")["decision"] == sticky["decision"]
    api.observe(others[1], {"i0": 1})
    assert api.select()["items"] == api.select(unit="u")["items"] == ["i1", "i2"]
    assert (
        standing(api)["groups"][0] | {"value": "i0", "used": 2, "state": "exhausted"}
        == standing(api)["groups"][0]
    )
    api.observe(others[1], {"i0": 0}, replace=True)
    assert "i0" in api.select()["items"]
    result = imported(api, table("decision,item,reward", (sticky["decision"], "i0", 1)))
    assert "i0" not in api.select()["items"]
    ok(change_item(api, "i0", attributes={"stock": 3}))
    assert "i0" in api.select()["items"]
    ok(undo(api, result["id"]))
    assert standing(api)["used"] == 1


def test_a_change_keeps_the_count_unless_it_counts_something_else(sqlite_api):
    api = sqlite_api
    api.create(**ranked(quotas=[COUPON]))
    batch(api, 5)
    ok(api.change(quotas=[{"max": 1e6}, COUPON | {"max": 5, "items": ["i0", "i5"]}]))
    assert shown(batch(api, 5))["i0"] == 2
    ok(api.change(quotas=[]))
    assert shown(batch(api, 5))["i0"] == 5
    assert api.get("/quotas") == {"quotas": []}
    ok(api.post("/sessions/s/revisions/2/restore"))
    assert (standing(api, "coupon")["used"], standing(api, "quota 1")["used"]) == (5, 10)
    ok(api.change(quotas=[COUPON | {"name": "second coupon"}]))
    ok(api.change(mode="learn"))
    assert standing(api)["used"] == 0


CAP = {"items": ["i0", "i1"], "where": {"id": {"in": ["i0", "i1"]}}, "max": 4}
GOAL = CAP | {"max": None, "min": 2}


@pytest.mark.parametrize(
    ("after", "used"),
    [
        ([GOAL, CAP], [0, 4]),
        ([GOAL, CAP | {"max": 6}], [0, 4]),
        ([CAP | {"max": 9}, CAP], [0, 4]),
        ([GOAL], [4]),
        ([CAP | {"items": ["i1", "i0"]}], [4]),
        ([CAP | {"where": {"id": {"in": ["i1", "i0"]}}, "max": 5}], [4]),
        ([CAP | {"items": ["i0"]}, CAP], [0, 4]),
    ],
)
def test_a_quota_without_a_name_keeps_its_count_in_any_order(sqlite_api, after, used):
    api = sqlite_api
    api.create(**ranked(quotas=[CAP]))
    batch(api, 5)
    for quotas, expected in ((after, used), ([], []), (after[::-1], used[::-1])):
        ok(api.change(quotas=quotas))
        assert [each["used"] for each in api.get("/quotas")["quotas"]] == expected


def test_a_max_without_a_name_keeps_its_count_through_a_merger(sqlite_api):
    api, cheapest = sqlite_api, {"where": {"price": 1}}
    goal, cap = cheapest | {"min": 5}, cheapest | {"max": 20}
    api.create(**ranked(quotas=[goal, cap]))
    counted = 0
    for quotas in (
        [goal | cap],
        [cap],
        [{"where": {"price": 1.0}, "max": 20}],
        [goal, cap],
        [goal | cap, goal],
    ):
        ok(api.change(quotas=quotas))
        counted += shown(batch(api, 8))["i0"]
    assert counted == 20


@pytest.mark.parametrize("per", ["id", "price"])
def test_a_retired_items_use_still_counts_for_its_quota(sqlite_api, per):
    api = sqlite_api
    api.create(**ranked(3, quotas=[{"per": per, "max": 20}]))
    batch(api, 10)
    ok(change_item(api, "i0", retired=True))
    for _ in ("running", "restarted"):
        assert [standing(api)[name] for name in ("used", "max", "group_count")] == [20, 10 + 2 * 20, 2]
        api.restart()


def test_counts_follow_items_that_move_leave_and_come(sqlite_api):
    api = sqlite_api
    api.create(**ranked(40, 1, quotas=[{"name": "brand", "per": "brand", "max": 2}, {"per": "id", "max": 9}]))

    def used():
        return {each["value"]: each["used"] for each in standing(api)["groups"] if each["used"]}

    ok(change_item(api, "i0", attributes={"brand": "own"}))
    first, _ = batch(api, 2)
    ok(change_item(api, "i0", attributes={"brand": "b2"}))
    void(api, first)
    api.restart()
    assert used() == {}
    for number in range(30):  # More groups than the counts have room to spare for.
        ok(change_item(api, f"new{number}", attributes={"brand": f"maker {number}" * 10}))
    ok(change_item(api, "i1", attributes={"brand": "own"}))
    assert used() == {"own": 1}
    assert shown(batch(api, 3, only=["i1", "new29"])) == {"i1": 1, "new29": 2}
    assert standing(api, "quota 2")["used"] == 4


@pytest.mark.parametrize("mode", ["learn", "frozen", "baseline"])
def test_every_mode_and_the_holdout_obey_a_max_and_a_retraction_keeps_the_count(sqlite_api, mode):
    api = sqlite_api
    api.create(
        **ranked(
            mode=mode,
            holdout={"share": 0.5, "items": ["i0", "i3"]},
            quotas=[{"where": {"brand": "b0"}, "max": 9}],
        )
    )
    answers = batch(api, 0, requests=[{"session": "s", "unit": f"u{n}"} for n in range(30)])
    assert shown(answers)["i0"] + shown(answers)["i3"] == 9
    assert {len(each["items"]) for each in answers} == {2}
    ok(api.post("/sessions/s/retractions", units=["u0", "u1", "u2"]))
    assert standing(api)["used"] == 9


def test_an_export_carries_the_counts_and_prices(api, tmp_path):
    api.create(**ranked(quotas=[COUPON, FATIGUE, STOCK, {"items": ["i5"], "min_share": 0.2}]))
    for unit in "uuvw":
        visit(api, unit)
    with Api(f"sqlite:///{tmp_path}/other.db", api.clock) as other:
        ok(other.http.post("/sessions/import", content=api.http.get("/sessions/s/export").content), 201)
        assert other.get("/quotas") == api.get("/quotas")
        assert [visit(other, unit) for unit in "uvvx"] == [visit(api, unit) for unit in "uvvx"]
    ok(api.http.delete("/sessions/s"), 204)
    api.run(api.service.upkeep.purge_deleted)
    assert rows(api, "SELECT 1 FROM quota_counts UNION ALL SELECT 1 FROM quota_units") == []


@pytest.mark.parametrize("seed", range(4))
def test_random_traffic_agrees_with_a_plain_recount(sqlite_api, seed):
    api, rng = sqlite_api, random.Random(seed)
    tags = [rng.sample("abcd", rng.randrange(3)) for _ in range(12)]
    items = [{"id": f"i{n}", "attributes": {"tags": tags[n], "cost": n % 4}} for n in range(12)]
    quotas = [
        {"name": "tags", "per": "tags", "sum": "cost", "max": 40},
        {"name": "own", "per": "tags", "per_unit": True, "max": 4},
    ]
    slots = {"slots": ["a", "b", "c"]} if seed % 2 else {"size": 3}
    api.create(items=items, actions={"kind": "subset"} | slots, quotas=quotas, seed=seed)
    made = {}
    for _ in range(12):
        requests = [{"session": "s", "unit": f"u{rng.randrange(12)}"} for _ in range(rng.randrange(1, 12))]
        for request, answer in zip(requests, batch(api, 0, requests=requests), strict=True):
            if "decision" in answer:
                made[answer["decision"]] = request["unit"], [int(name[1:]) for name in answer["items"]]
        costs, own = Counter(), Counter()
        for unit, chosen in made.values():
            for item, tag in [(each, tag) for each in chosen for tag in tags[each]]:
                costs[tag] += item % 4
                own[unit, tag] += 1
        assert max(costs.values()) <= 40
        assert max(own.values()) <= 4
        assert +Counter({each["value"]: each["used"] for each in standing(api)["groups"]}) == +costs
        void(api, {"decision": (voided := rng.choice(sorted(made)))})
        del made[voided]
        api.wait(601)
    assert max(own.values()) == 4


@pytest.mark.parametrize("per_unit", [False, True])
def test_a_refund_that_is_reported_before_its_sale_cancels_it(sqlite_api, per_unit):
    api, sold = sqlite_api, {"name": "sold", "items": ["i0"], "counts": "rewards", "max": 2}
    rewards = {"kind": "real", "default": 0, "combine": "sum"}
    api.create(rewards=rewards, quotas=[sold | {"per_unit": per_unit}])
    selection = api.select(unit="u", pin=["i0"])
    for reward in (-1, 1, 1):
        api.observe(selection, {"i0": reward})
    assert "i0" in api.select(unit="u", pin=["i0"])["items"]
    api.observe(selection, {"i0": 1})
    refused(api.post("/select", session="s", unit="u", pin=["i0"]), 409, "'sold'")
