"""What one decision or imported row teaches, and the flat form in which compiled code reads it."""

import math
from array import array
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from struct import Struct
from typing import NamedTuple, cast

import numpy as np
from pydantic import ConfigDict, TypeAdapter

from combandit.service.domain import history
from combandit.service.learning.arrays import Floats, Indices, Keys
from combandit.solvers.fields import LARGEST_NUMBER
from combandit.solvers.native.jit import entry, inlined

Audience = dict[str, str | float]
"""A context whose categories are all strings, and whose numbers are all floats."""

# The status of one showing of one item. The first four have a reward, and the first three are observations.
CLOSED = 0
LATE = 1
HISTORY = 2
REPORTED = 3
"""Its decision is still open."""
WAITING = 4
"""Its decision is open, and will give it the default if nothing is reported."""
REPEATED = 5
"""Its decision was given again, to a unit that many visitors share."""
UNKNOWN = 6
"""Its decision is open, and has no default."""
UNSEEN = 7
"""Its decision closed, and it teaches nothing."""

UNIT_GROUPS = 16
"""Frequent units are hashed to so many groups, numbered from 1. All other units are group 0."""
LAST_GROUP = 2 * UNIT_GROUPS
"""A decision of any other unit that got an uncommon reward has that unit's hash too, plus `UNIT_GROUPS`."""
MAGNITUDE_RATIO = 4.0
"""Rewards are summed apart by size, each class so many times the last. A huge one then spoils no other."""
_MAGNITUDE_OF_ONE = 600
MAGNITUDES = 700
SCORE_BINS = 32
"""The caller's scores are summed apart in bins, numbered from 1. An item without a score is in bin 0."""

# The rows of a table of keys, and of the table of sums beside it.
PERIOD, AUDIENCE, SLOT, ITEM, STATUS, UNIT_GROUP, MAGNITUDE, SCORE_BIN = range(KEYS := 8)
COUNT, TOTAL, SQUARES, DELAY, PLAIN_COUNT, PLAIN_TOTAL = range(SUMS := 6)
FADING = PLAIN_COUNT
"""The sums before this one are weighted by the half-life."""


class Lesson(NamedTuple):
    """A change to a decision is two lessons: one takes back what it taught, and one adds the new."""

    times: int
    """1 to add it, and -1 to take it back."""
    time: float
    """When the decision was made."""
    age: float
    """The session's age at that time, in half-lives."""
    status: int
    """Of its items. `WAITING` and `UNKNOWN` describe those without a reward, and the others the rest."""
    items: Sequence[int]
    rewards: Sequence[float | None] | None = None
    delay: int = 0
    """How many more decisions were made before its latest reward came."""
    unit_group: int = 0
    audience: Audience | None = None
    slots: Sequence[str] | None = None
    score_bins: Sequence[int] | None = None


class HistoryLessons(NamedTuple):
    """A lesson for each of many rows of imported history."""

    times: int
    table: str
    """Packed."""
    features: Sequence[history.Feature]
    """Their values are spelled as in an `Audience`."""
    slots: Sequence[str]


class AudienceColumns(NamedTuple):
    """The audiences of some rows of history. A record gives the nth row of a batch's as -n."""

    features: Sequence[history.Feature]
    columns: Floats


AnyLesson = Lesson | HistoryLessons
"""The journal gives both back as lists, which only their lengths tell apart."""
_HISTORY_FIELDS = len(HistoryLessons._fields)


def are_valid(text: str, items: int) -> bool:
    """Whether this is a time, an age, and lessons safe for compiled code, which checks no bounds."""
    return all(
        history.is_safe(history.unpacked(lesson.table), items, len(lesson.slots), lesson.features)
        if isinstance(lesson, HistoryLessons)
        else 0 <= lesson.status <= UNSEEN
        and 0 <= lesson.unit_group <= LAST_GROUP
        and all(0 <= item < items for item in lesson.items)
        and all(0 <= score_bin < SCORE_BINS for score_bin in lesson.score_bins or ())
        and all(
            each is None or len(each) == len(lesson.items)
            for each in (lesson.rewards, lesson.slots, lesson.score_bins)
        )
        and all(abs(reward or 0) <= LARGEST_NUMBER**2 for reward in lesson.rewards or ())
        for lesson in _LESSONS.validate_json(text, strict=True)[2]
    )


