"""One request's slots: which of them an action fills, and in what order."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from combandit.solvers.query import Answer, Floats, Indices, Query

Placed = tuple[Answer, Indices]
"""An answer with its items in slot order, and the slot of each."""


@dataclass(slots=True, eq=False)
class Seating:
    """An item in a slot is worth its weight times the slot's effect, and its bonus times the square."""

    query: Query
    effects: Floats
    pins: Mapping[int, int]
    """Item → slot."""

    def free_slots(self, size: int) -> list[int]:
        """What an action of this size fills besides the pinned slots: the first that are left, best first."""
        free: Sequence[int] = range(size)
        if taken := self.pins.values():
            free = [slot for slot in range(len(self.effects)) if slot not in taken][
                : max(size - len(taken), 0)
            ]
        return sorted(free, key=self.effects.tolist().__getitem__, reverse=True)

    def floating(self) -> list[int]:
        """The items that are pinned, but to no slot."""
        restriction = self.query.restriction
        return [item for item in restriction.pinned.tolist() if item not in self.pins] if restriction else []

    def sort(self, answer: Answer) -> Placed:
        """Give the better slots to the better items."""
        items = sorted(answer.items.tolist(), key=self.query.weights.item, reverse=True)
        free = [item for item in items if item not in self.pins] if self.pins else items
        seats = list(zip(self.free_slots(len(items)), free, strict=True))
        return self.place(
            seats + [(slot, item) for item, slot in self.pins.items()] if self.pins else seats, answer
        )

    def place(self, seats: list[tuple[int, int]], answer: Answer) -> Placed:
        """The answer, with each slot's item from `seats`, and their value."""
        seats.sort()
        effect, weight, value = self.effects.item, self.query.weights.item, 0.0
        for slot, item in seats:
            value += effect(slot) * weight(item)
        slots, items = np.array(seats, np.intp).reshape(-1, 2).T.copy()
        if self.query.bonus is not None:
            value += math.sqrt(self.query.bonus[items].dot(self.effects[slots] ** 2))
        return Answer(items, value, answer.optimal, answer.gap, answer.solver, answer.short), slots
