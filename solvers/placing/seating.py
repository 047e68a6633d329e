"""One request's slots: which of them an action fills, and in what order."""

import math
from collections.abc import Mapping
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
        taken, effects = self.pins.values(), self.effects.tolist()
        free = [slot for slot in range(len(effects)) if slot not in taken][: max(size - len(taken), 0)]
        return sorted(free, key=effects.__getitem__, reverse=True)

    def floating(self) -> list[int]:
        """The items that are pinned, but to no slot."""
        restriction = self.query.restriction
        return [item for item in restriction.pinned.tolist() if item not in self.pins] if restriction else []

    def sort(self, answer: Answer) -> Placed:
        """Give the better slots to the better items."""
        ranked = sorted(zip((-self.query.weights[answer.items]).tolist(), answer.items.tolist(), strict=True))
        free = [item for _, item in ranked if item not in self.pins]
        slots = self.free_slots(len(ranked))
        return self.place({**self.pins, **dict(zip(free, slots, strict=True))}, answer)

    def place(self, slot_of: Mapping[int, int], answer: Answer) -> Placed:
        """The answer, with these items and their value."""
        items = np.array(sorted(slot_of, key=slot_of.__getitem__), np.intp)
        slots = np.array(sorted(slot_of.values()), np.intp)
        effects = self.effects[slots]
        value = float(self.query.weights[items].dot(effects))
        if self.query.bonus is not None:
            value += math.sqrt(self.query.bonus[items].dot(effects**2))
        return Answer(items, value, answer.optimal, answer.gap, answer.solver, answer.short), slots
