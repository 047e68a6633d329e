"""Importing, listing and undoing files."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import takewhile
from time import monotonic
from typing import IO, TYPE_CHECKING
from weakref import WeakValueDictionary

from combandit.service.decisions.observing import Observer
from combandit.service.domain.bad_files import BadFile
from combandit.service.domain.problems import Problem
from combandit.service.imports.applying import Share, apply_share
from combandit.service.imports.rewards import Fault
from combandit.service.imports.undoing import Heirs, check_order, find_heirs, undo_part
from combandit.service.imports.units import refuse_hidden_units
from combandit.service.imports.views import import_view
from combandit.service.messages.imports import ImportOptions, ImportPage, ImportResult, ImportView
from combandit.service.runtime.committer import Committer, Job
from combandit.service.runtime.idempotency import Retry
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.loading import wait_for_backlog
from combandit.service.runtime.pacing import REST, Pacer
from combandit.service.runtime.registry import Registry, unknown_session
from combandit.service.runtime.released_imports import move_released_imports
from combandit.service.runtime.transaction import Transaction
from combandit.service.store import imported_rows, imports
from combandit.service.store.imports import Import
from combandit.service.store.interface import Connection, Store, T

if TYPE_CHECKING:
    from polars import DataFrame

    from combandit.service.imports.plan import Plan

PARTS_AT_ONCE = 512
ROWS_AT_ONCE = 2**17
"""An undo searches for the heirs of so many rows together."""
BETWEEN_COMMITS = 1
"""Seconds after its last commit for which an import is taken to go on."""
WAIT_FOR_OTHERS = 0.05
"""Seconds before another try, when another replica has changed the session's imports."""

_SAME_FILE = "this file was imported before; if its rows are new all the same, give it a new `label`"


class _Overtaken(Exception):
    """The session's parts have changed since they were searched."""


