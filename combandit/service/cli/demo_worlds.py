"""The demo's made-up shop, town and landing page: a session for each, and the truth that it has to learn."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise, product
from math import prod
from random import Random
from typing import Any

WINDOW = 4
"""Seconds. This is far shorter than a real one, so that results show within a minute."""


@dataclass(frozen=True)
class World:
    document: dict[str, Any]
    visits_per_second: int
    report: Callable[[list[str]], dict[str, Any] | None]
    """Draws what these items earn on one visit, as fields of `/observe`. None is nothing to report."""


def shop(rng: Random) -> World:
    """Only clicks are reported, as on a real site."""
    colours = ("Amber", "Charcoal", "Coral", "Indigo", "Ivory", "Moss", "Plum", "Sand", "Slate", "Teal")
    prices = {"backpack": 60, "beanie": 18, "boots": 95, "gloves": 22, "hoodie": 48, "jacket": 110}
    prices |= {"scarf": 25, "shirt": 32, "sneakers": 75, "socks": 9, "tote": 20, "umbrella": 28}
    items: list[dict[str, Any]] = [
        {
            "id": f"{colour} {article}",
            "attributes": {
                "brand": rng.choice(("Alder", "Brook", "Cairn", "Dune", "Ember", "Fjord")),
                "price": round(price * rng.uniform(0.8, 1.3)),
                "sale": rng.random() < 0.25,
            },
        }
        for colour, (article, price) in product(colours, prices.items())
    ]
    click_rates = {item["id"]: rng.betavariate(1.3, 24) for item in items}
    rules = [
        {"name": "One per brand", "per": "brand", "max": 1},
        {"name": "Budget", "sum": "price", "max": 180},
        {"name": "Something on sale", "where": {"sale": True}, "min": 1},
    ]
    document = {
        "id": "carousel",
        "items": items,
        "actions": {"kind": "subset", "size": 4, "rules": rules},
        "rewards": {"kind": "binary", "window": WINDOW},
        "holdout": {"share": 0.25},
    }

    def report(shown: list[str]) -> dict[str, Any] | None:
        clicks = {item: 1 for item in shown if rng.random() < click_rates.get(item, 0.05)}
        return {"rewards": clicks} if clicks else None

    return World(document, 60, report)


def town(rng: Random) -> World:
    """Minutes across a grid of streets. The holdout keeps to the ring road, which is jammed."""
    columns, rows = "ABCDEF", "12345"
    streets = [(column + a, column + b) for column in columns for a, b in pairwise(rows)]
    streets += [(a + row, b + row) for row in rows for a, b in pairwise(columns)]
    items = {f"{start} → {end}": {"from": start, "to": end} for start, end in streets}
    ring_road = [column + rows[0] for column in columns] + [columns[-1] + row for row in rows[1:]]
    jammed = list(map(" → ".join, pairwise(ring_road)))
    minutes = {street: rng.uniform(4 if street in jammed else 1.5, 7) for street in items}
    document = {
        "id": "routing",
        "items": [{"id": street, "attributes": ends} for street, ends in items.items()],
        "actions": {"kind": "path", "source": ring_road[0], "target": ring_road[-1]},
        "goal": "minimize",
        "rewards": {"kind": "real", "window": WINDOW},
        "holdout": {"share": 0.25, "items": jammed},
    }

    def report(route: list[str]) -> dict[str, Any]:
        return {
            "rewards": {each: round(minutes.get(each, 5) * rng.lognormvariate(0, 0.5), 2) for each in route}
        }

    return World(document, 12, report)


def landing(rng: Random) -> World:
    """A page of three parts, with one sign-up. Each item multiplies its chance, and so do two pairs."""
    parts = {
        "headline": {"Welcome": 1.0, "Save an hour a day": 1.5, "Try it free": 1.3, "Loved by teams": 0.8},
        "image": {"Product shot": 1.0, "Team at work": 1.2, "Rising chart": 0.7, "Short video": 1.3},
        "button": {"Sign up": 1.0, "Start my trial": 1.25, "Buy now": 0.6},
    }
    factors = {frozenset([item]): factor for items in parts.values() for item, factor in items.items()}
    factors |= {
        frozenset(["Try it free", "Start my trial"]): 1.7,
        frozenset(["Loved by teams", "Team at work"]): 1.6,
    }
    rules = [
        {"name": "One of each part", "per": "part", "min": 1, "max": 1},
        {"name": "Free is not for buying", "items": ["Try it free", "Buy now"], "max": 1},
        {"name": "The video repeats that headline", "items": ["Save an hour a day", "Short video"], "max": 1},
    ]
    document = {
        "id": "landing",
        "items": [
            {"id": item, "attributes": {"part": part}} for part, items in parts.items() for item in items
        ],
        "actions": {"kind": "subset", "size": 3, "rules": rules},
        "rewards": {"per": "action", "window": WINDOW},
        "holdout": {"share": 0.25, "items": ["Welcome", "Product shot", "Sign up"]},
        "sticky": 3_600,
    }

    def report(page: list[str]) -> dict[str, Any] | None:
        chance = 0.08 * prod(factor for items, factor in factors.items() if items <= set(page))
        return {"reward": 1} if rng.random() < chance else None

    return World(document, 100, report)
