"""Quotas: reward beside the linear program's, pacing, and what they cost a select."""

import asyncio
import json
from argparse import ArgumentParser
from datetime import UTC, datetime
from functools import partial
from time import process_time
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from benchmarks.load.wrk import in_turns, timed_load
from benchmarks.serving import Servers
from combandit.service.catalogue.building import first_revision
from combandit.service.catalogue.changes import ItemsChange
from combandit.service.domain.session import SessionDocument
from combandit.service.facade import running
from combandit.service.messages.decisions import SelectRequest
from combandit.service.runtime.lessons import lessons_of
from combandit.service.runtime.live import LiveSession
from combandit.service.simulation.quotas import SimulatedQuotas
from combandit.service.simulation.session import decision_in
from combandit.solvers.spec import Rule

SEEDS = range(1, 7)
"""The constants of the prices were tried on seeds from 101."""
VISITS = 40_000
DAY = 86_400
DAYS = 7
MEMORY = 1_024


class Problem(NamedTuple):
    rates: np.ndarray
    """Each audience's click rate on each item."""
    audiences: np.ndarray
    """Their shares of the visits."""
    brands: np.ndarray
    size: int
    shares: list
    """A brand, its `min_share` and its `max_share`."""


def problem(seed):
    """Audiences favour different brands. The two worst are sponsors, and the best one is capped."""
    rng = np.random.default_rng(seed)
    count, audiences, size = int(rng.choice([24, 32, 40])), int(rng.integers(3, 6)), int(rng.integers(3, 6))
    brands = np.arange(count) % 8
    tastes = rng.lognormal(0, 0.6, (audiences, 8))[:, brands] * rng.lognormal(0, 0.2, (audiences, count))
    rates = np.minimum(0.06 * rng.lognormal(0, 0.5, count) * tastes, 0.8)
    traffic = rng.dirichlet(np.full(audiences, 5.0))
    best = np.argsort(-rates, axis=1)[:, :size]
    natural = np.array([traffic @ (brands[best] == brand).mean(axis=1) for brand in range(8)])
    order = np.lexsort((np.bincount(brands, traffic @ rates), natural))
    shares = [(int(brand), round(rng.uniform(0.1, 0.2), 2), None) for brand in order[:2]]
    return Problem(
        rates, traffic, brands, size, [*shares, (int(order[-1]), None, round(natural.max() / 2, 2))]
    )


def optimum(world, shares):
    """Clicks a visit. A variable is the chance that an audience is shown an item."""
    count, rows, bounds = len(world.brands), [], []
    for brand, least, most in shares:
        use = np.outer(world.audiences, world.brands == brand).ravel() / world.size
        rows.append(use if least is None else -use)
        bounds.append(most if least is None else -least)
    sizes = np.kron(np.eye(len(world.audiences)), np.ones(count))
    gains = (world.audiences[:, None] * world.rates).ravel()
    return -linprog(-gains, rows, bounds, sizes, np.full(len(sizes), world.size), (0, 1)).fun


class Shop:
    """The server's own model, prices and ledger, as the simulator plays them."""

    def __init__(self, world, seed, quotas):
        self.world, self.rng = world, np.random.default_rng([seed, 1])
        self.shown, self.earned = np.zeros(8), 0.0
        items = [{"id": str(n), "attributes": {"brand": int(b)}} for n, b in enumerate(world.brands)]
        document = {"id": "s", "items": items, "actions": {"kind": "subset", "size": world.size}}
        document |= {"features": {"audience": "categorical"}, "quotas": quotas, "seed": 0}
        self.session = LiveSession.of(first_revision(SessionDocument.model_validate(document), 0.0)[1])
        self.quotas = SimulatedQuotas(self.session, self.session.quotas) if quotas else None

    def visit(self, now, rules=None):
        session, audience = self.session, self.world.audiences.cumsum().searchsorted(self.rng.random())
        context = {"audience": f"a{audience}"}
        session.advance(now)
        scores = session.learner.scores(self.rng, context)
        if self.quotas:
            placed, allowance = self.quotas.choose(scores, None, None, now)
        else:
            placed = session.engine.solve(
                session.question(scores, 1.0, session.actions.restrict(rules=rules))
            )
        decision = decision_in(session, session.learner.rounds, now, placed.answer.items.tolist())
        if self.quotas:
            self.quotas.enter(decision, allowance)
        rates = self.world.rates[audience, decision.items]
        clicks = (self.rng.random(len(rates)) < rates) * 1.0
        decision.rewards = dict(zip(decision.items, clicks.tolist(), strict=True))
        decision.context, decision.closed = context, True
        session.learner.model.add(lessons_of(decision, session.definition))
        session.learner.count_choices((), 1)
        self.shown += np.bincount(self.world.brands[decision.items], minlength=8)
        self.earned += rates.sum()

    def cut_off(self):
        """What a client that counts would send: a rule for each brand that is behind, or at its cap."""
        rules, whole = [], self.shown.sum() + self.world.size
        for brand, least, most in self.world.shares:
            if least is not None and self.shown[brand] < least * whole:
                rules.append(Rule(where={"brand": brand}, min=1))
            if most is not None and (room := int(most * whole - self.shown[brand])) < self.world.size:
                rules.append(Rule(where={"brand": brand}, max=max(room, 0)))
        return rules


