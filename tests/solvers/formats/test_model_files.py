"""Files that PuLP and OR-Tools really wrote, held to the optimum that OR-Tools finds for the model itself."""

import contextlib
import math
import random

import pulp
import pytest
from ortools.linear_solver import pywraplp

from combandit.solvers import InvalidProblem, SolverError
from tests.solvers.problems import action_set, solve_model

INF = math.inf
BOUNDS = [(0, INF), (-INF, INF), (-INF, 4), (-INF, -1), (-3, INF), (2, 2), (-5, -2), (0, 7), (1.5, 6.5)]
NAMES = ["x_1", "e1", "bin", "end", "st", "max", "free", "gen", "y.2", "pick(1,2)", "a" * 90, "bounds"]


def random_model(seed):
    rng = random.Random(seed)
    names = rng.sample(NAMES, 8)
    variables = dict.fromkeys(names[:4], (0, 1, True))
    variables |= {name: (*rng.choice(BOUNDS), rng.random() < 0.5) for name in names[4:]}

    def terms(count):
        return {name: rng.choice([-3, -1, 1, 2, 0.5, 1.25e-2]) for name in rng.sample(names, count)}

    rows = [({name: 1}, -9, 9) for name in names[4:]]
    rows += [(terms(4), *rng.choice([(-INF, 6), (-6, INF), (-4, 8)])) for _ in range(3)]
    return variables, rows, terms(8), rng.choice([0, 2.5]), rng.random() < 0.5


def by_or_tools(variables, rows, objective, offset, maximize):
    solver = pywraplp.Solver.CreateSolver("SCIP")
    x = {name: solver.Var(*description, name) for name, description in variables.items()}
    for terms, lower, upper in rows:
        row = solver.RowConstraint(lower, upper, "")
        for name, coefficient in terms.items():
            row.SetCoefficient(x[name], coefficient)
    (solver.Maximize if maximize else solver.Minimize)(
        sum(c * x[name] for name, c in objective.items()) + offset
    )
    return solver


def by_pulp(variables, rows, objective, offset, maximize):
    problem = pulp.LpProblem("model", pulp.LpMaximize if maximize else pulp.LpMinimize)
    x = {
        name: problem.add_variable(
            name, *(None if math.isinf(end) else end for end in ends), "Integer" if whole else "Continuous"
        )
        for name, (*ends, whole) in variables.items()
    }
    problem += pulp.lpSum(c * x[name] for name, c in objective.items())
    for terms, lower, upper in rows:
        total = pulp.lpSum(c * x[name] for name, c in terms.items())
        if lower > -INF:
            problem += total >= lower
        if upper < INF:
            problem += total <= upper
    return problem


def written(model, folder):
    """(format, text, offset). PuLP leaves the objective's constant out of its files."""
    solver, problem, path = by_or_tools(*model), by_pulp(*model), folder / "model"
    yield "lp", solver.ExportModelAsLpFormat(False), 0
    yield "mps", solver.ExportModelAsMpsFormat(False, False), 0
    yield "mps", solver.ExportModelAsMpsFormat(True, True).replace("\n", "\r\n"), 0
    problem.writeLP(path)
    yield "lp", path.read_text(), model[3]
    for options in ({}, {"with_objsense": True}):
        problem.writeMPS(path, **options)
        yield "mps", path.read_text(), model[3]


@pytest.mark.parametrize("seed", range(25))
def test_written_files_keep_their_optimum(seed, tmp_path):
    model = random_model(seed)
    reference, exact = by_or_tools(*model), pywraplp.MPSolverParameters()
    exact.SetDoubleParam(exact.RELATIVE_MIP_GAP, 0)
    assert reference.Solve(exact) == reference.OPTIMAL
    for number, (format_, text, left_out) in enumerate(written(model, tmp_path)):
        solution = solve_model(text, format_, solver="pulp" if number == seed % 6 else "auto")
        assert solution.value + left_out == pytest.approx(reference.Objective().Value(), abs=1e-5), text


def test_a_damaged_file_is_read_or_refused_but_never_crashes(tmp_path):
    rng, refused = random.Random(0), 0
    scraps = [
        "",
        "\n",
        " ",
        "nan",
        "1e999",
        "-",
        ":",
        "<=",
        "\x00",
        "é",
        "-inf",
        "1e30",
        "RHS",
        "'MARKER'",
        "[",
    ]
    for format_, text, _ in written(random_model(0), tmp_path):
        for _ in range(300):
            at = rng.randrange(len(text))
            damaged = text[:at] + rng.choice(scraps) + text[at + rng.choice([0, 1, 5, 40]) :]
            refused += 1
            with contextlib.suppress(SolverError):
                action_set(None, "model", format=format_, text=damaged)
                refused -= 1
    assert refused > 500


MPS = "NAME\nROWS\n N cost\n L cap\nCOLUMNS\n x cost 1 cap 1\nRHS\n rhs cap 1\nBOUNDS\n BV b x\nENDATA\n"
LP = "Maximize\n obj: x + 2 y\nSubject To\n cap: x + y <= 1\nBinaries\n x y\nEnd\n"


@pytest.mark.parametrize(
    ("format_", "text", "message"),
    [
        ("mps", "hello", "line 1: 'hello' is not one of the sections"),
        ("mps", MPS.replace("ENDATA", ""), "no ENDATA"),
        ("mps", MPS.replace("1 cap 1", "1 cup 1"), "line 6: row 'cup' is not declared"),
        ("mps", MPS.replace("cost 1", "cost one"), "line 6: expected a number, found 'one'"),
        ("mps", MPS.replace("cost 1", "cost nan"), "line 6: 'nan' is not a number"),
        ("mps", MPS.replace("BV b x", "SC b x 3"), "type 'SC' are not supported"),
        ("mps", MPS.replace("BV b x", "BV b typo"), "line 10: variable 'typo' is not declared"),
        ("mps", MPS.replace("BV b x", "UP b x 1"), "no binary variables"),
        ("lp", MPS, "line 1: it must begin with Maximize or Minimize"),
        ("lp", LP.replace("End", ""), "expected a section or End"),
        ("lp", LP.replace("<= 1", "<= y"), "line 4: expected a number, found 'y'"),
        ("lp", LP.replace("<= 1", "<= 1 + y"), "line 4: a constraint needs its variables on the left"),
        ("lp", LP.replace("2 y", "[ x ^ 2 ]"), "line 2: expected a linear term"),
        ("lp", LP.replace("End", "SOS\n s1: S1:: x:1\nEnd"), "only linear constraints"),
        (
            "lp",
            LP.replace("Binaries", "Bounds\n 3 <= z <= 2\nBinaries"),
            "'z' has bounds that no number meets",
        ),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(format_, text, message):
    with pytest.raises(InvalidProblem, match=message):
        solve_model(text, format_)


@pytest.mark.parametrize(
    ("span", "goal", "value"), [(2, "maximize", 3), (-1, "minimize", 0), (2, "minimize", 1)]
)
def test_a_range_on_an_equality_extends_by_its_sign(span, goal, value):
    columns = "".join(f" {name} cost 1 row 1\n" for name in "abcd")
    text = (
        f"ROWS\n N cost\n E row\nCOLUMNS\n m 'MARKER' 'INTORG'\n{columns} m 'MARKER' 'INTEND'\n"
        f"RHS\n row 1\nRANGES\n r row {span}\nENDATA"
    )
    assert solve_model(text, "mps", goal=goal).value == value
