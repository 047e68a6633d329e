"""The fastest exact method for the structure at hand, with OR-Tools behind it."""

from functools import cached_property
from typing import get_args

from combandit.solvers.info import Capability
from combandit.solvers.methods.choice import methods_for
from combandit.solvers.methods.method import Method
from combandit.solvers.model.action_set import ActionSet
from combandit.solvers.model.task import Result, Task
from combandit.solvers.solver import Solver
from combandit.solvers.spec import Kind


class Auto(Solver):
    kinds = frozenset(get_args(Kind))
    capabilities = frozenset(get_args(Capability))

    def __init__(self, actions: ActionSet) -> None:
        super().__init__(actions)
        self.methods = methods_for(actions, bonus=False)
        self._bonus_methods: list[Method] | None = None

    def expect_bonus(self) -> list[Method]:
        """Build the methods for tasks with a bonus ahead of time, because `quick` builds nothing."""
        if self._bonus_methods is None:
            ready = all(method.takes_bonus for method in self.methods)
            self._bonus_methods = self.methods if ready else methods_for(self.actions, bonus=True)
        return self._bonus_methods

    def quick(self, task: Task) -> Result | None:
        methods = self.methods if task.bonus is None else self._bonus_methods
        if not methods or not methods[0].fast:
            return None
        result = methods[0].attempt(task)
        result.method = methods[0].name
        return result if result.proven else None

    def solve(self, task: Task) -> Result:
        best = Result(None, proven=False)
        for method in self.methods if task.bonus is None else self.expect_bonus():
            result = method.attempt_longer(task)
            result.method = method.name
            best = best.merged(result, task)
            if best.proven or task.seconds_left <= 0:
                return best
        result = self._mip.solve(task)
        result.method = "ortools-mip"
        return best.merged(result, task)

    @cached_property
    def _mip(self) -> Solver:
        from combandit.solvers.backends.ortools_mip import OrToolsMip

        return OrToolsMip(self.actions)
