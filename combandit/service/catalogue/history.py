"""A session's revisions. Only the latest document is stored, and each patch leads one step back."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from combandit.service.catalogue.changes import check_fixed_fields
from combandit.service.catalogue.differences import Difference, Rewinding, counted
from combandit.service.domain.caller import current_caller
from combandit.service.domain.items import Items
from combandit.service.domain.problems import Problem
from combandit.service.domain.session import SessionDocument
from combandit.service.domain.state import SessionState
from combandit.service.messages.encoding import read_abridged, with_items
from combandit.service.messages.fields import instant
from combandit.service.messages.queries import PageQuery
from combandit.service.messages.revisions import Revision, RevisionPage
from combandit.service.runtime.idempotency import Replayed
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.registry import Registry
from combandit.service.runtime.revision import SessionRevision
from combandit.service.runtime.threads import WorkerPool
from combandit.service.store import revisions, sessions
from combandit.service.store.interface import Connection, Store

_ABOVE_ALL_NUMBERS = 2**31 - 1


class History:
    def __init__(self, store: Store, registry: Registry, workers: WorkerPool) -> None:
        self._store, self._registry, self._workers = store, registry, workers

    async def page(self, session_id: str, query: PageQuery) -> RevisionPage:
        session, _ = await self._registry.current(session_id)
        below, limit = int(query.cursor or _ABOVE_ALL_NUMBERS), query.limit
        read = partial(revisions.newest, key=session.key, below=below, limit=limit + 1)
        found = await self._store.read(read, brief=False)
        if not found and below > 1:
            found = [_present_state(session)]
        return RevisionPage(
            revisions=found[:limit], next=str(found[limit - 1].number) if len(found) > limit else None
        )

    async def latest(self, session: LiveSession) -> tuple[int, SessionState]:
        """The number of this copy's document, and the session's state. Raises Stale if the copy is behind."""

        def read(db: Connection) -> tuple[int, SessionState | None]:
            return revisions.last_number(db, session.key), sessions.states(db, [session.key]).get(session.key)

        stored, state = await self._store.read(read)
        return max(stored, 1), session.check(state)

    async def document_at(self, session: LiveSession, number: int) -> SessionDocument:
        last, _ = await self.latest(session)
        if number > last:
            raise Problem("not_found", f"session {session.id!r} has no revision {number}; its last is {last}")
        rewinding = await self._workers.run(partial(Rewinding, session.document))
        try:
            for later in range(last, number, -1):
                read = partial(revisions.patch, key=session.key, number=later)
                await self._workers.run(partial(rewinding.undo, await self._store.read(read, brief=False)))
            document = await self._workers.run(rewinding.document)
        except (LookupError, TypeError, ValueError):
            await self._registry.check_current([session])  # Deleting the session removes its patches.
            cause = "the later ones do not lead back to a valid document, as after an edited export"
            raise Problem("invalid_request", f"revision {number} cannot be restored: {cause}") from None
        check_fixed_fields(session.document, document)
        return document

    @asynccontextmanager
    async def completing_replays(self) -> AsyncIterator[None]:
        """A large view is stored for retries without its items. This puts those of its revision back."""
        try:
            yield
        except Replayed as replayed:
            if (found := read_abridged(replayed.answer)) is None:
                raise
            key, number, count, fields = found
            items = await self._registry.retrying(partial(self._items_at, key, number))
            pieces = with_items(fields, items.first(count))
            raise Replayed(await self._workers.run(lambda: b"".join(pieces).decode())) from None

    async def _items_at(self, key: str, number: int) -> Items:
        if (session := await self._registry.keyed(key)) is None:
            raise Problem("unknown_session", "the session has been deleted since this was first answered")
        return (await self.document_at(session, number)).listed


def revision_of(new: SessionRevision, difference: Difference, restores: int | None) -> Revision:
    return Revision(
        number=new.definition.number,
        created_at=instant(new.definition.changed_at),
        author=current_caller.get().name,
        summary=("" if restores is None else f"restored revision {restores}: ") + difference.summary,
        changes=difference.changes,
        change_count=difference.change_count,
    )


def add_creation(db: Connection, session: SessionRevision) -> None:
    revisions.add(db, session.key, _first(session, current_caller.get().name, "created"))


def add_change(db: Connection, old: SessionRevision, revision: Revision, patch: list[str]) -> None:
    """Call under the session's lock."""
    if revision.number == 2 and not revisions.last_number(db, old.key):
        revisions.add(db, old.key, _present_state(old))
    revisions.add(db, old.key, revision, patch)


def _present_state(session: SessionRevision) -> Revision:
    """Release 0.1.0 kept no history. Its sessions start theirs here, and store it at their next change."""
    return _first(session, None, "history starts here")


def _first(session: SessionRevision, author: str | None, event: str) -> Revision:
    return Revision(
        number=1,
        created_at=instant(session.definition.changed_at),
        author=author,
        summary=f"{event}, with {counted(len(session.actions.ids))}",
        changes=[],
        change_count=0,
    )
