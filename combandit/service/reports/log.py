"""The log of decisions and rewards, streamed out a page at a time."""

import csv
import io
from collections.abc import AsyncIterator, Iterable, Iterator
from functools import partial

from pydantic_core import to_json

from combandit.service.decisions.observing import view
from combandit.service.domain.decision import Decision
from combandit.service.domain.features import FeatureValue
from combandit.service.domain.ids import first_id
from combandit.service.domain.lifecycle import learned_rewards
from combandit.service.messages.fields import instant
from combandit.service.messages.queries import LogQuery
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.pacing import REST, Pacer
from combandit.service.runtime.registry import Registry, unknown_session
from combandit.service.sheets.cells import as_text
from combandit.service.store import decisions
from combandit.service.store.interface import Store

DECISIONS_AT_ONCE = 50
COLUMNS = (
    *("decision", "created_at", "state", "unit", "holdout", "late"),
    *("item", "slot", "reward", "reported", "probability"),
)
LAST_COLUMNS = ("score", "value")
"""They follow the context, whose columns so keep their places."""


class Log:
    def __init__(self, store: Store, registry: Registry) -> None:
        self._store, self._registry = store, registry

    async def stream(self, session_id: str, query: LogQuery) -> AsyncIterator[bytes]:
        """An unknown session is refused here, before the first byte."""
        session, _ = await self._registry.current(session_id)
        start = first_id(session.key, query.since.timestamp() if query.since else 0)
        if query.until:
            end = first_id(session.key, query.until.timestamp())
        else:
            # Without an end, a reader slower than the traffic would never finish.
            end = await self._store.read(partial(decisions.end_of_log, key=session.key))
        pages = self._pages(session, start, end)
        return _json_lines(pages) if query.format == "jsonl" else _csv(session, pages)

    async def _pages(
        self, session: LiveSession, after: str, end: str
    ) -> AsyncIterator[tuple[LiveSession, list[Decision]]]:
        key, pacer = session.key, Pacer(REST)
        while after < end and (
            page := await self._store.read(
                partial(decisions.page, key=key, after_id=after, limit=DECISIONS_AT_ONCE)
            )
        ):
            # The session is fetched after the page, so that it has every item and slot that the page names.
            session, _ = await self._registry.current(session.id)
            if session.key != key:
                raise unknown_session(session.id)
            yield session, [each for each in page if each.id < end]
            after = page[-1].id
            await pacer.pause()


async def _json_lines(pages: AsyncIterator[tuple[LiveSession, list[Decision]]]) -> AsyncIterator[bytes]:
    async for session, page in pages:
        yield b"".join([to_json(view(session, each)) + b"\n" for each in page])


async def _csv(
    first: LiveSession, pages: AsyncIterator[tuple[LiveSession, list[Decision]]]
) -> AsyncIterator[bytes]:
    features = list({name: None for layout in first.definition.layouts for name in layout.features})
    # Excel reads a file as UTF-8 only if it starts with a byte-order mark.
    yield "\ufeff".encode() + _encoded([[*COLUMNS, *(f"context.{name}" for name in features), *LAST_COLUMNS]])
    async for session, page in pages:
        yield _encoded(row for each in page for row in _rows(session, each, features))


def _rows(session: LiveSession, decision: Decision, features: list[str]) -> Iterator[list[object]]:
    """A row for each item. `reward` is what was learned, so it is the default if nothing was reported.

    A reward for the whole action has a last row of its own, with no item, so that the column adds up.
    """
    state = "void" if decision.void else "closed" if decision.closed else "open"
    state = "retracted" if decision.retracted_by else state
    made = instant(decision.created).isoformat(timespec="microseconds")
    front = [decision.id, made, state, *map(_cell, (decision.unit, decision.holdout, decision.late))]
    context = [_cell((decision.context or {}).get(name)) for name in features]
    slots, probabilities = session.slot_names(decision), decision.probabilities
    names, reported = session.names(decision.items), decision.rewards or {}
    learned = learned_rewards(decision)
    for place, reward in enumerate([None] * len(names) if decision.per_action else learned):
        yield [
            *front,
            as_text(names[place]),
            slots and as_text(slots[place]),
            _cell(reward),
            "true" if decision.items[place] in reported else "false",
            probabilities and probabilities[place],
            *context,
            decision.scores and _cell(decision.scores[place]),
            decision.values and _cell(decision.values[place]),
        ]
    if decision.per_action:
        yield [*front, None, None, _cell(learned[0]), _cell(bool(reported)), None, *context, None, None]


def _cell(value: FeatureValue) -> object:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    return as_text(value) if isinstance(value, str) else value


def _encoded(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()
