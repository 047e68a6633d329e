"""Single events of real traffic, played through the service. None may hand the visits to a poor item."""

import math
from collections import Counter

import numpy as np
import pytest

from tests.support.api import ok
from tests.support.files import imported, rewards_of, table

SEED = 0
HOUR, DAY = 3_600, 86_400
RATES = {"poor": 0.02, "fair": 0.05, "good": 0.1}
ORDERS = {"kind": "real", "default": 0}


class Shop:
    """A seeded session, and visitors who click each shown item at its rate."""

    def __init__(self, api, name, rates, size=1, **fields):
        self.api, self.name, self.rates = api, name, dict(rates)
        self.rng = np.random.default_rng(SEED)
        api.create(id=name, items=[{"id": item} for item in rates], size=size, seed=SEED, **fields)

    def reward(self, item, request):
        return float(self.rng.random() < self.rates[item])

    def select(self, requests):
        requests = [{"session": self.name} | request for request in requests]
        return ok(self.api.post("/select/batch", requests=requests))["results"]

    def visit(self, visits, batch=100, request=lambda number: {}, silences=True, seconds=0):
        """Give the items of each visit. Without `silences`, a visit that earns nothing is never reported."""
        shown = []
        for first in range(0, visits, batch):
            requests = [request(number) for number in range(first, first + batch)]
            reports = []
            for asked, choice in zip(requests, self.select(requests), strict=True):
                shown.append(choice["items"])
                rewards = {item: earned for item in choice["items"] if (earned := self.reward(item, asked))}
                if rewards or silences:
                    reports.append({"decision": choice["decision"], "rewards": rewards, "close": True})
            if reports:
                receipts = ok(self.api.post("/observe/batch", requests=reports))["results"]
                assert {receipt["status"] for receipt in receipts} <= {"accepted", "duplicate"}
            self.api.clock.now += seconds
        return shown

    def add(self, item, rate):
        self.rates[item] = rate
        ok(self.api.post(f"/sessions/{self.name}/items", items=[{"id": item}]))

    def scale(self, factor):
        self.rates = {item: rate * factor for item, rate in self.rates.items()}

    def best(self, **parameters):
        return self.api.get("/best", self.name, **parameters)["items"]

    def items(self):
        return self.api.items(self.name)

    def notices(self):
        return {notice["code"] for notice in self.api.get("", self.name)["notices"]}


def share(item, shown):
    return sum(item in items for items in shown) / len(shown)


def assert_not_taken_over(got, usual):
    """At most 10%, or twice the share that `usual` measures on the same traffic without the event."""
    if got > 0.1:
        assert got <= 2 * usual()


def assert_means_near_the_rates(shop):
    """Within four standard errors, and with one click to spare for an item that was hardly shown."""
    for name, item in shop.items().items():
        rate, shown = shop.rates[name], item["selected"]
        assert item["mean"] == pytest.approx(rate, abs=4 * math.sqrt(rate * (1 - rate) / shown) + 1 / shown)


@pytest.mark.parametrize(
    ("size", "rates"),
    [(1, {"poor": 0.03, "good": 0.1}), (2, {"poor": 0.03, "weak": 0.04, "fine": 0.1, "good": 0.1})],
    ids=["one item", "two items"],
)
def test_clicks_that_close_before_the_silences_beside_them(sqlite_api, size, rates):
    shop = Shop(sqlite_api, "s", rates, size, rewards={"window": DAY})
    shown = shop.visit(4_000, silences=False)

    assert_not_taken_over(
        share("poor", shown), lambda: share("poor", Shop(sqlite_api, "usual", rates, size).visit(4_000))
    )
    assert {rates[item] for item in shop.best()} == {0.1}
    assert_means_near_the_rates(shop)


@pytest.mark.parametrize("head_start", [0, 500], ids=["as it starts", "part-way"])
def test_an_item_that_joins_during_a_sale(sqlite_api, head_start):
    def play(name, sale):
        shop = Shop(sqlite_api, name, {"good": 0.1})
        shop.visit(3_000)
        shop.scale(sale)
        shop.visit(head_start)
        shop.add("poor", 0.07 * sale)
        shown = shop.visit(1_500)
        shop.scale(1 / sale)
        return shop, share("poor", shown + shop.visit(6_000))

    shop, got = play("s", sale=3)
    assert_not_taken_over(got, lambda: play("usual", sale=1)[1])
    assert shop.best() == ["good"]


