"""A session's page says what the API says, and no more."""

import json
import re
from urllib.parse import urlencode

import pytest

from tests.support.api import ok
from tests.support.browser import PHONE, fits_the_screen, open_with_key, refresh, skip_ahead, visit

MARKUP = '<img src=x onerror="document.title=1">&amp; #?%é'


@pytest.mark.parametrize(("goal", "verdict"), [("maximize", "ahead"), ("minimize", "behind")])
def test_a_session_shows_what_the_api_reports(page, api, expect, goal, verdict):
    actions = {"kind": "subset", "size": 1, "rules": [{"name": "budget", "sum": "price", "max": 5.25}]}
    holdout = {"share": 0.5, "items": ["i0"]}
    api.create(id=goal, goal=goal, actions=actions, holdout=holdout, seed=1)
    requests = [{"session": goal, "unit": f"u{n}", "only": ["i0", "i1"]} for n in range(400)]
    chosen = ok(api.post("/select/batch", requests=requests))["results"]
    # The policy earns 1 each time, and the holdout 1 in 4 times.
    reports = [
        {"decision": each["decision"], "rewards": {each["items"][0]: int(not each["holdout"] or n % 4 == 0)}}
        for n, each in enumerate(chosen)
    ]
    ok(api.post("/observe/batch", requests=reports))
    late = api.select(goal, unit="late")
    api.observe(late, {}, close=True)
    api.observe(late, dict.fromkeys(late["items"], 1))
    for unit in ("open", "open too"):
        api.select(goal, unit=unit)
    visit(page, goal)

    expect(page.locator(".figures dt + dd")).to_have_text(["403", "2", "1", re.compile("ago|just now")])
    expect(page.locator(".rules")).to_contain_text("total price: at most 5.25")
    expect(page.locator(".notice")).to_have_text("The rules leave no room for 1 item: i5")
    expect(page.locator(".best li")).to_have_text(api.get("/best", goal)["items"])
    top = api.get("/items", goal, order="selected")["items"][0]
    row = page.locator(".items tbody tr").first
    expect(row.locator("th")).to_have_text(top["id"])
    expect(row).to_contain_text(f"{100 * top['mean']:.3g}%")
    expect(row.locator(".observed")).to_have_text(re.compile(rf"^{top['observations']}\b"))
    expect(row.locator(".share")).to_have_text(f"{top['selected'] / 403:.1%}")

    lift = api.get("/lift", goal)
    expect(page.locator(".lift")).to_contain_text("interval {:+.3g} to {:+.3g}".format(*lift["interval"]))
    expect(page.locator(".lift b")).to_have_text(f"{lift['lift']:+.3g}")
    expect(page.locator(".verdict")).to_have_text(f"The policy is {verdict}")
    heights = [
        page.locator(f".timeline .{arm} circle").first.get_attribute("cy") for arm in ("policy", "holdout")
    ]
    assert float(heights[0]) < float(heights[1])
    page.locator(".timeline .plot").hover(position={"x": 60, "y": 60})
    expect(page.locator(".timeline .legend")).to_contain_text(re.compile(r"Policy 1 over \d+ decisions"))


def test_the_page_and_the_list_say_when_rewards_stop(page, api, expect):
    api.create(id="a-quiet", rewards={"window": 1})
    warning = page.locator(".notice.warning")
    page.clock.install()
    visit(page, "a-quiet")
    expect(page.locator(".timeline")).to_contain_text("No decision")
    expect(page.locator(".notice")).to_have_count(0)
    first = api.select("a-quiet")
    skip_ahead(page, warning.count)
    expect(warning).to_contain_text("No reward has arrived")
    api.observe(first, {first["items"][0]: 1})
    skip_ahead(page, page.get_by_text("No traffic.").count)
    expect(page.locator(".notice")).to_have_text([re.compile("No traffic.")])
    api.select("a-quiet")
    skip_ahead(page, warning.count)
    expect(warning).to_contain_text("Rewards have stopped arriving")
    page.get_by_role("link", name="Sessions").click()
    expect(page.get_by_role("link", name="a-quiet")).to_contain_text("Rewards have stopped arriving")


