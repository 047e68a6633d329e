"""Writes a new session's rows in many short commits, so that other sessions' commits need not wait."""

import secrets
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Self

from combandit.service.domain.problems import Problem
from combandit.service.domain.state import SessionState
from combandit.service.runtime.bulk import BulkWriter, in_portions
from combandit.service.runtime.committer import Committer
from combandit.service.store import documents, transfer
from combandit.service.store.interface import Connection, Row, Store, StoreError
from combandit.service.store.tables import TABLES, Table


class Arrival:
    """Holds the session's key. Nobody sees its rows until a commit calls `end` and adds the session.

    After an exception they are thrown away. If the process dies, upkeep does that.
    """

    def __init__(
        self, store: Store, committer: Committer, state: SessionState, clock: Callable[[], float]
    ) -> None:
        self._committer, self._state, self._clock = committer, state, clock
        self._token, self._writer = secrets.token_hex(8), BulkWriter(store, committer)

    async def __aenter__(self) -> Self:
        reserve = partial(transfer.reserve_key, key=self._state.key, token=self._token, now=self._clock())
        if not await self._committer.write(reserve):
            raise _superseded()
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception):
            with suppress(StoreError, Problem):
                await self._committer.write(partial(transfer.abandon, key=self._state.key, token=self._token))

    async def insert(self, table: Table, rows: Iterable[Row]) -> None:
        def renew_and_insert(portion: list[Row], db: Connection) -> None:
            if not transfer.renew_reservation(db, self._state.key, self._token, self._clock()):
                raise _superseded()
            table.insert(db, self._state.key, portion)

        for portion in in_portions(rows):
            await self._writer.write(partial(renew_and_insert, portion))

    async def insert_pages(self, parts: documents.Parts) -> documents.Parts:
        """Write a document's pages of items, and give its other parts."""
        await self.insert(TABLES["document_parts"], documents.page_rows(parts, self._state.revision))
        return documents.without_pages(parts)

    def end(self, db: Connection) -> None:
        if not transfer.end_reservation(db, self._state.key, self._token):
            raise _superseded()
        db.empty_cache()


def _superseded() -> Problem:
    return Problem("import_conflict", "another request has begun to import the same session")
