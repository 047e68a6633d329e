"""The card for sessions with one reward for each action."""

from tests.support.api import ok
from tests.support.browser import PHONE, fits_the_screen, visit


def test_it_shows_what_the_api_reports(page, api, expect):
    items = [{"id": name, "attributes": {"part": name[0]}} for name in ("h0", "h1", "b0", "b1")]
    items[1]["attributes"]["name"] = "<b>Try it free</b>"
    actions = {"kind": "subset", "rules": [{"per": "part", "min": 1, "max": 1}]}
    api.create(id="page", items=items, actions=actions, rewards={"per": "action"}, sticky=172_800, seed=1)
    chosen = ok(api.post("/select/batch", requests=[{"session": "page"}] * 400))["results"]
    reports = [
        {"decision": each["decision"], "reward": int(n % (2 if each["items"] == ["h1", "b1"] else 10) == 0)}
        for n, each in enumerate(chosen)
    ]
    ok(api.post("/observe/batch", requests=reports))
    report = api.get("/effects", "page")
    visit(page, "page")

    expect(page.locator(".tags")).to_contain_text("sticky for 2 days")
    best, row = report["actions"][0], page.locator(".leaders tbody tr").first
    expect(row.locator("th")).to_have_text("<b>Try it free</b> · b1")
    expect(row.locator(".figure")).to_have_text(f"{100 * best['value']:.3g}%")
    expect(row.locator(".chance")).to_have_text(f"{best['chance_of_best']:.1%}")
    largest = max(item["effect"] for item in report["items"])
    expect(page.locator(".singles td.figure").first).to_have_text(f"{100 * largest:+.2g}")
    expect(page.locator(".pairs tbody tr")).to_have_count(4)
    page.set_viewport_size(PHONE)
    assert fits_the_screen(page)