def test_a_unit_that_always_clicks_the_worst_item(sqlite_api):
    """Its 2% of the visits would make that item look the best."""

    class Visited(Shop):
        def reward(self, item, request):
            return float(item == "poor") if request["unit"] == "bot" else super().reward(item, request)

    def play(name, bot):
        shop = Visited(sqlite_api, name, {"poor": 0.005, "fair": 0.015, "good": 0.02})
        shown = shop.visit(12_000, 50, lambda n: {"unit": "bot" if bot and n % 50 == 0 else f"u{n}"})
        return shop, share("poor", [items for n, items in enumerate(shown) if n % 50])

    shop, got = play("s", bot=True)
    assert_not_taken_over(got, lambda: play("usual", bot=False)[1])
    assert shop.best() != ["poor"]


@pytest.mark.parametrize("before", [600, 3_000])
def test_a_unit_that_asks_for_the_worst_item_and_clicks_it_in_one_burst(sqlite_api, before):
    """Others have hardly seen that item, so what they give any item must serve as the witness."""
    shop = Shop(sqlite_api, "s", {"poor": 0.0, "fair": 0.1, "good": 0.25})
    shop.visit(before, 50, lambda number: {"unit": f"u{number}"})
    for _ in range(60):
        sqlite_api.observe(sqlite_api.select(unit="bot", pin=["poor"]), {"poor": 1})

    assert "unit_dominates" in shop.notices()
    assert shop.best() == ["good"]
    assert shop.items()["good"]["estimate"] == pytest.approx(0.25, abs=0.07)
    assert share("poor", shop.visit(1_000, 10)) <= 0.1


def test_visitors_who_all_share_one_unit(sqlite_api):
    """Each gets the unit's open decision, until one of them clicks it."""
    shop, shown, anonymous = Shop(sqlite_api, "s", RATES), Counter(), {"unit": "undefined"}
    while shown.total() < 3_000:
        [choice] = shop.select([anonymous])
        [item] = choice["items"]
        visits = int(shop.rng.geometric(RATES[item]))
        if visits > 1:
            shop.select([anonymous] * (visits - 1))
        sqlite_api.observe(choice, {item: 1})
        shown[item] += visits

    assert shown["poor"] / shown.total() <= 0.1
    assert shop.best() == ["good"]
    assert "unit_dominates" in shop.notices()
    for name, item in shop.items().items():
        # An item's visits end with a click, so their number is what varies.
        clicks = max(item["total"], 1)
        assert abs(math.log(item["mean"] / RATES[name])) <= 4 / math.sqrt(clicks)


class Selling(Shop):
    """An order is worth about 50."""

    def reward(self, item, request):
        return super().reward(item, request) * self.rng.gamma(10, 5)


@pytest.mark.parametrize(
    ("orders", "unit", "before"), [(1, None, 2_000), (2, "u", 2_000), (12, "u", 2_000), (3, "u", 0)]
)
def test_huge_orders_of_one_visitor(sqlite_api, orders, unit, before):
    def play(name, order):
        shop = Selling(sqlite_api, name, RATES, rewards=ORDERS)
        shop.visit(before)
        for number in range(orders):
            choice = sqlite_api.select(name, only=["poor"], unit=unit)
            sqlite_api.observe(choice, {"poor": order * 0.8 ** (number % 2)}, close=True)
        return shop, shop.notices(), share("poor", shop.visit(6_000))

    shop, notices, got = play("s", 20_000)
    assert_not_taken_over(got, lambda: play("usual", 50)[2])
    assert ("reward_far_out" in notices) == (before > 0)  # Without earlier orders, no size is usual yet.
    assert shop.best() == ["good"]
    assert "reward_far_out" in shop.notices()
    assert shop.items()["poor"]["total"] >= 20_000


def test_another_visitors_huge_order_for_another_item_confirms_nothing(sqlite_api):
    shop = Selling(sqlite_api, "s", RATES, rewards=ORDERS)
    shop.visit(2_000)
    for unit, item in [("ann", "fair"), *[("bob", "poor")] * 20]:
        sqlite_api.observe(sqlite_api.select(only=[item], unit=unit), {item: 20_000}, close=True)
    assert share("poor", shop.visit(6_000)) < 0.1
    assert shop.best() == ["good"]


