"""Erases units from the rows of imported files, whose keys are digests of them.

Such a row gets a key that nobody can compute again, and a part of its own, since its place in a sorted part
would tell the old key. Equal keys stay equal, so a row that two files had still outlasts the undo of one.
"""

import asyncio
import secrets
from collections.abc import Collection
from functools import partial
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from combandit.service.runtime.committer import Committer
from combandit.service.runtime.pacing import REST, Pacer
from combandit.service.store import imported_rows, sessions
from combandit.service.store.imported_rows import KEY, LAST_ORDER, Keys, Listed
from combandit.service.store.interface import Connection, Store

_WAIT_FOR_OTHERS = 0.05


async def erase_from_imports(store: Store, committer: Committer, key: str, units: Collection[str]) -> None:
    orders = await asyncio.to_thread(lambda: np.unique([imported_rows.order_of_unit(unit) for unit in units]))
    secret, pacer = secrets.token_bytes(16), Pacer(REST)
    while True:
        version = await store.read(partial(imported_rows.version, key=key))
        parts = await store.read(partial(imported_rows.naming_units, key=key, orders=orders), brief=False)
        for group in imported_rows.in_groups(parts):
            keys = await store.read(partial(imported_rows.keys_in, ids=[part.id for part in group]))
            for part in group:
                if part.id in keys and np.isin(keys[part.id]["order"], orders).any():
                    version += await committer.write(partial(_erase, key, part, orders, secret))
            await pacer.pause()
        # An undo may have moved rows to a part that was not listed.
        if version == await store.read(partial(imported_rows.version, key=key)):
            return
        await asyncio.sleep(_WAIT_FOR_OTHERS)


def _erase(key: str, listed: Listed, orders: NDArray[np.int64], secret: bytes, db: Connection) -> bool:
    """Whether it changed anything."""
    part = imported_rows.fetch(db, listed.id) if sessions.states(db, [key], lock=True) else None
    if part is None or not (is_erased := np.isin(part.keys["order"], orders)).any():
        return False
    erased = part.take(np.flatnonzero(is_erased))
    imported_rows.add(db, key, listed.number, erased._replace(keys=_scrambled(erased.keys, secret)))
    imported_rows.delete(db, listed.id)
    if not is_erased.all():
        imported_rows.put(db, listed.id, part.take(np.flatnonzero(~is_erased)))
    imported_rows.raise_version(db, key)
    return True


def _scrambled(keys: Keys, secret: bytes) -> Keys:
    digests = (blake2b(each.tobytes(), key=secret, digest_size=KEY.itemsize).digest() for each in keys)
    scrambled = np.frombuffer(b"".join(digests), KEY).copy()
    scrambled["order"] &= LAST_ORDER
    return scrambled
