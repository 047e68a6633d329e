"""The oracles that work on a session's whole catalogue."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

from combandit.service.learning.arrays import Indices
from combandit.solvers import Actions, ActionSet, Oracle
from combandit.solvers.slots import SlotOracle


class Built(NamedTuple):
    plain: Oracle
    slotted: SlotOracle | None


class Oracles:
    """Building them takes a pass over the catalogue, so after a small change it waits for a need."""

    def __init__(
        self, actions: ActionSet, stated: Actions, solver: str, bonus: bool, known: Sequence[Indices] = ()
    ) -> None:
        """The `known` actions are there to fall back on when time runs out."""
        self._actions, self._stated, self._solver, self._bonus = actions, stated, solver, bonus
        self._known, self._lock = known, threading.Lock()
        self.built: Built | None = None

    def over(self, actions: ActionSet, known: Sequence[Indices]) -> "Oracles":
        return Oracles(actions, self._stated, self._solver, self._bonus, known)

    def build(self) -> Built:
        """Slow the first time. Any thread may call it."""
        if self.built is not None:
            return self.built
        with self._lock:
            if self.built is None:
                plain = Oracle(self._actions, self._solver, bonus=self._bonus)
                plain.fall_back_on(self._known)
                slots = self._stated.slots
                slotted = SlotOracle(None, self._stated, plain, self._solver, self._bonus) if slots else None
                self.built = Built(plain, slotted)
            return self.built
