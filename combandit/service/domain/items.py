"""A session's items. The client reads them too, so what needs NumPy is imported on first use."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import compress, count
from operator import is_not
from typing import TYPE_CHECKING, Annotated
from weakref import ref

from pydantic import Field
from pydantic_core import from_json

from combandit.service.domain.pages import PAGE_LENGTH, Pages, lines_of, page_of
from combandit.solvers.fields import Document, Number
from combandit.solvers.spec import Item

if TYPE_CHECKING:
    from combandit.solvers.model.catalogue import Catalogue, ItemChanges
    from combandit.solvers.query import Indices

MOST_ITEMS_EVER = 1_000_000
"""With the retired ones, which keep their positions."""


class Prior(Document):
    """What is believed of an item before any reward."""

    mean: Number
    strength: Annotated[Number, Field(gt=0)] = 1
    """How many observations the belief is worth."""


class CatalogueItem(Item):
    """An item of a session."""

    prior: Prior | None = None


class Items(Pages[CatalogueItem]):
    """An item keeps its position for good. Revisions share the pages on which they agree."""

    entry = CatalogueItem
    longest = MOST_ITEMS_EVER
    _catalogue: Catalogue | None = None
    _made_from: tuple[ref[Items], list[int]] | None = None
    """The items that `with_pages` made these from, and the numbers of the pages that differ."""
    _last_compared: tuple[ref[Items], Indices] | None = None
    """The items that `_differing` was last asked about, and its answer. Each step of a change asks."""

    @property
    def catalogue(self) -> Catalogue:
        """The same items as columns. The first call is slow, unless they come from a change."""
        if self._catalogue is None:
            from combandit.solvers.model.catalogue import Catalogue

            self._catalogue = Catalogue(self.records())
        return self._catalogue

    def with_items(self, items: Iterable[CatalogueItem]) -> Items:
        """Each takes the place of the item with its id, or else comes last. No id may come twice."""
        index, added = self.catalogue.index, count(len(self))
        pages: dict[int, dict[int, bytes]] = {}
        for item in items:
            number, place = divmod(index[item.id] if item.id in index else next(added), PAGE_LENGTH)
            if number not in pages:
                pages[number] = dict(enumerate(lines_of(self._page(number))))
            pages[number][place] = self.line_of(item)
        return self.with_pages({number: page_of(page.values()) for number, page in pages.items()})

    def with_pages(self, changed: Mapping[int, bytes]) -> Items:
        """Every change comes through here: one that is sent, another replica's, and a whole load."""
        pages = list(self.pages)
        changed = {number: page for number, page in sorted(changed.items()) if page != self._page(number)}
        for number, page in changed.items():
            pages[number : number + 1] = [page]
        result = Items(pages)
        result._made_from = ref(self), list(changed)
        if not self._catalogue:
            return result
        if self._catalogue.is_few(items := result._differing(self)):
            old, new = self.records(items[items < len(self)].tolist()), result.records(items.tolist())
            result._catalogue = self._catalogue.changed(items, list(old), list(new))
        else:
            result._catalogue = type(self._catalogue)(result.records(), self._catalogue)
        return result

    def pages_since(self, earlier: Items) -> dict[int, bytes]:
        """What `with_pages` would have to be given."""
        if self._made_from and self._made_from[0]() is earlier:
            return {number: self.pages[number] for number in self._made_from[1]}
        numbers = compress(count(), map(is_not, earlier.pages, self.pages))
        return {n: self.pages[n] for n in (*numbers, *range(len(earlier.pages), len(self.pages)))}

    def changes_since(self, earlier: Items) -> ItemChanges:
        from combandit.solvers.model.catalogue import ItemChanges

        return ItemChanges(earlier.catalogue, self.catalogue, self._differing(earlier))

    def priors(self) -> Iterator[tuple[str, Prior]]:
        """The id and the prior of each item that has one."""
        records = (record for page in self.pages if b'"prior":{' in page for record in from_json(page))
        return ((record["id"], Prior(**record["prior"])) for record in records if record["prior"])

    @cached_property
    def extreme_priors(self) -> list[tuple[str, Prior]]:
        """The priors with the lowest and the highest mean. If they are within a range, all are."""
        found: list[tuple[str, Prior]] = []
        for prior in self.priors():
            ordered = sorted([*found, prior], key=lambda each: each[1].mean)
            found = [ordered[0], ordered[-1]]
        return found

    def first(self, count: int) -> Items:
        whole, rest = divmod(count, PAGE_LENGTH)
        last = [page_of(lines_of(self.pages[whole])[:rest])] if rest else []
        return Items([*self.pages[:whole], *last])

    def _differing(self, earlier: Items) -> Indices:
        """The last answer is kept, since the event loop asks again what a thread has found out."""
        if (known := self._last_compared) and known[0]() is earlier:
            return known[1]
        self._last_compared = known = ref(earlier), self._compared_with(earlier)
        return known[1]

    def _compared_with(self, earlier: Items) -> Indices:
        import numpy as np

        found = []
        for number, page in self.pages_since(earlier).items():
            old = lines_of(earlier._page(number))
            found += [
                number * PAGE_LENGTH + place
                for place, line in enumerate(lines_of(page))
                if place >= len(old) or line != old[place]
            ]
        return np.array(found, np.intp)

    def _page(self, number: int) -> bytes:
        return self.pages[number] if number < len(self.pages) else b""


NO_ITEMS = Items()
