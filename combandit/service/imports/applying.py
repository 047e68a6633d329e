"""Applies one commit's share of an import."""

from functools import cache
from typing import NamedTuple

import numpy as np

from combandit.service.decisions import observing
from combandit.service.domain import lifecycle
from combandit.service.domain.decision import Report as Reported
from combandit.service.domain.problems import Problem
from combandit.service.imports.rewards import Fault, Report, Rows, take_reports
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.transaction import Transaction
from combandit.service.store import imported_rows
from combandit.service.store.imported_rows import Change, Effects, Keys, Part
from combandit.service.store.imports import Import


class RewardShare(NamedTuple):
    space: str
    keys: Keys
    rows: Rows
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
    settings, rows, changes = session.document.rewards, share.rows, list[Change]()
    reported = cache(lambda reward: Reported(reward, settings.combine, True))
    transaction.prefetch(set(rows.decisions))

    def take(decision_id: str, report: Report, start: int) -> None:
        decision = transaction.decision(decision_id)
        if decision is None:
            raise Problem("decision_expired", f"decision {decision_id} has just left the log")
        if decision.unit is None and rows.units[start]:
            raise Problem("unknown_decision", "the row's unit has just been erased")
        before, was_closed, was_late = decision.rewards or {}, decision.closed, decision.late
        observing.report(transaction, session, decision, report, close=False)
        transaction.touch(session, decision)  # The reports are saved even if they change no reward.
        after, closed_it = decision.rewards or {}, decision.closed and not was_closed
        made_late = decision.late and not was_late
        for place, reward in enumerate(report.values(), start):
            item = rows.items[place]
            counted, replaced = after.get(item) != before.get(item), lifecycle.times_replaced(decision, item)
            lifecycle.keep_reports(settings, decision, item, before).append(reported(reward))
            changes.append(
                Change(decision_id, item, reward, counted, closed_it, made_late and counted, replaced)
            )
            made_late &= not counted

    faults = take_reports(session, rows, take)
    keys = np.delete(share.keys, list(faults)) if faults else share.keys
    part = Part(share.space, keys, Effects(changes=changes))
    return part, [(rows.lines[place], str(problem)) for place, problem in faults.items()]
