"""The life of a session: created, changed, restored, deleted."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple, TypeVar
from weakref import WeakValueDictionary

from combandit.service.catalogue import building, history
from combandit.service.catalogue.changes import ItemsChange, SessionChange
from combandit.service.catalogue.differences import difference
from combandit.service.catalogue.etags import check_tag, etag
from combandit.service.catalogue.history import History
from combandit.service.catalogue.item_files import items_change
from combandit.service.catalogue.views import session_view
from combandit.service.domain.caller import current_caller
from combandit.service.domain.problems import Problem
from combandit.service.domain.session import SessionDocument
from combandit.service.domain.state import SessionState
from combandit.service.messages.items import ItemsChanged
from combandit.service.messages.revisions import Restored, Revision
from combandit.service.messages.sessions import SessionView
from combandit.service.runtime.audit import record
from combandit.service.runtime.committer import Committer, Job
from combandit.service.runtime.idempotency import Retry
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.registry import Registry, generator
from combandit.service.runtime.solving import WorkerPool
from combandit.service.runtime.transaction import Transaction
from combandit.service.sheets.items import ItemsFile
from combandit.service.store import sessions
from combandit.service.store.interface import Store

Answer = TypeVar("Answer")


class _Draft(NamedTuple):
    """A change that has been checked and built, but not yet committed."""

    old: LiveSession
    new: LiveSession
    """The same as `old` if the change leaves the document as it is. It then makes no revision."""
    revision: Revision
    patch: str

    def save(self, transaction: Transaction) -> SessionState:
        state = transaction.update(self.old).state
        if self.new is not self.old:
            state.revision = self.new.revision
            _save(transaction, self.new)
            history.add_change(transaction.db, self.old, self.revision, self.patch)
        return state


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
        self._history, self._workers, self._clock = history, workers, clock
        self._changing: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def create(self, document: SessionDocument, retry: Retry | None) -> tuple[SessionView, bool]:
        """The session, and whether it is new."""
        current_caller.get().scope.check_new_id(document.id)
        self._check_sticky(document.sticky)
        await self._committer.check(retry)
        name = document.id
        if name is not None and await self._store.read(lambda db: sessions.state_named(db, name) is not None):
            return await self._existing(name, document, retry), False
        state, session = await self._workers.run(lambda: building.first_revision(document, self._clock()))
        session.rng = generator(document.seed, 0)
        job = Job(partial(_create, session, state), retry=retry, alone=True, creates=session)
        try:
            view = await self._committer.submit(job)
        except _Taken:
            return await self._existing(session.id, document, retry), False
        await self._registry.adopt(session)
        return view, True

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
        async def changed(old: LiveSession) -> SessionDocument:
            return await self._workers.run(lambda: change.applied_to(old.document))

        return await self._revise(
            session_id, changed, lambda draft, state: session_view(draft.new, state), retry, if_match
        )

    async def change_items(
        self, session_id: str, change: ItemsChange | ItemsFile, retry: Retry | None, if_match: str | None
    ) -> ItemsChanged:
        listed = 0

        def apply(document: SessionDocument) -> SessionDocument:
            nonlocal listed
            # A file is read against the revision that it changes, which gives its columns their types.
            items = items_change(change, document) if isinstance(change, ItemsFile) else change
            listed = len(items.items)
            return items.applied_to(document)

        def answer(draft: _Draft, _: SessionState) -> ItemsChanged:
            new = draft.new
            added, unusable = (
                len(new.actions.ids) - len(draft.old.actions.ids),
                new.names(new.engine.unusable),
            )
            return ItemsChanged(added=added, changed=listed - added, unusable=unusable, etag=etag(new))

        return await self._revise(
            session_id, lambda old: self._workers.run(partial(apply, old.document)), answer, retry, if_match
        )

    async def restore(
        self, session_id: str, number: int, dry_run: bool, retry: Retry | None, if_match: str | None
    ) -> Restored:
        def answer(draft: _Draft, state: SessionState) -> Restored:
            # A dry run gives the tag of what it compared, so that the real restore can insist on that.
            view = dict(session_view(draft.new, state))
            view["etag"] = etag(draft.old if dry_run else draft.new)
            return Restored.model_construct(**view, revision=draft.revision, dry_run=dry_run)

        earlier = partial(self._history.document_at, number=number)
        return await self._revise(session_id, earlier, answer, retry, if_match, number, dry_run)

    async def _revise(
        self,
        session_id: str,
        next_document: Callable[[LiveSession], Awaitable[SessionDocument]],
        answer: Callable[[_Draft, SessionState], Answer],
        retry: Retry | None,
        if_match: str | None,
        restores: int | None = None,
        dry_run: bool = False,
    ) -> Answer:
        """All is worked out from one copy of the session, and `if_match` is checked against that copy.

        Under the session's lock, the commit checks that the copy is still current. If not, all starts again.
        """

        async def attempt() -> Answer:
            await self._committer.check(retry)
            old, state = await self._registry.current(session_id)
            try:
                check_tag(etag(old), if_match)
            except Problem:
                await self._committer.check(retry)  # This request's first attempt may have just changed it.
                raise
            draft = await self._draft(old, await next_document(old), restores)
            if dry_run:
                return answer(draft, state)
            result = await self._committer.submit(
                Job(
                    lambda transaction: answer(draft, draft.save(transaction)), [old], retry=retry, alone=True
                )
            )
            if draft.new is not old:
                await self._registry.adopt(draft.new)
            return result

        # The store would refuse all but one of several changes at once; taking turns spares the rebuilds.
        async with self._changing.setdefault(session_id, asyncio.Lock()):
            return await self._registry.retrying(attempt)

    def _check_sticky(self, sticky: float | None) -> None:
        if sticky is not None and sticky > self._retention:
            raise Problem(
                "invalid_request",
                f"sticky: a unit's decision is deleted after the log's retention of {self._retention:.0f} "
                "seconds, so it cannot be kept longer; lower `sticky`, or serve with a longer `--retention`",
            )

    async def _draft(self, old: LiveSession, document: SessionDocument, restores: int | None) -> _Draft:
        if document.sticky != old.document.sticky:
            self._check_sticky(document.sticky)
        new = await self._workers.run(
            lambda: building.next_revision(old, document, self._clock(), restoring=restores is not None)
        )
        new.rng = old.rng
        found = await self._workers.run(lambda: difference(old.document, new.document))
        number = new.definition.number = await self._history.last_number(old) + 1
        revision = history.revision_of(new, number, found, restores)
        return _Draft(old, new if found.change_count or restores else old, revision, found.patch)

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
    session: LiveSession, state: SessionState, if_taken: Exception, transaction: Transaction
) -> SessionView:
    """Add a session to the store, unless another has its id."""
    current_caller.get().scope.check_new_id(session.id)
    if not sessions.claim(transaction.db, state):
        raise if_taken
    _save(transaction, session)
    return session_view(session, state)


def _create(session: LiveSession, state: SessionState, transaction: Transaction) -> SessionView:
    view = enter_session(session, state, _Taken(), transaction)
    history.add_creation(transaction.db, session)
    return view


def _delete(session: LiveSession, transaction: Transaction) -> None:
    sessions.mark_deleted(transaction.db, session.key)
    record(transaction, current_caller.get().name, "session_deleted", repr(session.id), [session.id])


def _save(transaction: Transaction, session: LiveSession) -> None:
    sessions.save_definition(transaction.db, session.key, session.definition.model_dump_json())
