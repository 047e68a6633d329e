"""Files that are too large to hold in memory. They pass through the temporary folder."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from tempfile import TemporaryFile
from typing import IO, Any

from starlette.requests import Request

from combandit.service.api.intake import check_size, next_part
from combandit.service.domain.problems import Problem
from combandit.service.runtime.fingerprints import with_file
from combandit.service.runtime.idempotency import Retry
from combandit.service.runtime.queues import Shares, current_origin

MOST_AT_ONCE = 8
SILENCE_SECONDS = 60
CHUNK = 2**18


def binary(media_type: str) -> dict[str, Any]:
    """A file as the OpenAPI schema describes it."""
    return {"content": {media_type: {"schema": {"type": "string", "format": "binary"}}}}


class Files:
    """Bounds how many files are worked on at once."""

    def __init__(self) -> None:
        self._shares = Shares("imports and exports", MOST_AT_ONCE)

    @contextmanager
    def temporary(self) -> Iterator[IO[bytes]]:
        try:
            with self._shares.holding(current_origin.get().session), TemporaryFile() as file:
                yield file
        except OSError as error:
            raise Problem(
                "store_unavailable", f"the temporary folder cannot be used: {error.strerror}"
            ) from None

    @asynccontextmanager
    async def received(
        self, request: Request, retry: Retry | None
    ) -> AsyncIterator[tuple[IO[bytes], Retry | None]]:
        """The request's body as a file, and a retry whose fingerprint covers that file and the query."""
        limit = request.scope["combandit.route"].terms.body_limit
        check_size(int(request.headers.get("content-length", 0)), limit)
        with self.temporary() as file:
            more = True
            while more:
                part, more = await next_part(request.receive, SILENCE_SECONDS)
                check_size(file.tell() + len(part), limit)
                file.write(part)
            file.seek(0)
            yield file, await with_file(retry, request.query_params.multi_items(), file)
            await asyncio.to_thread(file.close)  # Freeing a gigabyte takes tens of milliseconds.


files = Files()
