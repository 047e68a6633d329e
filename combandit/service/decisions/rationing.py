"""A select's way through its session's quotas: priced, kept within each `max`, and admitted."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from msgspec import structs

from combandit.service.decisions.pending import PendingSelect
from combandit.service.decisions.shortlists import may_shortlist
from combandit.service.domain.decision import Decision
from combandit.service.domain.problems import Problem
from combandit.service.learning.scores import Scores
from combandit.service.quotas.allowance import Allowance
from combandit.service.quotas.claims import with_drafts
from combandit.service.quotas.ledger import Taken
from combandit.service.runtime.engine import Placed
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.registry import Registry
from combandit.service.runtime.transaction import Transaction
from combandit.service.store.interface import Connection, Store
from combandit.service.store.quotas import StoredCounts, UnitCounts
from combandit.solvers.diagnosis import EXCLUDE
from combandit.solvers.errors import Infeasible

PATIENCE = 4
"""After so many refusals, a select adds noise to its weights, so that it stops losing the same race."""

_noise = np.random.default_rng()


async def read_unit_counts(store: Store, selects: list[PendingSelect], *, of_all: bool) -> None:
    """Give each select that has a unit that unit's tallies, and its other selects among these.

    A unit that is new here most likely has none, and its draft is refused if it has. That would make a whole
    batch wait, so a batch reads those `of_all`.
    """
    by_session: dict[LiveSession, dict[str, list[PendingSelect]]] = {}
    for pending in selects:
        if pending.request.unit is not None:
            by_session.setdefault(pending.session, {}).setdefault(pending.request.unit, []).append(pending)
    for session, by_unit in by_session.items():
        stored = {}
        if units := _worth_reading(session, by_unit, of_all=of_all):
            stored = await store.read(partial(_counts_of, session.key, units))
        for unit, siblings in by_unit.items():
            for pending in siblings:
                pending.unit_counts = stored[unit].tallies if unit in stored else {}
                pending.siblings = siblings if len(siblings) > 1 else ()


def _worth_reading(session: LiveSession, units: Collection[str], *, of_all: bool) -> Collection[str]:
    if session.quotas is None or not session.quotas.unit_meters:
        return ()
    noted = [unit for unit in units if session.quotas.note_unit(unit)]
    # A refused draft would change a seeded session's later draws.
    return units if of_all or session.document.seed is not None else noted


def _counts_of(key: str, units: Collection[str], db: Connection) -> dict[str, UnitCounts]:
    return StoredCounts(db, key).of_units(units)


def allow(pending: PendingSelect, now: float) -> None:
    """Give the select its allowance, or else the draft of a sibling, which it will reuse under the lock."""
    session, own = pending.session, pending.unit_counts
    assert session.quotas is not None
    if drafts := [draft for each in pending.siblings if (draft := _own_draft(each))]:
        # The sibling's draft may keep giving way to a decision that does not fit this select.
        if pending.refusals < 2 and (earlier := pending.fitting(drafts, now)):
            pending.outcome = structs.replace(earlier)  # This copies the fields, and so no claim.
            return
        own = with_drafts(own, drafts, now)
    pending.allowance = Allowance(
        session.quotas, session.actions, pending.restriction, own, now, partial=may_shortlist(pending)
    )


def _own_draft(pending: PendingSelect) -> Decision | None:
    """The draft that was drawn for this very select, if it has one."""
    draft = pending.outcome
    return draft if isinstance(draft, Decision) and draft.claim and not pending.reused else None


def priced(pending: PendingSelect, allowance: Allowance, scores: Scores) -> Scores:
    session = pending.session
    values = session.engine.values(scores.items) if allowance.prices_rewards else None
    scores = allowance.priced(scores, session.learner.frame, values)
    if pending.refusals >= PATIENCE:
        size = (scores.weights.std() or 1.0) * 2.0 ** (pending.refusals - PATIENCE)
        scores = replace(scores, weights=scores.weights - size * _noise.random(len(scores.weights)))
    return scores


async def within(pending: PendingSelect, draw: Callable[[], Awaitable[Placed]]) -> Placed:
    """Draw under the restriction of the select's allowance, until the items fit together."""
    asked, allowance = pending.restriction, pending.allowance
    assert allowance is not None
    try:
        while True:
            pending.restriction = allowance.restriction
            placed = await draw()
            items = placed.answer.items.tolist()
            if allowance.partial and allowance.misses(items):
                allowance = pending.allowance = allowance.completed(asked)
            elif counters := allowance.overdrawn(items):
                await asyncio.to_thread(allowance.tighten, counters, items)
            else:
                break
    except Infeasible as error:
        if not allowance.binding:
            raise
        # The solvers take the items that the quotas closed for ones that the request excluded.
        conflict = [name for name in error.conflict if asked is not None or name != EXCLUDE]
        named = ", ".join(map(repr, conflict))
        detail = f"no action is allowed by {named}" if named else "no action is allowed"
        raise allowance.refusal(detail, conflict=conflict) from None
    finally:
        pending.restriction = asked  # Whether a decision can be reused depends on the request alone.
    return in_best_order(pending, allowance, placed)


def in_best_order(pending: PendingSelect, allowance: Allowance, placed: Placed) -> Placed:
    answer, slots = placed
    if slots is not None:
        effects = pending.session.learner.position_effects()
        answer.items = allowance.in_best_order(answer.items, slots, effects, pending.pins)
    return placed


def over_quota(selects: list[PendingSelect], transaction: Transaction) -> set[PendingSelect]:
    """Under the sessions' locks: the selects whose drafts would pass a `max`.

    One that will reuse a decision of its unit counts for nothing.
    """
    refused = set()
    admitted: dict[tuple[LiveSession, str | None], list[Decision]] = {}
    taken: dict[LiveSession, Taken] = {}
    for pending in selects:
        session, draft, unit = pending.session, pending.outcome, pending.request.unit
        if not session.quotas or pending.reused or not isinstance(draft, Decision):
            continue
        earlier = admitted.setdefault((session, unit), [])
        rivals = [] if unit is None else transaction.open_for_unit(session, unit) + earlier
        if rivals and pending.fitting(rivals, transaction.now):
            continue
        if draft.claim and transaction.ledger(session).take(draft, taken.setdefault(session, {}), earlier):
            earlier.append(draft)
        else:
            refused.add(pending)
    return refused


async def start_again(
    registry: Registry, entries: Sequence[PendingSelect | Problem], refused: Collection[PendingSelect]
) -> None:
    """After a commit that refused some drafts: forget those, and learn what other replicas have counted."""
    for pending in refused:
        pending.outcome = pending.allowance = pending.passed_over = None
        pending.refusals += 1
    # This also waits for the end of that commit, which releases all its drafts, even those that are kept.
    for session in {pending.session for pending in refused}:
        await registry.catch_up(session)
    for kept in entries:
        if isinstance(kept, PendingSelect) and (draft := _own_draft(kept)):
            kept.session.hold([draft])
