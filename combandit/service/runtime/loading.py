"""Moves what a session has learned between the store and memory."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from functools import partial
from time import perf_counter

from pydantic_core import from_json

from combandit.service.domain.state import SessionState
from combandit.service.learning.memory import checkpoint
from combandit.service.learning.model.refitting import Snapshot
from combandit.service.quotas.book import QuotaBook
from combandit.service.runtime.committer import Committer, Job
from combandit.service.runtime.live import LiveSession, Stale
from combandit.service.runtime.pacing import REST, TURN, Pacer
from combandit.service.runtime.revision import SessionRevision
from combandit.service.runtime.upgrade import upgraded_checkpoint
from combandit.service.store import journal, sessions
from combandit.service.store.interface import Row, Store
from combandit.service.store.quotas import StoredCounts

COMMITS_AT_ONCE = 100
COUNTS_AT_ONCE = 500


async def load(store: Store, committer: Committer, session: LiveSession) -> None:
    """Fill a new copy from the store."""
    if stored := await _checkpoint(store, committer, session):
        session.version, body = stored
        await asyncio.to_thread(_start_from, session, body, committer.clock())
    await catch_up(store, session, committer.clock(), replaying=True)


async def follow(
    store: Store, committer: Committer, earlier: LiveSession, built: SessionRevision
) -> LiveSession:
    """A copy of a later revision, which goes on from what the `earlier` one has in memory."""
    async with committer.between_commits:
        if session := earlier.successor(built, committer.clock()):
            if session.quotas:
                await catch_up(store, session, committer.clock())
            return session
    session = await asyncio.to_thread(LiveSession.of, built)
    async with committer.between_commits:
        snapshot = session.take_over(earlier)
    await asyncio.to_thread(session.start_from, snapshot)
    await catch_up(store, session, committer.clock(), replaying=True)
    return session


async def _checkpoint(store: Store, committer: Committer, session: LiveSession) -> tuple[int, str] | None:
    stored = await store.read(partial(journal.checkpoint, key=session.key), brief=False)
    if stored is None and (stored := await upgraded_checkpoint(store, session)):
        await _save(committer, session, *stored)
    # It is read after the definition, so it may hold the items of a later revision.
    if await _state(store, session) is None:
        session.outdated = True  # It stays empty, so the next revision must not take over from it.
        return None
    return stored


def _start_from(session: LiveSession, body: str, now: float) -> None:
    cells, slots = checkpoint.decode(body, len(session.actions.ids))
    session.start_from(Snapshot(cells, [], slots, cells.age, 0.0, now))


async def _state(store: Store, session: LiveSession) -> SessionState | None:
    """None if this copy is outdated. Its next commit finds that out."""
    try:
        return session.check(
            (await store.read(lambda db: sessions.states(db, [session.key]))).get(session.key)
        )
    except Stale:
        return None


async def catch_up(store: Store, session: LiveSession, now: float, *, replaying: bool = False) -> None:
    """Add the commits that this copy lacks. No commit of its own may be under way.

    When `replaying`, each is added as of when it was made. Otherwise other replicas' clocks are not followed.
    """
    pacer = Pacer(REST)
    async for _ in _learning(store, session, now, replaying):
        await pacer.pause()
        await wait_for_backlog(session)


async def catch_up_in_turns(store: Store, committer: Committer, session: LiveSession) -> None:
    """For a copy that is serving. Commits go on between the turns, so a long backlog holds up nobody."""
    async with aclosing(_learning(store, session, committer.clock(), False)) as steps:
        while True:
            async with committer.between_commits:
                if session.outdated:  # A later revision's copy may have taken over its model.
                    return
                end_of_turn = perf_counter() + TURN
                async for _ in steps:
                    if perf_counter() > end_of_turn or session.learner.model.backlog:
                        break
                else:
                    return
            await asyncio.sleep(0)
            await wait_for_backlog(session)


async def wait_for_backlog(session: LiveSession) -> None:
    """An import's lessons can come faster than they are fitted."""
    if fit := session.learner.model.backlog:
        await asyncio.wait([asyncio.wrap_future(fit)])


async def _learning(store: Store, session: LiveSession, now: float, replaying: bool) -> AsyncGenerator[None]:
    """Stops after each step that it has taken on the event loop."""
    state = await _state(store, session)
    # While changes come thick and fast, the store may never be at this copy's revision when it is asked.
    last = session.stored_version if state is None else state.version
    if state is not None:
        session.note_rounds(state)
    if session.quotas:
        await _catch_up_quotas(store, session.quotas, session.key, last)
    while session.version < last:
        page = partial(journal.page, key=session.key, after=session.version, last=last, limit=COMMITS_AT_ONCE)
        commits = await store.read(page, brief=not replaying)
        if commits is None:
            session.outdated = True
            return
        if replaying:  # No request has this copy yet.
            await asyncio.to_thread(_replay, session, commits)
            yield
        else:
            for version, body in commits:
                session.advance(now)
                session.learn(version, from_json(body)[-1])
                yield
        session.skip_to(commits[-1][0] if len(commits) == COMMITS_AT_ONCE else last)


def _replay(session: LiveSession, commits: list[Row]) -> None:
    for version, body in commits:
        made, age, lessons = from_json(body)
        session.learner.model.advance(made, age)
        session.learn(version, lessons)


async def _catch_up_quotas(store: Store, book: QuotaBook, session: str, last: int) -> None:
    book.place_returning_groups()
    if (known := book.version) >= last:
        return
    rows = await store.read(lambda db: StoredCounts(db, session).since(known), brief=known >= 0)
    for number, (key, version, *count) in enumerate(rows, 1):
        book.learn(key, version, count)
        if not number % COUNTS_AT_ONCE:
            await asyncio.sleep(0)
    book.version = max(book.version, last)


async def save_checkpoint(committer: Committer, session: LiveSession) -> None:
    if (found := session.checkpoint()) is None:
        return
    (version, snapshot), session.journaled = found, 0
    body = await asyncio.to_thread(lambda: checkpoint.encode(snapshot.stored(), snapshot.slots))
    await _save(committer, session, version, body)


async def _save(committer: Committer, session: LiveSession, version: int, body: str) -> None:
    key, parts = session.key, [(session.key, "checkpoint")]
    job = Job(lambda each: journal.save_checkpoint(each.db, key, version, body), [session], parts=parts)
    with suppress(Stale):
        await committer.submit(job)
        while await committer.write(partial(journal.trim, key=key), parts):
            pass
