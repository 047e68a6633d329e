"""Paths, by Dijkstra's method."""

import numpy as np
from scipy.sparse.csgraph import dijkstra

from combandit.solvers.kinds.path import Path
from combandit.solvers.methods.arcs import FAST_ARCS, Arcs
from combandit.solvers.methods.method import Method
from combandit.solvers.solver import TOLERANCE, Result, Task


class ShortestPath(Method):
    """Exact if the graph has no cycle or no weight is positive, and the pins are on the way."""

    name = "shortest-path"

    def __init__(self, path: Path) -> None:
        self._path = path
        self._arcs = arcs = Arcs(*path.arcs(directed=path.directed), len(path.nodes))
        self._climb = None if path.rank is None else path.rank[arcs.head] - path.rank[arcs.tail]
        self.fast = len(arcs.item) <= FAST_ARCS

    def attempt(self, task: Task) -> Result:
        arcs = self._arcs
        source, target = task.ends or self._path.ends
        costs = -task.weights[arcs.item]
        if self._climb is None:
            costs = np.maximum(costs, 0)
        else:
            # Every path between two nodes climbs as far, so a toll on climbing changes no choice.
            costs += self._climb * max(-costs.min(initial=0), 0)
        costs[~task.allowed[arcs.item]] = np.inf
        distance, previous = dijkstra(arcs.matrix(costs), indices=source, return_predecessors=True)
        if distance[target] == np.inf:
            return Result(None, proven=True)
        route = [target]
        while route[-1] != source:
            route.append(previous.item(route[-1]))
        nodes = np.array(route[::-1])
        items = arcs.cheapest(costs, nodes[:-1], nodes[1:])

        bound = value = task.value(items)
        if self._climb is None and task.weights.max() > 0:
            # Dijkstra saw positive weights as 0, and another path might collect them.
            others = task.weights.copy()
            others[items] = 0
            bound += np.sort(others[others > 0])[-self._path.largest :].sum()
        if len(task.pinned) and not np.isin(task.pinned, items).all():
            return Result(None, False, bound)
        return Result(items, bool(bound <= value + 2 * TOLERANCE), bound)
