"""One commit's share of a retraction, or of its undo.

A decision lists the retractions that cover it, and teaches nothing while there is one. Its rewards stay as
they were reported, so retractions can overlap and be undone in any order.
"""

from collections.abc import Iterable

from combandit.service.domain.decision import Decision
from combandit.service.domain.ids import first_id
from combandit.service.domain.lifecycle import learned_rewards
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.transaction import Transaction
from combandit.service.store import decisions, retractions
from combandit.service.store.interface import Connection
from combandit.service.store.retractions import Retraction

PART = 64
"""The most decisions in one commit, and the most units that it looks up."""


def next_ids(db: Connection, key: str, record: Retraction) -> list[str]:
    """The next decisions that the retraction covers. It moves past them, and is `done` after the last."""
    start, end = first_id(key, record.since or 0), first_id(key, record.until)
    units, found = record.units_left, list[str]()
    for _ in range(PART):
        unit = units[-1] if units else None
        found += decisions.ids_between(db, key, unit, record.after or start, end, PART - len(found))
        if len(found) == PART:
            record.after = found[-1]
            break
        record.after = ""
        if units:
            units.pop()
        if not units:
            record.state = "done"
            break
    return found


def count(record: Retraction, covered: Iterable[Decision]) -> None:
    """Add decisions to the record's figures, before they are retracted."""
    for decision in covered:
        if decision.retracted_by:
            record.overlapping += 1
        elif not decision.void:
            record.decisions += 1
            record.reward += sum(filter(None, learned_rewards(decision)))


def retract_some(transaction: Transaction, session: LiveSession, record: Retraction) -> None:
    ids = next_ids(transaction.db, session.key, record)
    covered = [each for each in _in_log(transaction, ids) if not each.void]
    count(record, covered)
    for decision in covered:
        transaction.touch(session, decision)
        decision.retracted_by = [*(decision.retracted_by or ()), record.number]
    if covered:
        retractions.add_part(transaction.db, session.key, record, [each.id for each in covered])


def undo_some(transaction: Transaction, session: LiveSession, record: Retraction) -> None:
    if record.parts:
        ids = retractions.take_last_part(transaction.db, session.key, record)
        covered = _in_log(transaction, ids)
        record.expired += len(ids) - len(covered)
        for decision in covered:
            transaction.touch(session, decision)
            others = [number for number in decision.retracted_by or () if number != record.number]
            decision.retracted_by = others or None
    if not record.parts:
        record.state = "undone"


def _in_log(transaction: Transaction, ids: list[str]) -> list[Decision]:
    transaction.prefetch(ids)
    return [decision for each in ids if (decision := transaction.decision(each))]
