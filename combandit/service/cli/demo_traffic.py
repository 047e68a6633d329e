"""The demo's visitors. They use the public API, as any client would."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from random import Random
from typing import Any

from combandit import Client, Selection, Unavailable
from combandit.service.cli.demo_worlds import WINDOW, World, landing, shop, town

TICKS_PER_SECOND = 4
LATE_SHARE = 0.03


def drive(url: str, on_ready: Callable[[], None]) -> None:
    """Create the sessions, then send traffic until the server goes away."""
    rng = Random(1)
    worlds = (shop(rng), town(rng), landing(rng))
    reports: defaultdict[int, list[dict[str, Any]]] = defaultdict(list)  # By the tick when they are due.
    # As the process ends, a call finds the server gone (Unavailable) or the client closed (RuntimeError).
    with Client(url, timeout=None) as client, suppress(Unavailable, RuntimeError):
        for world in worlds:
            client.create(world.document)
        on_ready()
        for tick in count():
            next_tick = time.monotonic() + 1 / TICKS_PER_SECOND
            for world in worlds:
                for report in _visit(client, world, tick):
                    delay = WINDOW + 2 if rng.random() < LATE_SHARE else 1
                    reports[tick + delay * TICKS_PER_SECOND].append(report)
            if due := reports.pop(tick, None):
                client.observe_batch(due)
            time.sleep(max(next_tick - time.monotonic(), 0))


def _visit(client: Client, world: World, tick: int) -> Iterator[dict[str, Any]]:
    """What one tick's visitors have to report. Refusals are passed over: the user may change the sessions."""
    units = (f"visitor-{tick}-{number}" for number in range(world.visits_per_second // TICKS_PER_SECOND))
    for choice in client.select_batch([{"session": world.document["id"], "unit": unit} for unit in units]):
        if isinstance(choice, Selection) and (report := world.report(choice.items)):
            yield {"decision": choice.decision, **report}
