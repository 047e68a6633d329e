"""The sessions in memory: loaded when first asked for, and kept in step with the store.

Every call finds its sessions here, and one outside the caller's scope is treated as if it did not exist.
So a call that uses no other way to a session is scoped, with no code of its own.
"""

import asyncio
import logging
import random
from collections.abc import Awaitable, Callable, Collection, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakSet, WeakValueDictionary

import numpy as np
from numpy.random import Generator

from combandit.service.domain.caller import current_caller
from combandit.service.domain.problems import Problem
from combandit.service.domain.state import SessionState
from combandit.service.runtime import loading
from combandit.service.runtime.committer import Committer
from combandit.service.runtime.engine import Engine
from combandit.service.runtime.live import LiveSession, Stale
from combandit.service.runtime.paging import visible_rows
from combandit.service.runtime.revision import SessionRevision
from combandit.service.store import documents, sessions
from combandit.service.store.interface import Store, StoreError, T

ATTEMPTS = 40
LONGEST_PAUSE = 0.2
SHORTEST_WATCH, LONGEST_WATCH = 0.004, 0.1
"""The bounds on the seconds between looks at a session that another replica keeps changing."""
FEW_PARTS = 16
"""So many parts of a document are read on the event loop."""

log = logging.getLogger(__name__)


def generator(seed: int | None, start: int) -> Generator:
    return np.random.default_rng(None if seed is None else [seed, start])


def unknown_session(session_id: str) -> Problem:
    return Problem("unknown_session", f"there is no session {session_id!r}; create it with POST /sessions")


async def back_off(failures: int) -> None:
    """Wait before another attempt at a change that has lost so many races, or give up."""
    if failures >= ATTEMPTS:
        raise Problem("overloaded", "the session is being changed too often; retry shortly")
    if failures > 3:
        # Without a pause of random length, the same replica could lose every race.
        await asyncio.sleep(random.uniform(0, LONGEST_PAUSE * failures / ATTEMPTS))


def _in_scope(session_id: str) -> bool:
    return current_caller.get().scope.reaches(session_id)