def play_shares(seed, priced):
    """The part of the optimum that was earned, and the worst miss of a share, relative to its bound."""
    world = problem(seed)
    quotas = [{"where": {"brand": brand}, "min_share": a, "max_share": b} for brand, a, b in world.shares]
    shop = Shop(world, seed, quotas if priced else [])
    for second in range(VISITS):
        shop.visit(float(second), None if priced else shop.cut_off())
    got = shop.shown / shop.shown.sum()
    misses = [
        1 - got[brand] / least if least else got[brand] / most - 1 for brand, least, most in world.shares
    ]
    return shop.earned / VISITS / optimum(world, world.shares), max(0, *misses)


def shares(seeds):
    print("| problem | items | audiences | size | prices | worst share | cutting off | worst share |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: |")
    rows = []
    for seed in seeds:
        world = problem(seed)
        rows.append([figure for priced in (True, False) for figure in play_shares(seed, priced)])
        sizes = f"{len(world.brands)} | {len(world.audiences)} | {world.size}"
        print(f"| {seed} | {sizes} | {' | '.join(f'{each:.1%}' for each in rows[-1])} |", flush=True)
    print(f"| mean | | | | {' | '.join(f'{each:.1%}' for each in np.mean(rows, axis=0))} |\n")


def arrivals(rng):
    """A week's visits. The busiest hour has 9 times those of the quietest. Days differ by up to 2 times."""
    minutes = np.arange(DAYS * 1440)
    busy = (1 + 0.8 * np.sin(2 * np.pi * (minutes / 1440 + rng.random()))) * rng.uniform(1, 2, DAYS).repeat(
        1440
    )
    return 60 * np.sort(rng.choice(minutes, VISITS, p=busy / busy.sum()) + rng.random(VISITS))


def play_pacing(seed, paced):
    """The best brand has a budget for a quarter of its natural use, and the worst is promised showings."""
    world = problem(seed)
    (sponsor, _, _), _, (favourite, _, half) = world.shares
    totals = {favourite: round(half / 2 * world.size * VISITS), sponsor: round(0.04 * world.size * VISITS)}
    until = {"until": datetime.fromtimestamp(DAYS * DAY, UTC)} if paced else {}
    quotas = [
        {"where": {"brand": favourite}, "max": totals[favourite], **until},
        {"where": {"brand": sponsor}, "min": totals[sponsor], **until},
    ]
    gaps, wanted = [], np.array(list(totals.values()))
    shop = Shop(world, seed, quotas)
    for now in arrivals(shop.rng).tolist():
        shop.visit(now)
        progress = now / (DAYS * DAY)
        budget, promise = shop.shown[list(totals)] / wanted - progress
        gaps.append([progress, budget, min(promise, 0)])  # A `min` is free to be ahead of its plan.
    table, whole = np.abs(gaps), world.size * VISITS
    later = table[table[:, 0] >= 1 / DAYS]
    bound = optimum(world, [(favourite, None, wanted[0] / whole), (sponsor, wanted[1] / whole, None)])
    done = shop.shown[list(totals)] / wanted
    return shop.earned / VISITS / bound, table[:, 1:].max(), (later[:, 1:] / later[:, :1]).max(), *done


def pacing(seeds):
    print(
        "| problem | paced | off plan, of the total | of the plan so far | `max` used | `min` met "
        "| not paced | off plan, of the total |"
    )
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: |")
    for seed in seeds:
        figures = [*play_pacing(seed, True), *play_pacing(seed, False)[:2]]
        print(f"| {seed} | {' | '.join(f'{each:.1%}' for each in figures)} |", flush=True)
    print()