_LESSONS = TypeAdapter(
    tuple[float, float, list[AnyLesson]], config=ConfigDict(allow_inf_nan=False, defer_build=True)
)

# A record is these numbers, and then as many items, rewards and places as its size says.
# A place is the number of a slot, plus `_PER_SCORE_BIN` times the bin of the score.
_PER_SCORE_BIN = 2**32
_SIZE, _TIMES, _TIME, _AGE, _STATUS, _DELAY, _UNIT_GROUP, _AUDIENCE = range(HEADER := 8)


@lru_cache(maxsize=256)
def _packer(size: int) -> Callable[..., bytes]:
    """`struct` converts numbers three times as fast as `array` does."""
    return Struct(f"{HEADER + 3 * size}d").pack


class Batch:
    """Lessons that are not yet in the cells."""

    def __init__(self) -> None:
        self.records = array("d")
        self.lessons = 0.0
        """How many were added. One that brings no new reward counts a quarter, and a new repeat one."""
        self.has_scores = False
        self.audiences: dict[tuple[tuple[str, str | float], ...], int] = {(): 0}
        self.audience_columns: list[AudienceColumns] = []

    def add(
        self, lessons: Iterable[AnyLesson], slot_ids: dict[str, int], latest: float, shift: float
    ) -> None:
        """No lesson counts as made after the age `latest`. All ages are then moved by `shift`."""
        append, audiences, repeats = self.records.frombytes, self.audiences, 0
        last_audience, number, last_slots, slot_places = None, 0, None, []
        for lesson in cast(Iterable[Lesson], lessons):
            if len(lesson) == _HISTORY_FIELDS:
                self._add_history(HistoryLessons._make(lesson), slot_ids, latest, shift)
                continue
            times, time, age, status, items, rewards, delay, group, audience, slots, score_bins = lesson
            size, rewarded = len(items), rewards is not None
            # A lesson mostly has the slots of the one before, and often its audience.
            if audience != last_audience:
                last_audience = audience
                number = audiences.setdefault(tuple(audience.items()), len(audiences)) if audience else 0
            if slots != last_slots:
                last_slots, slot_places = (
                    slots,
                    [slot_ids.setdefault(name, len(slot_ids)) for name in slots or ()],
                )
            if rewards is None:
                rewards = [math.nan] * size
            elif None in rewards:
                rewards = [math.nan if reward is None else reward for reward in rewards]
            places = slot_places or [0] * size
            if score_bins:
                self.has_scores = True
                places = [slot + _PER_SCORE_BIN * each for slot, each in zip(places, score_bins, strict=True)]
            age = min(age, latest) + shift
            append(
                _packer(size)(size, times, time, age, status, delay, group, number, *items, *rewards, *places)
            )
            self.lessons += times if rewarded and times > 0 else 0.25
            if status == REPEATED:
                repeats += times
        self.lessons += max(repeats, 0)

    def _add_history(
        self, lessons: HistoryLessons, slot_ids: dict[str, int], latest: float, shift: float
    ) -> None:
        table = history.unpacked(lessons.table)
        places = [0, *(slot_ids.setdefault(name, len(slot_ids)) for name in lessons.slots)]
        records = np.zeros((table.shape[1], HEADER + 3))
        records[:, [_SIZE, _TIMES, _STATUS]] = 1, lessons.times, HISTORY
        records[:, _TIME], records[:, _AGE] = (
            table[history.TIME],
            np.minimum(table[history.AGE], latest) + shift,
        )
        records[:, HEADER], records[:, HEADER + 1] = table[history.ITEM], table[history.REWARD]
        records[:, HEADER + 2] = np.take(places, table[history.SLOT].astype(np.intp))
        if lessons.features:
            earlier = sum(each.columns.shape[1] for each in self.audience_columns)
            records[:, _AUDIENCE] = -1 - earlier - np.arange(len(records))
            self.audience_columns.append(AudienceColumns(lessons.features, table[history.FEATURES :].copy()))
        self.records.frombytes(records.data.cast("B"))
        self.lessons += len(records) * (lessons.times if lessons.times > 0 else 0.25)


