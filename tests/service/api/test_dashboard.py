"""The dashboard and /docs in headless Chromium, against a real server that needs a key."""

import json
import re
from urllib.parse import urlencode

import pytest

from tests.support.api import Calls, ok
from tests.support.programs import DELIVERY, missing, program
from tests.support.server import Server, eventually

KEY = "key-for-the-browser"
MARKUP = '<img src=x onerror="document.title=1">&amp; #?%é'
PHONE = {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def playwright():
    try:
        from playwright import sync_api
    except ImportError:
        missing(f"Playwright is not installed; {DELIVERY}")
    sync_api.expect.set_options(timeout=30_000)
    return sync_api


@pytest.fixture(scope="module")
def expect(playwright):
    return playwright.expect


@pytest.fixture(scope="module")
def browser(playwright):
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program("chromium"), args=["--disable-quic"])


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("dashboard"), environment={"COMBANDIT_API_KEY": KEY}) as server:
        server.client.headers["Authorization"] = f"Bearer {KEY}"
        yield server


@pytest.fixture
def api(server):
    return Calls(server.client)


@pytest.fixture
def page(browser, server):
    """Fails the test on a script error, a breach of the security policy or a request to another host."""
    faults = []
    with browser.new_context(base_url=server.url) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith((server.url, "data:")) or faults.append(sent.url))
        yield page
    assert faults == []


def give_key(page, key=KEY):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def visit(page, session):
    page.goto(f"/#{urlencode({'session': session})}")
    give_key(page)


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_key_is_asked_for_until_one_may_read(page, api, expect):
    api.create(id="keyed")
    keys = {
        role: ok(api.http.put(f"/keys/{role}", json={"role": role}))["key"] for role in ("client", "viewer")
    }
    page.goto("/")
    give_key(page, "wrong")
    expect(page.get_by_text("That key is not valid.")).to_be_visible()
    give_key(page, keys["client"])
    expect(page.get_by_text("That key may not read statistics.")).to_be_visible()
    give_key(page, keys["viewer"])
    page.get_by_role("link", name="keyed").click()
    expect(page.locator(".items tbody tr")).to_have_count(6)
    page.get_by_text("Forget key").click()
    expect(page.get_by_label("API key")).to_be_visible()


@pytest.mark.parametrize(("goal", "verdict"), [("maximize", "ahead"), ("minimize", "behind")])
def test_a_session_shows_what_the_api_reports(page, api, expect, goal, verdict):
    actions = {"kind": "subset", "size": 1, "rules": [{"name": "budget", "sum": "price", "max": 5.25}]}
    holdout = {"share": 0.5, "items": ["i0"], "horizon": 5}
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
    cells = page.locator(".items tbody tr").first.locator("th, td")
    share = f"{top['selected'] / 403:.1%}"
    percents = [f"{100 * value:.3g}%" for value in (top["mean"], *top["interval"])]
    expect(cells).to_have_text(
        [top["id"], percents[0], " to ".join(percents[1:]), str(top["observations"]), share]
    )

    eventually(lambda: not any(api.get("/lift", goal)[arm]["waiting"] for arm in ("policy", "holdout")))
    lift = api.get("/lift", goal)
    expect(page.locator(".lift")).to_contain_text("interval {:+.3g} to {:+.3g}".format(*lift["interval"]))
    expect(page.locator(".lift b")).to_have_text(f"{lift['lift']:+.3g}")
    expect(page.locator(".verdict")).to_have_text(f"The policy is {verdict}")
    heights = [
        page.locator(f".plot .{arm} circle").first.get_attribute("cy") for arm in ("policy", "holdout")
    ]
    assert float(heights[0]) < float(heights[1])
    page.locator(".plot svg").hover(position={"x": 60, "y": 60})
    expect(page.locator(".legend")).to_contain_text(re.compile(r"Policy 1 over \d+ decisions"))


def test_it_says_when_rewards_stop_and_when_they_resume(page, api, expect):
    api.create(id="quiet", rewards={"window": 1})
    visit(page, "quiet")
    expect(page.locator(".plot")).to_contain_text("No decision")
    expect(page.locator(".notice")).to_have_count(0)
    first = api.select("quiet")
    expect(page.locator(".notice")).to_contain_text("No reward has arrived.")
    api.observe(first, {first["items"][0]: 1})
    expect(page.locator(".notice")).to_contain_text("No traffic.")
    second = api.select("quiet")
    expect(page.locator(".notice")).to_contain_text("Rewards have stopped arriving.")
    api.observe(second, {second["items"][0]: 1})
    expect(page.locator(".notice.warning")).to_have_count(0)


def test_users_text_stays_text_and_fits_a_phone(page, api, expect):
    items = [{"id": name, "attributes": {MARKUP: MARKUP}} for name in (MARKUP, "w" * 256)]
    rule = {"name": MARKUP, "where": {MARKUP: MARKUP}, "max": 2}
    actions = {"kind": "subset", "size": 2, "rules": [rule], "slots": [MARKUP, "second"]}
    api.create(id=MARKUP, items=items, actions=actions, features={MARKUP: "categorical"})
    api.observe(api.select(MARKUP), {MARKUP: 1}, close=True)
    page.set_viewport_size(PHONE)
    page.goto("/")
    give_key(page)
    page.get_by_role("link", name=MARKUP).click()
    for part in ("h1", ".items", ".best", ".rules dt", ".rules dd", ".audience"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    assert page.locator("main img").count() == 0
    assert page.title() == f"{MARKUP} · combandit"
    assert fits_the_screen(page)

    with page.expect_response(lambda got: "/best?context" in got.url) as answer:
        page.get_by_label(MARKUP).fill("phone")
        page.keyboard.press("Tab")
    assert answer.value.ok
    assert (
        urlencode({"context": json.dumps({MARKUP: "phone"}, ensure_ascii=False, separators=",:")})
        in answer.value.url
    )


def test_a_hundred_thousand_items_are_paged_and_searched(page, api, expect):
    api.create(id="large", items=[{"id": f"sku-{n}"} for n in range(100_000)])
    sizes = []
    page.on("response", lambda got: sizes.append(int(got.headers.get("content-length", 0))))
    visit(page, "large")
    expect(page.locator(".pager")).to_contain_text("1–12 of 100,000")
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".items tbody th").first).to_have_text("sku-12")
    page.get_by_label("Search ids").fill("SKU-9999")
    expect(page.locator(".pager")).to_contain_text("1–11 of 11")
    assert max(sizes) < 20_000


def test_a_missing_session_and_a_lost_service_are_told(page, api, expect):
    visit(page, "later")
    expect(page.locator("#trouble")).to_contain_text("There is no such session")
    api.create(id="later")
    expect(page.locator("#trouble")).to_be_hidden()
    page.context.set_offline(True)
    expect(page.locator("#trouble")).to_contain_text("The service does not answer")


def test_the_reference_sends_its_example_with_the_key(page, api, expect):
    page.goto("/docs")
    give_key(page)
    operation = page.locator("#operations-sessions-create_session")
    operation.get_by_text("Create session").click()
    operation.get_by_text("Try it out").click()
    operation.get_by_text("Execute").click()
    expect(operation.locator(".live-responses-table tbody .response-col_status")).to_have_text("201")
    assert api.get(session="home")["item_count"] == 4