def catalogue(count, with_quotas):
    """Five slots. The quotas are two sponsors, a cap for each category, a paced budget, and stock."""
    rng = np.random.default_rng(13)
    items = [
        {"id": f"i{n}", "attributes": {"brand": int(rng.integers(20)), "category": n % 12, "stock": 10**6}}
        for n in range(count)
    ]
    until = datetime.fromtimestamp(datetime.now(UTC).timestamp() + 3_600, UTC).isoformat()
    quotas = [
        {"name": "sponsor", "where": {"brand": 0}, "min_share": 0.08},
        {"name": "own brand", "where": {"brand": 1}, "min_share": 0.06},
        {"name": "variety", "per": "category", "max_share": 0.12},
        {"name": "campaign", "where": {"brand": 2}, "max": 500_000, "until": until},
        {"name": "stock", "per": "id", "counts": "rewards", "max": "stock"},
        {"name": "fatigue", "per": "id", "per_unit": True, "max": 3, "period": DAY},
    ]
    actions = {"kind": "subset", "slots": [f"slot{number}" for number in range(5)]}
    return {"id": "s1", "items": items, "actions": actions, "quotas": quotas if with_quotas else []}


def selects(count, number, scored=True):
    """Requests with 50 candidates each."""
    rng = np.random.default_rng(14)
    for _ in range(number):
        names = [f"i{n}" for n in rng.choice(count, 50, replace=False)]
        scores = dict(zip(names, rng.random(50).round(4).tolist(), strict=True))
        yield {"session": "s1"} | ({"candidates": scores} if scored else {"only": names})


def rate(_):
    with Servers() as servers:
        runs = {}
        for name, with_quotas, scored in (
            ("50 ids in `only`", False, False),
            ("50 scored candidates", False, True),
            ("and five quotas and a frequency cap", True, True),
        ):
            server = servers.serving(catalogue(2_000, with_quotas))
            path = server.folder / "selects"
            path.write_text("".join(f"{json.dumps(each)}\n" for each in selects(2_000, 2_000, scored)))
            runs[name] = partial(timed_load, server, "listed", reports=path, seconds=4)
        results = in_turns(runs)
    print("| 64 connections, SQLite | selects/s | of the row above | p99, ms | CPU for each, µs |")
    print("| --- | ---: | ---: | ---: | ---: |")
    above = None
    for name, each in results.items():
        ratio = f"{each.rate / above.rate:.2f}" if above else ""
        print(f"| {name} | {each.rate:,.0f} | {ratio} | {each.p99:.1f} | {each.cpu:.0f} |")
        above = each
    print()


async def _costs(count, quotas):
    """CPU time in µs of a select with candidates, of one without, and of a change of one item's stock."""

    async def timed(calls):
        times = []
        for call in calls:
            started = process_time()
            await call()
            times.append(process_time() - started)
        return 1e6 * np.median(times)

    def select(fields):
        return partial(service.select, SelectRequest(**fields, unit=f"u{rng.integers(100_000)}"), None)

    def restock(number):
        change = ItemsChange(items=[{"id": f"i{number}", "attributes": {"stock": 5}}])
        return partial(service.change_items, "s1", change, None, None)

    rng, document = np.random.default_rng(15), catalogue(count, True)
    document["quotas"] = [quota for quota in document["quotas"] if quotas is None or quota["name"] in quotas]
    async with running(None, DAY, MEMORY) as service:
        await service.create_session(SessionDocument.model_validate(document), None)
        return [
            await timed(map(select, selects(count, 500))),
            await timed(map(select, [{"session": "s1"}] * 200)),
            await timed(map(restock, range(15))),
        ]


def size(_):
    print("| items | quotas | select of 50 candidates, µs | of all items, µs | one item changed, µs |")
    print("| ---: | --- | ---: | ---: | ---: |")
    for count in (2_000, 150_000):
        for name, quotas in (("none", ()), ("stock and fatigue", ("stock", "fatigue")), ("all six", None)):
            figures = " | ".join(f"{each:,.0f}" for each in asyncio.run(_costs(count, quotas)))
            print(f"| {count:,} | {name} | {figures} |", flush=True)
    print()


PARTS = {"shares": shares, "pacing": pacing, "rate": rate, "size": size}


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=PARTS, action="append", help="run only this part")
    parser.add_argument("--seed", type=int, action="append", help="other problems than the usual ones")
    options = parser.parse_args()
    for part in options.part or PARTS:
        PARTS[part](options.seed or SEEDS)


if __name__ == "__main__":
    main()