def records_of(lesson: Lesson, items: Indices, rewards: Floats | None = None) -> Floats:
    """A record like `lesson` for each row of `items`, in which -1 is padding. For the simulator."""
    size = items.shape[1]
    records = np.zeros((len(items), HEADER + 3 * size))
    records[:, :HEADER] = (size, lesson.times, lesson.time, lesson.age, lesson.status, lesson.delay, 0, 0)
    records[:, HEADER : HEADER + size] = items
    records[:, HEADER + size : HEADER + 2 * size] = math.nan if rewards is None else rewards
    return records


class Showing(NamedTuple):
    """One item of a record."""

    item: int
    slot: int
    status: int
    reward: float
    times: float
    weight: float
    """`times`, faded by the half-life."""


@inlined
def record_end(records: Floats, start: int) -> int:
    return start + HEADER + 3 * int(records[start + _SIZE])


@inlined
def showings_in(records: Floats, start: int) -> int:
    return int(records[start + _SIZE])


@inlined
def is_ordinary(records: Floats, start: int, since: float) -> bool:
    """Whether its decision was made after `since`, and not for a frequent unit."""
    return bool(records[start + _TIME] > since and records[start + _UNIT_GROUP] == 0)


@inlined
def weight_of(records: Floats, start: int, age: float) -> float:
    return float(2.0 ** (records[start + _AGE] - age))


@inlined
def showing_at(records: Floats, start: int, place: int, weight: float) -> Showing:
    size, status, times = showings_in(records, start), int(records[start + _STATUS]), records[start + _TIMES]
    at = start + HEADER + place
    reward = records[at + size]
    if not math.isnan(reward):
        status = min(status, REPORTED)
    else:
        reward, status = 0.0, UNSEEN if status <= HISTORY else status
    slot = int(records[at + 2 * size]) % _PER_SCORE_BIN
    return Showing(int(records[at]), slot, status, reward, times, times * weight)


@inlined
def _score_bin_at(records: Floats, start: int, place: int) -> int:
    return int(records[start + HEADER + 2 * showings_in(records, start) + place]) // _PER_SCORE_BIN


@entry
def rows_of(records: Floats, age: float) -> tuple[Floats, Keys, Floats]:
    """The time of each record, and a row of keys and sums for each showing. Its period is its record."""
    times, rows = np.empty(len(records) // HEADER), len(records) // 3
    keys, sums = np.empty((KEYS, rows), np.int32), np.empty((SUMS, rows))
    start = record = row = 0
    while start < len(records):
        times[record], weight = records[start + _TIME], weight_of(records, start, age)
        for place in range(showings_in(records, start)):
            item, slot, status, reward, count, weighted = showing_at(records, start, place, weight)
            if item < 0:
                continue
            magnitude = _MAGNITUDE_OF_ONE + (math.frexp(reward)[1] - 1) // 2 if reward else 0
            keys[PERIOD, row], keys[AUDIENCE, row] = record, int(records[start + _AUDIENCE])
            keys[SLOT, row], keys[ITEM, row], keys[STATUS, row] = slot, item, status
            keys[UNIT_GROUP, row], keys[MAGNITUDE, row] = int(records[start + _UNIT_GROUP]), magnitude
            keys[SCORE_BIN, row] = _score_bin_at(records, start, place)
            sums[COUNT, row], sums[TOTAL, row] = weighted, weighted * reward
            sums[SQUARES, row] = weighted * reward**2
            sums[DELAY, row] = weighted * abs(reward) * records[start + _DELAY]
            sums[PLAIN_COUNT, row], sums[PLAIN_TOTAL, row] = count, count * reward
            row += 1
        start, record = record_end(records, start), record + 1
    return times[:record], keys[:, :row], sums[:, :row]


def largest_of(magnitude: int) -> float:
    """The size that the rewards of a magnitude stay below."""
    return float(MAGNITUDE_RATIO ** (magnitude - _MAGNITUDE_OF_ONE + 1))
