"""The regression's columns, and the row that an action has in them."""

from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from combandit.service.learning.arrays import Floats, Indices
from combandit.solvers import ActionSet, libraries
from combandit.solvers.methods.action_list import ActionList, list_actions

Matrix = Any
"""A SciPy `csr_array`."""

MOST_ITEMS = 1_000
"""In play. The posterior has a number for each two columns, so a choice takes time by their square."""
MOST_PAIRS = 1_000
"""With a column. Where more are allowed, each fit takes those that were shown most."""
LARGEST_PAIRED = 45
"""One action of more items has more pairs than that."""
MOST_LISTED = 100_000
MOST_LISTED_PAIRS = 2_000_000
"""Over all listed actions. A choice adds them all up."""

# The first two columns are 1 and the action's size. The pairs follow, and then the items in play.
BASE, SIZE, FIRST_PAIR = range(3)


def matrix_of(values: Any, rows: Any, columns: Any, shape: tuple[int, int]) -> Matrix:
    """Entries in the same place are added up."""
    return libraries.csr_array(
        (np.broadcast_to(values, np.shape(rows)).astype(float), (rows, columns)), shape=shape
    )


def place_among(rising: Any, values: Any) -> Indices:
    """Of each value, or -1 if it is not there."""
    place = rising.searchsorted(values)
    return np.where(np.append(rising, np.nan)[place] == values, place, -1)


class Design:
    """For one revision of a session. It never changes, so any thread may read it."""

    def __init__(self, actions: ActionSet, *, slots_differ: bool) -> None:
        self._actions = actions
        self.items: Indices = np.flatnonzero(actions.active)
        self.place = np.full(len(actions.ids) + 1, -1)
        """Of each item among `items`. A retired item has none, and nor has the padding -1."""
        self.place[self.items] = np.arange(len(self.items))
        self.listed: ActionList | None = None if slots_differ else listed_in(actions)
        self.allowed_pairs: Indices = self.items[:0]
        """Each two items that some listed action holds together, as `pairs_in` numbers them."""
        if self.listed and self.listed.table.shape[1] <= LARGEST_PAIRED:
            self.allowed_pairs = np.unique(self.pairs_in(self.listed.table)[1])
        self._lay_out(self.allowed_pairs if len(self.allowed_pairs) <= MOST_PAIRS else self.items[:0])

    def _lay_out(self, pair_numbers: Indices) -> None:
        self._pair_numbers = pair_numbers
        self.pairs: Indices = self.place[np.column_stack(np.divmod(pair_numbers, len(self.place)))]
        """The places of the two items of each pair that has a column."""
        self.first_item = FIRST_PAIR + len(self.pairs)
        self.width = self.first_item + len(self.items)

    def for_showings(self, table: Indices, showings: Floats) -> Self:
        """This design, or if it cannot have all pairs, one with the commonest in these actions."""
        if len(self.allowed_pairs) <= MOST_PAIRS:
            return self
        action, pair = self.pairs_in(table)
        place = place_among(self.allowed_pairs, pair)
        counts = np.bincount(place + 1, showings[action], len(self.allowed_pairs) + 1)[1:]
        commonest = np.argsort(-counts, kind="stable")[:MOST_PAIRS]
        _ = self._shared  # The copy takes it over.
        design = copy(self)
        vars(design).pop("listed_rows", None)
        design._lay_out(self.allowed_pairs[np.sort(commonest[counts[commonest] > 0])])
        return design

    def rows(self, table: Indices, exposure: Floats | None = None) -> Matrix:
        """For actions padded with -1. `exposure` has the effect of each item's slot."""
        counts = (table >= 0) * (1.0 if exposure is None else exposure)
        every, place = np.arange(len(table)), self.place[table]
        action, position = np.nonzero(place >= 0)
        entries = [
            (np.ones(len(table)), every, np.full(len(table), BASE)),
            (counts.sum(axis=1), every, np.full(len(table), SIZE)),
            (counts[action, position], action, self.first_item + place[action, position]),
        ]
        if len(self.pairs):
            action, pair = self.pairs_in(table)
            found = (place := place_among(self._pair_numbers, pair)) >= 0
            entries.append((np.ones(found.sum()), action[found], FIRST_PAIR + place[found]))
        values, rows, columns = (np.concatenate(each) for each in zip(*entries, strict=True))
        return matrix_of(values, rows, columns, (len(table), self.width))

    def pairs_in(self, table: Indices) -> tuple[Indices, Indices]:
        """For each two items that a row holds: that row, and one number for the two."""
        items = np.sort(table, axis=1)
        first, second = (items[:, each] for each in np.triu_indices(table.shape[1], 1))
        action, pair = np.nonzero(first >= 0)
        return action, first[action, pair] * len(self.place) + second[action, pair]

    @cached_property
    def listed_rows(self) -> Matrix:
        assert self.listed is not None
        return self.rows(self.listed.table)

    @cached_property
    def listed_scatter(self) -> Floats:
        """The covariance, over the listed actions, of which items they hold."""
        members = self.listed_rows[:, self.first_item :]
        average = members.mean(axis=0)
        scatter: Floats = (members.T @ members).toarray() / members.shape[0] - np.outer(average, average)
        return scatter

    @cached_property
    def _shared(self) -> tuple[Floats, Floats]:
        """A basis of the sums of items that are the same in every action, and the average action."""
        if self.listed is not None:
            variances, directions = np.linalg.eigh(self.listed_scatter)
            return directions[:, variances < 1e-10], self.listed_rows[:, self.first_item :].mean(axis=0)
        actions = self._actions
        rows = actions.rows.over(actions.active)
        rows = rows.select((rows.lower == rows.upper) & (np.cumsum(rows.lower == rows.upper) <= 2_000))
        terms, size = np.zeros((len(rows) + 1, len(self.items))), actions.size or actions.slots
        terms[rows.row, self.place[rows.column]] = rows.value
        if actions.kind == "spanning_tree":
            size = actions.largest
        terms[-1] = bool(size)
        left, scales, right = np.linalg.svd(terms, full_matrices=False)
        kept = scales > 1e-9 * scales.max(initial=0)
        return right[kept].T, right[kept].T @ (np.append(rows.lower, size) @ left[:, kept] / scales[kept])

    @cached_property
    def has_one_size(self) -> bool:
        """Whether every action is known to hold equally many items."""
        return bool(np.abs(self.compared(np.ones(len(self.items)))).max(initial=0) < 1e-6)

    def compared(self, parts: Floats) -> Floats:
        """Each item's part less that of its alternatives, such as the other headlines. Items are rows."""
        basis = self._shared[0]
        compared: Floats = parts - basis @ (basis.T @ parts)
        return compared

    @property
    def average_action(self) -> Floats:
        """How often each item is in an allowed action. Without a list, this is only known roughly."""
        return self._shared[1]


def listed_in(actions: ActionSet) -> ActionList | None:
    """The allowed actions, if they are few enough for a choice to value each of them."""
    listed = list_actions(actions, MOST_LISTED)
    if listed is None:
        return None
    count, size = listed.table.shape
    return listed if count * size * (size - 1) / 2 <= MOST_LISTED_PAIRS else None
