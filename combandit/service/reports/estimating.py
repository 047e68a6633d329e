"""A session's estimates, made once for each state of what it has learned, and off the event loop if slow."""

import asyncio
from typing import NamedTuple
from weakref import WeakKeyDictionary

from combandit.service.learning.actions.estimates import ActionEstimates
from combandit.service.learning.estimates import Estimates
from combandit.service.runtime.footprint import session_cache
from combandit.service.runtime.live import LiveSession

MOST_ITEMS_ON_LOOP = 5_000


class _Made(NamedTuple):
    learned: tuple[float, float]
    estimates: "asyncio.Future[Estimates] | Estimates"


_latest: WeakKeyDictionary[LiveSession, _Made] = session_cache()


def is_quick_to_report(session: LiveSession) -> bool:
    """Whether a pass over all that it has learned, and all its items, may run on the event loop."""
    return session.learner.model.is_small and len(session.actions.ids) <= MOST_ITEMS_ON_LOOP


async def estimates_of(session: LiveSession) -> Estimates:
    model, frame = session.learner.model, session.learner.frame
    learned, made = (model.lessons, model.age), _latest.get(session)
    if made is None or made.learned != learned:
        snapshot, make = session.learner.snapshot(), Estimates if frame.design is None else ActionEstimates
        if is_quick_to_report(session):
            made = _Made(learned, make(snapshot, frame))
        else:
            made = _Made(learned, asyncio.ensure_future(asyncio.to_thread(make, snapshot, frame)))
        _latest[session] = made
    return made.estimates if isinstance(made.estimates, Estimates) else await asyncio.shield(made.estimates)