def test_there_is_no_best_action_until_a_reward_is_learned(page, api, expect):
    api.create(id="new", size=4)
    api.observe(api.select("new"), {}, close=True)
    visit(page, "new")
    expect(page.locator(".best .content")).to_have_text(re.compile("^No reward has been learned yet"))
    api.observe(api.select("new", pin=["i5"]), {"i5": 1}, close=True)
    refresh(page)
    expect(page.locator(".best ul")).to_contain_text("i5")


def test_the_estimate_leads_and_has_a_trend(page, api, expect):
    api.create(id="estimated", count=2, size=1)
    for reward in (1, 0, 1, 1):
        api.observe(api.select("estimated", pin=["i1"]), {"i1": reward})
        api.observe(api.select("estimated", pin=["i0"]), {"i0": 0})
    visit(page, "estimated")
    expect(page.locator(".items thead th")).to_have_text(
        ["Item", "Estimate", "95% interval", "Mean", "Observed", "Traffic"]
    )
    page.get_by_role("button", name="Estimate").click()
    item = api.items("estimated")["i1"]
    estimate, low, high = (f"{100 * each:.3g}%" for each in (item["estimate"], *item["estimate_interval"]))
    expect(page.locator(".items tbody tr").first.locator("td")).to_have_text(
        [estimate, f"{low} to {high}", "75%", "4 total 3", "50.0%"]
    )

    page.get_by_role("button", name="i1", exact=True).click()
    expect(page.locator(".trend")).to_contain_text("The band is a 95% interval")
    page.locator(".trend").get_by_role("slider").focus()
    last = api.get("/trend", "estimated", item="i1")["points"][-1]
    expect(page.locator(".trend .key").first).to_contain_text(f"i1 {100 * last['estimate']:.3g}% (")


def test_a_chart_that_has_yet_to_be_redrawn_does_not_widen_the_page(page, api, expect):
    api.create(id="resized", size=1)
    chosen = api.select("resized")
    api.observe(chosen, dict.fromkeys(chosen["items"], 1))
    page.add_init_script("ResizeObserver.prototype.observe = () => {}")
    visit(page, "resized")
    expect(page.locator(".plot svg").first).to_be_visible()
    page.set_viewport_size(PHONE)
    assert fits_the_screen(page)


def test_users_text_stays_text_and_fits_a_phone(page, api, expect):
    items = [{"id": name, "attributes": {MARKUP: MARKUP, "title": MARKUP}} for name in (MARKUP, "w" * 256)]
    rule = {"name": MARKUP, "where": {MARKUP: MARKUP}, "max": 2}
    actions = {"kind": "subset", "size": 2, "rules": [rule], "slots": [MARKUP, "second"]}
    api.create(id=MARKUP, items=items, actions=actions, features={MARKUP: "categorical"})
    api.observe(api.select(MARKUP), {MARKUP: 1}, close=True)
    page.set_viewport_size(PHONE)
    open_with_key(page, "/")
    page.get_by_role("link", name=MARKUP).click()
    for part in ("h1", ".items", ".best", ".rules dt", ".rules dd", ".audience"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    assert page.locator("main img").count() == 0
    assert page.title() == f"{MARKUP} · combandit"
    assert fits_the_screen(page)

    with page.expect_response(lambda got: "/best?context" in got.url) as answer:
        page.get_by_role("combobox", name=MARKUP).fill(MARKUP)
    assert answer.value.ok
    assert (
        urlencode({"context": json.dumps({MARKUP: MARKUP}, ensure_ascii=False, separators=",:")})
        in answer.value.url
    )
    expect(page.locator(".best .scope")).to_have_text(f"For {MARKUP} = {MARKUP}")
    assert page.locator("main img").count() == 0


def test_conditions_and_neighbours_are_put_in_words(page, api, expect):
    rules = [
        {"where": {"price": {"gt": 2, "lte": 4.5}, "brand": {"not": {"in": ["b0", "b1"]}}}, "max": 1},
        {"apart": "brand", "where": {"brand": {"not": "b2"}}, "missing": "skip"},
    ]
    api.create(id="worded", actions={"kind": "subset", "slots": ["left", "right"], "rules": rules})
    visit(page, "worded")
    expect(page.locator(".rules dd")).to_have_text(
        [
            "items with price > 2 and ≤ 4.5 and brand not in (b0, b1): at most 1",
            "items with brand ≠ b2: no two neighbours share brand; items without the attribute are skipped",
        ]
    )
