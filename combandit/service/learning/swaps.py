"""How many items change at once between an action and a better one. `auto` shares its optimism among them.

Too small a number makes it explore more than it needs, never less.
"""

from typing import NamedTuple

import numpy as np

from combandit.service.learning.arrays import Floats, Indices
from combandit.solvers import Actions, ActionSet
from combandit.solvers.model.kinds.path import Path
from combandit.solvers.model.kinds.sets import Sets

_IN_A_MATCHING = 3
_LARGEST_GUESS = 6
"""As a multiple of the number that must change."""
_COMPARED_CELLS = 2_000_000
"""Listed sets are compared with each other if sets times items is at most this."""


class Swaps(NamedTuple):
    most: int
    """For any item."""
    usual: Floats
    """For each item, how many come in with it, itself included."""


def swaps_of(actions: Actions, action_set: ActionSet, active: int, largest: int) -> Swaps:
    shape, items = action_set.shape, len(action_set.ids)
    if isinstance(shape, Sets) and len(shape.table) * items <= _COMPARED_CELLS:
        return Swaps(largest, _nearest_sets(shape.table, items))
    if not any(rule.terms for rule in actions.rules):
        if actions.kind in ("subset", "spanning_tree"):
            return Swaps(1, np.ones(items))
        # In a sparse graph, two matchings can differ by one long cycle.
        if actions.kind == "matching" and active >= 3 * largest:
            most = min(largest, _IN_A_MATCHING)
            return Swaps(most, np.full(items, float(most)))
    # Midway, by ratio, between the fewest and the most that it can be.
    fewest = np.minimum(_stretches(shape), largest) if isinstance(shape, Path) else np.ones(items)
    return Swaps(largest, np.minimum(np.sqrt(fewest * largest), _LARGEST_GUESS * fewest))


def _nearest_sets(table: Indices, items: int) -> Floats:
    """For each item, how many of its first set are missing from the most similar set that lacks it."""
    if not len(table):
        return np.ones(items)
    members = np.zeros((len(table), items + 1), np.float32)
    np.put_along_axis(members, table, 1, axis=1)
    members = members[:, :-1]  # The last column took the padding.
    firsts, first = np.unique(members.argmax(axis=0), return_inverse=True)
    missing = members[firsts] @ (1 - members).T
    nearest: Floats = np.where(members.T, table.shape[1], missing[first]).min(axis=1).astype(float)
    return np.maximum(nearest, 1)


def _stretches(path: Path) -> Floats:
    """For each edge, the length of the stretch without a junction that it lies on."""
    from combandit.solvers.libraries import csgraph, csr_array

    edges, nodes = np.tile(path.edges, 2), np.append(path.tail[path.edges], path.head[path.edges])
    passed_through = np.bincount(nodes, minlength=len(path.nodes)) == 2
    passed_through[list(path.ends)] = False
    inner = passed_through[nodes]
    touching = csr_array(
        (np.ones(inner.sum()), (edges[inner], nodes[inner])), shape=(len(path.tail), len(path.nodes))
    )
    _, stretch = csgraph.connected_components(touching @ touching.T, directed=False)
    lengths: Floats = np.bincount(stretch)[stretch].astype(float)
    return lengths
