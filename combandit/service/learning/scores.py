"""What a policy hands to the oracle."""

from dataclasses import dataclass
from typing import Any, TypeVar

from numpy.typing import NDArray

from combandit.service.learning.arrays import Floats, Indices
from combandit.solvers.methods.action_list import Extras

ByItem = TypeVar("ByItem", bound=NDArray[Any])


@dataclass(slots=True)
class Scores:
    """The oracle maximizes Σ weights + √(Σ bonus). Arrays have shape (items,) or (draws, items)."""

    weights: Floats
    bonus: Floats | None = None
    exact: Floats | None = None
    """The weights before noise was added to break ties, if any was."""
    items: Indices | None = None
    """The rising positions of the items that the arrays are for. None stands for the whole catalogue."""
    extras: Extras | None = None
    """What each listed action is worth beyond its items' weights, where pairs of items are learned."""

    def row(self, draw: int) -> "Scores":
        """One of many draws."""
        return Scores(
            self.weights[draw],
            None if self.bonus is None else self.bonus[draw],
            None if self.exact is None else self.exact[draw],
            self.items,
            self.extras and self.extras._replace(values=self.extras.values[draw]),
        )

    def among(self, items: Indices | None) -> "Scores":
        """A copy of one draw, for these rising items of its own."""
        if items is self.items or items is None:
            return Scores(self.weights, self.bonus, self.exact, self.items, self.extras)
        places = items if self.items is None else self.items.searchsorted(items)
        bonus, exact = (None if each is None else each[places] for each in (self.bonus, self.exact))
        return Scores(self.weights[places], bonus, exact, items, self.extras)

    def pick(self, by_item: ByItem) -> ByItem:
        """Of an array with an entry for each item in the catalogue, the entries that go with these scores."""
        return by_item if self.items is None else by_item[self.items]  # type: ignore[return-value]
