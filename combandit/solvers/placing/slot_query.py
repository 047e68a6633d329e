"""A query with slots: which of them an action fills, and in what order."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from combandit.solvers.query import Answer, Floats, Indices, Query

Placed = tuple[Answer, Indices]
"""An answer with its items in slot order, and the slot of each."""


@dataclass(slots=True, eq=False)
class SlotQuery:
    """An item in a slot is worth its weight times the slot's effect, and its bonus times the square."""

    query: Query
    effects: Floats
    pins: Mapping[int, int]
    """The slot of each item that is pinned to one."""

    def free_slots(self, size: int) -> list[int]:
        """The first unpinned slots, as many as an action of this size needs, by falling effect."""
        free: Sequence[int] = range(size)
        if taken := self.pins.values():
            free = [slot for slot in range(len(self.effects)) if slot not in taken][
                : max(size - len(taken), 0)
            ]
        return sorted(free, key=self.effects.tolist().__getitem__, reverse=True)

    def pinned_anywhere(self) -> list[int]:
        """The items that are pinned, but to no slot."""
        restriction = self.query.restriction
        return [item for item in restriction.pinned.tolist() if item not in self.pins] if restriction else []

    def sort(self, answer: Answer) -> Placed:
        """Give the better slots to the better items."""
        items = sorted(answer.items.tolist(), key=self.query.weights.item, reverse=True)
        slots = self.free_slots(len(items))
        if self.pins:
            items = [*(item for item in items if item not in self.pins), *self.pins]
            slots += self.pins.values()
        return self.place(list(zip(slots, items, strict=True)), answer)

    def place(self, placements: list[tuple[int, int]], answer: Answer) -> Placed:
        """The answer, with each slot's item from `placements`, and their value."""
        placements.sort()
        effect, weight, value = self.effects.item, self.query.weights.item, 0.0
        for slot, item in placements:
            value += effect(slot) * weight(item)
        slots = np.array([slot for slot, _ in placements], np.intp)
        items = np.array([item for _, item in placements], np.intp)
        if self.query.bonus is not None:
            value += math.sqrt(self.query.bonus[items].dot(self.effects[slots] ** 2))
        return Answer(items, value, answer.optimal, answer.gap, answer.solver, answer.short), slots
