"""A shop's carousel, through the API: late clicks, and a catalogue that changes. Needs a running service."""

import json
import os
import random
import time
from collections import Counter
from pathlib import Path

import httpx

HERE = Path(__file__).parent
WINDOW = 1
"""Seconds, in place of the document's ten minutes, so that there is little to wait for."""
# The service never sees these.
CLICK_RATES = {"boots": 0.5, "trainers": 0.6, "hat": 0.4, "umbrella": 0.35}
OTHER_RATE = 0.04

key = os.environ.get("COMBANDIT_API_KEY")
service = httpx.Client(
    base_url=os.environ.get("COMBANDIT_URL", "http://127.0.0.1:8000"),
    headers={"Authorization": f"Bearer {key}"} if key else {},
    timeout=60,
)
chance = random.Random(1)


def post(path, **body):
    return service.post(path, json=body).raise_for_status().json()


def serve_visitors(session, visitors):
    """Most clicks are reported at once, and a fifth only after the window has closed."""
    delayed, statuses = [], Counter()
    for visitor in visitors:
        shown = post("/select", session=session, unit=f"visitor-{visitor}")
        clicks = {item: 1 for item in shown["items"] if chance.random() < CLICK_RATES.get(item, OTHER_RATE)}
        report = {"decision": shown["decision"], "rewards": clicks}
        if clicks and chance.random() < 0.2:
            delayed.append(report)
        elif clicks:
            statuses[post("/observe", **report)["status"]] += 1
    time.sleep(WINDOW + 0.3)  # Items that nobody clicked are now learned as 0.
    statuses.update(post("/observe", **report)["status"] for report in delayed)
    return statuses


def trade(session, visitors):
    statuses = sum((serve_visitors(session, visitors[start::3]) for start in range(3)), Counter())
    best = service.get(f"/sessions/{session}/best").raise_for_status().json()
    print(f"Reports: {statuses['accepted']} in time, {statuses['late']} late.")
    print("Best carousel:", ", ".join(sorted(best["items"])))


document = json.loads((HERE / "session.json").read_text())
document["rewards"]["window"] = WINDOW
session = post("/sessions/csv", session=document, csv=(HERE / "products.csv").read_text())["id"]
trade(session, range(300))

print("The boots sell out, and trainers arrive.")
post(f"/sessions/{session}/items/csv", csv=(HERE / "changes.csv").read_text())
trade(session, range(300, 600))
