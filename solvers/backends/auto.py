"""The fastest exact method for the structure at hand, with OR-Tools behind it."""

from functools import cached_property
from typing import get_args

from combandit.solvers.action_set import ActionSet
from combandit.solvers.kinds.sets import Sets
from combandit.solvers.methods.listed import Listed
from combandit.solvers.methods.method import Method
from combandit.solvers.methods.top_k import TopK
from combandit.solvers.solver import Capability, Result, Solver, Task
from combandit.solvers.spec import Kind
from combandit.solvers.structure import Structure


class Auto(Solver):
    kinds = frozenset(get_args(Kind))
    capabilities = frozenset(get_args(Capability))

    def __init__(self, actions: ActionSet) -> None:
        super().__init__(actions)
        self.methods = _methods(actions)

    def expect_bonus(self) -> None:
        """Build now what tasks with a bonus need."""

    def quick(self, task: Task) -> Result | None:
        for method in self._suited(task):
            if not method.fast:
                break
            if (result := method.attempt(task)).proven:
                result.method = method.name
                return result
        return None

    def solve(self, task: Task) -> Result:
        best = Result(None, proven=False)
        for method in self._suited(task):
            result = method.persist(task)
            result.method = method.name
            best = best.merged(result, task)
            if best.proven or task.seconds_left <= 0:
                return best
        result = self._mip.solve(task)
        result.method = "ortools-mip"
        return best.merged(result, task)

    def _suited(self, task: Task) -> list[Method]:
        return (
            self.methods if task.bonus is None else [method for method in self.methods if method.takes_bonus]
        )

    @cached_property
    def _mip(self) -> Solver:
        from combandit.solvers.backends.ortools_mip import OrToolsMip

        return OrToolsMip(self.actions)


def _methods(actions: ActionSet) -> list[Method]:
    shape = actions.shape
    if isinstance(shape, Sets):
        return [Listed(shape.table[actions.obeyed_by(shape.table)], len(actions.ids))]
    if shape.only_rows:
        structure = Structure.of(actions)
        if not len(structure.rows):
            return [TopK(shape.usable, structure.fewest, structure.most)]
    return []
