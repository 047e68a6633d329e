"""Brings what release 0.1.0 imported into today's tables, before anything else reads those."""

from functools import partial

from combandit.service.runtime.committer import Committer, Job
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.registry import Registry
from combandit.service.runtime.transaction import Transaction
from combandit.service.store import released_imports
from combandit.service.store.interface import Store


async def move_released_imports(store: Store, committer: Committer, registry: Registry, key: str) -> None:
    """The session is loaded first, since its first load learns from the old parts."""

    async def move_one() -> bool:
        if (session := await registry.keyed(key)) is not None:
            await committer.submit(Job(partial(_move, session), [session]))
        return session is not None

    while await store.read(partial(released_imports.first_part, key=key)):
        is_there = await registry.retrying(move_one)
        if not is_there:
            return


def _move(session: LiveSession, transaction: Transaction) -> None:
    released_imports.move_first_part(transaction.db, session.key, transaction.update(session).state.created)
