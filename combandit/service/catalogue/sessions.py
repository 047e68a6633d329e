"""The life of a session: created, changed, restored, deleted."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

from combandit.service.catalogue import building, history
from combandit.service.catalogue.arriving import Arrival
from combandit.service.catalogue.changes import ItemsChange, SessionChange
from combandit.service.catalogue.etags import check_tag, etag
from combandit.service.catalogue.history import History
from combandit.service.catalogue.item_files import items_change
from combandit.service.catalogue.revising import Change, Draft, Reviser
from combandit.service.catalogue.views import session_view
from combandit.service.domain.caller import current_caller
from combandit.service.domain.problems import Problem
from combandit.service.domain.session import SessionDocument
from combandit.service.domain.state import SessionState
from combandit.service.messages.items import ItemsChanged
from combandit.service.messages.revisions import Restored
from combandit.service.messages.sessions import SessionView
from combandit.service.runtime.audit import record
from combandit.service.runtime.bulk import fits_one_commit
from combandit.service.runtime.committer import Committer, Job
from combandit.service.runtime.idempotency import Retry
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.registry import Registry, generator
from combandit.service.runtime.threads import WorkerPool
from combandit.service.runtime.transaction import Transaction
from combandit.service.sheets.items import ItemsFile
from combandit.service.store import documents, sessions
from combandit.service.store.interface import Store

FEW_ITEMS = 16
"""A change of up to so many items shares its commit with other work."""


class Catalogue:
    def __init__(
        self,
        store: Store,
        committer: Committer,
        registry: Registry,
        history: History,
        workers: WorkerPool,
        retention: float,
        clock: Callable[[], float],
    ) -> None:
        self._store, self._committer, self._registry = store, committer, registry
        self._retention = retention
        self._workers, self._clock = workers, clock
        self._reviser = Reviser(store, committer, registry, history, workers, clock)

    async def finish(self) -> None:
        """Wait for the changes under way. A large one clears up after its answer."""
        await self._reviser.finish()

    async def create(self, document: SessionDocument, retry: Retry | None) -> tuple[SessionView, bool]:
        """The session, and whether it is new."""
        current_caller.get().scope.check_new_id(document.id)
        self._check_sticky(document)
        await self._committer.check(retry)
        name = document.id
        if name is not None and await self._store.read(lambda db: sessions.state_named(db, name) is not None):
            return await self._existing(name, document, retry), False
        state, session = await self._workers.run(lambda: building.first_revision(document, self._clock()))
        session.rng = generator(document.seed, 0)
        parts = await self._workers.run(partial(documents.parts_of, session.definition))
        try:
            view = await self._enter(session, state, parts, retry)
        except _Taken:
            return await self._existing(session.id, document, retry), False
        await self._registry.adopt(session)
        return view, True

    async def _enter(
        self, session: LiveSession, state: SessionState, parts: documents.Parts, retry: Retry | None
    ) -> SessionView:
        def create(transaction: Transaction) -> SessionView:
            if arrival:
                arrival.end(transaction.db)
            view = enter_session(session, state, parts, _Taken(), transaction)
            history.add_creation(transaction.db, session)
            return view

        is_large = not fits_one_commit(parts.values())
        arrival = Arrival(self._store, self._committer, state, self._clock) if is_large else None
        async with arrival or nullcontext():
            if arrival:
                parts = await arrival.insert_pages(parts)
            return await self._committer.submit(Job(create, retry=retry, alone=True, creates=session))

    async def _existing(self, session_id: str, document: SessionDocument, retry: Retry | None) -> SessionView:
        await self._committer.check(retry)  # It may be this request's first attempt that has just created it.
        session, state = await self._registry.current(session_id)

        def is_same() -> bool:
            sent = building.digest(document)
            return sent == session.definition.first_digest or sent == building.digest(session.document)

        if not await self._workers.run(is_same):
            advice = "change it with PATCH, delete it, or choose another id"
            raise Problem("session_exists", f"session {session_id!r} has another document; {advice}")
        await self._committer.confirm()
        return session_view(session, state)

    async def change(
        self, session_id: str, change: SessionChange, retry: Retry | None, if_match: str | None
    ) -> SessionView:
        def answer(draft: Draft, state: SessionState) -> SessionView:
            return session_view(draft.new, state)

        def edit(document: SessionDocument) -> SessionDocument:
            return self._check_sticky(change.applied_to(document), document.sticky)

        return await self._reviser.revise(session_id, Change(edit, answer, retry, if_match))

    async def change_items(
        self, session_id: str, change: ItemsChange | ItemsFile, retry: Retry | None, if_match: str | None
    ) -> ItemsChanged:
        listed = 0

        def edit(document: SessionDocument) -> SessionDocument:
            nonlocal listed
            # A file is read against the revision that it changes, which gives its columns their types.
            items = items_change(change, document) if isinstance(change, ItemsFile) else change
            listed = len(items.items)
            return items.applied_to(document)

        def answer(draft: Draft, _: SessionState) -> ItemsChanged:
            new, added = draft.new, len(draft.new.actions.ids) - len(draft.old.actions.ids)
            unusable = new.names(new.engine.unusable.tolist())
            return ItemsChanged(added=added, changed=listed - added, unusable=unusable, etag=etag(new))

        is_small = isinstance(change, ItemsChange) and len(change.items) <= FEW_ITEMS
        return await self._reviser.revise(session_id, Change(edit, answer, retry, if_match, is_small))

    async def restore(
        self, session_id: str, number: int, dry_run: bool, retry: Retry | None, if_match: str | None
    ) -> Restored:
        def answer(draft: Draft, state: SessionState) -> Restored:
            # A dry run gives the tag of what it compared, so that the real restore can insist on that.
            view = dict(session_view(draft.new, state))
            view["etag"] = etag(draft.old if dry_run else draft.new)
            return Restored.model_construct(**view, revision=draft.revision, dry_run=dry_run)

        def edit(earlier: SessionDocument) -> SessionDocument:
            return self._check_sticky(earlier, sticky)

        sticky = (await self._registry.named(session_id)).document.sticky
        change = Change(edit, answer, retry, if_match, restores=number, dry_run=dry_run)
        return await self._reviser.revise(session_id, change)

    def _check_sticky(self, document: SessionDocument, in_force: float | None = None) -> SessionDocument:
        if document.sticky not in (None, in_force) and (document.sticky or 0) > self._retention:
            raise Problem(
                "invalid_request",
                f"sticky: a unit's decision is deleted after the log's retention of {self._retention:.0f} "
                "seconds, so it cannot be kept longer; lower `sticky`, or serve with a longer `--retention`",
            )
        return document

    async def delete(self, session_id: str, if_match: str | None) -> None:
        """The session is gone at once. Its rows follow in the background."""

        async def attempt() -> None:
            session, _ = await self._registry.current(session_id)
            check_tag(etag(session), if_match)
            await self._committer.submit(Job(partial(_delete, session), [session], alone=True))
            self._registry.forget(session)

        await self._registry.retrying(attempt)


class _Taken(Exception):
    """Another request has just created a session with this id."""


def enter_session(
    session: LiveSession,
    state: SessionState,
    parts: documents.Parts,
    if_taken: Exception,
    transaction: Transaction,
) -> SessionView:
    """Add a session to the store, unless another has its id."""
    current_caller.get().scope.check_new_id(session.id)
    if not sessions.claim(transaction.db, state):
        raise if_taken
    documents.save(transaction.db, state.key, state.revision, parts)
    return session_view(session, state)


def _delete(session: LiveSession, transaction: Transaction) -> None:
    sessions.mark_deleted(transaction.db, session.key)
    record(transaction, current_caller.get().name, "session_deleted", repr(session.id), [session.id])
