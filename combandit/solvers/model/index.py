"""Each item's position by its id, where adding an item must not copy those of all the others."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

_MOST_COPIED = 4_000


def extended(index: Mapping[str, int], added: Mapping[str, int]) -> Mapping[str, int]:
    """Another index, with these new ids too."""
    base, recent = (index.base, {**index.recent, **added}) if isinstance(index, _Layered) else (index, added)
    return _Layered(base, recent) if len(recent) < _MOST_COPIED < len(base) else {**base, **recent}


class _Layered(Mapping[str, int]):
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
