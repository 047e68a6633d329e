"""Erases units from every session that the caller's key reaches.

Each step can be done twice, and none hides work from a later attempt. So an erasure that was cut short is
completed by sending it again.
"""

import asyncio
import secrets
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from time import monotonic

from combandit.service.domain.caller import current_caller
from combandit.service.domain.problems import Problem
from combandit.service.learning.memory import checkpoint
from combandit.service.messages.repairs import Erased
from combandit.service.repairs.answers import Redactor
from combandit.service.repairs.imported_units import erase_from_imports
from combandit.service.repairs.retractions import Retractions
from combandit.service.runtime import audit
from combandit.service.runtime.bulk import BulkWriter
from combandit.service.runtime.committer import Committer, Job
from combandit.service.runtime.idempotency import Replayed, Retry
from combandit.service.runtime.live import LiveSession, Stale
from combandit.service.runtime.pacing import REST, Pacer
from combandit.service.runtime.registry import Registry
from combandit.service.runtime.released_imports import move_released_imports
from combandit.service.runtime.transaction import Transaction
from combandit.service.store import comparisons, erasures, journal, quotas, replays, retractions, sessions
from combandit.service.store.interface import LONGEST_WAIT, Connection, Store
from combandit.service.store.replays import Replay

DECISIONS_AT_ONCE = 100
UNITS_AT_ONCE = 50
SESSIONS_AT_ONCE = 500
ANSWERS_AT_ONCE = 100

Aliases = dict[str, str]
"""Unit → the random name under which its visits stay together in the lift."""


