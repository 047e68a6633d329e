"""ESCB's index on a graph without cycles, by dynamic programming."""

import math

import numpy as np

from combandit.solvers.kinds.path import Path
from combandit.solvers.methods.method import Method
from combandit.solvers.query import Floats
from combandit.solvers.solver import TOLERANCE, Result, Task

MOST_LABELS = 500_000

Arc = tuple[int, int, int]
# The bonus and the weight of a way to some node, its last item, and the way before that.
Label = tuple[float, float, int, "Label | None"]


class Labels(Method):
    """Keeps, at each node, the ways there that no other beats in both sums and that might still win."""

    name = "pareto-labels"
    takes_bonus = True
    fast = False

    def __init__(self, path: Path, first_guess: Method) -> None:
        assert path.rank is not None
        self._path, self._first_guess = path, first_guess
        item, tail, head = path.arcs(directed=True)
        self._arcs: list[Arc] = np.column_stack([item, tail, head])[path.rank[tail].argsort()].tolist()

    def attempt(self, task: Task) -> Result:
        guess = self._first_guess.attempt(task)
        if guess.proven or guess.items is None or task.bonus is None or len(task.pinned):
            return guess
        source, target = task.ends or self._path.ends
        height = max(math.sqrt(task.bonus[guess.items].sum()), TOLERANCE)
        ahead = self._ahead(np.where(task.allowed, task.weights + task.bonus / (2 * height), -np.inf), target)
        # By the tangent at this height, a way that falls short of this cannot beat the guess.
        needed = task.value(guess.items) + TOLERANCE - height / 2
        weights, bonus = np.where(task.allowed, task.weights, -np.inf).tolist(), task.bonus.tolist()
        labels: dict[int, list[Label]] = {source: [(0.0, 0.0, -1, None)]}
        node, front, count = -1, labels[source], 0
        for item, tail, head in self._arcs:
            if tail != node:
                node, front = tail, _front(labels.get(tail, []))
            count += len(front)
            if front and (count > MOST_LABELS or task.seconds_left <= 0):
                return guess
            for label in front:
                more, heavier = label[0] + bonus[item], label[1] + weights[item]
                if heavier + more / (2 * height) + ahead[head] > needed:
                    labels.setdefault(head, []).append((more, heavier, item, label))
        best = max(labels.get(target, []), key=lambda label: label[1] + math.sqrt(label[0]), default=None)
        items = []
        while best and best[3]:
            items.append(best[2])
            best = best[3]
        return Result(max([guess.items, *([np.array(items)] if items else [])], key=task.value), proven=True)

    def _ahead(self, weights: Floats, target: int) -> list[float]:
        """The most that can be collected from each node to the target."""
        ahead, gains = [-math.inf] * len(self._path.nodes), weights.tolist()
        ahead[target] = 0.0
        for item, tail, head in reversed(self._arcs):
            ahead[tail] = max(ahead[tail], gains[item] + ahead[head])
        return ahead


def _front(labels: list[Label]) -> list[Label]:
    front: list[Label] = []
    for label in sorted(labels, key=lambda label: label[:2], reverse=True):
        if not front or label[1] > front[-1][1]:
            front.append(label)
    return front