class Registry:
    def __init__(self, store: Store, committer: Committer) -> None:
        self._store, self._committer = store, committer
        self._by_id: dict[str, LiveSession] = {}
        self._by_key: dict[str, LiveSession] = {}
        self._loading: dict[str, asyncio.Task[LiveSession | None]] = {}
        self._copies: WeakSet[LiveSession] = WeakSet()
        """Every copy that is still in use, including those that only a request under way holds."""
        self._used: set[str] = set()
        """The keys of the sessions that were asked for since `take_used`."""
        self._evicted: WeakValueDictionary[str, LiveSession] = WeakValueDictionary()
        """A long request may still commit to an evicted copy. A second copy would miss what it teaches."""
        self._generators: dict[str, Generator] = {}
        """Those of evicted sessions that have a `seed`, so that eviction changes none of their choices."""
        self._watches: dict[str, asyncio.Task[None]] = {}
        self._servers_seen = 0
        store.on_new_server = self._discard_all

    def _discard_all(self) -> None:
        """A standby that was promoted may lack the last commits, and give their numbers to other ones.

        So neither a revision nor a version shows whether a copy still matches the store.
        """
        self._servers_seen += 1
        for session in self._copies:
            session.outdated = True
        self._by_id.clear()
        self._by_key.clear()
        self._evicted.clear()

    async def named(self, session_id: str) -> LiveSession:
        """The copy in memory, which another replica may just have outdated."""
        session = self._by_id.get(session_id) if _in_scope(session_id) else None
        if session and session.is_stale:
            session = await self._loaded(session.key)
        elif session:
            self._used.add(session.key)
        return session if session and session.id == session_id else (await self.current(session_id))[0]

    async def current(self, session_id: str) -> tuple[LiveSession, SessionState]:
        """The session as the store has it now."""
        # No id holds a control character, and PostgreSQL could not even look for a NUL.
        may_exist = session_id.isprintable() and _in_scope(session_id)
        read_state = partial(sessions.state_named, session_id=session_id)
        while may_exist and (state := await self._store.read(read_state)):
            session = await self._loaded(state.key)
            if session is not None and session.revision >= state.revision and not session.outdated:
                # A deleted session with the same id may have finished loading after this one.
                if self._by_key.get(session.key) is session:
                    self._by_id[session_id] = session
                return session, state
            if session is not None:
                session.is_stale = True
        raise unknown_session(session_id)

    async def keyed(self, key: str) -> LiveSession | None:
        """The copy in memory of the session with this key, or None if the store has none."""
        session = await self._loaded(key)
        return session if session and _in_scope(session.id) else None

    async def page(self, after_id: str, limit: int) -> list[SessionState]:
        """The states of the next sessions in order of id. None of them is loaded."""
        return await visible_rows(
            self._store,
            sessions.page,
            after_id,
            limit,
            cursor_of=lambda state: str(state.id),
            is_visible=lambda state: _in_scope(str(state.id)),
        )

    async def _loaded(self, key: str) -> LiveSession | None:
        self._used.add(key)
        if (session := self._by_key.get(key) or self._readmit(key)) and not session.is_stale:
            return session
        return await asyncio.shield(self._loading_of(key))

    def holds(self, key: str) -> bool:
        return key in self._by_key

    def in_memory(self, key: str) -> LiveSession | None:
        """The copy, if there is one. This neither loads it nor counts as a use."""
        session = self._by_key.get(key) or self._evicted.get(key)
        return session if session and _in_scope(session.id) else None

    def take_used(self) -> set[str]:
        used, self._used = self._used, set()
        return used

    def evict(self, key: str) -> None:
        """Let a session leave memory, unless it has just been used."""
        if key not in self._used and key not in self._loading and (session := self._by_key.get(key)):
            self.forget(session)
            self._evicted[key] = session
            if session.document.seed is not None:
                self._generators[key] = session.rng

    def _readmit(self, key: str) -> LiveSession | None:
        if session := self._evicted.pop(key, None):
            self._by_key[key] = session
            self._generators.pop(key, None)
        return session

    async def adopt(self, built: SessionRevision) -> None:
        """Serve a revision that was just built and committed, to spare building it again."""
        if under_way := self._loading.get(built.key):
            await asyncio.wait([under_way])
        known = self._by_key.get(built.key) or self._readmit(built.key)
        if not isinstance(built, LiveSession) and (known is None or known.outdated):
            return
        if built.key not in self._loading and (known is None or known.revision < built.revision):
            if known is not None:
                known.is_stale = True
            # The change is committed, so its caller must hear of success. The next request loads it.
            with suppress(StoreError):
                await asyncio.shield(self._start(built.key, self._install(built, known, self._servers_seen)))

    def forget(self, session: LiveSession) -> None:
        if self._evicted.get(session.key) is session:
            del self._evicted[session.key]
        if self._by_key.get(session.key) is session:
            del self._by_key[session.key]
        if self._by_id.get(session.id) is session:
            del self._by_id[session.id]

    async def check_current(self, held: Collection[LiveSession]) -> None:
        """Raise Stale if one of these has changed. A commit checks this itself; other answers call this."""
        states = await self._store.read(lambda db: sessions.states(db, [session.key for session in held]))
        for session in held:
            session.check(states.get(session.key))

    async def retrying(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Try again whenever a session turns out to have changed under the attempt."""
        failures = 0
        while True:
            try:
                return await attempt()
            except Stale:
                await back_off(failures := failures + 1)

    async def follow_other_replicas(self) -> None:
        loaded = {session: session.version for session in self._by_key.values()}
        states = await self._store.read(lambda db: sessions.states(db, [session.key for session in loaded]))
        for session, version_before in loaded.items():
            try:
                state = states.get(session.key)
                if state is None or state.revision != session.revision or session.outdated:
                    await self._follow_change(session)
                elif state.version < version_before:  # The database was restored under open connections.
                    self._discard_all()
                elif state.version > session.version:
                    await self.catch_up(session)
            except StoreError:
                raise
            except Exception:
                log.exception("a session could not follow the store", extra={"session": session.id})
                session.outdated = True
                self.forget(session)

    async def _follow_change(self, session: LiveSession) -> None:
        if self._by_key.get(session.key) is not session:
            return
        session.is_stale = True
        # A long build goes on by itself, and the other sessions do not wait for it.
        loaded = self._loading_of(session.key)
        await asyncio.wait([loaded], timeout=LONGEST_PAUSE)
        if loaded.done() and (later := loaded.result()):
            await self.catch_up(later)

    async def catch_up(self, session: LiveSession) -> None:
        """Fetch what other replicas have added to what the session has learned."""
        await loading.catch_up_in_turns(self._store, self._committer, session)

    async def save_checkpoints(self) -> None:
        for session in list(self._by_key.values()):
            if session.needs_checkpoint:
                await loading.save_checkpoint(self._committer, session)

    def _start(
        self, key: str, load: Coroutine[Any, Any, LiveSession | None]
    ) -> asyncio.Task[LiveSession | None]:
        task = self._loading[key] = asyncio.create_task(load)
        task.add_done_callback(lambda _: self._loading.pop(key))
        return task

    async def _load(self, key: str) -> LiveSession | None:
        """Bring the copy in memory up to the store's revision, or make one."""
        servers_seen, earlier = self._servers_seen, self._by_key.get(key)
        if earlier is not None and earlier.outdated:
            self.forget(earlier)
            earlier = None
        was_stale = earlier is not None and earlier.is_stale
        stored = await self._read(key, earlier)
        if earlier is not None and stored is not None and stored.state.revision == earlier.revision:
            if earlier.is_stale and not was_stale:  # A commit has found a change since the read began.
                return await self._load(key)
            earlier.is_stale = False
            return earlier
        if earlier is not None and (stored is None or stored.state.revision < earlier.revision):
            self.forget(earlier)  # It was deleted, or the database was restored from a backup.
            return await self._load(key)
        if stored is None:
            return None
        if earlier is not None:
            earlier.is_stale = True
        built = await asyncio.to_thread(_built, stored, earlier)
        session = await self._install(built, earlier, servers_seen)
        session.stored_version = stored.state.version
        if earlier is not None and self._store.shared and key not in self._watches:
            watch = self._watches[key] = asyncio.create_task(self._watch(key))
            watch.add_done_callback(lambda _: self._watches.pop(key))
        return session

    async def _watch(self, key: str) -> None:
        """While changes come often, fetch each before a select finds it out and must be drawn again.

        Looks are a quarter of the time between changes apart. Once they are rare, upkeep is enough.
        """
        clock = asyncio.get_running_loop().time
        changed_at, gap = clock(), 4 * SHORTEST_WATCH
        with suppress(Exception):  # The next request meets the same fault, and reports it.
            while (pause := max(gap, clock() - changed_at) / 4) < LONGEST_WATCH and self.holds(key):
                revision = self._by_key[key].revision
                await asyncio.sleep(max(pause, SHORTEST_WATCH))
                later = await asyncio.shield(self._loading_of(key)) if self.holds(key) else None
                if later and later.revision > revision:
                    changed_at, gap = clock(), (clock() - changed_at) / (later.revision - revision)

    async def stop_watching(self) -> None:
        watches = list(self._watches.values())
        for watch in watches:
            watch.cancel()
        await asyncio.gather(*watches, *self._loading.values(), return_exceptions=True)

    def _loading_of(self, key: str) -> asyncio.Task[LiveSession | None]:
        return self._loading.get(key) or self._start(key, self._load(key))

    async def _read(self, key: str, earlier: LiveSession | None) -> documents.Stored | None:
        read = partial(documents.read, key=key, since=-1 if earlier is None else earlier.revision)
        if earlier is not None:
            stored = await self._store.read(partial(read, limit=FEW_PARTS))
            if stored is None or len(stored.parts) < FEW_PARTS:
                return stored
        return await self._store.read(read, brief=False)

    async def _install(
        self, built: SessionRevision, earlier: LiveSession | None, servers_seen: int
    ) -> LiveSession:
        """Give a revision what its session has learned: from an `earlier` copy, or from the store."""
        if earlier is not None and (earlier.outdated or not earlier.precedes(built.definition)):
            self.forget(earlier)
            earlier = None
        if earlier is not None:
            session = await loading.follow(self._store, self._committer, earlier, built)
        else:
            session = built if isinstance(built, LiveSession) else await self._started(built)
            await loading.load(self._store, self._committer, session)
        self._copies.add(session)
        self._used.add(session.key)
        session.outdated |= self._servers_seen != servers_seen
        self._by_key[session.key] = self._by_id[session.id] = session
        return session

    async def _started(self, built: SessionRevision) -> LiveSession:
        session = await asyncio.to_thread(LiveSession.of, built)
        seed, start = session.document.seed, 0
        kept = self._generators.pop(session.key, None)
        if seed is not None and kept is None:
            start = await self._committer.write(partial(sessions.next_start, key=session.key))
        session.rng = kept or generator(seed, start)
        return session


def _built(stored: documents.Stored, earlier: SessionRevision | None) -> SessionRevision:
    definition = stored.definition(earlier.definition if earlier else None)
    if earlier is not None:
        return earlier.revised(stored.state.revision, definition, stored=True)
    engine = Engine(definition.document, fresh=False, stored=True)
    return SessionRevision(stored.state.key, stored.state.revision, definition, engine)