class Eraser:
    def __init__(
        self, store: Store, committer: Committer, registry: Registry, retractions: Retractions
    ) -> None:
        self._store, self._committer, self._registry = store, committer, registry
        self._retractions, self._writer = retractions, BulkWriter(store, committer)

    async def erase(self, units: Collection[str], retry: Retry | None) -> Erased:
        # The request's own fingerprint would be a digest of the units. Without it, a key that is reused
        # for other units looks like a retry, so the work is done even then.
        retry = retry and Retry(retry.key, f"{retry.path}/{len(units)}")
        with suppress(Replayed):
            await self._committer.check(retry)
        distinct, reached = await asyncio.to_thread(sorted, set(units)), await self._sessions_in_reach()
        for key, number in await self._store.read(retractions.unfinished):
            if key in reached:  # A retraction holds its units until it is done.
                await self._retractions.finish(key, number)
        counts = {name: await self._erase_in_session(key, distinct) for key, name in reached.items()}
        await self._redact_answers(await asyncio.to_thread(Redactor, distinct), reached)
        await self._committer.write(replays.destroy_secret)
        await self._overwrite_old_pages()
        erased = Erased(decisions=sum(counts.values()), sessions=[name for name in counts if counts[name]])
        return await self._committer.submit(Job(partial(_record, erased, len(distinct)), retry=retry))

    async def _sessions_in_reach(self) -> dict[str, str]:
        """Their ids, by key."""
        found: dict[str, str] = {}
        after = ""
        while page := await self._registry.page(after, SESSIONS_AT_ONCE):
            found |= {state.key: str(state.id) for state in page}
            after = str(page[-1].id)
        return found

    async def _erase_in_session(self, key: str, units: list[str]) -> int:
        """Gives the number of decisions. A session that has none of these units' is not loaded."""
        total, pacer = 0, Pacer(REST)
        await move_released_imports(self._store, self._committer, self._registry, key)
        for start in range(0, len(units), UNITS_AT_ONCE):
            aliases = {unit: secrets.token_hex(12) for unit in units[start : start + UNITS_AT_ONCE]}
            count = DECISIONS_AT_ONCE
            while count == DECISIONS_AT_ONCE:  # A unit that keeps coming must not keep this going.
                count = await self._registry.retrying(partial(self._erase_some, key, aliases))
                total += count
                await pacer.pause()
            await self._repeat(key, partial(_erase_beside_log, key, aliases))
        await erase_from_imports(self._store, self._committer, key, units)
        if (version := await self._store.read(partial(erasures.last_erased_context, key=key))) is not None:
            await self._registry.retrying(partial(self._save_checkpoint, key, version))
            await self._repeat(key, partial(erasures.drop_journal, key=key, version=version))
        if session := self._registry.in_memory(key):
            session.units.forget(units)
        return total

    async def _erase_some(self, key: str, aliases: Aliases) -> int:
        has_any = await self._store.read(lambda db: erasures.decision_ids(db, key, aliases, 1))
        if not has_any or (session := await self._registry.keyed(key)) is None:
            return 0
        # It runs alone, since a select in the same commit could still be holding a decision by its unit.
        return await self._committer.submit(
            Job(partial(_erase_decisions, session, aliases), [session], alone=True)
        )

    async def _save_checkpoint(self, key: str, version: int) -> None:
        """Store sums that include this commit, and so no longer have the contexts that it erased."""
        if (session := await self._registry.keyed(key)) is None:
            return
        await self._registry.catch_up(session)
        found = session.snapshot()
        if found is None or found[0] < version:
            raise Stale(session)
        reached, snapshot = found
        body = await asyncio.to_thread(lambda: checkpoint.encode(snapshot.stored(), snapshot.slots))
        await self._committer.submit(
            Job(lambda transaction: journal.save_checkpoint(transaction.db, key, reached, body), [session])
        )

    async def _repeat(self, key: str, do_some: Callable[[Connection], bool]) -> None:
        """Commit under the session's lock until there is no more to do, or the session is gone."""
        await self._writer.repeat(lambda db: bool(sessions.states(db, [key], lock=True)) and do_some(db))

    async def _redact_answers(self, redactor: Redactor, reached: Collection[str]) -> None:
        after, pacer = "", Pacer(REST)
        while page := await self._store.read(
            partial(replays.quoting_units, after=after, limit=ANSWERS_AT_ONCE)
        ):
            own = [each for each in page if each.session is None or each.session in reached]
            changed = [(each, new) for each in own if (new := redactor.redacted(each.answer)) != each.answer]
            if changed:
                await self._committer.write(partial(_replace_answers, changed))
            after = page[-1].key
            await pacer.pause()

    async def _overwrite_old_pages(self) -> None:
        deadline = monotonic() + LONGEST_WAIT
        while True:
            async with self._committer.between_commits:
                if await self._store.overwrite_old_pages():
                    return
            if monotonic() > deadline:
                detail = "an export or a backup is still reading the units' old rows; send the erasure again"
                raise Problem("overloaded", detail)
            await asyncio.sleep(0.05)


def _erase_decisions(session: LiveSession, aliases: Aliases, transaction: Transaction) -> int:
    """What a decision taught its audience, it now teaches nobody's, so later changes still undo exactly."""
    db, key = transaction.db, session.key
    ids = erasures.decision_ids(db, key, aliases, DECISIONS_AT_ONCE)
    transaction.prefetch(ids)
    found = [decision for each in ids if (decision := transaction.decision(each))]
    if any(decision.context for decision in found):
        erasures.note_erased_context(db, key, transaction.update(session).state.version)
    for decision in found:
        transaction.touch(session, decision)
        decision.alias = aliases[str(decision.unit)]
        decision.unit = decision.context = decision.narrowed = decision.narrowing = None
    erasures.unindex(db, ids)
    return len(found)


def _erase_beside_log(key: str, aliases: Aliases, db: Connection) -> bool:
    """These sums outlast the decisions that they came from."""
    for unit, alias in aliases.items():
        comparisons.rename_unit(db, key, unit, alias)
    quotas.erase_units(db, key, aliases)
    return False


def _replace_answers(changed: list[tuple[Replay, str]], db: Connection) -> None:
    for replay, answer in changed:
        replays.replace_answer(db, replay, answer)


def _record(erased: Erased, units: int, transaction: Transaction) -> Erased:
    caller, detail = current_caller.get(), f"{units:,} unit(s), with {erased.decisions:,} decision(s)"
    audit.record(transaction, caller.name, "erased", detail, caller.scope.patterns)
    return erased
