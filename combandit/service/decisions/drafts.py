"""What comes before and after every choice: a model that is up to date, and a draft decision."""

import asyncio

from combandit.service.decisions.pending import PendingSelect
from combandit.service.domain.decision import Decision
from combandit.service.domain.ids import new_ids
from combandit.service.runtime.engine import Placed
from combandit.service.runtime.live import LiveSession

LONGEST_WAIT_FOR_FIT = 0.25
"""Seconds. A fit that takes longer is queued behind other sessions', and is then made on the event loop."""


async def bring_up_to_date(session: LiveSession, now: float) -> None:
    """Wait for a fit that is overdue. Other sessions are served meanwhile."""
    session.advance(now)
    # A fit that was begun long ago is overdue itself when it ends.
    for _ in range(2):
        if (fit := session.learner.model.overdue_fit()) is None:
            return
        await asyncio.wait([asyncio.wrap_future(fit)], timeout=LONGEST_WAIT_FOR_FIT)


def new_drafts(
    selects: list[PendingSelect], actions: list[list[int]], solver: str, now: float
) -> list[Decision]:
    """For selects of one session."""
    session = selects[0].session
    definition, rewards = session.definition, session.document.rewards
    expires, layout, age = now + rewards.window, len(definition.layouts) - 1, definition.age(now)
    experiment = definition.comparison
    return [
        Decision(
            id=decision_id,
            created=now,
            expires=expires,
            items=items,
            solver=solver,
            default=rewards.default,
            revision=definition.number,
            policy=session.document.policy.name,
            mode=session.document.mode,
            narrowed=pending.narrowed(),
            unit=pending.request.unit,
            unit_group=pending.unit_group,
            context=pending.context,
            values=None if (values := session.engine.values(items)) is None else values.tolist(),
            layout=layout,
            age=age,
            experiment=experiment,
            holdout=pending.holdout,
        )
        for pending, items, decision_id in zip(
            selects, actions, new_ids(session.key, now, len(selects)), strict=True
        )
    ]


def hold_draft(pending: PendingSelect, placed: Placed, now: float) -> Decision:
    """Make this action the select's outcome, and count it in its session's memory."""
    session, (answer, slots) = pending.session, placed
    (draft,) = new_drafts([pending], [answer.items.tolist()], answer.solver, now)
    draft.optimal, draft.gap, draft.short = answer.optimal, answer.gap, answer.short
    session.note_answers(1, proven=answer.optimal)
    draft.slots = None if slots is None else slots.tolist()
    if pending.candidates:
        pending.candidates.record(draft, answer.items, session.names(draft.items))
    if draft.short or not draft.items:
        draft.narrowing = pending.narrowing()
    if pending.allowance:
        pending.allowance.charge(draft)
    pending.outcome, pending.drawn = draft, None
    session.hold([draft])
    return draft
