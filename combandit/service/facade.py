"""The service's calls, a method for each. The routes and the embedded client both come in here.

A method has the name of its operation in the schema. The embedded client fills its parameters by name:
those of the route's path, and `body`, `query`, `file`, `retry` and `if_match`. Annotations validate them.
`current_caller` has the key's name, role and scope. The registry holds every call to that scope.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import IO

from combandit.service.catalogue.changes import ItemsChange, SessionChange
from combandit.service.catalogue.etags import check_tag
from combandit.service.catalogue.item_files import SessionWithItemsFile
from combandit.service.decisions.batches import Deliver, in_parts, only, only_as_json
from combandit.service.decisions.explaining import explained_as_json
from combandit.service.decisions.waves import Call
from combandit.service.domain.bad_files import BadFile
from combandit.service.domain.caller import current_caller
from combandit.service.domain.problems import Problem
from combandit.service.domain.session import PathId
from combandit.service.messages.audit import AuditPage, AuditQuery
from combandit.service.messages.batches import ObserveBatch, SelectBatch
from combandit.service.messages.decisions import (
    DecisionView,
    ObserveRequest,
    Receipt,
    Selection,
    SelectRequest,
)
from combandit.service.messages.health import Health
from combandit.service.messages.imports import ImportOptions, ImportPage, ImportResult, ImportView
from combandit.service.messages.items import ItemsChanged
from combandit.service.messages.keys import KeyRequest, Keys, KeyView
from combandit.service.messages.queries import (
    ContextQuery,
    ImportNumber,
    ItemQuery,
    LiftQuery,
    LoadQuery,
    LogQuery,
    PageQuery,
    SessionQuery,
    SessionsQuery,
    TimelineQuery,
    TrendQuery,
)
from combandit.service.messages.quotas import QuotaList, QuotaQuery
from combandit.service.messages.repairs import (
    Erased,
    ErasureRequest,
    RetractionNumber,
    RetractionPage,
    RetractionRequest,
    RetractionView,
)
from combandit.service.messages.reports import (
    Best,
    EffectsReport,
    FeatureList,
    ItemPage,
    LiftReport,
    Timeline,
    Trend,
    WhatIf,
)
from combandit.service.messages.revisions import Restored, RestoreRequest, RevisionNumber, RevisionPage
from combandit.service.messages.sessions import Created, NewSession, SessionPage, SessionView
from combandit.service.messages.solving import Solved, SolveRequest, Solvers
from combandit.service.parts import Parts
from combandit.service.reports.metrics import metrics_text
from combandit.service.reports.timeline import timeline
from combandit.service.reports.what_if import WhatIfRequest
from combandit.service.runtime.audit import audit_page
from combandit.service.runtime.idempotency import Retry
from combandit.service.sheets.items import ItemsFile
from combandit.service.store.interface import StoreError as StoreError
from combandit.service.store.interface import T
from combandit.service.store.opening import open_store
from combandit.solvers import Solution, SolverError, list_solvers, solve_problem
from combandit.solvers.model.catalogue import Catalogue

REFUSALS = (Problem, BadFile, SolverError, StoreError)
"""What a call raises on purpose. A retry of a call that was already done raises Replayed."""


class Service(Parts):
    # Decisions

    async def select(self, body: SelectRequest, retry: Retry | None) -> Selection:
        return await self._select(body, retry, only)

    async def select_as_json(self, body: SelectRequest, retry: Retry | None) -> bytes:
        """The commit writes the JSON, once for both the caller and a retry."""
        return await self._select(body, retry, explained_as_json if body.explain else only_as_json)

    async def select_wave(self, calls: Sequence[Call[SelectRequest]]) -> None:
        """`select_as_json` for each call."""
        await self.selector.select_wave(calls, lambda call: self.select_as_json(call.request, call.retry))

    def _select(
        self, body: SelectRequest, retry: Retry | None, deliver: Deliver[Selection, T]
    ) -> Awaitable[T]:
        if body.explain:
            _check_may_explain()
        return self.selector.select([body], retry, deliver)

    async def observe(self, body: ObserveRequest, retry: Retry | None) -> Receipt:
        return await self.observer.observe([body], retry, only)

    async def observe_as_json(self, body: ObserveRequest, retry: Retry | None) -> bytes:
        return await self.observer.observe([body], retry, only_as_json)

    async def observe_wave(self, calls: Sequence[Call[ObserveRequest]]) -> None:
        await self.observer.observe_wave(calls)

    async def select_batch(self, body: SelectBatch, retry: Retry | None) -> bytes:
        """Gives JSON, because a part that is replayed exists only as JSON."""
        if body.asks_to_explain():
            _check_may_explain()
        return await in_parts(SelectRequest, body.requests, self.selector.select, retry)

    async def observe_batch(self, body: ObserveBatch, retry: Retry | None) -> bytes:
        return await in_parts(ObserveRequest, body.requests, self.observer.observe, retry)

    async def get_decision(self, decision: str) -> DecisionView:
        return await self.observer.read(decision)

    async def void_decision(self, decision: str, retry: Retry | None) -> DecisionView:
        return await self.observer.void(decision, retry)

    # Sessions

    async def create_session(self, body: NewSession, retry: Retry | None) -> Created:
        async with self.history.completing_replays():
            return Created(*await self.catalogue.create(body, retry))

    async def create_session_from_csv(self, body: SessionWithItemsFile, retry: Retry | None) -> Created:
        return await self.create_session(await self.builds.run(body.document), retry)

    async def list_sessions(self, query: SessionsQuery) -> SessionPage:
        return await self.reports.sessions(query.cursor, query.limit)

    async def get_session(self, id: str, query: SessionQuery, if_match: str | None) -> SessionView:
        view = await self.reports.session(id, with_items=query.items)
        check_tag(view.etag, if_match)
        return view

    async def change_session(
        self, id: str, body: SessionChange, retry: Retry | None, if_match: str | None
    ) -> SessionView:
        async with self.history.completing_replays():
            return await self.catalogue.change(id, body, retry, if_match)

    async def delete_session(self, id: str, if_match: str | None) -> None:
        await self.catalogue.delete(id, if_match)

    async def change_items(
        self, id: str, body: ItemsChange, retry: Retry | None, if_match: str | None
    ) -> ItemsChanged:
        return await self.catalogue.change_items(id, body, retry, if_match)

    async def change_items_from_csv(
        self, id: str, body: ItemsFile, retry: Retry | None, if_match: str | None
    ) -> ItemsChanged:
        return await self.catalogue.change_items(id, body, retry, if_match)

    async def list_revisions(self, id: str, query: PageQuery) -> RevisionPage:
        return await self.history.page(id, query)

    async def restore_revision(
        self, id: str, number: RevisionNumber, body: RestoreRequest, retry: Retry | None, if_match: str | None
    ) -> Restored:
        async with self.history.completing_replays():
            return await self.catalogue.restore(id, number, body.dry_run, retry, if_match)

    # Reports

    async def list_items(self, id: str, query: ItemQuery) -> ItemPage:
        return await self.reports.items(id, query)

    async def get_best(self, id: str, query: ContextQuery) -> Best:
        return await self.reports.best(id, query.context)

    async def get_effects(self, id: str, query: ContextQuery) -> EffectsReport:
        return await self.reports.effects(id, query.context)

    async def what_if(self, id: str, body: WhatIfRequest) -> WhatIf:
        return await self.reports.what_if(id, body)

    async def get_trend(self, id: str, query: TrendQuery) -> Trend:
        return await self.reports.trend(id, query.item)

    async def list_features(self, id: str) -> FeatureList:
        return await self.reports.features(id)

    async def list_quotas(self, id: str, query: QuotaQuery) -> QuotaList:
        return await self.reports.quotas(id, query)

    async def get_lift(self, id: str, query: LiftQuery) -> LiftReport:
        return await self.lift.report(id, query)

    async def get_timeline(self, id: str, query: TimelineQuery) -> Timeline:
        return await timeline(self.store, self.registry, id, query.span, self.clock())

    # Files

    async def import_file(
        self, id: str, file: IO[bytes], query: ImportOptions, retry: Retry | None
    ) -> ImportResult:
        return await self.importer.run(id, file, query, retry)

    async def list_imports(self, id: str, query: PageQuery) -> ImportPage:
        return await self.importer.listed(id, int(query.cursor) if query.cursor else None, query.limit)

    async def undo_import(self, id: str, number: ImportNumber, retry: Retry | None) -> ImportView:
        return await self.importer.undo(id, number, retry)

    async def get_log(self, id: str, query: LogQuery) -> AsyncIterator[bytes]:
        return await self.log.stream(id, query)

    async def export_session(self, id: str, file: IO[bytes]) -> None:
        await self.transfers.export(id, file)

    async def import_session(self, file: IO[bytes], query: LoadQuery, retry: Retry | None) -> SessionView:
        async with self.history.completing_replays():
            return await self.transfers.import_session(file, query.new_id, retry)

    # Repairs

    async def retract(self, id: str, body: RetractionRequest, retry: Retry | None) -> RetractionView:
        return await self.retractions.retract(id, body, retry)

    async def list_retractions(self, id: str, query: PageQuery) -> RetractionPage:
        return await self.retractions.page(id, query)

    async def undo_retraction(self, id: str, number: RetractionNumber, retry: Retry | None) -> RetractionView:
        return await self.retractions.undo(id, number, retry)

    async def erase(self, body: ErasureRequest, retry: Retry | None) -> Erased:
        return await self.eraser.erase(body.units, retry)

    # Solvers

    async def solve(self, body: SolveRequest) -> Solved:
        def solve() -> Solution:
            items = Catalogue(body.items.records()) if body.items else None
            return solve_problem(items, **{name: value for name, value in body if name != "items"})

        return Solved(**vars(await self.one_off_solves.run(solve, droppable=True)))

    async def list_solvers(self) -> Solvers:
        return Solvers(solvers=await asyncio.to_thread(list_solvers))

    # Keys

    async def list_keys(self) -> Keys:
        return Keys(keys=await self.keyring.listed())

    async def make_key(self, name: PathId, body: KeyRequest) -> KeyView:
        return await self.keyring.make(name, body)

    async def revoke_key(self, name: PathId) -> None:
        await self.keyring.revoke(name)

    async def list_audit(self, query: AuditQuery) -> AuditPage:
        return await audit_page(self.store, query)

    # Health

    async def check_alive(self) -> Health:
        return Health(status="ok")

    async def check_ready(self) -> Health:
        await self.committer.check_ready()
        return Health(status="ok")

    async def get_metrics(self) -> str:
        if not current_caller.get().scope.unlimited:
            raise Problem("forbidden", "the metrics count all sessions, so they need a key that reaches all")
        return await metrics_text(self.reports)


def _check_may_explain() -> None:
    if current_caller.get().role == "client":
        raise Problem("forbidden", "`explain` shows statistics, which a `client` key may not read")


def problem_for(error: Exception) -> Problem:
    """What to tell the caller about an exception that a call raised."""
    match error:
        case Problem():
            return error
        case SolverError():
            return Problem.from_solver(error)
        case BadFile():
            return Problem.from_file(error)
        case StoreError():
            return Problem.from_store()
    return Problem("internal_error", "this is a fault in combandit; its log has the cause")


@asynccontextmanager
async def running(
    url: str | None, retention: float, idle_memory: int, clock: Callable[[], float] = time.time
) -> AsyncIterator[Service]:
    """Open the database, or one in memory for None, and serve from it."""
    service = Service(await open_store(url), retention, idle_memory, clock)
    try:
        await service.keyring.refresh()
        async with service.upkeep.running(service.keyring.refresh, resume=[service.retractions.resume]):
            yield service
    finally:
        await service.close()