class Importer:
    def __init__(
        self,
        store: Store,
        committer: Committer,
        registry: Registry,
        observer: Observer,
        clock: Callable[[], float],
    ) -> None:
        self._store, self._committer, self._registry = store, committer, registry
        self._observer, self._clock = observer, clock
        self._checking: dict[Plan, str] = {}
        """The files that this process is checking, each with its session's key."""
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        """By session. This process's imports and undos take turns, so they do not overtake each other."""

    async def run(
        self, session_id: str, file: IO[bytes], options: ImportOptions, retry: Retry | None
    ) -> ImportResult:
        session = await self._session(session_id, retry)
        first = await self._store.read(partial(imports.fetch, key=session.key, number=1))
        # Polars takes 0.2 s to load.
        await asyncio.to_thread(import_module, "combandit.service.imports.plan")
        from combandit.service.imports.plan import Plan

        files, now, beside_released = ExitStack(), self._clock(), first is not None and not first.reading
        try:
            plan = Plan(file, options, session, self._store, self._observer, files, now, beside_released)
            return await self._run(session, plan, options, retry)
        finally:
            await asyncio.to_thread(files.close)  # Freeing a gigabyte takes tens of milliseconds.

    async def _session(self, session_id: str, retry: Retry | None) -> LiveSession:
        await self._committer.check(retry)
        session, _ = await self._registry.current(session_id)
        await move_released_imports(self._store, self._committer, self._registry, session.key)
        return session

    async def _run(
        self, session: LiveSession, plan: "Plan", options: ImportOptions, retry: Retry | None
    ) -> ImportResult:
        reader = plan.reader
        if unread := reader.columns.unread:
            await self._store.read(
                partial(refuse_hidden_units, reader.sheet, unread, session.key), brief=False
            )

        def result(view: ImportView) -> ImportResult:
            notes, errors = reader.notes + plan.notes, reader.sheet.faults.first
            return ImportResult(
                **view, columns=reader.columns.names(reader.sheet), notes=notes, errors=errors
            )

        self._checking[plan] = session.key
        try:
            earlier = await self._check(session, plan, options)
        finally:
            del self._checking[plan]
        if options.dry_run:
            return result(import_view(plan.record, "checked"))
        unfinished = earlier is not None and earlier.state == "applying"
        if not (plan.new_rows or plan.repeated_rows or unfinished):
            view = import_view(replace(plan.record, number=earlier.number if earlier else 0), "duplicate")
            return await self._commit(session, lambda _, __: result(view), retry=retry)
        number, refused = await self._commit(session, partial(_begin, plan, earlier)), plan.faults.count
        async for rows in plan.chunks():
            await self._in_turn(session, partial(self._apply_chunk, session, plan, number, rows, set()))

        def finish(transaction: Transaction, current: LiveSession) -> ImportResult:
            record = _finish(number, plan.faults.count - refused, transaction, current)
            is_news = plan.new_rows or record.imported or unfinished
            return result(import_view(record, "done" if is_news else "duplicate"))

        return await self._commit(session, finish, retry=retry)

    async def _apply_chunk(
        self, session: LiveSession, plan: "Plan", number: int, rows: "DataFrame", refused: set[int]
    ) -> None:
        """Safe to repeat, since the import's own rows and the lines that were `refused` are left out."""
        pacer = Pacer(REST)
        async for version, share in plan.shares(rows, number, refused):
            for line, detail in await self._change(session, version, partial(_apply, number, share)):
                plan.faults.add(line, detail)
                refused.add(line)
            await pacer.pause()

    async def _in_turn(self, session: LiveSession, work: Callable[[], Awaitable[T]]) -> T:
        """`work` searches the session's parts and then changes them. It starts again if it is overtaken."""
        while True:
            try:
                async with self._turns.setdefault(session.key, asyncio.Lock()):
                    return await work()
            except _Overtaken:
                await asyncio.sleep(WAIT_FOR_OTHERS)

    async def _change(
        self, session: LiveSession, version: int, work: Callable[[Transaction, LiveSession], T]
    ) -> T:
        """Commit a change to the parts, which must be at this version. The commit raises it by one."""

        def checked(transaction: Transaction, current: LiveSession) -> tuple[T, LiveSession] | None:
            if imported_rows.version(transaction.db, session.key) != version:
                return None
            result = work(transaction, current)
            imported_rows.raise_version(transaction.db, session.key)
            return result, current

        if (done := await self._commit(session, checked)) is None:
            raise _Overtaken
        self._store.write_back()
        result, current = done
        current.importing_until = monotonic() + BETWEEN_COMMITS
        await asyncio.sleep(0)  # Memory learns the commit now. A pacer would take that for others' work.
        await wait_for_backlog(current)
        return result

    async def _check(self, session: LiveSession, plan: "Plan", options: ImportOptions) -> Import | None:
        """Gives the earlier import of the same file, unless it was undone."""
        await plan.read()
        if plan.record.rows == plan.record.blank:
            raise BadFile("no row has a reward" if plan.record.blank else "the file has a header and no rows")
        if released := plan.reader.released_digest:
            find = partial(imports.last_of_file, key=session.key, digest=released.hexdigest())
            if same := await self._store.read(find):
                plan.record.digest = same.digest
        earlier = await self._store.read(partial(_same_file, session.key, plan.record))
        if earlier and _is_whole(earlier, plan):
            plan.record.pending = 0
            plan.notes.append(_SAME_FILE)
        else:
            if options.cumulative and plan.is_bare_history and not earlier:
                await self._store.read(partial(_refuse_after_other_history, session.key, options.label))
            await plan.check(earlier)
        if not options.skip_bad_rows:
            plan.faults.refuse_any()
        return earlier

    async def listed(self, session_id: str, below: int | None, limit: int) -> ImportPage:
        key = (await self._registry.current(session_id))[0].key
        page = partial(imports.newest, key=key, limit=limit + 1)
        records = await self._store.read(page if below is None else partial(page, below=below))
        checking = [plan.record for plan, owner in self._checking.items() if owner == key and below is None]
        return ImportPage(
            imports=[
                *(import_view(each, "checking") for each in checking),
                *map(import_view, records[:limit]),
            ],
            next=str(records[limit - 1].number) if len(records) > limit else None,
        )

    async def undo(self, session_id: str, number: int, retry: Retry | None) -> ImportView:
        """Safe to repeat. Repeating it finishes an undo that was cut short."""
        session = await self._session(session_id, retry)
        await self._commit(session, partial(_begin_undo, number))
        while await self._in_turn(session, partial(self._undo_some, session, number)):
            pass
        return await self._commit(session, partial(_end_undo, number), retry=retry)

    async def _undo_some(self, session: LiveSession, number: int) -> bool:
        """False once the import has no parts."""
        key, pacer = session.key, Pacer(REST)
        version = await self._store.read(partial(imported_rows.version, key=key))
        last = await self._store.read(
            partial(imported_rows.last_parts, key=key, number=number, limit=PARTS_AT_ONCE)
        )
        alike = list(takewhile(lambda part: part.space == last[0].space, last))
        parts = next(imported_rows.in_groups(alike, ROWS_AT_ONCE), [])
        heirs = await find_heirs(self._store, key, parts)
        for done, part in enumerate(parts):
            await self._change(session, version + done, partial(_undo, number, part.id, heirs.get(part.id)))
            await pacer.pause()
        return bool(parts)

    async def _commit(
        self,
        started: LiveSession,
        work: Callable[[Transaction, LiveSession], T],
        retry: Retry | None = None,
    ) -> T:
        """Do `work` on the session as it is now, which may have been changed since `started`."""

        async def attempt() -> T:
            session = await self._registry.keyed(started.key)
            if session is None:
                raise unknown_session(started.id)
            job = Job(lambda transaction: work(transaction, session), [session], retry=retry)
            return await self._committer.submit(job)

        return await self._registry.retrying(attempt)


