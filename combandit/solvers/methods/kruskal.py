"""Spanning trees, by Kruskal's method."""

import numpy as np

from combandit.solvers.libraries import minimum_spanning_tree
from combandit.solvers.methods.arcs import FAST_ARCS, Arcs
from combandit.solvers.methods.method import Method
from combandit.solvers.model.kinds.graph import Graph
from combandit.solvers.model.task import Result, Task


class Kruskal(Method):
    name = "spanning-tree"

    def __init__(self, tree: Graph) -> None:
        item, tail, head = tree.arcs(directed=True)
        self._arcs = Arcs(item, np.minimum(tail, head), np.maximum(tail, head), len(tree.nodes))
        self._size = len(tree.nodes) - 1
        self.fast = len(item) <= FAST_ARCS

    def attempt(self, task: Task) -> Result:
        costs = np.where(task.allowed, -task.weights, np.inf)
        costs[task.pinned] = -np.inf
        # Only the order matters. Ranks are never 0, which SciPy reads as no edge, and they name their edge.
        order = costs[self._arcs.item].argsort()
        ranks = np.empty(len(order))
        ranks[order] = np.arange(1, len(order) + 1)
        tree = minimum_spanning_tree(self._arcs.matrix(ranks))
        items = self._arcs.item[order[tree.data.astype(np.intp) - 1]]
        chosen = costs[items]
        spans = len(items) == self._size and chosen.max() < np.inf
        pinned = np.count_nonzero(chosen == -np.inf) == len(task.pinned)
        return Result(items if spans and pinned else None, proven=True)
