"""Ties an idempotency key to the request that it came with, so that another request cannot reuse it."""

import asyncio
import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from hashlib import file_digest, sha256
from typing import Any

from pydantic_core import from_json

from combandit.service.domain.caller import current_caller
from combandit.service.domain.problems import Problem
from combandit.service.messages.parsing import PARSED_AT_ONCE, VALUES_AT_ONCE, parsed_in_steps
from combandit.service.runtime.idempotency import Retry

_KEY = re.compile(r"[ -~]{1,255}")
_sorted_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode


def retry_for(key: str, path: str, body: bytes) -> Retry:
    """A retry may order its fields differently, so JSON is compared by content."""
    if not _KEY.fullmatch(key):
        raise Problem(
            "invalid_request", "Idempotency-Key: use 1 to 255 printable ASCII characters, such as a UUID"
        )
    digest, names_unit = sha256(f"{path} ".encode()), False
    for text in _canonical(body):
        digest.update(text.encode())
        names_unit = names_unit or '"unit": ' in text or '"units": ' in text
    scope = current_caller.get().scope
    if not scope.unlimited:
        # Each scope has keys of its own, so it can neither fetch another's answers nor use up its keys.
        key = f"{scope.digest}\t{key}"
    return Retry(key, digest.hexdigest(), _path_digest(path) if names_unit else "")


def _canonical(body: bytes) -> Iterable[str]:
    """The body's JSON with sorted keys, in pieces."""
    if len(body) > PARSED_AT_ONCE:
        return _canonical_in_steps(body)
    return [_sorted_json(from_json(body))] if body else []


def _canonical_in_steps(body: bytes) -> Iterator[str]:
    with parsed_in_steps(body) as fields:
        for number, (name, value) in enumerate(sorted(fields.items())):
            yield f"{', ' if number else '{'}{_sorted_json(name)}: "
            if isinstance(value, list) and value:
                for start in range(0, len(value), VALUES_AT_ONCE):
                    yield (", " if start else "[") + _sorted_json(value[start : start + VALUES_AT_ONCE])[1:-1]
                yield "]"
            else:
                yield _sorted_json(value)
        yield "}" if fields else "{}"


@lru_cache(maxsize=64)
def _path_digest(path: str) -> str:
    return sha256(path.encode()).hexdigest()[:16]


async def with_file(retry: Retry | None, query: Iterable[tuple[str, str]], file: Any) -> Retry | None:
    """Extends the fingerprint to an uploaded file and its options. The file is left at its start."""
    if retry is None:
        return None
    digest = await asyncio.to_thread(file_digest, file, lambda: sha256(ascii(sorted(query)).encode()))
    file.seek(0)
    return retry._replace(fingerprint=retry.fingerprint + digest.hexdigest())
