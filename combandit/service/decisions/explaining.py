"""The weights that `explain` lists. A large catalogue's would take 0.2 s to write in one call."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from pydantic_core import to_json

from combandit.service.decisions.batches import only
from combandit.service.domain.problems import Problem
from combandit.service.learning.arrays import Floats
from combandit.service.learning.scores import Scores
from combandit.service.messages.decisions import Selection
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.threads import in_thread_if

NUMBERS_AT_ONCE = 2_000


class WrittenNumbers(dict[str, float]):
    """A number for each id, with the JSON of the entries in pieces."""

    pieces: list[bytes]

    @classmethod
    def of(cls, ids: Sequence[str], numbers: Floats) -> Self:
        result = cls()
        result.pieces = []
        for start in range(0, len(ids), NUMBERS_AT_ONCE):
            some = slice(start, start + NUMBERS_AT_ONCE)
            result.update(entries := dict(zip(ids[some], numbers[some].tolist(), strict=True)))
            result.pieces.append((b"," if start else b"") + to_json(entries)[1:-1])
        return result


class Explanation(NamedTuple):
    weights: dict[str, float]
    bonus: dict[str, float] | None


async def explanation_of(session: LiveSession, scores: Scores) -> Explanation:
    def write() -> Explanation:
        ids = session.actions.ids if scores.items is None else session.names(scores.items.tolist())
        weights, bonus = session.learner.explain(scores)
        return Explanation(
            WrittenNumbers.of(ids, weights), None if bonus is None else WrittenNumbers.of(ids, bonus)
        )

    return await in_thread_if(len(scores.weights) > NUMBERS_AT_ONCE, write)


def explained_as_json(results: list[Selection | Problem]) -> bytes:
    """As `only_as_json`, from the pieces that are written already."""
    answer = only(results)
    pieces = [to_json(answer, exclude=set(Explanation._fields))[:-1]]
    for name in Explanation._fields:
        if (numbers := answer[name]) is not None:
            pieces += [f',"{name}":{{'.encode(), *numbers.pieces, b"}"]
    return b"".join([*pieces, b"}"])
