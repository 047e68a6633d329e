"""Takes an import back, one commit's share at a time."""

import asyncio
import math
from collections import defaultdict
from functools import partial
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from combandit.service.domain import lifecycle
from combandit.service.domain.decision import Decision, Report
from combandit.service.domain.problems import Problem
from combandit.service.domain.rewards import RewardSettings
from combandit.service.imports.applying import add_part
from combandit.service.imports.searching import matches
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.transaction import Transaction
from combandit.service.store import imported_rows, imports
from combandit.service.store.imported_rows import NO_ITEM, Change, Listed, Part
from combandit.service.store.imports import Import
from combandit.service.store.interface import Store

Heirs = NDArray[np.int64]
"""For each row of a part, the newest standing import that has it too, or 0."""


async def find_heirs(store: Store, key: str, parts: list[Listed]) -> dict[str, Heirs]:
    """By the id of each counted part. The parts must be of one space."""
    own: dict[str, imported_rows.Keys] = {}
    for group in imported_rows.in_groups([part for part in parts if part.is_counted]):
        own |= await store.read(partial(imported_rows.keys_in, ids=[part.id for part in group]))
        await asyncio.sleep(0)
    if not own:
        return {}
    keys = np.concatenate(list(own.values()))
    heirs, orders = np.zeros(len(keys), np.int64), await asyncio.to_thread(np.sort, keys["order"])
    repeats = await store.read(
        partial(imported_rows.repeats_in, space=parts[0].space, orders=orders), brief=False
    )
    for number, of_one in groupby(repeats, lambda part: part.number):
        other = await store.read(partial(imports.fetch, key=key, number=number))
        if other and other.stands and not heirs.all():
            async for _, rows, _ in matches(store, keys, list(of_one)):
                heirs[rows] = np.maximum(heirs[rows], number)
    return dict(zip(own, np.split(heirs, np.cumsum(list(map(len, own.values())))), strict=False))


def undo_part(
    transaction: Transaction, session: LiveSession, record: Import, part_id: str, heirs: Heirs | None
) -> None:
    """Move each row that has an heir to that import, and take the others back."""
    part = None if heirs is None else imported_rows.fetch(transaction.db, part_id)
    imported_rows.delete(transaction.db, part_id)
    if part is None or heirs is None:
        return
    if part.effects.changes and part.effects.changes[0].item == NO_ITEM:
        return
    for number in np.unique(heirs).tolist():
        share = part.take(np.flatnonzero(heirs == number))
        if heir := imports.fetch(transaction.db, session.key, number):
            record.handed_over += add_part(transaction, session, heir, share)
            imports.save(transaction.db, session.key, heir)
        else:
            _take_back_part(transaction, session, record, share)


def _take_back_part(transaction: Transaction, session: LiveSession, record: Import, part: Part) -> None:
    if part.effects.history:
        transaction.add_history(session, part.effects.history, -1)
    by_reward: defaultdict[tuple[str, int], list[Change]] = defaultdict(list)
    for change in reversed(part.effects.changes or ()):
        by_reward[change.decision, change.item].append(change)
    transaction.prefetch({decision_id for decision_id, _ in by_reward})
    for (decision_id, item), changes in by_reward.items():
        if decision := transaction.decision(decision_id):
            replacements = lifecycle.times_replaced(decision, item)
            if standing := [change for change in changes if change.replacements == replacements]:
                _take_back(transaction, session, decision, item, standing)
        else:
            record.expired += sum(change.counted for change in changes)


def _take_back(
    transaction: Transaction, session: LiveSession, decision: Decision, item: int, changes: list[Change]
) -> None:
    """Give the item the reward that its other reports come to."""
    settings = session.document.rewards
    transaction.touch(session, decision)
    reports = lifecycle.keep_reports(settings, decision, item)
    for change in changes:
        if change.after is not None and reports:
            reports[:1] = _without_old_change(settings, decision, reports[0], change)
    withdrawn = [change.value for change in changes if change.after is None]
    rewards = lifecycle.withdraw(settings, decision, item, withdrawn)
    changed = rewards != (decision.rewards or {})
    reopen = changed and any(change.closed_it for change in changes)
    reopen = reopen and not decision.void and transaction.now < decision.expires
    transaction.change(session, decision, rewards, close=False, reopen=reopen)
    if changed and decision.late and any(change.made_late for change in changes):
        decision.late = False
        transaction.update(session).state.late_decisions -= 1


def _without_old_change(
    settings: RewardSettings, decision: Decision, first: Report, change: Change
) -> list[Report]:
    """Release 0.1.0 kept no reports, so all that it did to a reward is merged in the first one."""
    if first.value is None or (settings.combine != "sum" and change.item not in (decision.imported or ())):
        return [first]  # A live report has said the same.
    if first.value == change.after:
        return [] if change.first else [first._replace(value=change.before)]
    if settings.combine != "sum":
        return [first]  # A larger report has taken its place.
    if change.value and math.isclose(first.value, change.value, rel_tol=1e-12):
        return []
    return [first._replace(value=first.value - change.value)]


def check_order(transaction: Transaction, session: LiveSession, record: Import) -> None:
    """A maximum that release 0.1.0 imported does not remember the values that it outgrew."""
    if record.reading or record.kind != "rewards" or session.document.rewards.combine != "max":
        return
    for later in reversed(imports.later_than(transaction.db, session.key, record.number)):
        if later.kind == "rewards" and later.state != "undone" and not later.reading:
            detail = (
                f"under `combine: max`, these imports are undone newest first; undo import {later.number}"
            )
            raise Problem("import_conflict", detail)
