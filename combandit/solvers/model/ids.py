"""The items' ids, and each one's position. Adding an item must not copy those of all the others."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from combandit.solvers.model.splicing import appended

Fold = Callable[[str], str]

_MOST_COPIED = 4_000


def extended(
    ids: Sequence[str], index: Mapping[str, int], added: Sequence[str]
) -> tuple[Sequence[str], Mapping[str, int]]:
    """Both, with these new ids at the end. One that is known already leaves the index the shorter."""
    recent = {id_: position for position, id_ in enumerate(added, len(ids)) if id_ not in index}
    if isinstance(index, _LayeredIndex):
        recent, index = {**index.recent, **recent}, index.base
    if len(recent) < _MOST_COPIED < len(index):
        index = _LayeredIndex(index, recent)
    else:
        index = {**index, **recent} if index else recent
    if len(ids) + len(added) <= _MOST_COPIED:
        return [*ids, *added], index
    return _ManyIds(appended(ids.array if isinstance(ids, _ManyIds) else objects(ids), objects(added))), index


def objects(values: Collection[object]) -> NDArray[np.object_]:
    """The garbage collector, which stops every thread, would walk a list of them. It skips an array."""
    return np.fromiter((value for value in values), object, len(values))  # A generator lets others run.


class _ManyIds(Sequence[str]):
    def __init__(self, array: NDArray[np.object_]) -> None:
        self.array = array

    def __getitem__(self, position: Any) -> Any:
        return self.array[position].tolist() if isinstance(position, slice) else self.array[position]

    def __iter__(self) -> Iterator[str]:
        return iter(self.array)

    def __len__(self) -> int:
        return len(self.array)


class _LayeredIndex(Mapping[str, int]):
    """A `ChainMap` would do, but it is slow, and a request looks up each of its candidates."""

    def __init__(self, base: Mapping[str, int], recent: Mapping[str, int]) -> None:
        self.base, self.recent = base, recent

    def __getitem__(self, id_: str) -> int:
        position = self.base.get(id_)
        return self.recent[id_] if position is None else position

    def get(self, id_: str, default: Any = None) -> Any:
        position = self.base.get(id_)
        return self.recent.get(id_, default) if position is None else position

    def __contains__(self, id_: object) -> bool:
        return id_ in self.base or id_ in self.recent

    def __iter__(self) -> Iterator[str]:
        return chain(self.base, self.recent)

    def __len__(self) -> int:
        return len(self.base) + len(self.recent)


class Spellings:
    """Finds the ids that `fold` makes the same. It keeps hashes, which take a tenth of the texts' memory.

    Revisions share it, so it may name an id that one of them lacks.
    """

    def __init__(self, fold: Fold, ids: Sequence[str]) -> None:
        self._fold, self._ids = fold, ids
        hashes = np.fromiter((hash(fold(id_)) for id_ in ids), np.int64, len(ids))
        self._positions = hashes.argsort(kind="stable")
        self._hashes = hashes[self._positions]
        self._added: dict[str, tuple[str, ...]] = {}

    def add(self, ids: Iterable[str]) -> None:
        for id_ in ids:
            if id_ not in (known := self._added.get(key := self._fold(id_), ())):
                self._added[key] = (*known, id_)

    def like(self, id_: str) -> list[str]:
        key = self._fold(id_)
        start, end = self._hashes.searchsorted(hash(key)), self._hashes.searchsorted(hash(key), "right")
        found = (self._ids[position] for position in self._positions[start:end].tolist())
        return [*(each for each in found if self._fold(each) == key), *self._added.get(key, ())]
