"""Check a new or changed document, and build the session that it describes. Slow: run it in a thread."""

import json
from collections.abc import Sequence
from hashlib import sha256
from typing import Any

import numpy as np
from pydantic_core import from_json

from combandit.service.domain.ids import new_key
from combandit.service.domain.items import NO_ITEMS, CatalogueItem
from combandit.service.domain.problems import Problem
from combandit.service.domain.quota import Quota, updated_records
from combandit.service.domain.session import SessionDocument
from combandit.service.domain.state import Definition, Layout, SessionState
from combandit.service.quotas.checks import check_quotas, check_spelling
from combandit.service.runtime.engine import Engine
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.revision import SessionRevision
from combandit.solvers.model.catalogue import Catalogue
from combandit.solvers.model.kinds.model import binary_items, read_model
from combandit.solvers.model.rule_checks import RuleChecks
from combandit.solvers.model.scope import escapes
from combandit.solvers.spec import ModelActions


def digest(document: SessionDocument) -> str:
    """Equal for documents that differ only in the order of fields, or in spelling out defaults."""
    content = document.model_dump(mode="json", exclude_defaults=True, exclude={"items"})
    # Stored digests are of the whole JSON with sorted keys. Here that text is made a page at a time.
    text = json.dumps(content | ({"items": []} if document.items else {}), sort_keys=True)
    head, mark, tail = text.partition('"items": []')
    result = sha256((head + mark[:-1]).encode())
    for number, page in enumerate(document.listed.pages):
        items = json.dumps([_without_defaults(item) for item in from_json(page)], sort_keys=True)
        result.update(f"{', ' if number else ''}{items[1:-1]}".encode())
    result.update((mark[-1:] + tail).encode())
    return result.hexdigest()


def _without_defaults(item: dict[str, Any]) -> dict[str, Any]:
    if item["prior"] and item["prior"]["strength"] == 1:
        del item["prior"]["strength"]
    return {name: value for name, value in item.items() if value}


def first_revision(sent: SessionDocument, now: float) -> tuple[SessionState, LiveSession]:
    key = new_key()
    engine = Engine(sent, fresh=True)
    items = sent.items or NO_ITEMS.with_items(CatalogueItem(id=name) for name in engine.actions.ids)
    document = sent.model_copy(update={"id": sent.id or key, "items": items})
    _check_baseline(document, engine)
    definition = Definition(
        document=document,
        first_digest=digest(sent),
        largest=engine.largest,
        # With a seed, the same units are held out in each run, so an id that was made up here plays no part.
        salt=key if sent.seed is None else f"{sent.seed} {sent.id or ''}",
        longest_window=document.rewards.window,
        layouts=[_layout(document)],
        changed_at=now,
        items_listed=sent.items is not None,
        empty_columns=sorted(sent._empty_columns),
        quota_records=updated_records({}, [], sent.quotas, now),
    )
    state = SessionState(key, document.id, now)
    check_spelling(document.quotas, [], RuleChecks(engine.actions.catalogue))
    session = LiveSession(key, state.revision, definition, engine)
    _check_quotas(session, [], now)
    return state, session


def next_revision(
    old: SessionRevision, document: SessionDocument, number: int, now: float, *, restoring: bool
) -> SessionRevision:
    """A restored document was in force once, so it is not checked for likely mistakes again."""
    earlier = old.definition
    document = _with_mended_names(document) if old.engine.model_fault else _with_new_binaries(old, document)
    if not restoring:
        changes = document.listed.changes_since(old.document.listed)
        checks = RuleChecks(changes.after, changes)
        checks.check_session(document.actions, old.document.actions.rules)
        check_spelling(document.quotas, old.document.quotas, checks)
    layout = _layout(document)
    same_layout = layout.model_dump_json() == earlier.layouts[-1].model_dump_json()  # Their order counts too.
    changed = {
        "document": document,
        "experiment": earlier.experiment + (_arms(document) != _arms(earlier.document)),
        "longest_window": max(earlier.longest_window, document.rewards.window),
        "layouts": earlier.layouts if same_layout else [*earlier.layouts, layout],
        "number": number,
        "is_in_parts": True,
        "changed_at": now,
        "age_at_change": earlier.age(now),
        "empty_columns": sorted(document._empty_columns.union(earlier.empty_columns)),
        "quota_records": updated_records(earlier.quota_records, old.document.quotas, document.quotas, now),
    }
    session = old.revised(old.revision + 1, earlier.model_copy(update=changed))
    if session.engine.model_fault:
        raise session.engine.model_fault
    session.definition.largest = session.engine.largest
    if not restoring:
        _check_escapes(document, earlier, session.actions.catalogue)
        if document.holdout != earlier.document.holdout:
            _check_baseline(document, session.engine)
        _check_quotas(session, old.document.quotas, now)
    return session