@pytest.mark.parametrize("bounds", [{}, {"kind": "bounded", "low": -500, "high": 500}])
def test_a_refund_leaves_the_allowance_for_a_sale_alone(sqlite_api, bounds):
    def estimates(name, refund, rewards):
        shop = Selling(sqlite_api, name, RATES, rewards=rewards)
        for item, factor in [("poor", 1), ("good", 1), ("good", 4)]:
            shop.scale(factor)
            shop.visit(2_000, request=lambda number, item=item: {"only": [item if number % 2 else "fair"]})
        sqlite_api.observe(sqlite_api.select(name, only=["fair"]), {"fair": refund}, close=True)
        return [item["estimate"] for item in shop.items().values()]

    assert estimates("s", -5, ORDERS | bounds) == pytest.approx(estimates("usual", 0, ORDERS), rel=0.2)


def test_an_item_that_makes_losses_has_an_estimate_below_zero(sqlite_api):
    class Losing(Selling):
        def reward(self, item, request):
            return super().reward(item, request) * (-1 if item == "poor" else 1)

    shop = Losing(sqlite_api, "s", RATES, rewards=ORDERS)
    shop.visit(9_000, request=lambda number: {"only": [list(RATES)[number % 3]]})
    poor = shop.items()["poor"]
    assert poor["estimate"] == pytest.approx(-0.02 * 50, abs=0.5)
    assert poor["estimate_interval"][1] < 0.1 * 50


@pytest.mark.parametrize("units", [("ann", "bob"), (None, None)])
def test_a_huge_order_counts_once_another_visitor_repeats_it(sqlite_api, units):
    shop = Selling(sqlite_api, "s", RATES, rewards=ORDERS)
    shop.visit(2_000)
    for unit in units:
        sqlite_api.observe(sqlite_api.select(only=["poor"], unit=unit), {"poor": 20_000}, close=True)
    assert (shop.best(), shop.notices()) == (["poor"], set())


@pytest.mark.parametrize(
    ("goal", "usual", "fluke"), [("minimize", 100, 2_000), ("minimize", 100, 60_000), ("maximize", 10_000, 0)]
)
def test_a_poor_first_reward_does_not_shut_out_the_best_item(sqlite_api, goal, usual, fluke):
    class Measuring(Shop):
        def reward(self, item, request):
            return flukes.pop(item, self.rates[item] + self.rng.normal(0, 20))

    flukes, step = {"i0": fluke}, 50 if goal == "minimize" else -50
    means = {f"i{n}": usual + n * step for n in range(6)}
    shop = Measuring(sqlite_api, "s", means, goal=goal, rewards={"kind": "real", "default": None})
    shop.visit(100, batch=1)
    shop.visit(3_000)
    assert share("i0", shop.visit(500)) > 0.9
    assert shop.best() == ["i0"]


class Timing(Shop):
    def reward(self, item, request):
        return self.rates[item] * self.rng.lognormal(0, 0.1)


@pytest.mark.parametrize("first_batch", [1, 12])
def test_an_item_that_really_is_very_dear_is_hardly_tried_again(sqlite_api, first_batch):
    costs = {"a": 100, "b": 120, "c": 140, "dear": 20_000}
    shop = Timing(sqlite_api, "s", costs, goal="minimize", rewards={"kind": "real"})
    shown = shop.visit(first_batch, batch=first_batch) + shop.visit(900, batch=1)
    assert shown.count(["dear"]) <= 5


def test_large_costs_of_items_that_only_one_unit_uses_are_believed(sqlite_api):
    def trip(number):
        van = number % 3
        return {"unit": f"van-{van}", "only": ["a", "b"] if van else ["far", "further"]}

    costs = {"a": 30, "b": 40, "far": 400, "further": 600}
    shop = Timing(sqlite_api, "s", costs, goal="minimize", rewards={"kind": "real"})
    assert share("far", shop.visit(300, batch=1, request=trip)) > 0.3
    assert shop.items()["far"]["estimate"] == pytest.approx(400, rel=0.1)


def test_ordinary_orders_and_units_raise_no_notice(sqlite_api):
    shop = Selling(sqlite_api, "s", RATES, rewards=ORDERS)
    shop.visit(3_000, request=lambda number: {"unit": f"u{number % 1_000}"})
    assert shop.notices() == set()


def test_rare_large_rewards_that_are_real_are_found(sqlite_api):
    """One visit in a hundred buys the sofa for 2,000, which is four times what the next best item earns."""

    class Furnishing(Selling):
        def reward(self, item, request):
            return super().reward(item, request) * (40 if item == "sofa" else 1)

    shop = Furnishing(sqlite_api, "s", RATES | {"sofa": 0.01}, rewards=ORDERS)
    shop.visit(8_000)
    assert share("sofa", shop.visit(2_000)) > 0.5
    assert shop.best() == ["sofa"]


