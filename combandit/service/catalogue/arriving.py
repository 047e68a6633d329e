"""Writes a new session's rows in many short commits, so that other sessions' commits need not wait."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Self

from combandit.service.domain.problems import Problem
from combandit.service.domain.state import SessionState
from combandit.service.runtime.committer import Committer
from combandit.service.runtime.pacing import REST, Pacer
from combandit.service.store import documents, transfer
from combandit.service.store.interface import Connection, Store, StoreError

PAGES_PER_COMMIT = 32


class Arrival:
    """Holds the session's key. Nobody sees its rows until a commit calls `end` and adds the session.

    After an exception they are thrown away. If the process dies, upkeep does that.
    """

    def __init__(
        self, store: Store, committer: Committer, state: SessionState, clock: Callable[[], float]
    ) -> None:
        self._store, self._committer, self._state, self._clock = store, committer, state, clock
        self._token, self._pacer = secrets.token_hex(8), Pacer(REST)

    async def __aenter__(self) -> Self:
        reserve = partial(transfer.reserve_key, key=self._state.key, token=self._token, now=self._clock())
        if not await self._committer.write(reserve):
            raise _superseded()
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception):
            with suppress(StoreError, Problem):
                await self._committer.write(partial(transfer.abandon, key=self._state.key, token=self._token))

    async def write(self, insert: Callable[[Connection], None]) -> None:
        def renew_and_insert(db: Connection) -> None:
            if not transfer.renew_reservation(db, self._state.key, self._token, self._clock()):
                raise _superseded()
            insert(db)

        await self._committer.write(renew_and_insert)
        self._store.write_back()
        await self._pacer.pause()

    async def write_pages(self, parts: documents.Parts) -> documents.Parts:
        """Write a document's pages of items, and give its other parts."""
        key, revision, numbers = self._state.key, self._state.revision, [part for part in parts if part >= 0]
        for start in range(0, len(numbers), PAGES_PER_COMMIT):
            pages = {number: parts.pop(number) for number in numbers[start : start + PAGES_PER_COMMIT]}
            await self.write(partial(documents.save_parts, key=key, revision=revision, parts=pages))
        return parts

    def end(self, db: Connection) -> None:
        if not transfer.end_reservation(db, self._state.key, self._token):
            raise _superseded()


def _superseded() -> Problem:
    return Problem("import_conflict", "another request has begun to import the same session")
