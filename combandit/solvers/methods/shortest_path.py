"""Paths, by Dijkstra's method."""

import numpy as np

from combandit.solvers.libraries import dijkstra
from combandit.solvers.methods.arcs import FAST_ARCS, Arcs
from combandit.solvers.methods.method import Method
from combandit.solvers.model.kinds.path import Path
from combandit.solvers.model.task import Result, Task
from combandit.solvers.query import Floats, Indices


class ShortestPath(Method):
    """Exact if the graph has no cycle or no weight is positive, and the pins are on the way."""

    name = "shortest-path"

    def __init__(self, path: Path) -> None:
        self._path = path
        self._arcs = arcs = Arcs(*path.arcs(directed=path.directed), len(path.nodes))
        self._rank_rise = None if path.rank is None else path.rank[arcs.head] - path.rank[arcs.tail]
        self.fast = len(arcs.item) <= FAST_ARCS

    def attempt(self, task: Task) -> Result:
        costs = -task.weights[self._arcs.item]
        gain = max(-costs.min(initial=0), 0)
        # Dijkstra needs costs that are not negative. Without cycles, the topological rank rises by as much
        # along every path between two nodes, so a charge on that rise changes no choice.
        items = self._cheapest(
            np.maximum(costs, 0) if self._rank_rise is None else costs + gain * self._rank_rise, task
        )
        if items is None:
            return Result(None, proven=True)
        bound = value = task.value(items)
        if self._rank_rise is None and gain:
            # Positive weights were taken as 0, and another path might collect them.
            others = task.weights.copy()
            others[items] = 0
            bound += np.sort(others[others > 0])[-self._path.largest :].sum()
        proven = bool(bound <= value + 2 * task.tolerance)
        # Also try costs shifted past 0, for a better answer in case the exact search runs out of time.
        if not proven and (guess := self._cheapest(costs + gain, task)) is not None:
            items = max(items, guess, key=task.value)
        if len(task.pinned) and not np.isin(task.pinned, items).all():
            return Result(None, False, bound)
        return Result(items, proven, bound)

    def _cheapest(self, costs: Floats, task: Task) -> Indices | None:
        source, target = task.ends or self._path.ends
        costs = np.where(task.allowed[self._arcs.item], costs, np.inf)
        distance, previous = dijkstra(self._arcs.matrix(costs), indices=source, return_predecessors=True)
        if distance[target] == np.inf:
            return None
        route = [target]
        while route[-1] != source:
            route.append(previous.item(route[-1]))
        nodes = np.array(route[::-1])
        return self._arcs.cheapest(costs, nodes[:-1], nodes[1:])