def _same_file(key: str, checked: Import, db: Connection) -> Import | None:
    """The standing import of the same file. It must have been read in the same way."""
    earlier = imports.last_of_file(db, key, checked.digest)
    if earlier is None or not earlier.stands:
        return None
    if earlier.kind != checked.kind or earlier.reading not in ("", checked.reading):
        raise Problem(
            "invalid_file",
            f"import {earlier.number} is this file, read as {earlier.kind} under other options; "
            "undo it if those were wrong, or give the file a new `label` if both readings count",
        )
    return earlier


def _is_whole(earlier: Import, plan: "Plan") -> bool:
    """Whether sending the import's file again could add nothing."""
    if earlier.state != "done":
        return False
    if earlier.reading:
        return not earlier.refused
    # Release 0.1.0 let repeated rows go with another file's undo, and numbered only the good rows.
    return plan.is_bare_history or earlier.imported == earlier.rows - earlier.blank


def _refuse_after_other_history(key: str, label: str, db: Connection) -> None:
    for other in imports.later_than(db, key, 0):
        if other.stands and (other.kind, other.label) == ("history", label):
            raise BadFile(
                f"`cumulative`: with no times or event ids, the rows of import {other.number} cannot be "
                "recognized; add such a column, or undo that import first"
            )


def _begin(plan: "Plan", earlier: Import | None, transaction: Transaction, session: LiveSession) -> int:
    """Start an import, or join that of the same file if it is unfinished or has run since the check."""
    record = _same_file(session.key, plan.record, transaction.db)
    if earlier and not _record(transaction, session, earlier.number).stands:
        raise Problem(
            "import_conflict", f"import {earlier.number} of this file was just undone; send it again"
        )
    if record is None or (earlier and earlier.state == "done" and earlier.number == record.number):
        number = 1 + sum(each.number for each in imports.newest(transaction.db, session.key, 1))
        record = replace(plan.record, number=number, imported=0, reward=0.0)
    if record.state == "applying":
        record.pending, record.refused = plan.new_rows + plan.repeated_rows, plan.record.refused
    imports.save(transaction.db, session.key, record)
    return record.number


def _record(transaction: Transaction, session: LiveSession, number: int) -> Import:
    record = imports.fetch(transaction.db, session.key, number)
    if record is None:
        raise Problem("not_found", f"session {session.id!r} has no import {number}")
    return record


def _standing(transaction: Transaction, session: LiveSession, number: int) -> Import:
    record = _record(transaction, session, number)
    if not record.stands:
        raise Problem("import_conflict", f"import {number} was undone while it ran")
    return record


def _apply(number: int, share: Share, transaction: Transaction, session: LiveSession) -> list[Fault]:
    record = _standing(transaction, session, number)
    faults = apply_share(transaction, session, record, share)
    imports.save(transaction.db, session.key, record)
    return faults


def _finish(number: int, refused: int, transaction: Transaction, session: LiveSession) -> Import:
    """So many rows were `refused` after the check."""
    record = replace(_standing(transaction, session, number), state="done", pending=0)
    record.refused += refused
    imports.save(transaction.db, session.key, record)
    return record


def _begin_undo(number: int, transaction: Transaction, session: LiveSession) -> None:
    record = _record(transaction, session, number)
    if record.stands:
        check_order(transaction, session, record)
        imports.save(transaction.db, session.key, replace(record, state="undoing"))
        imported_rows.raise_version(transaction.db, session.key)  # It can no longer be an heir.


def _undo(
    number: int, part_id: str, heirs: Heirs | None, transaction: Transaction, session: LiveSession
) -> None:
    record = _record(transaction, session, number)
    undo_part(transaction, session, record, part_id, heirs)
    imports.save(transaction.db, session.key, record)


def _end_undo(number: int, transaction: Transaction, session: LiveSession) -> ImportView:
    record = replace(_record(transaction, session, number), state="undone")
    imports.save(transaction.db, session.key, record)
    return import_view(record)
