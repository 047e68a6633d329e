"""The solvers by name, built in and plugged in. None is imported until it is asked for."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points

from combandit.solvers.errors import SolverError, Unsupported
from combandit.solvers.info import SolverInfo
from combandit.solvers.model.action_set import ActionSet
from combandit.solvers.solver import Solver

GROUP = "combandit.solvers"
BUILT_IN = {
    "auto": "combandit.solvers.backends.auto:Auto",
    "ortools-mip": "combandit.solvers.backends.ortools_mip:OrToolsMip",
    "ortools-lp": "combandit.solvers.backends.ortools_lp:OrToolsLp",
    "pulp": "combandit.solvers.backends.pulp_cbc:PulpCbc",
    "enumerate": "combandit.solvers.backends.enumerator:Enumerator",
}


@cache
def _entry_points() -> dict[str, EntryPoint]:
    found = {name: EntryPoint(name, target, GROUP) for name, target in BUILT_IN.items()}
    for plugin in entry_points(group=GROUP):
        found.setdefault(plugin.name, plugin)
    return found


@cache
def load_solver(name: str) -> type[Solver]:
    if name not in _entry_points():
        raise Unsupported(f"there is no solver named {name!r}; use one of {', '.join(_entry_points())}")
    try:
        solver: type[Solver] = _entry_points()[name].load()
        if not (isinstance(solver, type) and issubclass(solver, Solver)):
            raise TypeError("its entry point is not a subclass of Solver")
        _describe(name, solver)
        solver.check_installed()
    except Exception as error:
        raise Unsupported(
            f"solver {name!r} is installed but broken: {type(error).__name__}: {error}"
        ) from error
    return solver


def build_solver(name: str, actions: ActionSet, *, bonus: bool) -> Solver:
    solver = load_solver(name)
    if actions.kind not in solver.kinds:
        raise Unsupported(f"solver {name!r} does not take actions of kind `{actions.kind}`; use `auto`")
    if bonus and "bonus" not in solver.capabilities:
        raise Unsupported(
            f"solver {name!r} cannot maximize the index of `escb`, which has a `bonus`; use `auto`"
        )
    if actions.has_helpers and "helpers" not in solver.capabilities:
        raise Unsupported(
            f"solver {name!r} does not take a model with variables that are not items; use `auto`"
        )
    if actions.has_rules and "rules" not in solver.capabilities and not solver.takes_rules(actions):
        raise Unsupported(f"solver {name!r} does not take rules such as these; use `auto`")
    try:
        return solver(actions)
    except SolverError:
        raise
    except Exception as error:
        raise Unsupported(
            f"solver {name!r} failed to build its model: {type(error).__name__}: {error}"
        ) from error


def list_solvers() -> list[SolverInfo]:
    solvers = []
    for name in _entry_points():
        try:
            solvers.append(_describe(name, load_solver(name)))
        except Unsupported as error:
            solvers.append(
                SolverInfo(name=name, available=False, problem=str(error), kinds=[], capabilities=[])
            )
    return solvers


def _describe(name: str, solver: type[Solver]) -> SolverInfo:
    kinds, capabilities = sorted(solver.kinds), sorted(solver.capabilities)
    return SolverInfo(name=name, available=True, problem=None, kinds=kinds, capabilities=capabilities)
