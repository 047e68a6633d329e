"""Applies one commit's share of an import."""

from functools import cache
from typing import NamedTuple

import numpy as np

from combandit.service.decisions import observing
from combandit.service.domain import lifecycle
from combandit.service.domain.decision import Report as Reported
from combandit.service.domain.problems import Problem
from combandit.service.imports.rewards import Fault, Report, Row, by_name, take_reports
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.transaction import Transaction
from combandit.service.store import imported_rows
from combandit.service.store.imported_rows import Change, Effects, Keys, Part
from combandit.service.store.imports import Import


class RewardShare(NamedTuple):
    space: str
    keys: Keys
    rows: list[Row]
    """Each has its decision and item."""


Share = Part | RewardShare
"""History and repeats are stored just as they come."""


def apply_share(transaction: Transaction, session: LiveSession, record: Import, share: Share) -> list[Fault]:
    """Gives the rows that have been contradicted since they were checked."""
    part, faults = (share, []) if isinstance(share, Part) else _report(transaction, session, share)
    if part.effects.history:
        transaction.add_history(session, part.effects.history, 1)
    if len(part.keys):
        add_part(transaction, session, record, part)
    record.pending = max(record.pending - len(share.keys), 0)
    return faults


def add_part(transaction: Transaction, session: LiveSession, record: Import, part: Part) -> int:
    """Store the part, and count its rows in the record, which the caller saves. Gives how many count."""
    imported_rows.add(transaction.db, session.key, record.number, part)
    rewards = part.counted_values()
    record.imported += len(rewards)
    record.reward += float(rewards.sum())
    return len(rewards)


def _report(transaction: Transaction, session: LiveSession, share: RewardShare) -> tuple[Part, list[Fault]]:
    settings, changes = session.document.rewards, list[Change]()
    reported = cache(lambda reward: Reported(reward, settings.combine, True))
    transaction.prefetch({str(row.decision) for row in share.rows})

    def take(decision_id: str, report: Report) -> None:
        decision = transaction.decision(decision_id)
        if decision is None:
            raise Problem("decision_expired", f"decision {decision_id} has just left the log")
        if decision.unit is None and share.rows[0].unit:
            raise Problem("unknown_decision", "the row's unit has just been erased")
        before, was_closed, was_late = decision.rewards or {}, decision.closed, decision.late
        observing.report(transaction, session, decision, by_name(session, report), close=False)
        transaction.touch(session, decision)  # The reports are saved even if they change no reward.
        after, closed_it = decision.rewards or {}, decision.closed and not was_closed
        made_late = decision.late and not was_late
        for item, row in report.items():
            reward, counted = row.reward, after.get(item) != before.get(item)
            lifecycle.keep_reports(settings, decision, item, before).append(reported(reward))
            replaced = lifecycle.times_replaced(decision, item)
            changes.append(
                Change(decision_id, item, reward, counted, closed_it, made_late and counted, replaced)
            )
            made_late &= not counted

    faults = take_reports([(row.decision, row.item, row) for row in share.rows], take)  # type: ignore[misc]
    keys = share.keys
    if faults:
        keys = keys[~np.isin([row.line for row in share.rows], [line for line, _ in faults])]
    return Part(share.space, keys, Effects(changes=changes)), faults
