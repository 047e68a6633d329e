"""What callers ask of an oracle, and what they get back. Items are positions in the catalogue."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

NO_ITEMS: Indices = np.empty(0, np.intp)


@dataclass(eq=False)
class Restriction:
    """What one request allows. `ActionSet.restrict` makes it, and nothing changes it."""

    allowed: Mask
    pinned: Indices
    ends: tuple[int, int] | None = None
    """The source and target nodes of a path."""
    items: Indices | None = None
    """Where the request lists its candidates: the positions of the allowed items, rising."""

    @property
    def any_allowed(self) -> bool:
        return bool(self.allowed.any() if self.items is None else len(self.items))

    def admits(self, items: Indices) -> bool:
        """Whether all of these positions are those of allowed items."""
        if self.items is not None:
            return bool((self.items.searchsorted(items, "right") > self.items.searchsorted(items)).all())
        return all(0 <= item < len(self.allowed) and self.allowed[item] for item in items.tolist())

    def without(self, items: Indices) -> Self:
        allowed = self.allowed.copy()
        allowed[items] = False
        return replace(self, allowed=allowed)


class Ceilings(NamedTuple):
    """Bounds on items whose weights are not known.

    Each is in some band b. It weighs at most `weights[b]`, and adds at least `floors[b]` to the `row`.
    """

    weights: Floats
    """They never fall."""
    floors: Floats
    """The first is -inf."""
    row: int = -1
    limit: float = np.inf
    """The row's upper bound."""

    def flattened(self) -> "Ceilings":
        """For actions whose rows are other ones."""
        return Ceilings(self.weights[-1:], self.floors[:1])


@dataclass(slots=True, eq=False)
class Query:
    """Asks for the action that maximizes Σ weights + √Σ bonus."""

    weights: Floats
    bonus: Floats | None = None
    restriction: Restriction | None = None
    time_limit: float = 0.1
    items: Indices | None = None
    """If set, `weights` and `bonus` are for these items alone. They rise, and all are allowed."""
    ceilings: Ceilings | None = None
    """With `items`: bounds on the weights of the other allowed items, if there are any."""

    def spread(self, item_count: int) -> "Query":
        """The same query with a weight for each item of the catalogue."""
        if self.items is None:
            return self
        assert self.ceilings is None, "the other items have no weights yet"
        weights, bonus = np.zeros(item_count), None if self.bonus is None else np.zeros(item_count)
        weights[self.items] = self.weights
        if bonus is not None:
            bonus[self.items] = self.bonus
        return Query(weights, bonus, self.restriction, self.time_limit)


@dataclass(slots=True, eq=False)
class Answer:
    items: Indices
    """In travel order for a path, as listed for a listed set, and otherwise best first."""
    value: float
    optimal: bool
    gap: float | None
    """How much higher the best value may be, in the units of the weights. None if no bound is known."""
    solver: str
    short: bool = False
    """Whether the request left room only for fewer items than `size`."""


@dataclass(frozen=True)
class Survey:
    """What was learned about an action set before any query."""

    largest: int
    """An upper bound on the number of items in an action."""
    unusable: list[str]
    """Items that are not retired, and that no action can hold."""
    complete: bool
    """False if there may be more unusable items than were found."""
    witnesses: Sequence[Indices] = ()
    """Actions that were found. Each item known to be usable is in one, or can take a place in one."""