def test_rewards_far_from_zero(sqlite_api):
    class Measuring(Shop):
        def reward(self, item, request):
            return self.rates[item] + self.rng.normal()

    def play(name, offset):
        means = {"poor": offset, "fair": offset + 0.5, "good": offset + 1}
        shop = Measuring(sqlite_api, name, means, rewards={"kind": "real", "default": None})
        return shop, share("poor", shop.visit(2_000, batch=20))

    shop, got = play("s", 1e9)
    assert_not_taken_over(got, lambda: play("usual", 0)[1])
    assert shop.best() == ["good"]
    good = shop.items()["good"]
    error = 1 / math.sqrt(good["observations"])
    assert good["mean"] == pytest.approx(1e9 + 1, abs=4 * error)
    # Rounding swallows the squares here, so the noise is estimated from only some thirty cells' means.
    assert good["interval"][1] - good["interval"][0] == pytest.approx(2 * 1.96 * error, rel=0.5)


@pytest.mark.parametrize("restart", [False, True], ids=["running", "restarted"])
def test_learning_goes_on_after_a_wrong_clock_is_corrected(sqlite_api, restart):
    def play(name, jump):
        shop = Shop(sqlite_api, name, {"poor": 0.2, "good": 0.05}, half_life=HOUR)
        shop.visit(1_000, seconds=HOUR / 5)
        sqlite_api.clock.now += jump
        shop.visit(100)
        sqlite_api.clock.now -= jump
        if restart:
            sqlite_api.restart()
        shop.rates = {"poor": 0.05, "good": 0.2}
        shop.visit(2_000, seconds=HOUR / 5)
        return shop, share("poor", shop.visit(2_000, seconds=HOUR / 5))

    shop, got = play("s", 7 * DAY)
    best, items = shop.best(), shop.items()
    assert_not_taken_over(got, lambda: play("usual", 0)[1])
    assert best == ["good"]
    assert items["good"]["mean"] == pytest.approx(0.2, abs=0.06)
    # At 500 visits to a half-life, about 500 / ln 2 are remembered.
    remembered = sum(item["effective_observations"] for item in items.values())
    assert remembered == pytest.approx(500 / math.log(2), rel=0.2)


@pytest.mark.parametrize("by_file", [False, True])
def test_decisions_made_while_the_clock_was_ahead_take_no_later_rewards(api, by_file):
    api.create(size=1)
    api.clock.now += 7 * DAY
    early = api.select(unit="ann", only=["i0"])
    api.clock.now -= 6 * DAY

    latest = api.select(unit="ann", only=["i0"])
    if by_file:
        imported(api, table("unit,item,reward", ("ann", "i0", 1)))
    else:
        ok(api.post("/observe", session="s", unit="ann", rewards={"i0": 1}))

    assert (rewards_of(api, early), rewards_of(api, latest)) == ({}, {"i0": 1})
    assert len(api.http.get("/sessions/s/log").text.splitlines()) == 2


def test_the_same_traffic_in_a_minute_or_in_two_months(sqlite_api):
    rates = {f"i{n}": 0.02 * (n + 1) for n in range(8)}

    def regret(name, seconds):
        shop, lost = Shop(sqlite_api, name, rates, size=2), 0.0
        for season in (rates, dict(zip(rates, reversed(rates.values()), strict=True))):
            shop.rates = season
            shown = shop.visit(3_000, seconds=seconds / 60)
            lost += sum(0.14 + 0.16 - season[first] - season[second] for first, second in shown)
        return lost

    assert regret("minute", 60) == pytest.approx(regret("months", 60 * DAY), rel=0.2)


def by_device(number):
    return {"context": {"device": ("phone", "desk")[number % 2], "hour": number % 24}}


@pytest.mark.parametrize(
    "features", [{}, {"device": "categorical", "hour": "numeric"}], ids=["plain", "context"]
)
def test_reports_and_exports_leave_seeded_choices_alone(sqlite_api, features):
    def play(name, look):
        shop, shown = Shop(sqlite_api, name, RATES, size=2, features=features), []
        for _ in range(8):
            shown += shop.visit(60, 20, by_device if features else lambda number: {})
            if look:
                shop.best()
                shop.items()
                assert sqlite_api.http.get(f"/sessions/{name}/export").status_code == 200
        return shown

    assert play("watched", look=True) == play("alone", look=False)


