"""Long lists of requests, done a part at a time so that live traffic gets its turns."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from combandit.service.domain.problems import Problem
from combandit.service.messages.problems import encode
from combandit.service.runtime.idempotency import Replayed, Retry
from combandit.service.runtime.pacing import REST, Pacer
from combandit.service.store.interface import StoreError, T

PART = 100
"""Plain entries in one commit. They hold up other requests for about 2 ms."""
IDS_PER_ENTRY = 100
"""An entry that lists this many items costs about as much as one more plain entry."""
WORK_OF_RULES = 9
"""An entry's own rules may have to be compiled, and stay in memory until its part is done."""
LARGEST_ANSWER = 64 * 2**20

Request = TypeVar("Request", bound=BaseModel)
Answer = TypeVar("Answer")
Deliver = Callable[[list[Answer | Problem]], T]
"""Turns one commit's results into what is answered, and kept for a retry."""
Handler = Callable[[Sequence[Request | Problem], Retry | None, Deliver[Any, list[Any]]], Awaitable[list[Any]]]


def only(results: list[Answer | Problem]) -> Answer:
    """Delivers a single request's result. A refusal is raised, so its idempotency key is not used up."""
    if isinstance(results[0], Problem):
        raise results[0]
    return results[0]


def only_as_json(results: list[Answer | Problem]) -> bytes:
    return encode(only(results))


async def in_parts(
    model: type[Request], entries: Sequence[Any], handle: Handler[Request], retry: Retry | None
) -> bytes:
    """The JSON of `{"results": [...]}`. Each part commits, and is replayed, by itself."""
    parts: list[bytes] = []
    size = done = replays = 0
    pacer = Pacer(REST)
    while done < len(entries):
        part = _next_part(entries, done)
        count = len(part)
        try:
            if size > LARGEST_ANSWER:
                raise Problem("too_large", "the answer has passed 64 MiB; send this entry in another batch")
            requests = [_validated(model, entry) for entry in part]
            parts.append(encode(await handle(requests, retry and retry.part(len(parts)), list)))
        except Replayed as replayed:
            parts.append(replayed.answer.encode())
            replays += 1
            count = len(from_json(replayed.answer))  # An earlier release may have cut it elsewhere.
        except (Problem, StoreError) as error:
            if not parts:
                raise
            # The earlier parts are on disk, so the caller must hear of them.
            problem = error if isinstance(error, Problem) else Problem.from_store()
            parts.append(encode([problem] * (len(entries) - done)))
            break
        size, done = size + len(parts[-1]), done + count
        await pacer.pause()
    answer = b'{"results":[' + b",".join(part[1:-1] for part in parts) + b"]}"
    if 0 < replays == len(parts):
        raise Replayed(answer.decode())
    return answer


def _next_part(entries: Sequence[Any], start: int) -> Sequence[Any]:
    """The cuts depend only on the entries, so that a seeded session makes the same choices each time."""
    end, work = start, 0
    while work < PART and end < len(entries):
        work += 1 + (_extra_work(entries[end]) if isinstance(entries[end], dict) else 0)
        end += 1
    return entries[start:end]


def _extra_work(entry: dict[str, Any]) -> int:
    """The cost above a plain entry's. An explanation lists the whole catalogue, so it ends its part."""
    listed = sum([len(value) for value in entry.values() if isinstance(value, (list, dict))])
    rules = WORK_OF_RULES if entry.get("rules") else 0
    return PART if entry.get("explain") else listed // IDS_PER_ENTRY + rules


def _validated(model: type[Request], entry: Any) -> Request | Problem:
    try:
        return model.model_validate(entry)
    except ValidationError as error:
        return Problem.from_validation(error)
