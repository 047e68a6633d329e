"""Brings the sums behind the lift up to date: with the queued changes, and with what schema 2 stored."""

import logging
from functools import partial

from combandit.service.domain.visits import NO_VISITS, ONE, Visits
from combandit.service.runtime.committer import Committer, Job
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.registry import Registry
from combandit.service.runtime.transaction import Transaction
from combandit.service.store import comparisons, decisions, sessions
from combandit.service.store.comparisons import Change
from combandit.service.store.interface import Connection, Store, StoreError
from combandit.service.store.tables import TABLES

COUNT_EVERY = 1
DECISIONS_AT_ONCE = 100

log = logging.getLogger(__name__)


class VisitCounter:
    def __init__(self, store: Store, committer: Committer, registry: Registry) -> None:
        self._store, self._committer, self._registry = store, committer, registry

    async def count_all(self) -> None:
        keys = await self._store.read(
            lambda db: {*comparisons.sessions_with_queue(db), *comparisons.sessions_of_schema_2(db)},
            brief=False,
        )
        for key in keys:
            try:
                await self.count(key)
            except StoreError:
                raise
            except Exception as error:  # One damaged session must not hold up the others.
                log.error(
                    "visits cannot be counted", extra={"session_key": key, "cause": type(error).__name__}
                )

    async def count(self, key: str) -> None:
        """Returns once the session's sums hold every commit that was made before the call."""
        if await self._store.read(partial(comparisons.is_of_schema_2, key=key)):
            await self._registry.retrying(partial(self._upgrade, key))
        await self._add_queued(key)

    async def _add_queued(self, key: str) -> None:
        state = (await self._store.read(lambda db: sessions.states(db, [key]))).get(key)
        if state is None:
            return
        while await self._store.read(partial(comparisons.is_queued, key=key, version=state.version)):
            if not await self._committer.write(partial(_add_queued, key), [(key, comparisons.SUMS)]):
                return

    async def _upgrade(self, key: str) -> None:
        """Count the whole log, and then what has left it. This may be cut short, or run twice at once."""
        session = await self._registry.keyed(key)
        if session is None:
            return
        last, logged = "", 0
        while True:
            ids, made = await self._committer.submit(Job(partial(_compare_page, session, last), [session]))
            logged += len(ids)
            if len(ids) < DECISIONS_AT_ONCE:
                break
            last = ids[-1]
        await self._add_queued(key)
        while await self._committer.write(partial(_retire_visitors, key, purged=logged < made)):
            pass


def _add_queued(key: str, db: Connection) -> bool:
    return bool(sessions.states(db, [key])) and comparisons.add_queued(db, key)


def _compare_page(session: LiveSession, after: str, transaction: Transaction) -> tuple[list[str], int]:
    """Gives the page's ids, and how many decisions the session has ever made."""
    ids = [each.id for each in decisions.page(transaction.db, session.key, after, DECISIONS_AT_ONCE)]
    transaction.prefetch(ids)
    for decision in map(transaction.decision, ids):
        if decision and decision.experiment is not None and not decision.compared:
            transaction.touch(session, decision)
            decision.compared = True
    return ids, transaction.update(session).state.decisions


def _retire_visitors(key: str, db: Connection, *, purged: bool) -> bool:
    """Delete some `visitors`. What one earned beyond the log becomes a visit. False once all are gone."""
    if not sessions.states(db, [key], lock=True):
        return False
    rows = TABLES["visitors"].page(db, key, None)
    if not rows:
        db.execute("DELETE FROM arms WHERE session = ?", (key,))
        return False
    if purged:
        logged, changes = comparisons.units(db, [row[0] for row in rows]), []
        for unit, experiment, holdout, _, total in rows:
            stored, counted = round(total * ONE), logged.get(unit, NO_VISITS).reward
            # The stored total was summed with rounding.
            if unit not in logged or abs(stored) > abs(counted) * (1 + 1e-9):
                changes.append(Change(unit, experiment, holdout, Visits(stored - counted, ONE, 1)))
        if changes:
            comparisons.add(db, key, changes)
    db.execute("DELETE FROM visitors WHERE id >= ? AND id <= ?", (rows[0][0], rows[-1][0]))
    return True
