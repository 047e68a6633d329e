"""Finds and sorts items by the words that people know them by."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from combandit.service.domain.items import Items
from combandit.service.learning.arrays import Indices
from combandit.solvers.spec import Attribute, members

_NAME_ATTRIBUTES = ("name", "Name", "NAME", "title", "Title", "TITLE")
_ACCENTS = re.compile("[\u0300-\u036f]")
# Unicode does not decompose these, but people type them as their plain neighbours.
_PLAIN_FORMS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "’": "'", "‘": "'"}
)
_DIGITS = re.compile("[0-9]+")


def _names(attributes: Mapping[str, Attribute]) -> list[str]:
    given = [attributes[name] for name in _NAME_ATTRIBUTES if name in attributes]
    return [name for each in given for value in members(each) if (name := str(value).strip())]


def display_name(attributes: Mapping[str, Attribute]) -> str | None:
    """An item's `name`, or else its `title`."""
    return next(iter(_names(attributes)), None)


def _fold(text: str) -> str:
    """The text without letter case or accents."""
    if text.isascii():
        return text.lower()
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_PLAIN_FORMS)


class SearchIndex:
    """One revision's items. Each table takes a pass over them, so it is built when first needed and kept."""

    def __init__(self, items: Items) -> None:
        self._items = items

    def find(self, search: str) -> Indices:
        """The items whose id and names hold every word of `search`, in catalogue order."""
        found: Sequence[int] = range(len(self._items))
        # The longest word usually leaves the fewest items for the others.
        for word in sorted(set(_fold(search).split()), key=len, reverse=True):
            texts = self._texts
            found = [item for item in found if word in texts[item]]
        return np.array(found, np.intp)

    def alphabetical_ranks(self) -> Indices:
        """Each item's place by name, or by id where it has none. `sku-2` comes before `sku-10`."""
        return self._ranks

    @cached_property
    def _texts(self) -> list[str]:
        return [_fold(" ".join([item["id"], *_names(item["attributes"])])) for item in self._items.records()]

    @cached_property
    def _ranks(self) -> Indices:
        labels = (_fold(display_name(item["attributes"]) or item["id"]) for item in self._items.records())
        keys = [_DIGITS.sub(lambda digits: digits[0].zfill(20), label) for label in labels]
        return np.argsort(sorted(range(len(keys)), key=keys.__getitem__))
