"""Long lists of requests, done a part at a time so that live traffic gets its turns."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from combandit.service.sessions.problems import Problem
from combandit.service.sessions.retries import Replayed, Retry, encode
from combandit.service.store.interface import StoreError, T

MOST_REQUESTS = 10_000
PART = 250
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


async def in_parts(
    model: type[Request], entries: Sequence[Any], handle: Handler[Request], retry: Retry | None
) -> bytes:
    """The JSON of `{"results": [...]}`. Each part commits, and is replayed, by itself."""
    parts: list[bytes] = []
    size = 0
    for number, start in enumerate(range(0, len(entries), PART)):
        try:
            if size > LARGEST_ANSWER:
                raise Problem(
                    "too_large", "the answer has grown past 64 MiB; send this entry in another batch"
                )
            requests = [_validated(model, entry) for entry in entries[start : start + PART]]
            parts.append(encode(await handle(requests, retry and retry.part(number), list)))
        except Replayed as replayed:
            parts.append(replayed.answer.encode())
        except (Problem, StoreError) as error:
            if not parts:
                raise
            # The earlier parts are on disk, so the caller must hear of them.
            problem = error if isinstance(error, Problem) else Problem.from_store()
            parts.append(encode([problem] * (len(entries) - start)))
            break
        size += len(parts[-1])
    return b'{"results":[' + b",".join(part[1:-1] for part in parts) + b"]}"


def _validated(model: type[Request], entry: Any) -> Request | Problem:
    try:
        return model.model_validate(entry)
    except ValidationError as error:
        return Problem.from_validation(error)
