"""A graph in the form that SciPy takes."""

import numpy as np

from combandit.solvers.libraries import csr_array
from combandit.solvers.query import Floats, Indices

FAST_ARCS = 8_000


class Arcs:
    """Arcs sorted by their pair of nodes. SciPy holds one number for a pair, so parallel arcs are merged."""

    def __init__(self, item: Indices, tail: Indices, head: Indices, node_count: int) -> None:
        order = np.lexsort((head, tail))
        self.item, self.tail, self.head = item[order], tail[order], head[order]
        self._node_count = node_count
        self._pairs, self._first, self._pair = np.unique(
            self.tail * node_count + self.head, return_index=True, return_inverse=True
        )
        starts = self.tail[self._first].searchsorted(np.arange(node_count + 1))
        self._layout = self.head[self._first].astype(np.int32), starts.astype(np.int32)

    def matrix(self, costs: Floats) -> csr_array:
        """The least cost between each pair of nodes."""
        if len(self._pairs) < len(costs):
            costs = np.minimum.reduceat(costs, self._first)
        return csr_array((costs, *self._layout), shape=(self._node_count,) * 2)

    def cheapest(self, costs: Floats, tail: Indices, head: Indices) -> Indices:
        """The item of the cheapest arc from each tail to its head."""
        pairs = self._pairs.searchsorted(tail * self._node_count + head)
        if len(self._pairs) == len(costs):
            return self.item[pairs]
        least = costs == np.minimum.reduceat(costs, self._first)[self._pair]
        winner = np.empty(len(self._pairs), np.intp)
        winner[self._pair[least]] = self.item[least]
        return winner[pairs]
