"""A landing page of three parts with one sign-up, through the Python client. Needs a running service."""

import json
import math
import os
import random
from pathlib import Path

from combandit import Client

HERE = Path(__file__).parent
WAVES, VISITORS = 30, 200
# The service never sees these. Each multiplies the chance of a sign-up on the pages that hold its items.
FACTORS = {("save-time",): 1.5, ("video",): 1.7, ("buy",): 0.2, ("try-free", "trial"): 2.5}
USUAL_CHANCE = 0.06

chance = random.Random(1)
bandit = Client(
    os.environ.get("COMBANDIT_URL", "http://127.0.0.1:8000"), key=os.environ.get("COMBANDIT_API_KEY")
)
document = json.loads((HERE / "session.json").read_text())
session = bandit.create_from_csv(document, (HERE / "parts.csv").read_text()).id


def signs_up(page):
    factors = [factor for items, factor in FACTORS.items() if set(items) <= set(page)]
    return chance.random() < USUAL_CHANCE * math.prod(factors)


for wave in range(WAVES):
    pages = bandit.select_batch({"session": session, "unit": f"{wave}-{n}"} for n in range(VISITORS))
    # A site reports only its sign-ups. Closing the other decisions here spares the wait for their window.
    bandit.observe_batch(
        {"decision": page.decision, **({"reward": 1} if signs_up(page.items) else {"close": True})}
        for page in pages
    )

again = bandit.select(session, unit=f"{WAVES - 1}-0")
print("A returning visitor sees the same page:", again.decision == pages[0].decision)

report = bandit.effects(session)
best = report.actions[0]
print(f"Best of {report.action_count} pages: {', '.join(best.items)}")
print(f"It converts {best.value:.1%}, and is the best with a chance of {best.chance_of_best:.0%}.")
for item in sorted(report.items, key=lambda item: -item.effect):
    low, high = item.interval
    print(f"  {item.name}: {100 * item.effect:+.1f} points ({100 * low:+.1f} to {100 * high:+.1f})")
print(f"Lift over the usual page: {bandit.lift(session).relative:+.0%}")
