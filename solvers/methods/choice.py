"""Which special methods suit an action set. Those that need SciPy or Numba are imported only when chosen."""

from combandit.solvers.action_set import ActionSet
from combandit.solvers.kinds.graph import Graph
from combandit.solvers.kinds.path import Path
from combandit.solvers.kinds.sets import Sets
from combandit.solvers.methods.group_caps import GroupCaps
from combandit.solvers.methods.listed import Listed
from combandit.solvers.methods.method import Method
from combandit.solvers.methods.relaxed import Relaxed
from combandit.solvers.methods.tangents import Tangents
from combandit.solvers.methods.top_k import TopK
from combandit.solvers.structure import Structure


def methods_for(actions: ActionSet, *, bonus: bool) -> list[Method]:
    """In the order in which to try them."""
    shape = actions.shape
    if isinstance(shape, Sets):
        return [Listed(shape.table[actions.obeyed_by(shape.table)], len(actions.ids))]
    if isinstance(shape, Graph):
        linear = Relaxed(_for_graph(shape), actions) if actions.has_rules else _for_graph(shape)
        return [Tangents(linear, pins_from_start=isinstance(shape, Path)) if bonus else linear]
    return [_for_rows(actions, bonus)] if shape.only_rows else []


def _for_graph(graph: Graph) -> Method:
    from combandit.solvers.methods.kruskal import Kruskal
    from combandit.solvers.methods.shortest_path import ShortestPath

    return ShortestPath(graph) if isinstance(graph, Path) else Kruskal(graph)


def _for_rows(actions: ActionSet, bonus: bool) -> Method:
    structure = Structure.of(actions)
    if not bonus:
        if not len(structure.rows):
            return TopK(actions.shape.usable, structure)
        if GroupCaps.fits(structure):
            return GroupCaps(structure, len(actions.ids))
        from combandit.solvers.methods.assignment import Assignment

        if assignment := Assignment.of(structure, actions.shape.usable):
            return assignment
    from combandit.solvers.methods.branch_and_bound import BranchAndBound

    return BranchAndBound(structure, len(actions.ids), actions.largest)
