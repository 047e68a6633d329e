"""Exporting a session with all that it knows, and importing it into another database."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from typing import IO

from combandit.service.catalogue.arriving import Arrival
from combandit.service.catalogue.sessions import enter_session
from combandit.service.domain.caller import current_caller
from combandit.service.domain.problems import Problem
from combandit.service.domain.state import SessionState
from combandit.service.exports import archive
from combandit.service.exports.archive import GeneratorState, Header
from combandit.service.messages.sessions import SessionView
from combandit.service.runtime import loading
from combandit.service.runtime.bulk import BulkWriter
from combandit.service.runtime.committer import Committer, Job
from combandit.service.runtime.engine import Engine
from combandit.service.runtime.idempotency import Retry
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.queues import current_origin
from combandit.service.runtime.registry import Registry, generator
from combandit.service.runtime.threads import WorkerPool
from combandit.service.runtime.transaction import Transaction
from combandit.service.store import documents, purging, sessions, transfer
from combandit.service.store.interface import Store
from combandit.service.store.tables import EXPORTED


class Transfers:
    def __init__(
        self,
        store: Store,
        committer: Committer,
        registry: Registry,
        workers: WorkerPool,
        clock: Callable[[], float],
    ) -> None:
        self._store, self._committer, self._registry = store, committer, registry
        self._workers, self._clock = workers, clock

    async def export(self, session_id: str, file: IO[bytes]) -> None:
        """Write the session as it stands at one instant, while it goes on serving."""

        async def attempt() -> None:
            session, _ = await self._registry.current(session_id)
            if session.document.seed is not None:
                async with self._committer.between_commits:
                    session.fit_changed_items()
                await loading.save_checkpoint(self._committer, session)
            async with AsyncExitStack() as stack:
                read = await stack.enter_async_context(self._store.snapshot())
                async with self._committer.between_commits:
                    states = await read(lambda db: sessions.states(db, [session.key]))
                    generator_state = _generator_state(session)
                state = session.check(states.get(session.key))
                writer = archive.Writer(file)
                await asyncio.to_thread(
                    writer.begin, Header(head=state, definition=session.definition, generator=generator_state)
                )
                for table in EXPORTED.values():
                    last = None
                    while rows := await read(partial(table.page, session=state.key, last=last)):
                        await asyncio.to_thread(writer.page, table, rows)
                        last = rows[-1]
                        current_origin.get().check_waiting()
                writer.end()

        await self._registry.retrying(attempt)

    async def import_session(self, file: IO[bytes], new_id: str | None, retry: Retry | None) -> SessionView:
        """Check the whole export and copy its rows in. The session appears only with the last commit."""
        await self._committer.check(retry)
        state, session = await self._checked(file, new_id)
        parts = await self._workers.run(partial(documents.parts_of, session.definition))

        def publish(transaction: Transaction) -> SessionView:
            arrival.end(transaction.db)
            return enter_session(session, state, parts, _id_taken(session.id), transaction)

        async with AsyncExitStack() as stack:
            try:
                await self._make_room(state)
                arrival = await stack.enter_async_context(
                    Arrival(self._store, self._committer, state, self._clock)
                )
            except Problem:
                await self._committer.check(retry)  # Its first attempt may have just been committed.
                raise
            pages = (await asyncio.to_thread(archive.Reader, file)).pages()
            while page := await asyncio.to_thread(next, pages, None):
                await arrival.insert(*page)
            parts = await arrival.insert_pages(parts)
            view = await self._committer.submit(Job(publish, retry=retry, creates=session, alone=True))
        await self._registry.adopt(session)
        return view

    async def _checked(self, file: IO[bytes], new_id: str | None) -> tuple[SessionState, LiveSession]:
        reader = await asyncio.to_thread(archive.Reader, file)
        header = await self._workers.run(reader.header)
        await asyncio.to_thread(_inspect, reader, header)
        definition = header.definition
        document = definition.document = definition.document.model_copy(
            update={"id": new_id or definition.document.id}
        )
        # A replica may still hold a deleted session with this key, which must not pass for this one.
        revision = max(header.state.revision + 1, int(self._clock() * 1000))
        definition.first_revision = revision
        state = replace(header.state, id=document.id, revision=revision)
        session = await self._workers.run(
            lambda: LiveSession(state.key, state.revision, definition, Engine(document, fresh=False))
        )
        session.rng = header.generator.generator() if header.generator else generator(None, 0)
        return state, session

    async def _make_room(self, state: SessionState) -> None:
        """Refuse a session that is here, and delete what an earlier attempt or a deleted copy has left."""
        key, scope = state.key, current_caller.get().scope
        scope.check_new_id(state.id)
        if twin := (await self._store.read(lambda db: sessions.states(db, [key]))).get(key):
            place = f", as {twin.id!r}," if scope.reaches(str(twin.id)) else ","
            detail = f"this session is already here{place} and decision ids must stay unique"
            raise Problem("session_exists", f"{detail}; delete it first, or use another database")
        if await self._store.read(lambda db: sessions.state_named(db, str(state.id))):
            raise _id_taken(str(state.id))
        for other_key, other_token, _ in await self._store.read(transfer.reservations):
            if other_key == key:
                await self._committer.write(partial(transfer.abandon, key=key, token=other_token))
        await BulkWriter(self._store, self._committer).repeat(partial(purging.purge_deleted, key=key))


def _inspect(reader: archive.Reader, header: Header) -> None:
    inspector = archive.Inspector(header)
    for table, rows in reader.pages():
        current_origin.get().check_waiting()
        inspector.check(table, rows)


def _generator_state(session: LiveSession) -> GeneratorState | None:
    """Only a seeded session's."""
    if session.document.seed is None:
        return None
    return GeneratorState.of(session.rng)


def _id_taken(session_id: str) -> Problem:
    return Problem("session_exists", f"another session is called {session_id!r}; delete it, or set `new_id`")
