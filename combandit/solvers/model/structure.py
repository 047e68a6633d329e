"""Recognizes the structures in a set of rows for which there are fast methods."""

from dataclasses import dataclass

import numpy as np

from combandit.solvers.model.action_set import ActionSet
from combandit.solvers.model.rows import Rows
from combandit.solvers.model.task import Task
from combandit.solvers.query import Indices


@dataclass(frozen=True, eq=False)
class Structure:
    """An action set's rows, split into bounds on the number of items and all the others."""

    fewest: int
    most: int
    rows: Rows

    @classmethod
    def of(cls, actions: ActionSet) -> "Structure":
        rows, count = actions.rows, int(actions.shape.usable.sum())
        sizes = rows.counting & (np.diff(rows.starts) == count)
        fewest = min(rows.lower[sizes].max(initial=0), count + 1)
        most = max(rows.upper[sizes].min(initial=count), -1)
        return cls(int(fewest), int(most), rows.select(~sizes))

    def sizes(self, task: Task) -> tuple[int, int]:
        """The fewest and the most items that both the rows and the task allow."""
        return max(self.fewest, task.fewest), min(self.most, task.most)

    def groupings(self, item_count: int) -> tuple[Indices, Indices] | None:
        """If the rows count items in two families of disjoint groups, each item's row in each, or -1.

        That is a flow through a bipartite graph, so the linear program has integral vertices.
        """
        from combandit.solvers.libraries import csgraph, csr_array

        rows, count = self.rows, len(self.rows)
        if not rows.counting.all() or np.bincount(rows.column, minlength=1).max() > 2:
            return None
        first, last = np.full(item_count, count), np.full(item_count, -1)
        np.minimum.at(first, rows.column, rows.row)
        np.maximum.at(last, rows.column, rows.row)
        one, other = first[first < last], last[first < last]
        # Take each row twice, once for each family, and join opposite copies of rows that share an item.
        links = np.append(one, one + count), np.append(other + count, other)
        graph = csr_array((np.ones(len(links[0])), links), shape=(2 * count + 1,) * 2)
        _, part = csgraph.connected_components(graph, directed=False)
        if (part[:count] == part[count:-1]).any():
            return None
        in_first = (part[:count] < part[count:-1])[rows.row]
        left, right = np.full(item_count, -1), np.full(item_count, -1)
        left[rows.column[in_first]] = rows.row[in_first]
        right[rows.column[~in_first]] = rows.row[~in_first]
        return left, right
