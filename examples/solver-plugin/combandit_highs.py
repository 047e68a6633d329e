"""HiGHS, as shipped in SciPy, as a solver for combandit."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import csr_array

from combandit.solvers import ActionSet, Cut, Instance, MipSolver, Result, Task

OPTIMAL, LIMIT_REACHED, INFEASIBLE = range(3)
# HiGHS stops at an absolute gap of 1e-6, so larger weights make it more exact.
MAGNIFY = 1024


class Highs(MipSolver):
    """Takes every kind of action and any rules, as `MipSolver` declares."""

    def __init__(self, actions: ActionSet) -> None:
        super().__init__(actions)
        rows = self.program.rows
        self._matrix = csr_array((rows.value, (rows.row, rows.column)), (len(rows), len(self.program.lower)))

    def optimize(self, instance: Instance, cuts: Sequence[Cut], task: Task) -> Result:
        constraints = [LinearConstraint(self._matrix, instance.row_lower, instance.row_upper)]
        for cut in cuts:
            padded = np.pad(cut.coefficients, (0, len(instance.lower) - len(cut.coefficients)))
            constraints.append(LinearConstraint(padded, ub=cut.upper))
        found = milp(
            -MAGNIFY * instance.objective,
            integrality=self.program.integer,
            bounds=Bounds(instance.lower, instance.upper),
            constraints=constraints,
            options={"time_limit": max(task.seconds_left, 0), "mip_rel_gap": 0},
        )
        if found.status not in (OPTIMAL, LIMIT_REACHED, INFEASIBLE):
            raise RuntimeError(found.message)
        if found.x is None:
            return Result(None, proven=found.status == INFEASIBLE)
        return self.result(found.x, proven=found.status == OPTIMAL, bound=-found.mip_dual_bound / MAGNIFY)
