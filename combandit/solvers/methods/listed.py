"""The best of a list of actions."""

from typing import Any

import numpy as np

from combandit.solvers.methods.method import Vectorized
from combandit.solvers.model.task import Result, Task
from combandit.solvers.query import Floats, Indices, Mask

DENSE_CELLS = 20_000
FAST_CELLS = 200_000
SCORES_AT_ONCE = 2_000_000


class Listed(Vectorized):
    name = "listed-sets"
    takes_bonus = True

    def __init__(self, table: Indices, item_count: int) -> None:
        """Each row of `table` is an action that obeys the rules, padded with -1."""
        self.table = table
        held = table >= 0
        self._sizes = held.sum(axis=1)
        self._members: Any
        if len(table) * item_count <= DENSE_CELLS:
            self._members = np.zeros((len(table), item_count))
            self._members[np.nonzero(held)[0], table[held]] = 1
        else:
            from combandit.solvers.libraries import csr_array

            starts = np.append(0, self._sizes.cumsum())
            self._members = csr_array(
                (np.ones(starts[-1]), table[held], starts), shape=(len(table), item_count)
            )
        self.used: Mask = np.bincount(table[held], minlength=item_count) > 0
        """The items that some action holds."""
        self._size_range = int(self._sizes.min(initial=item_count)), int(self._sizes.max(initial=0))
        self.fast = table.size <= FAST_CELLS

    def attempt(self, task: Task) -> Result:
        table = self.solve_many(task.weights[None], None if task.bonus is None else task.bonus[None], task)
        return Result(None if table is None else table[table >= 0], proven=True)

    def solve_many(self, weights: Floats, bonus: Floats | None, task: Task) -> Indices | None:
        forbidden = self._forbidden(task)
        if not len(self.table) or (forbidden is not None and forbidden.all()):
            return None
        return self.best_of_rows(weights, bonus, forbidden)

    def best_of_rows(self, weights: Floats, bonus: Floats | None, forbidden: Mask | None = None) -> Indices:
        step = max(SCORES_AT_ONCE // len(self.table), 1)
        if len(weights) > step:
            parts = [slice(start, start + step) for start in range(0, len(weights), step)]
            return np.vstack(
                [
                    self.best_of_rows(weights[part], None if bonus is None else bonus[part], forbidden)
                    for part in parts
                ]
            )
        scores = self._totals(weights)
        if bonus is not None:
            scores += np.sqrt(self._totals(bonus))
        if forbidden is not None:
            scores[:, forbidden] = -np.inf
        best: Indices = self.table.take(scores.argmax(axis=1), axis=0)
        return best

    def _totals(self, values: Floats) -> Floats:
        """For each row of `values`, the sum over each action."""
        members = self._members
        totals: Floats = values.dot(members.T) if isinstance(members, np.ndarray) else (members @ values.T).T
        return totals

    def _forbidden(self, task: Task) -> Mask | None:
        fits = task.fewest <= self._size_range[0] and self._size_range[1] <= task.most
        if fits and not len(task.pinned) and task.allowed[self.used].all():
            return None
        # A pin scores 1 and an excluded item -1, so only an action that fits scores the number of pins.
        scores = task.allowed - 1.0
        scores[task.pinned] = 1
        forbidden: Mask = (self._sizes < task.fewest) | (self._sizes > task.most)
        forbidden |= self._members @ scores < len(task.pinned)
        return forbidden
