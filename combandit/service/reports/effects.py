"""The report on items, pairs and the best actions, where a decision has one reward in all."""

import numpy as np

from combandit.service.learning.actions.estimates import ActionEstimates
from combandit.service.learning.memory.lessons import Audience
from combandit.service.messages.reports import EffectsReport, ItemEffect, LikelyAction, PairEffect
from combandit.service.reports.action_outlook import ActionOutlook
from combandit.service.reports.describing import described
from combandit.service.reports.outlook import Choice
from combandit.service.reports.search import display_name
from combandit.service.runtime.live import LiveSession

MOST_SHOWN = 10


def effects_report(
    session: LiveSession, estimates: ActionEstimates, audience: Audience | None
) -> EffectsReport:
    """Slow: run it in a thread."""
    frame, design, effects = session.learner.frame, estimates.parts.design, estimates.effects(audience)
    items = [session.document.listed[item] for item in design.items.tolist()]
    strongest = np.argsort(-np.abs(effects.pairs[0]), kind="stable")[:MOST_SHOWN]
    outlook, slots = ActionOutlook(estimates, frame, audience), session.document.actions.slots
    choice = Choice(session.engine, estimates.fit.slot_effects[:-1])
    return EffectsReport(
        informed=estimates.informed,
        average=None if frame.floored else effects.average,
        items=[
            ItemEffect(id=item.id, name=display_name(item.attributes), effect=effect, interval=interval)
            for item, (effect, *interval) in zip(items, effects.items.T.tolist(), strict=True)
        ],
        pairs=[
            PairEffect(items=[items[first].id, items[second].id], effect=effect, interval=interval)
            for (first, second), (effect, *interval) in zip(
                design.pairs[strongest], effects.pairs.T[strongest].tolist(), strict=True
            )
        ]
        or None,
        actions=[
            LikelyAction(
                **described(session, placed, slots, outlook, choice.exposure(placed)), chance_of_best=chance
            )
            for placed, chance in outlook.likeliest(choice, MOST_SHOWN)
        ],
        action_count=None if design.listed is None else len(design.listed.table),
    )
