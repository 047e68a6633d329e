"""Turns the `statistics` of schema 2, or of export format 1, into a checkpoint.

The decisions and imports that are still stored are learned again, so that they can be changed or undone as
any other. What the old sums hold beyond those is added as history from when the session was created.

Schema 2 kept a layer of sums for each bundle of features, named as in `1c291ca3=417,5f0e22b1=188@9b7d0a44`:
a checksum and a code for each feature, and a checksum for the slot. The layer "" held every reward.
"""

import asyncio
from bisect import bisect_right
from collections import defaultdict
from collections.abc import AsyncIterator
from functools import partial
from zlib import crc32

import numpy as np

from combandit.service.domain.features import FeatureKind, Features
from combandit.service.domain.state import Definition, Layout, SessionState
from combandit.service.learning.arrays import Floats, Keys
from combandit.service.learning.memory import audiences, checkpoint, lessons
from combandit.service.learning.memory.cells import NamedAudiences
from combandit.service.learning.memory.lessons import Audience, Lesson
from combandit.service.learning.model.online import OnlineModel
from combandit.service.runtime.lessons import lessons_of, row_lessons
from combandit.service.runtime.live import LiveSession
from combandit.service.store import decisions, journal, sessions
from combandit.service.store.interface import Read, Row, Store
from combandit.service.store.released_imports import parse_released_part
from combandit.service.store.tables import TABLES

_ROUND_NUMBERS = (1, 1.25, 1.5, 1.75, 2, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9)
_POSITIVE = [
    float(f"{n}e{power}") for power in range(-6, 12) for n in (_ROUND_NUMBERS if power >= -1 else (1, 2, 5))
]
_EDGES = [-edge for edge in reversed(_POSITIVE)] + _POSITIVE
"""A number's code was its bin among these."""

_Sums = defaultdict[tuple[str, int], Floats]
"""By layer and item: the weighted count, total and squares, and the counts of observations and of choices."""


async def upgraded_checkpoint(store: Store, session: LiveSession) -> tuple[int, str] | None:
    """A version and a checkpoint. None if the session has neither such statistics nor a checkpoint.

    Another replica may be doing the same. It saves its checkpoint before it deletes any statistics, so they
    are whole wherever no checkpoint is found beside or after them.
    """
    read_checkpoint = partial(journal.checkpoint, key=session.key)
    if not await store.read(partial(TABLES["statistics"].page, session=session.key, last=None)):
        return await store.read(read_checkpoint, brief=False)
    async with store.snapshot() as read:
        if stored := await read(read_checkpoint):
            return stored
        state = (await read(lambda db: sessions.states(db, [session.key]))).get(session.key)
        if state is None or state.revision != session.revision:
            return None
        rest: _Sums = defaultdict(lambda: np.zeros(5))
        async for layer, item, _, *old_sums, _ in _rows(read, session, "statistics"):
            rest[layer, item] += old_sums
        model = OnlineModel(session.learner.frame, None, eager=False)
        age = max(state.epoch, session.definition.age(state.last_decision or state.created))
        model.advance(np.inf, age)
        async for layout, taught in _stored_lessons(read, session, state):
            model.add(taught)
            for lesson in taught:
                _take_out(rest, lesson, layout, 2.0 ** min(lesson.age - state.epoch, 128))
    snapshot = model.snapshot()
    slots = {name: number for number, name in enumerate(snapshot.slots)}
    keys, sums, named = _rows_of(rest, session.definition, slots)
    sums[: lessons.FADING] *= 2.0 ** (state.epoch - age)
    cells = snapshot.merged()
    named = _with_known_names(named, cells.audiences)
    cells = cells.with_rows(np.array([state.created]), keys, sums, named, age, np.inf)
    return state.version, await asyncio.to_thread(checkpoint.encode, cells, list(slots))


async def _rows(read: Read, session: LiveSession, table: str) -> AsyncIterator[Row]:
    last = None
    while rows := await read(partial(TABLES[table].page, session=session.key, last=last)):
        for last in rows:
            yield last
        await asyncio.sleep(0)


async def _stored_lessons(
    read: Read, session: LiveSession, state: SessionState
) -> AsyncIterator[tuple[Layout, list[Lesson]]]:
    definition = session.definition
    async for _, body in _rows(read, session, "import_parts"):
        if history := parse_released_part(body).history(state.created):
            yield definition.layouts[history.layout], row_lessons(history, definition, 1)
    async for *_, body in _rows(read, session, "decisions"):
        decision = decisions.parse(body)
        yield definition.layouts[decision.layout], lessons_of(decision, definition)