def _check_quotas(session: SessionRevision, old: Sequence[Quota], now: float) -> None:
    if session.quotas and any(quota not in old for quota in session.document.quotas):
        check_quotas(session.quotas.meters, old, session.document, session.engine.oracle, now)


def _with_new_binaries(old: SessionRevision, document: SessionDocument) -> SessionDocument:
    """Where the items are a model's binary variables, a binary variable that the model gains is an item."""
    before, after, known = old.document.actions, document.actions, old.actions.index
    if old.definition.items_listed or before.kind != "model" or after.kind != "model" or before == after:
        return document
    # Release 0.1.0 did not store `items_listed`. A binary variable that is no item shows that they were.
    if any(name not in known for name in _binaries(before)):
        return document
    added = [CatalogueItem(id=name) for name in _binaries(after) if name not in known]
    return document.with_items(document.listed.with_items(added))


def _with_mended_names(document: SessionDocument) -> SessionDocument:
    """Release 0.1.0 read `c;` as a name. Once the model says `c`, that item takes the place of the other."""
    if document.actions.kind != "model":
        return document
    binaries, items = set(_binaries(document.actions)), {item.id: item for item in document.listed}
    for name, item in list(items.items()):
        if name not in binaries and (bare := name.strip("(),;")) != name:
            items[name] = item.model_copy(update={"retired": True})
            if bare in binaries:
                items.setdefault(bare, item.model_copy(update={"id": bare}))
    return document.with_items(document.listed.with_items(items.values()))


def _binaries(model: ModelActions) -> list[str]:
    return [item.id for item in binary_items(read_model(model, fresh=False))]


def _check_escapes(document: SessionDocument, earlier: Definition, catalogue: Catalogue) -> None:
    """A rule that comes after a file's empty cells is checked as if it had come before them."""
    if not earlier.empty_columns:
        return
    old = {rule.model_dump_json() for _, rule in earlier.document.labelled_rules()}
    for label, rule in document.labelled_rules():
        names = () if rule.model_dump_json() in old else earlier.empty_columns
        for name, items in escapes(rule, catalogue, names):
            if len(items):
                raise Problem(
                    "invalid_request",
                    f"item {catalogue.ids[items[0]]!r} had an empty {name!r} in its file, so "
                    f"{label} would not apply to it; give such items a value, or give the "
                    'rule `missing: "skip"` if that is meant',
                )


def _arms(document: SessionDocument) -> object:
    """What a comparison with the holdout depends on."""
    return document.holdout and (document.holdout.share, document.holdout.items, document.value)


def _layout(document: SessionDocument) -> Layout:
    return Layout(features=document.features, slots=document.actions.slots)


def _check_baseline(document: SessionDocument, engine: Engine) -> None:
    if document.holdout is None or document.holdout.items is None:
        return
    names, index = document.holdout.items, engine.actions.index
    if unknown := [name for name in names if name not in index]:
        raise Problem("invalid_request", f"holdout.items: there is no item {unknown[0]!r}")
    baseline = np.array([index[name] for name in names], np.intp)
    if len(set(names)) < len(names) or not engine.actions.allows(baseline, None):
        raise Problem(
            "invalid_request", "holdout.items: these are not an action that the session's rules allow"
        )
