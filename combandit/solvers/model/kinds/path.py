"""A simple path between two nodes."""

from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

import numpy as np

from combandit.solvers.errors import InvalidProblem
from combandit.solvers.model.catalogue import Catalogue, node_name
from combandit.solvers.model.kinds.graph import Graph
from combandit.solvers.model.program import Helpers
from combandit.solvers.model.rows import Rows
from combandit.solvers.model.task import Task
from combandit.solvers.query import Indices, Mask
from combandit.solvers.spec import Node, PathActions


class Path(Graph):
    ends: tuple[int, int]

    def __init__(self, catalogue: Catalogue, spec: PathActions) -> None:
        super().__init__(catalogue, "a `path`")
        self.directed = spec.directed
        self.ends = self.move_ends(spec.source, spec.target)
        self.rank = self._topological_ranks() if spec.directed else None
        """Each node's place in an order that every edge follows, or None if there are cycles."""
        if self.rank is not None:
            self.largest = self._longest(self.rank)

    def move_ends(self, source: Node | None, target: Node | None) -> tuple[int, int]:
        start = self.ends[0] if source is None else self._node("source", source)
        finish = self.ends[1] if target is None else self._node("target", target)
        if start == finish:
            raise InvalidProblem("`source` and `target` must be different nodes")
        return start, finish

    def _node(self, field: str, name: Node) -> int:
        if node_name(name) not in self.nodes:
            raise InvalidProblem(
                f"the `{field}` {name!r} cannot be reached: no item has it as `from` or `to`"
            )
        return self.nodes[node_name(name)]

    def _topological_ranks(self) -> Indices | None:
        sorter = TopologicalSorter(dict.fromkeys(self.nodes.values(), ()))
        for tail, head in zip(self.tail[self.edges].tolist(), self.head[self.edges].tolist(), strict=True):
            sorter.add(head, tail)
        try:
            return np.argsort(list(sorter.static_order()))
        except CycleError:
            return None

    def _longest(self, rank: Indices) -> int:
        edges = self.edges[rank[self.tail[self.edges]].argsort()]
        depth = [0] * len(self.nodes)
        for tail, head in zip(self.tail[edges].tolist(), self.head[edges].tolist(), strict=True):
            depth[head] = max(depth[head], depth[tail] + 1)
        return max(depth)

    def _exits(self, items: Indices, *, directed: bool) -> dict[int, list[tuple[int, int]]]:
        """For each node, the (item, next node) pairs that lead on from it."""
        exits: dict[int, list[tuple[int, int]]] = {}
        for item, tail, head in zip(
            items.tolist(), self.tail[items].tolist(), self.head[items].tolist(), strict=True
        ):
            exits.setdefault(tail, []).append((item, head))
            if not directed:
                exits.setdefault(head, []).append((item, tail))
        return exits

    def walk(self, items: Indices, source: int) -> tuple[list[int], list[int]]:
        """Follow `items` from the source while they lead to new nodes. Gives the items and nodes passed."""
        exits = self._exits(items, directed=self.directed)
        route, visited, node = [], {source: None}, source
        while onward := [step for step in exits.get(node, ()) if step[1] not in visited]:
            item, node = onward[0]
            route.append(item)
            visited[node] = None
        return route, list(visited)

    def arrange(self, items: Indices, ends: tuple[int, int] | None) -> Indices | None:
        source, target = ends or self.ends
        route, nodes = self.walk(items, source)
        return np.array(route) if len(route) == len(items) and nodes[-1] == target else None

    def flow(self) -> Helpers:
        """One unit of flow from source to target. That is a path, but perhaps with separate cycles too."""
        count = len(self.nodes)
        arcs, tail, head = self.arcs(directed=self.directed)
        links = []
        if not self.directed:
            arcs, rows = self.directions()
            links.append(rows)
        balance = Rows.of(count, [(tail, arcs, 1), (head, arcs, -1)], 0, 0)
        inflow = Rows.of(count, [(head, arcs, 1)], upper=1)
        added = 0 if self.directed else len(arcs)
        rows = Rows.stack([balance, inflow, *links])
        return Helpers(np.zeros(added), np.ones(added), np.ones(added, bool), rows, count)

    def helpers(self) -> Helpers:
        """The flow, with Miller-Tucker-Zemlin rows against cycles: a number rises along each chosen arc."""
        flow = self.flow()
        if self.rank is not None:
            return flow
        count = len(self.nodes)
        arcs, tail, head = self.arcs(directed=self.directed)
        if not self.directed:
            arcs, _ = self.directions()
        first, each = len(self.usable) + len(flow.lower), np.arange(len(arcs))
        terms = [(each, first + tail, 1), (each, first + head, -1), (each, arcs, count)]
        return Helpers(
            np.append(flow.lower, np.zeros(count)),
            np.append(flow.upper, np.full(count, count - 1)),
            np.append(flow.integer, np.zeros(count, bool)),
            Rows.stack([flow.rows, Rows.of(len(arcs), terms, upper=count - 1)]),
            count,
        )

    def candidates(self, task: Task) -> Iterator[Sequence[int] | None]:
        source, target = task.ends or self.ends
        exits = self._exits(np.flatnonzero(task.allowed), directed=self.directed)
        route = {source: -1}  # The item by which each node was entered, in travel order.
        stack = [iter(exits.get(source, ()))]
        while stack:
            item, node = next(stack[-1], (-1, -1))
            yield [*route.values(), item][1:] if node == target else None
            if item < 0:
                stack.pop()
                route.popitem()
            elif node != target and node not in route:
                route[node] = item
                stack.append(iter(exits.get(node, ())))

    def reachable(self) -> tuple[Mask, bool]:
        """Exact except in a directed graph with cycles, where the question is NP-hard."""
        usable = self.usable
        if self.directed:
            source, target = self.ends
            usable = usable & (self.head != source) & (self.tail != target)
            usable &= self._reached(self.tail[usable], self.head[usable], source)[self.tail]
            usable &= self._reached(self.head[usable], self.tail[usable], target)[self.head]
        if self.rank is not None:
            return usable, True
        return usable & self._between_the_ends(usable), not self.directed

    def _reached(self, tail: Indices, head: Indices, start: int) -> Mask:
        from combandit.solvers.libraries import csgraph, csr_array

        graph = csr_array((np.ones(len(tail)), (tail, head)), shape=(len(self.nodes),) * 2)
        reached = np.zeros(len(self.nodes), bool)
        reached[csgraph.breadth_first_order(graph, start, return_predecessors=False)] = True
        return reached

    def _between_the_ends(self, usable: Mask) -> Mask:
        """Ignoring direction, the edges that share a biconnected block with an added source-target edge."""
        source, target = self.ends
        exits = self._exits(np.flatnonzero(usable), directed=False)
        depth, low = {source: 0, target: 1}, {target: 1}
        parent: dict[int, int] = {}
        stack = [(target, iter(exits.get(target, ())))]
        while stack:
            node, rest = stack[-1]
            _, other = next(rest, (-1, -1))
            if other < 0:
                stack.pop()
                if stack:
                    low[parent[node]] = min(low[parent[node]], low[node])
            elif other in depth:
                low[node] = min(low[node], depth[other])
            else:
                depth[other] = low[other] = depth[node] + 1
                parent[other] = node
                stack.append((other, iter(exits[other])))
        inside = np.zeros(len(self.nodes), bool)
        inside[[source, target]] = True
        for node, above in parent.items():
            inside[node] = inside[above] and low[node] < depth[above]
        return inside[self.tail] & inside[self.head]

    def impossible(self, ends: tuple[int, int] | None) -> str:
        source, target = (list(self.nodes)[node] for node in ends or self.ends)
        return f"the target {target!r} cannot be reached from the source {source!r}"
