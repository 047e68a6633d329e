"""The card of quotas."""

from tests.support.api import ok
from tests.support.browser import PHONE, fits_the_screen, refresh, visit
from tests.support.quotas import batch, ranked


def test_quotas_show_their_use_once_a_session_has_them(page, api, expect):
    api.create(id="rationed", **ranked(8))
    visit(page, "rationed")
    expect(page.locator(".items tbody tr")).to_have_count(8)
    card = page.locator(".quotas")
    expect(card).to_be_hidden()

    quotas = [
        {"name": "<b>coupon</b>", "items": ["i0"], "max": 5},
        {"name": "sponsor", "items": ["i7"], "min_share": 0.2},
        {"name": "each", "per": "id", "max": 30, "period": 86_400},
        {"name": "fatigue", "per": "id", "per_unit": True, "max": 3},
    ]
    ok(api.http.patch("/sessions/rationed", json={"quotas": quotas}))
    batch(api, 40, session="rationed", exclude=["i7"])
    refresh(page)
    coupon, sponsor, each, fatigue = (card.locator("tbody").nth(number) for number in range(4))
    expect(coupon).to_contain_text("<b>coupon</b> used upitems among i0: at most 55 of 5")
    expect(sponsor).to_contain_text("cannot be met")
    expect(each).to_contain_text("and 3 more; 2 of 8 used up")
    expect(fatigue).to_contain_text("at most 3 for each unit")
    expect(page.locator(".notice.warning")).to_contain_text("Quota 'sponsor' cannot be met")
    page.set_viewport_size(PHONE)
    assert fits_the_screen(page)
