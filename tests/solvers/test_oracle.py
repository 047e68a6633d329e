import subprocess
import sys
import threading

import numpy as np
import pytest

from combandit.solvers import (
    Infeasible,
    InvalidProblem,
    OutOfTime,
    Query,
    Result,
    Solver,
    SolverFailed,
    Unsupported,
    registry,
)
from tests.solvers.problems import SOLVERS, action_set, ask, edges, market_split, oracle_of

SHELF = [{"brand": n % 3, "price": n + 1, "from": n // 3, "to": n % 3} for n in range(9)]
CAP, BUDGET = {"per": "brand", "max": 1}, {"sum": "price", "max": 12}


@pytest.mark.parametrize(
    ("fields", "method"),
    [
        ({"size": 3}, "top-k"),
        ({"rules": [{"min": 2, "max": 4}]}, "top-k"),
        ({"size": 2, "rules": [{"sum": "price", "max": 100}]}, "top-k"),
        ({"size": 2, "rules": [CAP]}, "group-caps"),
        ({"rules": [CAP, {"per": "from", "min": 1, "max": 1}]}, "assignment"),
        ({"kind": "matching"}, "assignment"),
        ({"size": 3, "rules": [CAP, BUDGET]}, "branch-and-bound"),
        ({"kind": "sets", "sets": [["0", "1"], ["2"]]}, "listed-sets"),
        ({"kind": "path", "source": 0, "target": 2}, "shortest-path"),
        ({"kind": "spanning_tree"}, "spanning-tree"),
    ],
)
def test_auto_finds_the_structure_and_answers_at_once(fields, method):
    assert oracle_of(SHELF, **fields).quick(Query(-np.arange(9.0))).solver == method


def test_top_k_loads_no_heavy_library():
    code = (
        "import sys; from tests.solvers.problems import *; oracle = oracle_of(9, size=2); oracle.survey();"
        "ask(oracle, range(9), exclude=['8']);"
        "print({'numba', 'scipy', 'ortools', 'pulp'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_top_k_skips_retired_items_and_puts_the_best_first():
    answer = oracle_of([{}, None, {}, {}], size=2).quick(Query(np.array([1.0, 9, 3, 2])))
    assert (answer.items.tolist(), answer.value) == ([2, 3], 5)


@pytest.mark.parametrize("rules", [[], [CAP]])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_weights_must_be_finite(rules, bad):
    with pytest.raises(InvalidProblem, match="finite"):
        ask(oracle_of(SHELF, size=2, rules=rules), [bad, *range(8)])


def test_a_huge_weight_on_an_excluded_item_costs_no_precision():
    oracle = oracle_of(SHELF, size=2, rules=[BUDGET], solver="ortools-mip")
    assert ask(oracle, [1e15, 1e-6, 0, 0, 2e-6, 0, 0, 0, 0], exclude=["0"]).items.tolist() == [4, 1]


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"pin": ["nope"]}, "'nope', which is not one of the items"),
        ({"pin": ["2"]}, "is retired"),
        ({"pin": ["0"], "exclude": ["0"]}, "is also in `exclude`"),
        ({"pin": ["0"], "only": ["1"]}, "is not in `only`"),
        ({"source": "a"}, "only to a `path`"),
    ],
)
def test_a_senseless_restriction_is_refused(limits, message):
    with pytest.raises(InvalidProblem, match=message):
        action_set([{}, {}, None]).restrict(**limits)


@pytest.mark.parametrize("solver", [*SOLVERS, "ortools-lp"])
def test_a_short_answer_is_the_longest_not_the_heaviest_and_never_empty(solver):
    oracle = oracle_of(edges((0, 0), (0, 1), (1, 0), (2, 2)), "matching", size=3, solver=solver)
    answer = ask(oracle, [100, 1, -5, 1], exclude=["3"])
    assert (answer.items.tolist(), answer.short, answer.optimal) == ([1, 2], True, True)
    with pytest.raises(Infeasible):
        ask(oracle, [1, 1, 1, 1], only=["unknown"])


def test_allows_checks_size_rules_and_restriction():
    actions = action_set(SHELF, size=2, rules=[CAP])
    assert actions.allows([0, 1])
    assert actions.allows([0], short=True)
    assert not any(actions.allows(items) for items in ([0], [0, 3], [0, 0], [0, 9], [0, -1], [0, 1, 2]))
    assert not actions.allows([], short=True)
    assert not actions.allows([0, 1], actions.restrict(exclude=["1"]))
    assert not actions.allows([0, 1], actions.restrict(pin=["2"]))


