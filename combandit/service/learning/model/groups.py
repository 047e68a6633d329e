"""Which items are alike: each attribute sorts the catalogue into groups that share what is learned."""

from typing import NamedTuple

import numpy as np

from combandit.service.learning.arrays import Indices
from combandit.solvers.model.catalogue import Catalogue
from combandit.solvers.model.column import Column
from combandit.solvers.model.splicing import padded

MOST_ATTRIBUTES = 8
MOST_GROUPS = 256
"""For each attribute; its rarer values make up one more group."""

# An attribute with more numbers than this is a measurement, such as a price, and is cut at its quantiles.
_MOST_LABELS = 24
_QUANTILES = (0.2, 0.4, 0.6, 0.8)


class Groups(NamedTuple):
    of_items: Indices
    """Shape (groupings, items). The first grouping holds every item in group 0."""
    bounds: Indices
    """Grouping g numbers its groups from bounds[g] up to bounds[g + 1]."""

    def adding(self, grouping: Indices) -> "Groups":
        end = self.bounds[-1]
        return Groups(
            np.vstack([self.of_items, end + grouping]), np.append(self.bounds, end + grouping.max() + 1)
        )


class _View(NamedTuple):
    """One value for each of some items."""

    items: Indices
    codes: Indices
    column: Column | None
    """Where the codes stand for its values."""


def groups_of(catalogue: Catalogue, length: int) -> Groups:
    """The places beyond the items, up to `length`, are in each grouping's group 0."""
    views = {
        (name, number): view
        for name in catalogue.attribute_names
        for number, view in enumerate(_single_valued(catalogue.column(name)))
    }
    groupings = [np.zeros(len(catalogue), dtype=np.intp)]
    for key in sorted(views, key=lambda key: (-len(views[key].items), key)):
        if len(groupings) > MOST_ATTRIBUTES:
            break
        grouping = _group(views[key], len(catalogue))
        if grouping.min() < grouping.max():
            groupings.append(grouping)
    bounds = np.cumsum([0, *(grouping.max() + 1 for grouping in groupings)])
    return Groups(padded(np.array(groupings), length) + bounds[:-1, None], bounds)


def _single_valued(column: Column) -> list[_View]:
    """A grouping gives an item one group. So lists make two: by the commonest member, and by the rarest."""
    if not len(column.lists):
        return [_View(column.item, column.code, column)]
    tally, values = np.bincount(column.code), column.dictionary.values
    # A member that every item has, or only one, tells no items apart.
    telling = np.flatnonzero((tally > 1) & (tally < column.types.total())).tolist()
    telling.sort(key=lambda code: (-tally[code], str(values[code])))
    rank = np.full(len(tally), -1)
    rank[telling] = np.arange(len(telling))
    ranks = rank[column.code]
    items, starts = np.unique(column.item[ranks >= 0], return_index=True)
    if not len(items):
        return []
    commonest, rarest = (pick.reduceat(ranks[ranks >= 0], starts) for pick in (np.minimum, np.maximum))
    views = [commonest] if np.array_equal(commonest, rarest) else [commonest, rarest]
    return [_View(items, codes, None) for codes in views]


def _group(view: _View, size: int) -> Indices:
    """Group 0 holds the items that lack the attribute, or share its value with too few others."""
    grouping, tally = np.zeros(size, dtype=np.intp), np.bincount(view.codes)
    has_many = np.count_nonzero(tally) > min(_MOST_LABELS, len(view.items) // 2)
    if has_many and view.column and "number" in view.column.types and "text" not in view.column.types:
        numbers = np.nan_to_num(view.column.numbers[view.items])
        grouping[view.items] = 1 + np.searchsorted(np.quantile(numbers, _QUANTILES), numbers)
    else:
        # Ties go by the order of the items, since codes depend on the changes that led to this catalogue.
        first = np.full(len(tally), size)
        np.minimum.at(first, view.codes, view.items)
        shared = np.flatnonzero(tally > 1)
        common = shared[np.lexsort((first[shared], -tally[shared]))[:MOST_GROUPS]]
        group_of = np.zeros(len(tally), np.intp)
        group_of[common] = np.arange(1, len(common) + 1)
        grouping[view.items] = group_of[view.codes]
    return grouping
