"""Every call of the API, as a method that both clients have.

`**fields` are the API's own fields, so a new field needs no change here. Every method also takes `timeout`,
and one that changes something takes `idempotency_key`. `if_match` is a session's `etag`: if that is
stale, the call raises Conflict.
"""

from __future__ import annotations

import io
from collections.abc import Iterable, Mapping
from types import EllipsisType, NoneType
from typing import Any, Literal, TypeVar

from combandit.client import answers
from combandit.client.call import NOTHING, Call, call
from combandit.client.errors import CombanditError, error_for
from combandit.client.fallback import Fallback, Select, voiding
from combandit.client.files import File
from combandit.client.method import method
from combandit.client.request import adapter
from combandit.service.messages.batches import Receipts, Selections
from combandit.service.messages.decisions import DecisionView, Receipt, Selection
from combandit.service.messages.fields import Record
from combandit.service.messages.health import Health
from combandit.service.messages.problems import ProblemDocument
from combandit.solvers.info import SolverInfo

Fields = Mapping[str, Any]
T = TypeVar("T", bound=Record)


class Calls:
    # Decisions

    @method
    def select(
        self, /, session: str, *, fallback: Iterable[str] | None = None, **fields: Any
    ) -> Call[Selection | Fallback]:
        """Choose an action, given `unit`, `context`, `exclude`, `only`, `pin` and so on.

        If the service is down, failing or past the `timeout`, this gives the `fallback` with no `decision`.
        """
        plain = call("select", "POST /select", Selection, body={"session": session, **fields})
        return Select(session, plain, fallback)

    @method
    def observe(
        self,
        /,
        decision: str | EllipsisType | None = ...,
        rewards: Mapping[str, float | None] | None = None,
        **fields: Any,
    ) -> Call[Receipt | None]:
        """Report `rewards`, or one `reward`, for a decision or for a `session` and `unit`.

        For a fallback, this does nothing.
        """
        if decision is not ...:
            fields["decision"] = decision
        if rewards is not None:
            fields["rewards"] = rewards
        return NOTHING if _is_of_fallback(fields) else call("observe", "POST /observe", Receipt, body=fields)

    @method
    def select_batch(
        self, /, requests: Iterable[Fields], **fields: Any
    ) -> Call[list[Selection | CombanditError]]:
        """Make many choices. A request that is refused has its error in its place in the list."""
        batch = call("select_batch", "POST /select/batch", Selections, body={"requests": requests, **fields})
        return batch.then(lambda answer: [_or_error(each) for each in answer.results])

    @method
    def observe_batch(
        self, /, requests: Iterable[Fields], **fields: Any
    ) -> Call[list[Receipt | CombanditError | None]]:
        """Report many rewards. The list has an error for a refused report, and None for a fallback's."""
        reports = list(requests)
        sent = [each for each in reports if not _is_of_fallback(each)]

        def in_place(answer: Receipts) -> list[Receipt | CombanditError | None]:
            results = iter(answer.results)
            return [None if _is_of_fallback(each) else _or_error(next(results)) for each in reports]

        return call("observe_batch", "POST /observe/batch", Receipts, body={"requests": sent, **fields}).then(
            in_place
        )

    @method
    def decision(self, /, decision: str, **fields: Any) -> Call[DecisionView]:
        """Read a decision back, with its rewards so far."""
        return call(
            "get_decision", "GET /decisions/{decision}", DecisionView, query=fields, decision=decision
        )

    @method
    def void(self, /, decision: str | None, **fields: Any) -> Call[DecisionView | None]:
        """Say that a decision was never shown, so that it teaches nothing. A fallback is passed over."""
        return NOTHING if decision is None else voiding(decision, fields)

    # Sessions

    @method
    def create(
        self, /, document: Fields | answers.SessionView | None = None, **fields: Any
    ) -> Call[answers.SessionView]:
        """Create a session from its document, which `fields` add to. Doing so again is harmless."""
        return call(
            "create_session", "POST /sessions", answers.SessionView, body=dict(document or {}) | fields
        )

    @method
    def create_from_csv(self, /, session: Fields, csv: str, **fields: Any) -> Call[answers.SessionView]:
        """Create a session from its document, with the items in the text of a CSV file."""
        body = {"session": session, "csv": csv, **fields}
        return call("create_session_from_csv", "POST /sessions/csv", answers.SessionView, body=body)

    @method
    def sessions(self, /, **fields: Any) -> Call[list[answers.SessionSummary]]:
        """Each session's id and counts."""
        return call("list_sessions", "GET /sessions", answers.SessionPage, query=fields).pages(
            lambda page: page.sessions
        )

    @method
    def session(self, /, session: str, **fields: Any) -> Call[answers.SessionView]:
        """A session's document and its counts. `items=False` leaves the items out."""
        return call("get_session", "GET /sessions/{id}", answers.SessionView, query=fields, id=session)

    @method
    def change(
        self, /, session: str, change: Fields | None = None, *, if_match: str | None = None, **fields: Any
    ) -> Call[answers.SessionView]:
        """Change the `actions`, the `policy` or other settings. What was learned stays."""
        body = {**(change or {}), **fields}
        return call(
            "change_session", "PATCH /sessions/{id}", answers.SessionView, body=body, id=session
        ).guarded(if_match)

    @method
    def delete(self, /, session: str, *, if_match: str | None = None, **fields: Any) -> Call[None]:
        """Delete a session, with its log and all that it learned."""
        route = "DELETE /sessions/{id}"
        return call("delete_session", route, NoneType, query=fields, id=session).guarded(if_match)

    @method
    def change_items(
        self, /, session: str, items: Iterable[Fields], *, if_match: str | None = None, **fields: Any
    ) -> Call[answers.ItemsChanged]:
        """Add, change, retire or restore items."""
        route, body = "POST /sessions/{id}/items", {"items": items, **fields}
        return call("change_items", route, answers.ItemsChanged, body=body, id=session).guarded(if_match)

    @method
    def change_items_from_csv(
        self, /, session: str, csv: str, *, if_match: str | None = None, **fields: Any
    ) -> Call[answers.ItemsChanged]:
        """Add, change, retire or restore the items in the text of a CSV file."""
        route, body = "POST /sessions/{id}/items/csv", {"csv": csv, **fields}
        return call("change_items_from_csv", route, answers.ItemsChanged, body=body, id=session).guarded(
            if_match
        )

    @method
    def revisions(self, /, session: str, **fields: Any) -> Call[list[answers.Revision]]:
        """A row for each change to the session's document, newest first."""
        route = "GET /sessions/{id}/revisions"
        listing = call("list_revisions", route, answers.RevisionPage, query=fields, id=session)
        return listing.pages(lambda page: page.revisions)

    @method
    def restore(
        self, /, session: str, number: int, *, if_match: str | None = None, **fields: Any
    ) -> Call[answers.Restored]:
        """Bring back a revision's document, as a new revision. `dry_run=True` only shows the changes."""
        route = "POST /sessions/{id}/revisions/{number}/restore"
        restoring = call("restore_revision", route, answers.Restored, body=fields, id=session, number=number)
        return restoring.guarded(if_match)

    # Reports

    @method
    def items(self, /, session: str, **fields: Any) -> Call[list[answers.ItemStatistics]]:
        """A row for each item, with what is known of it. Takes `order`, `limit`, `search` and `context`."""
        listing = call("list_items", "GET /sessions/{id}/items", answers.ItemPage, query=fields, id=session)
        return listing.pages(lambda page: page.items)

    @method
    def item_page(self, /, session: str, **fields: Any) -> Call[answers.ItemPage]:
        """One page of those rows, with the totals of all pages."""
        return call("list_items", "GET /sessions/{id}/items", answers.ItemPage, query=fields, id=session)

    @method
    def best(self, /, session: str, **fields: Any) -> Call[answers.Best]:
        """The best action by what is known, perhaps in a `context`. It makes no decision."""
        return call("get_best", "GET /sessions/{id}/best", answers.Best, query=fields, id=session)

    @method
    def effects(self, /, session: str, **fields: Any) -> Call[answers.EffectsReport]:
        """With one reward for each action: each item's effect, the strongest pairs, and the best actions."""
        return call(
            "get_effects", "GET /sessions/{id}/effects", answers.EffectsReport, query=fields, id=session
        )

    @method
    def what_if(self, /, session: str, **fields: Any) -> Call[answers.WhatIf]:
        """The best action under other `actions`, or a `pin`, `exclude` and so on, against today's."""
        return call("what_if", "POST /sessions/{id}/what-if", answers.WhatIf, body=fields, id=session).long()

    @method
    def lift(self, /, session: str, **fields: Any) -> Call[answers.LiftReport]:
        """How much more a unit earns under the policy than in the holdout."""
        return call("get_lift", "GET /sessions/{id}/lift", answers.LiftReport, query=fields, id=session)

    @method
    def trend(self, /, session: str, **fields: Any) -> Call[answers.Trend]:
        """How the overall level of rewards has moved, and the estimate of one `item`."""
        return call("get_trend", "GET /sessions/{id}/trend", answers.Trend, query=fields, id=session)

    @method
    def features(self, /, session: str) -> Call[answers.FeatureList]:
        """The session's features, with the categories that it has seen."""
        return call("list_features", "GET /sessions/{id}/features", answers.FeatureList, id=session)

    @method
    def quotas(self, /, session: str, **fields: Any) -> Call[answers.QuotaList]:
        """Each quota's use, pace and price. `limit` and `offset` page through the values of its `per`."""
        return call("list_quotas", "GET /sessions/{id}/quotas", answers.QuotaList, query=fields, id=session)

    @method
    def timeline(self, /, session: str, **fields: Any) -> Call[answers.Timeline]:
        """Closed decisions and their reward over the last `span` seconds."""
        return call("get_timeline", "GET /sessions/{id}/timeline", answers.Timeline, query=fields, id=session)

    # Repairs

    @method
    def retract(self, /, session: str, **fields: Any) -> Call[answers.RetractionView]:
        """Take back what decisions taught, by `units`, `since` or `until`. `dry_run=True` only counts."""
        return call(
            "retract", "POST /sessions/{id}/retractions", answers.RetractionView, body=fields, id=session
        ).long()

    @method
    def retractions(self, /, session: str, **fields: Any) -> Call[list[answers.RetractionView]]:
        """A row for each retraction, newest first."""
        route = "GET /sessions/{id}/retractions"
        listing = call("list_retractions", route, answers.RetractionPage, query=fields, id=session)
        return listing.pages(lambda page: page.retractions)

    @method
    def undo_retraction(self, /, session: str, number: int, **fields: Any) -> Call[answers.RetractionView]:
        """Let a retraction's decisions teach again. `number` is its `id`."""
        route = "POST /sessions/{id}/retractions/{number}/undo"
        return call(
            "undo_retraction", route, answers.RetractionView, query=fields, id=session, number=number
        ).long()

    @method
    def erase(self, /, units: Iterable[str], **fields: Any) -> Call[answers.Erased]:
        """Remove units and their contexts for good, from every session that the key reaches."""
        return call("erase", "POST /erasures", answers.Erased, body={"units": units, **fields}).long()

    # Files

    @method
    def log(self, /, session: str, **fields: Any) -> Call[list[DecisionView]]:
        """A row for each decision, oldest first. Takes `since` and `until`."""
        lines, row = io.BytesIO(), adapter(DecisionView)
        saving = _saving_log(session, lines, dict(format="jsonl", **fields))
        return saving.then(lambda _: [row.validate_json(line) for line in lines.getvalue().splitlines()])

    @method
    def save_log(
        self, /, session: str, file: File, *, format: Literal["jsonl", "csv"] = "jsonl", **fields: Any
    ) -> Call[None]:
        """Stream the log to a file: a decision a line as `jsonl`, or an item a row as `csv`."""
        return _saving_log(session, file, {"format": format, **fields})

    @method
    def import_file(self, /, session: str, file: File | bytes, **fields: Any) -> Call[answers.ImportResult]:
        """Import rewards or history from a CSV file."""
        return call(
            "import_file", "POST /sessions/{id}/imports", answers.ImportResult, query=fields, id=session
        ).uploading(file)

    @method
    def imports(self, /, session: str, **fields: Any) -> Call[list[answers.ImportView]]:
        """A row for each import, newest first."""
        listing = call(
            "list_imports", "GET /sessions/{id}/imports", answers.ImportPage, query=fields, id=session
        )
        return listing.pages(lambda page: page.imports)

    @method
    def undo_import(self, /, session: str, number: int, **fields: Any) -> Call[answers.ImportView]:
        """Take back what an import taught. `number` is its `id`."""
        route = "POST /sessions/{id}/imports/{number}/undo"
        return call("undo_import", route, answers.ImportView, query=fields, id=session, number=number).long()

    @method
    def export(self, /, session: str, file: File, **fields: Any) -> Call[None]:
        """Save a session with all that it knows, for `load`."""
        return call(
            "export_session", "GET /sessions/{id}/export", NoneType, query=fields, id=session
        ).downloading(file)

    @method
    def load(self, /, file: File | bytes, **fields: Any) -> Call[answers.SessionView]:
        """Take in an exported session, perhaps under a `new_id`."""
        return call("import_session", "POST /sessions/import", answers.SessionView, query=fields).uploading(
            file
        )

    # Solvers

    @method
    def solve(self, /, problem: Fields | None = None, **fields: Any) -> Call[answers.Solved]:
        """The best action for given `items`, `actions` and `weights`. Nothing is stored."""
        return call("solve", "POST /solve", answers.Solved, body={**(problem or {}), **fields}).long()

    @method
    def solvers(self, /, **fields: Any) -> Call[list[SolverInfo]]:
        """The solvers that are present, and what each can do."""
        return call("list_solvers", "GET /solvers", answers.Solvers, query=fields).then(
            lambda answer: answer.solvers
        )

    # Keys

    @method
    def keys(self, /, **fields: Any) -> Call[list[answers.KeyView]]:
        """A row for each stored key."""
        return call("list_keys", "GET /keys", answers.Keys, query=fields).then(lambda answer: answer["keys"])

    @method
    def make_key(self, /, name: str, role: answers.Role, **fields: Any) -> Call[answers.KeyView]:
        """Make a key, in place of any with this name. Takes `sessions`. Its `key` is shown this once."""
        return call("make_key", "PUT /keys/{name}", answers.KeyView, body={"role": role, **fields}, name=name)

    @method
    def revoke_key(self, /, name: str, **fields: Any) -> Call[None]:
        """Revoke a key."""
        return call("revoke_key", "DELETE /keys/{name}", NoneType, query=fields, name=name)

    @method
    def audit(self, /, **fields: Any) -> Call[list[answers.AuditEntry]]:
        """A row for each act in the audit log, newest first. Takes `session` and `limit`."""
        return call("list_audit", "GET /audit", answers.AuditPage, query=fields).pages(
            lambda page: page.entries
        )

    # Health

    @method
    def check_alive(self, /, **fields: Any) -> Call[Health]:
        """Raise Unavailable unless the service is running."""
        return call("check_alive", "GET /healthz", Health, query=fields)

    @method
    def check_ready(self, /, **fields: Any) -> Call[Health]:
        """Raise Unavailable unless the service's database answers and takes writes."""
        return call("check_ready", "GET /readyz", Health, query=fields)

    @method
    def metrics(self, /, **fields: Any) -> Call[str]:
        """The service's metrics, in Prometheus' text format."""
        return call("get_metrics", "GET /metrics", str, query=fields)


def _saving_log(session: str, file: File, query: dict[str, Any]) -> Call[None]:
    return call("get_log", "GET /sessions/{id}/log", NoneType, query=query, id=session).downloading(file)


def _is_of_fallback(report: Fields) -> bool:
    return "decision" in report and report["decision"] is None and report.get("unit") is None


def _or_error(result: T | ProblemDocument) -> T | CombanditError:
    return result if isinstance(result, Record) else error_for(result)