@pytest.mark.parametrize("limits", [{}, {"exclude": ["1"], "pin": ["2"]}, {"only": ["0", "2"]}])
@pytest.mark.parametrize(
    ("fields", "bonus", "vectorized"),
    [
        ({"size": 3}, False, True),
        ({"rules": [{"max": 4}]}, False, True),
        ({"kind": "sets", "sets": [["0", "1", "2"], ["2"], ["3", "2"], ["5"]]}, True, True),
        ({"size": 3}, True, False),
        ({"size": 3, "rules": [CAP]}, False, False),
    ],
)
def test_solve_many_agrees_with_solve(fields, bonus, vectorized, limits):
    oracle, rng = oracle_of(SHELF, bonus=bonus, **fields), np.random.default_rng(0)
    weights, bonuses = rng.normal(size=(20, 9)), rng.random((20, 9)) * 9 if bonus else None
    table = oracle.solve_many(weights, bonuses, oracle.actions.restrict(**limits), time_limit=30)
    assert (oracle.vectorized, table.shape) == (vectorized, (20, oracle.actions.largest))
    for number, row in enumerate(table):
        items = ask(oracle, weights[number], bonuses[number] if bonus else None, **limits).items.tolist()
        assert row.tolist() == items + [-1] * (len(row) - len(items))


@pytest.mark.parametrize("solver", ["auto", "ortools-mip", "pulp"])
def test_a_hard_problem_stops_at_the_limit_and_leaves_other_threads_running(solver):
    items, rules = market_split()
    oracle = oracle_of(items, solver=solver, rules=rules)
    done, ticks = threading.Event(), []

    def tick():
        while not done.wait(0.001):
            ticks.append(1)

    threading.Thread(target=tick).start()
    try:
        with pytest.raises(OutOfTime, match="time_limit"):
            ask(oracle, np.random.default_rng(1).random(len(items)), time_limit=0.3)
    finally:
        done.set()
    assert len(ticks) > 10


def test_at_the_limit_the_best_earlier_answer_that_is_still_allowed_is_given():
    oracle = oracle_of(SHELF, size=2, solver="ortools-mip")
    ask(oracle, range(9))
    ask(oracle, range(9, 0, -1))
    answer = ask(oracle, range(9), time_limit=0)
    assert (answer.items.tolist(), answer.optimal, answer.gap) == ([8, 7], False, None)
    assert ask(oracle, range(9), time_limit=0, exclude=["8"]).items.tolist() == [1, 0]
    with pytest.raises(OutOfTime):
        ask(oracle, range(9), time_limit=0, exclude=["8", "0"])


def test_the_survey_leaves_an_action_to_fall_back_on():
    oracle = oracle_of(SHELF, size=3, rules=[BUDGET], solver="pulp")
    oracle.survey()
    assert oracle.actions.allows(ask(oracle, range(9), time_limit=0).items)


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        (lambda: Result(np.array([0, 3]), True), "breaks the rules"),
        (lambda: Result(np.array([0]), True), "breaks the rules"),
        (lambda: Result(np.array([0, 99]), True), "IndexError"),
        (lambda: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_wrong_or_crashing_solver_never_gets_an_action_out(outcome, message, monkeypatch):
    class Faulty(Solver):
        kinds, capabilities = frozenset({"subset"}), frozenset({"rules"})

        def solve(self, task):
            return outcome()

    monkeypatch.setattr(registry, "load_solver", lambda name: Faulty)
    with pytest.raises(SolverFailed, match=message):
        ask(oracle_of(SHELF, size=2, rules=[CAP], solver="faulty"), range(9))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"solver": "gurobi"}, "no solver named 'gurobi'; use one of auto"),
        ({"solver": "pulp", "bonus": True}, "escb"),
        ({"solver": "ortools-lp", "kind": "spanning_tree"}, "kind `spanning_tree`"),
        ({"solver": "ortools-lp", "rules": [BUDGET]}, "rules such as these"),
        (
            {
                "solver": "ortools-lp",
                "rules": [{"items": list(pair), "max": 1} for pair in ("01", "12", "02")],
            },
            "rules",
        ),
    ],
)
def test_a_solver_is_refused_what_it_does_not_declare(fields, message):
    with pytest.raises(Unsupported, match=message):
        oracle_of(SHELF, **fields)


@pytest.mark.parametrize("fields", [{"size": 10}, {}, {"size": 100_000}])
def test_the_enumerator_refuses_large_sets(fields):
    with pytest.raises(Unsupported, match="at most 1,000,000"):
        oracle_of(200_000 if fields.get("size") == 100_000 else 100, solver="enumerate", **fields)
