"""Large writes, made as many short commits between those of other sessions."""

from collections.abc import Callable, Collection, Iterable, Iterator

from combandit.service.runtime.committer import Committer
from combandit.service.runtime.pacing import REST, Pacer
from combandit.service.store.interface import Connection, Row, Store, T
from combandit.service.store.sessions import SessionPart

CHARACTERS_PER_COMMIT = 2**18
"""They take about a millisecond to write."""


class BulkWriter:
    def __init__(self, store: Store, committer: Committer) -> None:
        self._store, self._committer, self._pacer = store, committer, Pacer(REST)

    async def write(self, work: Callable[[Connection], T], parts: Collection[SessionPart] | None = None) -> T:
        result = await self._committer.write(work, parts)
        await self._store.wait_for_write_back()
        await self._pacer.pause()
        return result

    async def repeat(self, do_some: Callable[[Connection], bool]) -> None:
        """Commit until `do_some` says that there is no more to do."""
        while await self.write(do_some):
            pass


def fits_one_commit(texts: Iterable[str]) -> bool:
    return sum(map(len, texts)) <= CHARACTERS_PER_COMMIT


def in_portions(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Cut the rows into lists that each fill one commit."""
    portion: list[Row] = []
    length = 0
    for row in rows:
        portion.append(row)
        length += sum([len(value) for value in row if isinstance(value, str)])
        if length >= CHARACTERS_PER_COMMIT:
            yield portion
            portion, length = [], 0
    if portion:
        yield portion