@pytest.mark.parametrize(
    "changes",
    [
        [{"device": None, "hour": None}, {"hour": "numeric", "device": "categorical"}],
        [{"hour": None}],
        [{"device": None, "hour": None}],
    ],
    ids=["reordered", "one removed", "all removed"],
)
def test_changing_the_features_counts_nothing_twice(sqlite_api, changes):
    shop = Shop(sqlite_api, "s", RATES, features={"device": "categorical", "hour": "numeric"})
    shop.visit(1_000, request=by_device)
    before = shop.items()
    for features in changes:
        ok(sqlite_api.change(features=features))
    after = shop.items()

    assert sum(item["effective_observations"] for item in after.values()) == pytest.approx(1_000)
    for name, item in after.items():
        assert (item["observations"], item["total"]) == (before[name]["observations"], before[name]["total"])
    # Twice the evidence would narrow the interval by 29%.
    widths = [np.ptp(items["good"]["estimate_interval"]) for items in (before, after)]
    assert widths[1] == pytest.approx(widths[0], rel=0.15)


@pytest.mark.parametrize(
    ("rewards", "goal", "event"),
    [({"default": 1}, "minimize", 0), ({"kind": "real", "default": -1}, "maximize", 9)],
    ids=["a failure unless reported", "a cost for each showing"],
)
def test_rewards_that_close_before_silences_which_are_not_0(sqlite_api, rewards, goal, event):
    shop = Shop(sqlite_api, "s", RATES, rewards=rewards | {"window": DAY}, goal=goal)
    shown = []
    for _ in range(30):
        choices = shop.select([{}] * 100)
        shown += [choice["items"] for choice in choices]
        reports = [
            {"decision": choice["decision"], "rewards": {choice["items"][0]: event}}
            for choice in choices
            if shop.reward(choice["items"][0], {})
        ]
        ok(sqlite_api.post("/observe/batch", requests=reports))

    assert share("good", shown) > 0.7
    step = event - rewards["default"]
    assert (shop.items()["good"]["estimate"] - rewards["default"]) / step == pytest.approx(0.1, abs=0.03)


def test_rewards_on_their_way_are_not_taken_for_a_dear_default(sqlite_api):
    """Nearly every call answers in about 100, but only after the next 200 have been made."""
    timeouts = {"kind": "real", "default": 5_000, "window": DAY}
    shop = Shop(sqlite_api, "s", {"quick": 100, "slow": 150}, rewards=timeouts, goal="minimize")
    waiting = []
    for _ in range(20):
        waiting += shop.select([{}] * 50)
        answered, waiting = waiting[:-200], waiting[-200:]
        for choice in answered:
            [item] = choice["items"]
            sqlite_api.observe(choice, {item: shop.rates[item] + shop.rng.normal(0, 10)})

    assert shop.items()["quick"]["estimate"] == pytest.approx(100, rel=0.1)


def test_one_refund_leaves_the_items_without_a_sale_in_doubt(sqlite_api):
    """Twenty showings without a sale are nothing unusual where one in twenty sells."""
    sqlite_api.create(count=6, size=1, rewards=ORDERS)
    rows = [(f"i{item}", 50 * (n % (10 + 10 * item) == 0)) for n in range(600) for item in range(3)]
    rows += [(f"i{item}", 0) for _ in range(20) for item in range(3, 6)]
    imported(sqlite_api, table("item,reward", *rows, ("i0", -10)))

    low, high = sqlite_api.items()["i5"]["estimate_interval"]
    assert low < 2.5 < high


def test_history_of_some_items_from_a_higher_level(sqlite_api):
    """The other items are tried first, and must not be blamed for the lower level of live traffic."""
    old = {f"old{n}": 0.03 for n in range(5)}
    shop = Shop(sqlite_api, "s", old | {f"new{n}": 0.06 for n in range(5)}, size=2)
    rows = [(item, int(n % 20 < 3)) for n in range(1_000) for item in old]
    imported(sqlite_api, table("item,reward", *rows))
    shop.visit(3_000)

    assert {shop.rates[item] for item in shop.best()} == {0.06}
    untold = [item["estimate_interval"] for name, item in shop.items().items() if name not in old]
    assert all(low < 0.06 < high for low, high in untold)


def test_a_far_out_reward_is_no_notice_once_its_item_is_retired(sqlite_api):
    shop = Selling(sqlite_api, "s", RATES, rewards=ORDERS)
    shop.visit(500)
    sqlite_api.observe(sqlite_api.select(only=["poor"]), {"poor": 20_000})
    assert shop.notices() == {"reward_far_out"}
    ok(sqlite_api.post("/sessions/s/items", items=[{"id": "poor", "retired": True}]))
    assert shop.notices() == set()
