"""The base class for solvers of mixed-integer programs."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar, get_args

import numpy as np

from combandit.solvers.info import Capability
from combandit.solvers.model.action_set import ActionSet
from combandit.solvers.model.program import Cut, Instance, Program
from combandit.solvers.model.task import Result, Task
from combandit.solvers.query import Floats
from combandit.solvers.solver import Solver
from combandit.solvers.spec import Kind

# Solvers' tolerances are absolute, near 1e-7 a variable. Larger weights keep their sum below ours.
MAGNIFY = 1024.0


class MipSolver(Solver):
    """A solver of `self.program`. Subclasses build their model in the constructor, and write `optimize`.

    For a badly scaled program, the constructor is also called for each well scaled version that is solved.
    """

    kinds: ClassVar[frozenset[Kind]] = frozenset(get_args(Kind))
    capabilities: ClassVar[frozenset[Capability]] = frozenset({"rules", "helpers"})
    precision: ClassVar[float] = 0.0
    """The relative error of the values that the solver reports, if it prints fewer digits than it holds."""

    def __init__(self, actions: ActionSet) -> None:
        super().__init__(actions)
        self.program = actions.program

    @abstractmethod
    def optimize(self, instance: Instance, cuts: Sequence[Cut], task: Task) -> Result:
        """Solve the program with this objective, these bounds and these cuts, by the task's deadline."""

    def result(self, values: Floats, *, proven: bool, bound: float = math.inf) -> Result:
        """The result that these values of the program's variables stand for. Pass them unrounded."""
        count, values = self.program.item_count, values[: len(self.program.integer)]
        rounded = np.where(self.program.integer, np.rint(values), values)
        return Result(np.flatnonzero(rounded[:count]), proven, bound, rounded[count:], values=values)

    def solve(self, task: Task) -> Result:
        # Imported late, because it loads OR-Tools and `import combandit.solvers` must not.
        from combandit.solvers.backends.checked.search import CheckedSearch

        return CheckedSearch(self.actions, task, self._optimize_program, self.precision).run()

    def _optimize_program(
        self, program: Program, instance: Instance, cuts: Sequence[Cut], task: Task
    ) -> Result:
        solver = self if program is self.program else type(self)(self.actions.with_program(program))
        return solver.optimize(instance, cuts, task)
