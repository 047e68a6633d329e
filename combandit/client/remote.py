"""Sends requests over HTTP, and retries those that may succeed later."""

import asyncio
import io
import json
import random
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from time import monotonic
from typing import IO, Any
from urllib.parse import quote
from uuid import uuid4

import anyio
import httpx
from pydantic import ValidationError

from combandit.client.errors import CombanditError, NotFound, Unavailable, error_for
from combandit.client.request import Request, adapter
from combandit.service.api.settings import is_loopback
from combandit.service.messages.batches import Receipts, Selections
from combandit.service.messages.problems import ProblemDocument

CONNECT_SECONDS = 10
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 5
CHUNK = 2**18

_WORTH_RETRYING = (408, 429, 502, 503, 504)


class Remote:
    def __init__(self, http: httpx.AsyncClient, retries: int) -> None:
        self._http, self._retries = http, retries

    async def send(self, request: Request) -> Any:
        if request.method in ("POST", "PATCH") and request.idempotency_key is None:
            request.idempotency_key = str(uuid4())
        attempt = 0
        while True:
            try:
                answer = await self._attempt(request)
                if not (_is_cut_short(answer) and await self._wait_to_retry(request, attempt)):
                    return answer
            except _TryAgain as failure:
                if not await self._wait_to_retry(request, attempt, failure.after):
                    raise failure.error from failure.__cause__
            except NotFound:
                if attempt and request.method == "DELETE":
                    return None  # The attempt whose answer was lost may have deleted it.
                raise
            attempt += 1

    async def _wait_to_retry(self, request: Request, attempt: int, at_least: float = 0) -> bool:
        """Gives False at once if no retry is left, or no time for one."""
        pause = max(at_least, _pause_after(attempt))
        if attempt >= self._retries or monotonic() + pause >= request.deadline:
            return False
        await asyncio.sleep(pause)
        return True

    async def _attempt(self, request: Request) -> Any:
        response = None
        try:
            response = await self._http.send(self._built(request), stream=True)
            if not response.is_success:
                await response.aread()
                raise _failure(response)
            if request.download is None:
                await response.aread()
                return _answer(request, response)
            async for chunk in response.aiter_bytes(CHUNK):
                await asyncio.to_thread(request.download.write, chunk)
            return None
        except httpx.RequestError as error:
            place, cause = self._http.base_url.netloc.decode(), str(error) or type(error).__name__
            if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
                raise _TryAgain(Unavailable("unreachable", f"cannot reach {place} ({cause})")) from error
            broken = Unavailable("disconnected", f"the connection to {place} broke ({cause})")
            # A second download would be written after the first one's part.
            raise broken if response and request.download else _TryAgain(broken) from error
        finally:
            if response is not None:
                await response.aclose()

    def _built(self, request: Request) -> httpx.Request:
        path = request.path.format_map({name: quote(str(value)) for name, value in request.names.items()})
        headers = {}
        content: bytes | AsyncIterator[bytes] | None = request.body
        if request.body is not None:
            headers["Content-Type"] = "application/json"
        if request.upload is not None:
            headers["Content-Length"] = str(request.upload.seek(0, io.SEEK_END))
            content = _chunks(request.upload)
        if request.idempotency_key is not None:
            # Quoted, the key keeps any spaces at its ends and any quotes of its own.
            headers["Idempotency-Key"] = json.dumps(request.idempotency_key)
        if request.if_match is not None:
            headers["If-Match"] = request.if_match
        query = tuple(request.query_pairs())
        return self._http.build_request(request.method, path, params=query, content=content, headers=headers)


class _TryAgain(Exception):
    def __init__(self, error: CombanditError, after: float = 0) -> None:
        self.error, self.after = error, after


def _is_cut_short(answer: object) -> bool:
    """Whether the database failed during a batch. A retry does only the entries that are not done."""
    last = answer.results[-1:] if isinstance(answer, Selections | Receipts) else []
    return any(isinstance(result, dict) and result["code"] == "store_unavailable" for result in last)


def _pause_after(attempt: int) -> float:
    """The first retry is at once, since the usual cause is an idle connection that the service closed."""
    return attempt and min(FIRST_PAUSE * 2.0 ** (attempt - 1), LONGEST_PAUSE) * random.uniform(0.5, 1)


async def _chunks(file: IO[bytes]) -> AsyncIterator[bytes]:
    file.seek(0)
    while chunk := await asyncio.to_thread(file.read, CHUNK):
        yield chunk


def _answer(request: Request, response: httpx.Response) -> Any:
    if request.answer is str:
        return response.text
    try:
        content = b"null" if response.status_code == 204 else response.content
        return request.read(content, response.headers.get("ETag"))
    except ValueError as error:
        raise _not_ours(response) from error


def _failure(response: httpx.Response) -> Exception:
    try:
        error = error_for(adapter(ProblemDocument).validate_json(response.content))
    except ValidationError:
        error = _not_ours(response)
    if response.status_code not in _WORTH_RETRYING:
        return error
    seconds = response.headers.get("Retry-After", "")
    return _TryAgain(error, float(seconds) if seconds.isdecimal() else 0)


def _not_ours(response: httpx.Response) -> Unavailable:
    status = response.status_code
    return Unavailable("bad_answer", f"the answer ({status}) is not from combandit", status)


@asynccontextmanager
async def connected(url: str, key: str | None, retries: int) -> AsyncIterator[Remote]:
    address, key = _address(url), (key or "").strip()
    if not (key.isascii() and key.isprintable()):
        raise ValueError("the key holds characters that no key has")
    await anyio.sleep(0)  # This loads httpx's asyncio back end, which a first select has no time for.
    async with httpx.AsyncClient(
        base_url=address,
        headers={"Authorization": f"Bearer {key}"} if key else {},
        timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),  # The caller keeps the whole call's time.
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=64, keepalive_expiry=50),
        # Loading the trusted certificates would be a tenth of a short command.
        verify=address.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        trust_env=not is_loopback(address.host),  # A proxy cannot reach this machine's own addresses.
    ) as http:
        yield Remote(http, retries)


def _address(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        address = httpx.URL(url)
        if address.scheme in ("http", "https") and address.host and (address.port or 0) < 2**16:
            return address
    raise ValueError("the URL must look like http://HOST:PORT")
