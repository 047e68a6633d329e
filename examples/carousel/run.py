"""A gift shop's carousel: its recommender's scores, margins, rules and quotas. Needs a running service."""

import json
import os
import time
from pathlib import Path

import shoppers

from combandit import Client

HERE = Path(__file__).parent
WINDOW = 0.5
"""Seconds, in place of the document's ten minutes, so that there is little to wait for."""
VISITORS = [f"visitor-{number}" for number in range(400)]
MARKED_DOWN = "striped-picnic-basket"

bandit = Client(os.environ.get("COMBANDIT_URL", "http://127.0.0.1:8000"), os.environ.get("COMBANDIT_API_KEY"))


def trade_for_a_day(session, visitors):
    """Only purchases are reported. Stock, the sponsor's share and repeat views are counted by the service."""
    products, slow = [item.id for item in bandit.items(session)], []
    for visitor in visitors:
        carousel = bandit.select(session, unit=visitor, candidates=shoppers.recommend(visitor, products))
        if bought := shoppers.purchases(visitor, carousel.items):
            if shoppers.is_slow():
                slow.append((carousel.decision, bought))
            else:
                bandit.observe(carousel.decision, rewards=bought)
    time.sleep(WINDOW + 0.1)  # What nobody bought is now learned as 0, until a late purchase replaces that.
    for decision, bought in slow:
        bandit.observe(decision, rewards=bought)


def report(session):
    basket = next(item for item in bandit.items(session) if item.id == MARKED_DOWN)
    print(
        f"{basket.name}: margin {basket.value:.2f}, worth {basket.worth:.3f}, shown {basket.selected} times"
    )
    stock, sponsor, _ = bandit.quotas(session).quotas
    print(
        "Sold out:", ", ".join(group.value for group in stock.groups if group.state == "exhausted") or "none"
    )
    print(f"Sponsor: {sponsor.share:.0%} of all showings")
    lift = bandit.lift(session)
    ours, theirs = lift.policy.mean_per_visit, lift.holdout.mean_per_visit
    print(f"Margin a visit: {ours:.2f}, against {theirs:.2f} in the recommender's own order\n")


document = json.loads((HERE / "session.json").read_text())
document["rewards"]["window"] = WINDOW
products_csv, changes_csv = ((HERE / name).read_text() for name in ("products.csv", "changes.csv"))
session = bandit.create_from_csv(document, products_csv, list_columns={"tags": "|"}).id
for _ in range(2):
    trade_for_a_day(session, VISITORS)
report(session)

print("The basket is marked down, a lantern is withdrawn, and a teapot arrives.")
bandit.change_items_from_csv(session, changes_csv, list_columns={"tags": "|"})
for _ in range(2):
    trade_for_a_day(session, VISITORS)
report(session)
