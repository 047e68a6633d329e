"""A file between its upload and its last commit: read, sorted, checked, and then cut into parts.

This module loads Polars, so import it only when there is a file. Work on whole columns runs in a thread.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import IO, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from combandit.service.decisions.observing import Observer
from combandit.service.domain.ids import KEY_LENGTH
from combandit.service.imports.applying import Share
from combandit.service.imports.crediting import Trial
from combandit.service.imports.numbering import Numbering
from combandit.service.imports.reading import Reader
from combandit.service.imports.repeats import Repeats
from combandit.service.imports.searching import Known, look_up
from combandit.service.imports.shares import history_shares, keys_in, repeat_shares, reward_shares, rows_in
from combandit.service.imports.spooling import Sorter
from combandit.service.messages.imports import ImportOptions
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.pacing import REST, Pacer
from combandit.service.store import imported_rows
from combandit.service.store.imports import Import
from combandit.service.store.interface import Store

T = TypeVar("T")

CHUNK = 2**15
"""Rows that are checked, or searched for, together."""
KEYS_READ_PER_ROW = 8
LARGEST_CHUNK = 2**19
"""Chunks of rewards by unit grow up to this, so that searches read only so many stored keys for each row."""
ROWS_AT_ONCE = 160
"""Rows of rewards whose decisions are read in one turn on the event loop."""

_BY_LATEST = "with no time column, each row went to its unit's latest decision that holds the item"
_BY_TIME = (
    "rows with the time, item and reward of a row in an earlier file are repeats; "
    "give the file a `label` if all its rows are new"
)


class Plan:
    def __init__(
        self,
        file: IO[bytes],
        options: ImportOptions,
        session: LiveSession,
        store: Store,
        observer: Observer,
        files: ExitStack,
        now: float,
        beside_released: bool,
    ) -> None:
        """Temporary `files` are closed by the caller."""
        self.reader = Reader(file, options, session, now, beside_released)
        self._session, self._store = session, store
        self._read, self._checked = Sorter(files, "order"), Sorter(files, "turn")
        self._by_unit = self.reader.columns.basis == "unit"
        self._stored = 0
        """How many rows of other files its own may repeat."""
        self._versions: set[int] = set()
        """The versions of the stored rows that the check saw. Any other version calls for a new search."""
        self.faults, self._roles = self.reader.sheet.faults, self.reader.columns.places.keys()
        self.record = Import(0, options.name, options.label, "", self.reader.columns.kind, now)
        """Counts the rows as if they had been applied."""
        self._is_history = self.record.kind == "history"
        summed = not self._is_history and session.document.rewards.combine == "sum"
        self._repeats = Repeats(options.cumulative, summed)
        self._trial = Trial(store, observer, session, self.record, self.faults)
        self.new_rows = 0
        self.repeated_rows = 0
        """Rows that other files had. This import holds them too, so that they outlast an undo of those."""
        self.notes: list[str] = []

    @property
    def is_bare_history(self) -> bool:
        """Whether the file is history with no times or event ids, whose rows never repeat another file's."""
        return self.reader.columns.basis == "file"

    @property
    def _space(self) -> str:
        name = self.record.digest if self.is_bare_history else self.record.label
        return imported_rows.space_of(self._session.key, self.reader.columns.basis, name)

    async def read(self) -> None:
        reader, record = self.reader, self.record
        async for size in _in_thread(map(self._read.add, reader.frames())):
            record.pending += size
            record.blank, record.refused = reader.blank, self.faults.count
            record.rows = record.pending + record.blank + record.refused
        reader.columns.contexts.check()
        record.digest, record.reading = reader.digest, reader.reading

    async def check(self, earlier: Import | None) -> None:
        """`earlier` is a standing import of the same file, which was cut short or skipped bad rows."""
        numbering, record = Numbering(self.faults), self.record
        if self._by_unit:
            self._stored = await self._store.read(
                partial(imported_rows.count, space=self._space), brief=False
            )
        async for size, rows in _in_thread(
            (len(each), numbering.numbered(each)) for each in self._read.chunks(self._chunk(self._stored))
        ):
            if len(rows):
                new, old = await self._check_chunk(rows, earlier)
                if len(new) or len(old):
                    await asyncio.to_thread(self._keep, new, old)
                self.new_rows += len(new)
                self.repeated_rows += len(old)
            record.pending, record.refused = record.pending - size, self.faults.count
        self._add_notes()

    async def _check_chunk(
        self, rows: pl.DataFrame, earlier: Import | None
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The rows that are new and would be taken, and those that are surely repeats."""
        known = await self._look_up(rows, earlier.number if earlier else 0)
        self._versions.add(known.version)
        # Release 0.1.0 did not list the rows that an import repeated.
        is_own = known.is_known if earlier and not earlier.reading else known.is_own
        new, old = await self._divided(rows, known._replace(is_own=is_own), set(), finding=True)
        if self._is_history:
            self.record.imported += len(new)
            self.record.reward += float(new["reward"].to_numpy().sum())
            return new, old
        return await self._credited(new), old

    def _keep(self, new: pl.DataFrame, old: pl.DataFrame) -> None:
        """Rewards are applied in the order of their decisions, so a commit writes few pages of the log."""
        parts = [each.with_columns(is_new=each is new) for each in (new, old) if len(each)]
        # After the session's key, an id has its time. Fifteen digits fit an integer.
        made = pl.col("decision").str.slice(KEY_LENGTH, 15).str.to_integer(base=16).fill_null(0)
        turn = made if self._by_unit else pl.col("order")
        self._checked.add(pl.concat(parts, how="diagonal").with_columns(turn=turn))

    def chunks(self) -> AsyncIterator[pl.DataFrame]:
        """The rows that passed the check."""
        return _in_thread(self._checked.chunks(self._chunk(self._stored + self.new_rows)))

    def _chunk(self, stored: int) -> int:
        """Any part of rewards by unit may hold any unit, so each chunk's search reads all the stored keys."""
        return min(max(stored // KEYS_READ_PER_ROW, CHUNK), LARGEST_CHUNK) if self._by_unit else CHUNK

    async def _look_up(self, rows: pl.DataFrame, own: int) -> Known:
        effects = not self._is_history or "event" in self._roles
        keys = await asyncio.to_thread(keys_in, rows)
        return await look_up(self._store, self._session.key, self._space, keys, own, effects=effects)

    async def shares(
        self, rows: pl.DataFrame, own: int, refused: set[int]
    ) -> AsyncIterator[tuple[int, Share]]:
        """One for each commit, after the version that the parts must have for it.

        The rows of the import numbered `own` are left out. So are the lines that have been `refused`, to
        which more may be added.
        """
        version = await self._store.read(partial(imported_rows.version, key=self._session.key))
        is_as_checked, self._versions = self._versions == {version}, set()
        if is_as_checked:
            new, old = await _split(rows, rows["is_new"].to_numpy(), ~rows["is_new"].to_numpy())
        else:  # Another import, an undo or an erasure has run since the rows were checked.
            known = await self._look_up(rows, own)
            is_done = known.is_own | np.isin(rows["line"].to_numpy(), list(refused))
            new, old = await self._divided(rows, known._replace(is_own=is_done), refused, finding=False)
            version = known.version
        shares: Iterator[Share]
        if self._is_history:
            contexts, now = self.reader.columns.contexts, self.record.created
            shares = await asyncio.to_thread(history_shares, self._space, new, contexts, self._session, now)
        else:
            shares = await asyncio.to_thread(reward_shares, self._space, new)
        for share in chain[Share](shares, repeat_shares(self._space, old)):
            yield version, share
            version += 1
        if is_as_checked:
            self._versions = {version}

    async def _divided(
        self, rows: pl.DataFrame, known: Known, refused: set[int], *, finding: bool
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The new rows, and the sure repeats with the decisions that they went to. Own rows are left out.

        While `finding`, a unit's row has yet to be given its decision.
        """
        is_new, is_old = ~(known.is_known | known.is_own), known.is_known & ~known.is_own
        if is_new.all():
            return rows, rows.clear()
        places, pacer = np.flatnonzero(is_old & self._may_be_in_doubt(rows, known)), Pacer(REST)
        for start in range(0, len(places), ROWS_AT_ONCE):
            some = places[start : start + ROWS_AT_ONCE]
            doubtful = rows_in(rows[some])
            if finding and "unit" in self._roles:
                found = await self._trial.decisions_of(doubtful)
                doubtful = doubtful._replace(decisions=[each.id if each else None for each in found])
            for number, place in enumerate(some.tolist()):
                row = doubtful.at(number)
                if doubt := self._repeats.doubt(row, known.rewards[place], known.decisions[place]):
                    self.faults.add(row.line, doubt)
                    refused.add(row.line)
                    is_old[place] = False
            await pacer.pause()
        new, old = await _split(rows, is_new, is_old)
        if finding and "unit" in self._roles:
            old = await asyncio.to_thread(_with_decisions, old, known.decisions[is_old])
        return new, old

    def _may_be_in_doubt(self, rows: pl.DataFrame, known: Known) -> np.ndarray:
        """The rows that `Repeats.doubt` may refuse. Calling it for every row would be slow."""
        has_event_id, has_time = (
            rows[name].is_not_null().to_numpy() if name in rows.columns else np.zeros(len(rows), bool)
            for name in ("event", "time")
        )
        may_be_new = ~has_time & (not self._repeats.cumulative and not self._is_history)
        return np.where(has_event_id, known.rewards != rows["reward"].to_numpy(), may_be_new)

    async def _credited(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows that would be taken, each with its decision and item."""
        ids, items, pacer = [pl.Series(dtype=pl.String)], [pl.Series(dtype=pl.Int32)], Pacer(REST)
        for block in rows.iter_slices(10 * ROWS_AT_ONCE):
            some, orders = rows_in(block), block["order"].to_list()
            for start in range(0, len(block), ROWS_AT_ONCE):
                await pacer.pause()
                part = slice(start, start + ROWS_AT_ONCE)
                credited = await self._trial.credit(some.part(part), orders[part])
                some.decisions[part], some.items[part] = credited.decisions, credited.items
            ids.append(pl.Series(some.decisions, dtype=pl.String))
            items.append(pl.Series(some.items, dtype=pl.Int32))
        return await asyncio.to_thread(
            lambda: rows.with_columns(decision=pl.concat(ids), item=pl.concat(items)).drop_nulls("decision")
        )

    def _add_notes(self) -> None:
        by_time = self.repeated_rows and "time" in self._roles and "event" not in self._roles
        applies = {
            _BY_LATEST: not self._is_history and "unit" in self._roles and "time" not in self._roles,
            _BY_TIME: by_time and (self._is_history or self._repeats.summed) and not self._repeats.cumulative,
        }
        self.notes += [note for note, holds in applies.items() if holds]


async def _split(rows: pl.DataFrame, *masks: NDArray[np.bool_]) -> list[pl.DataFrame]:
    return await asyncio.to_thread(lambda: [rows.filter(mask) for mask in masks])


def _with_decisions(rows: pl.DataFrame, ids: NDArray[np.object_]) -> pl.DataFrame:
    """A slice at a time, since the conversion keeps the GIL."""
    slices = np.array_split(ids, len(ids) // 2**13 + 1)
    return rows.with_columns(
        decision=pl.concat([pl.Series(each.tolist(), dtype=pl.String) for each in slices])
    )


async def _in_thread(values: Iterator[T]) -> AsyncIterator[T]:
    """Each value is made in a thread. None of them may be None."""
    while (value := await asyncio.to_thread(next, values, None)) is not None:
        yield value
