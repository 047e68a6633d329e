"""The front of every solver.

The oracle scales the weights, checks each answer against the rules, finds a shorter action where a request
leaves no full one, and falls back on an earlier answer when time runs out. So no solver has to.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from combandit.solvers.backends.auto import Auto
from combandit.solvers.diagnosis import explain_conflict
from combandit.solvers.errors import (
    InvalidProblem,
    SolverError,
    SolverFailed,
    Unsupported,
    out_of_time,
)
from combandit.solvers.methods.listed import Listed
from combandit.solvers.methods.method import Vectorized
from combandit.solvers.methods.top_k import TopK
from combandit.solvers.model.action_set import ActionSet
from combandit.solvers.model.task import Result, Task
from combandit.solvers.query import Answer, Floats, Indices, Query, Restriction, Survey
from combandit.solvers.registry import build_solver
from combandit.solvers.survey import Surveyor, light_action

# So many recent answers are kept, to fall back on when time runs out.
REMEMBERED = 8
# Seconds for naming the rules in conflict, on top of a query's own time limit.
DIAGNOSIS_TIME = 1.0
# The tolerance is a share of the largest weight, but of no more than this. Otherwise one huge weight, such as
# a penalty, would hide the differences between all the others.
COARSEST_UNIT = 100.0
# A finer tolerance would ask for more digits than floating point has.
MOST_MAGNIFICATION = 2.0**20


class Oracle:
    """Finds the best action for given weights, again and again. Any thread may call any method."""

    def __init__(self, actions: ActionSet, solver: str = "auto", *, bonus: bool = False) -> None:
        self.actions = actions
        self._name, self._bonus = solver, bonus
        self._all_usable = bool(actions.shape.usable.all())
        self._solver = build_solver(solver, actions, bonus=bonus)
        self._recent: deque[Indices] = deque(maxlen=REMEMBERED)
        self._surveyed: list[Indices] = []
        actions.obeyed_by(np.empty((0, 1), np.intp))  # Build the checker now: `quick` has no time.

        first = next(iter(self._solver.methods), None) if isinstance(self._solver, Auto) else None
        self._vectorized = (
            first if isinstance(first, Vectorized) and (first.takes_bonus or not bonus) else None
        )
        plain = not len(actions.rows) and actions.size == actions.largest
        self._top_k = first if isinstance(first, TopK) and plain else None
        self._listed = first if isinstance(first, Listed) and len(first.table) else None
        if bonus and isinstance(self._solver, Auto):
            self._solver.expect_bonus()

    @property
    def vectorized(self) -> bool:
        """Whether `solve_many` is faster than a loop."""
        return self._vectorized is not None

    @property
    def vectorized_method(self) -> str:
        assert self._vectorized is not None
        return self._vectorized.name

    @property
    def fast(self) -> bool:
        """Whether `quick` may have an answer. If not, it is not worth making a query for it."""
        return not isinstance(self._solver, Auto) or any(method.fast for method in self._solver.methods[:1])

    def under(self, restriction: Restriction | None) -> "Oracle":
        """The oracle for a request that may add rules. It is built once for each set of rules."""
        if (actions := self.actions.under(restriction)) is self.actions:
            return self
        oracle: Oracle | None = actions.oracles.get(self)
        if oracle is None:
            oracle = Oracle(actions, self._name, bonus=self._bonus)
            # An earlier answer is checked against the request's rules before it stands in.
            oracle._surveyed = [*self._surveyed, *self._recent.copy()]
            actions.oracles[self] = oracle
        return oracle

    def survey(self, time_limit: float = 2.0) -> Survey:
        """Make sure there is an action, keep some to fall back on, and find the items that none can hold."""
        solver = self._solver if isinstance(self._solver, Auto) else Auto(self.actions)
        task = self.actions.task(deadline=time.monotonic() + time_limit)
        result = Result(light_action(self.actions, task.deadline), proven=False)
        if result.items is None:
            result = self._run(solver.solve, task)
        if result.items is None:
            if result.proven:
                raise explain_conflict(self.actions, task, time_limit)
            return Survey(self.actions.largest, [], complete=False)
        survey = Surveyor(solver, result.items, task.deadline).run()
        self.fall_back_on(survey.witnesses)
        return survey

    def fall_back_on(self, actions: Sequence[Indices]) -> None:
        """Keep the last few of these for when time runs out. Each is checked before it stands in."""
        self._surveyed = list(actions[-4:])

    def quick(self, query: Query) -> Answer | None:
        """The answer if about a millisecond is enough to prove it. Otherwise None: call `solve`."""
        query = query.spread(len(self.actions.ids))
        if self._top_k and query.restriction is None and query.bonus is None:
            return self._top_k.best(query.weights, self.actions.largest)
        if (actions := self.actions.under(query.restriction)) is not self.actions:
            return self.under(query.restriction).quick(query) if self in actions.oracles else None
        task, scale = self._task(query)
        result = self._run(lambda task: self._solver.quick(task) or Result(None, proven=False), task)
        return self._answer(result, task, scale) if result.proven and result.items is not None else None

    def solve(self, query: Query, helper_weights: Floats | None = None) -> Answer:
        """The best action found within the time limit. A model's helpers may have weights too."""
        if (oracle := self.under(query.restriction)) is not self:
            return oracle.solve(query, helper_weights)
        query = query.spread(len(self.actions.ids))
        if self._top_k and query.bonus is None and (answer := self.quick(query)):
            return answer
        task, scale = self._task(query, helper_weights)
        result = self._run(self._solver.solve, task)
        if result.items is None and result.proven:
            if helper_weights is not None:
                # A plug-in may say "infeasible" for "infeasible or unbounded". This raises for the first.
                self.solve(replace(query, weights=np.zeros_like(query.weights)))
                raise SolverFailed(
                    f"solver {self._name!r} found no solution of a model that has one; if the objective is "
                    "unbounded, give the helper variables bounds"
                )
            if query.restriction is None or (self.actions.size or 0) < 2:
                raise explain_conflict(self.actions, task, DIAGNOSIS_TIME)
            task, result = self._shortened(task)
        if not result.proven and helper_weights is None:
            for items in [*self._surveyed, *self._recent.copy()]:
                earlier = Result(self._arranged(items, task), proven=False, method="earlier-answer")
                result = result.merged(earlier, task)
        if result.items is None:
            raise out_of_time(query.time_limit)
        return self._answer(result, task, scale)

    def solve_for_size(self, query: Query, size: int) -> Answer | None:
        """The best action of exactly this size, or None if there is none. It never shortens or explains."""
        task, scale = self._task(query)
        task.fewest = task.most = size
        result = self._run(self._solver.solve, task)
        if result.items is None and not result.proven:
            raise out_of_time(query.time_limit)
        return None if result.items is None else self._answer(result, task, scale)

    def solve_many(
        self,
        weights: Floats,
        bonus: Floats | None = None,
        restriction: Restriction | None = None,
        time_limit: float = 0.1,
    ) -> Indices:
        """An action for each row of `weights`, padded with -1 to the length `actions.largest`.

        The time limit is for each row.
        """
        if (oracle := self.under(restriction)) is not self:
            return oracle.solve_many(weights, bonus, restriction, time_limit)
        width = self.actions.largest
        if self._top_k and restriction is None and bonus is None:
            return self._top_k.best_of_rows(weights, width)
        if self._listed and restriction is None:
            return self._listed.best_of_rows(weights, bonus)[:, :width]
        if self._vectorized:
            found = self._vectorized.solve_many(weights, bonus, self.actions.task(weights, None, restriction))
            if found is not None and found.shape[1] >= width:
                return found[:, :width]
            if found is not None:
                return np.pad(found, ((0, 0), (0, width - found.shape[1])), constant_values=-1)
        table = np.full((len(weights), width), -1)
        for number, row in enumerate(table):
            query = Query(weights[number], None if bonus is None else bonus[number], restriction, time_limit)
            items = self.solve(query).items
            row[: len(items)] = items
        return table

    def _task(self, query: Query, helper_weights: Floats | None = None) -> tuple[Task, float]:
        """The query as a task whose largest weight is about 1, and the factor that undoes that scaling."""
        deadline = time.monotonic() + query.time_limit
        task = self.actions.task(query.weights, query.bonus, query.restriction, deadline)
        if task.weights.shape != task.allowed.shape:
            raise InvalidProblem("there must be one weight for each item")
        everything = self._all_usable and query.restriction is None
        weights = np.asarray(task.weights, float) if everything else np.where(task.allowed, task.weights, 0.0)
        sizes = np.abs(weights)
        scale = sizes.item(sizes.argmax())  # Faster than `max` on short arrays.
        if helper_weights is not None:
            # A power of two, so that the model's own value comes back without rounding.
            scale = 2.0 ** (math.frexp(max(scale, np.abs(helper_weights).max(initial=0)))[1] - 1)
        if not math.isfinite(scale):
            raise InvalidProblem("every weight must be a finite number")
        if task.bonus is not None:
            task.bonus = self._checked_bonus(task)
        if task.bonus is not None:
            # Scaled by tiny weights alone, a large bonus would need more digits than floating point has.
            scale = max(scale, math.sqrt(task.bonus.max()) / 16)
            task.bonus = task.bonus / scale / scale
        elif scale > COARSEST_UNIT:
            task.tolerance /= min(scale / COARSEST_UNIT, MOST_MAGNIFICATION)
        scale = scale or 1.0
        task.weights = weights / scale
        task.helper_weights = None if helper_weights is None else helper_weights / scale
        return task, scale

    def _checked_bonus(self, task: Task) -> Floats | None:
        assert task.bonus is not None
        if "bonus" not in self._solver.capabilities:
            raise Unsupported(f"solver {self._name!r} does not take a `bonus`; use `auto`")
        bonus = np.where(task.allowed, task.bonus, 0.0)
        if not 0 <= bonus.min() <= bonus.max() < math.inf:
            raise InvalidProblem("every `bonus` must be a finite number that is not negative")
        return bonus if bonus.any() else None

    def _run(self, solve: Callable[[Task], Result], task: Task) -> Result:
        """Call a solver, check its action against the rules, and turn a crash into `SolverFailed`."""
        try:
            result = solve(task)
            if result.items is None:
                return result
            result.items = self._arranged(np.asarray(result.items, np.intp), task, result.helpers)
            if result.items is not None and task.helper_weights is not None:
                result = self._with_true_helpers(result, task)
        except SolverError:
            raise
        except Exception as error:
            raise SolverFailed(f"solver {self._name!r} failed: {type(error).__name__}: {error}") from error
        if result.items is None:
            raise SolverFailed(f"solver {self._name!r} answered with an action that breaks the rules")
        return result

    def _with_true_helpers(self, result: Result, task: Task) -> Result:
        """The value counts a model's helpers, so solve for them again if they do not fit the items."""
        assert result.items is not None
        program = self.actions.program
        if result.helpers is not None and program.is_solution(
            point := program.point(result.items, result.helpers)
        ):
            return replace(result, helpers=point[program.item_count :])
        helpers = self.actions.complete(result.items, task).helpers
        return Result(None if helpers is None else result.items, False, helpers=helpers, method=result.method)

    def _arranged(self, items: Indices, task: Task, helpers: Floats | None = None) -> Indices | None:
        return self.actions.verify(items[(-task.weights[items]).argsort(kind="stable")], task, helpers)

    def _shortened(self, task: Task) -> tuple[Task, Result]:
        """Find how many items the request leaves room for, and then the best action of that size."""
        counting = replace(task, weights=task.allowed.astype(float), bonus=None, fewest=1, most=task.most - 1)
        longest = self._run(self._solver.solve, counting)
        if longest.items is None:
            if longest.proven:
                raise explain_conflict(self.actions, replace(task, fewest=1), DIAGNOSIS_TIME)
            return counting, longest
        task = replace(task, fewest=len(longest.items), most=len(longest.items))
        fallback = Result(longest.items, False, helpers=longest.helpers, method=longest.method)
        if not longest.proven:
            return task, fallback
        return task, fallback.merged(self._run(self._solver.solve, task), task)

    def _answer(self, result: Result, task: Task, scale: float) -> Answer:
        assert result.items is not None
        value = task.value(result.items, result.helpers)
        gap = 0.0 if result.proven else max(result.bound - value, 0.0) * scale
        self._recent.append(result.items)
        return Answer(
            result.items,
            value * scale,
            bool(result.proven),
            float(gap) if math.isfinite(gap) else None,
            result.method or self._name,
            short=len(result.items) < (self.actions.size or 0),
        )