def _take_out(rest: _Sums, lesson: Lesson, layout: Layout, weight: float) -> None:
    audience = lesson.audience or {}
    names = [
        ",".join(
            f"{_feature_key(name, layout.features[name])}={_code(audience.get(name))}" for name in bundle
        )
        for bundle in _bundles(layout.features)
    ] or [""] * bool(layout.slots)
    for place, item in enumerate(lesson.items):
        rest["", item][4] -= lesson.status != lessons.HISTORY
        if (
            lesson.status <= lessons.HISTORY
            and lesson.rewards
            and (reward := lesson.rewards[place]) is not None
        ):
            slot = _checksum(lesson.slots[place]) if lesson.slots else ""
            for layer in ("", *(f"{name}@{slot}" for name in names)):
                rest[layer, item][:4] -= (weight, weight * reward, weight * reward**2, 1)


def _rows_of(
    rest: _Sums, definition: Definition, slots: dict[str, int]
) -> tuple[Keys, Floats, NamedAudiences]:
    """Each bundle held every reward, so the layers share them out. What no layer holds has no audience."""
    by_item: defaultdict[int, dict[str, Floats]] = defaultdict(dict)
    for (layer, item), sums in rest.items():
        if layer and sums[3] > 0:
            by_item[item][layer] = sums
    layers, rows = {"": 0}, []
    for (layer, item), overall in rest.items():
        if layer:
            continue
        own = by_item[item]
        share = min(overall[3] / sum(sums[3] for sums in own.values()), 1) if own else 0.0
        parts = {name: share * sums for name, sums in own.items()}
        parts[""] = overall - sum(parts.values())
        for name, (count, total, squares, observed, _) in parts.items():
            if observed > 1e-6:
                earned = total * observed / count if count > 0 else 0.0
                place = layers.setdefault(name, len(layers))
                rows.append((place, item, lessons.HISTORY, count, total, squares, 0, observed, earned))
        rows.append((0, item, lessons.UNSEEN, 0, 0, 0, 0, overall[4], 0))
    read = [read_layer(layer, definition) for layer in layers]
    table, keys = (
        np.array(rows).reshape(-1, 3 + lessons.SUMS).T,
        np.zeros((lessons.KEYS, len(rows)), np.int32),
    )
    keys[[lessons.AUDIENCE, lessons.ITEM, lessons.STATUS]] = table[:3]
    keys[lessons.SLOT] = np.array([slots.setdefault(slot, len(slots)) for _, slot in read])[
        keys[lessons.AUDIENCE]
    ]
    return keys, table[3:].copy(), [list(audience.items()) for audience, _ in read]


def _with_known_names(named: NamedAudiences, known: audiences.Audiences) -> NamedAudiences:
    """A category that the log still names replaces its hash code, or the two would be learned apart."""
    names: dict[tuple[str, str | float], str] = {
        (column.name, audiences.hashed_category(audiences.hash_code(category))): category
        for column in known.columns
        for category in column.categories
    }
    return [[(name, names.get((name, value), value)) for name, value in audience] for audience in named]


def read_layer(layer: str, definition: Definition) -> tuple[Audience, str]:
    """Its audience and its slot. Raises ValueError if it is no layer of this session."""
    features = {
        _feature_key(*each): each for layout in definition.layouts for each in layout.features.items()
    }
    slots = {_checksum(slot): slot for layout in definition.layouts for slot in layout.slots or ()}
    parts, _, slot = layer.partition("@")
    audience: Audience = {}
    for key, _, text in (part.partition("=") for part in parts.split(",") if part):
        (name, kind), code = features.get(key, ("", "")), int(text)
        if not -1 <= code < {"numeric": len(_EDGES) + 1, "categorical": audiences.HASH_CODES, "": -1}[kind]:
            raise ValueError(f"no feature has the code {code}")
        if code >= 0:
            audience[name] = _number(code) if kind == "numeric" else audiences.hashed_category(code)
    return audience, slots.get(slot, "")


def _bundles(features: Features) -> list[list[str]]:
    """In the order declared, each feature joined the first bundle with room for it."""
    bulk = {name: 3 if kind == "numeric" else 2 for name, kind in features.items()}
    bundles: list[list[str]] = []
    for name in features:
        home = next((each for each in bundles if sum(bulk[other] for other in (*each, name)) <= 7), None)
        if home is None:
            bundles.append(home := [])
        home.append(name)
    return bundles


def _code(value: str | float | None) -> int:
    if value is None:
        return -1
    return audiences.hash_code(value) if isinstance(value, str) else bisect_right(_EDGES, value)


def _number(code: int) -> float:
    """The middle of a bin. One that holds a single whole number, such as a rating, stands for that."""
    edges = _EDGES[max(code - 1, 0) : code + 1]
    return edges[0] if edges[0].is_integer() and edges[-1] - edges[0] <= 1 else sum(edges) / len(edges)


def _feature_key(name: str, kind: FeatureKind) -> str:
    return _checksum(f"{kind} {name}")


def _checksum(text: str) -> str:
    return f"{crc32(text.encode(errors='surrogatepass')):08x}"
