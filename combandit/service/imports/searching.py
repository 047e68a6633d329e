"""Finds some rows' keys in the stored parts. It holds no lock, and takes turns with live requests."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from combandit.service.runtime.pacing import REST, Pacer
from combandit.service.store import imported_rows
from combandit.service.store.imported_rows import ANY_ORDER, Keys, Listed
from combandit.service.store.interface import Store


class Match(NamedTuple):
    part: Listed
    rows: NDArray[np.intp]
    """Places among the keys that were searched for."""
    stored: NDArray[np.intp]
    """Their places in the part."""


async def matches(store: Store, keys: Keys, parts: Sequence[Listed]) -> AsyncIterator[Match]:
    if not parts:
        return
    (by_digest, digests, orders), pacer = await asyncio.to_thread(_by_digest, keys), Pacer(REST)
    for group in imported_rows.in_groups(parts):
        found = await store.read(partial(imported_rows.keys_in, ids=[part.id for part in group]))
        for part in filter(lambda part: part.id in found, group):
            own = found[part.id]
            near = np.minimum(np.searchsorted(digests, own["digest"]), len(digests) - 1)
            stored = np.flatnonzero(digests[near] == own["digest"])
            if len(stored):
                ours, theirs = orders[near[stored]], own["order"][stored]
                stored = stored[(ours == theirs) | (ours == ANY_ORDER) | (theirs == ANY_ORDER)]
                yield Match(part, by_digest[near[stored]], stored)
            await pacer.pause()


def _by_digest(keys: Keys) -> tuple[NDArray[np.intp], NDArray[np.int64], NDArray[np.int64]]:
    places = np.argsort(keys["digest"])
    return places, keys["digest"][places], keys["order"][places]


class Known(NamedTuple):
    """What is stored about each of some rows."""

    version: int
    """Of the session's parts, before they were searched."""
    is_known: NDArray[np.bool_]
    is_own: NDArray[np.bool_]
    """Whether the import that was asked about has the row, as counted or as a repeat."""
    rewards: NDArray[np.float64]
    """NaN where it is not known."""
    decisions: NDArray[np.object_]
    """Where the row was credited."""


async def look_up(store: Store, key: str, space: str, keys: Keys, own: int, *, effects: bool) -> Known:
    """`own` is an import's number, or 0. Rewards and decisions are `effects`."""
    version, size = await store.read(partial(imported_rows.version, key=key)), len(keys)
    orders = await asyncio.to_thread(np.sort, keys["order"])
    known = Known(
        version, np.zeros(size, bool), np.zeros(size, bool), np.full(size, np.nan), np.empty(size, object)
    )
    parts = await store.read(
        lambda db: (
            imported_rows.counted_in(db, space, orders) + imported_rows.repeats_of(db, key, own, orders)
        ),
        brief=False,
    )
    async for part, rows, stored in matches(store, keys, parts):
        known.is_own[rows] |= part.number == own
        known.is_known[rows] |= bool(part.is_counted)
        if (
            effects
            and part.is_counted
            and (whole := await store.read(partial(imported_rows.fetch, part_id=part.id)))
        ):
            if len(whole.keys) != part.size:
                continue  # An erasure has just taken rows out of it.
            known.rewards[rows] = whole.values()[stored]
            if changes := whole.effects.changes:
                known.decisions[rows] = [changes[place].decision for place in stored.tolist()]
    return known
