import random

import pytest

from combandit.solvers import Infeasible
from combandit.solvers.conformance.brute_force import all_actions
from combandit.solvers.conformance.cases import make_case
from combandit.solvers.conformance.suite import build_oracle
from combandit.solvers.diagnosis import explain_conflict
from tests.solvers.problems import action_set, ask, edges, market_split, oracle_of


def possible(case, names):
    size = case.actions.get("size") if "size" in names else None
    return any(size in (None, len(action)) for action in all_actions(case, {}, names))


@pytest.mark.parametrize("kind", ["subset", "sets", "matching", "path", "spanning_tree", "model"])
def test_conflicts_are_minimal_and_unusable_items_are_those_of_brute_force(kind):
    conflicts = surveys = 0
    for seed in range(70):
        case = make_case(kind, random.Random(seed), rules=True, helpers=True)
        try:
            survey = build_oracle(case).survey(30)
        except Infeasible as error:
            conflict = set(error.conflict)
        else:
            actions = [
                action for action in all_actions(case, {}) if case.actions.get("size") in (None, len(action))
            ]
            playable = {item["id"] for item in case.items if not item["retired"]}
            assert (set(survey.unusable), survey.complete) == (playable.difference(*actions), True), seed
            assert survey.largest >= max(map(len, actions))
            surveys += 1
            continue
        assert not possible(case, conflict), seed
        assert all(possible(case, conflict - {name}) for name in conflict), seed
        conflicts += 1
    assert min(conflicts, surveys) >= 5


def test_two_rules_in_conflict_are_found_among_many():
    rules = [{"items": [str(n), str(n + 1)], "max": 1} for n in range(300)]
    rules.insert(77, {"name": "both", "items": ["200", "201"], "min": 2})
    with pytest.raises(Infeasible, match="'both', 'rule 202' cannot hold together") as caught:
        oracle_of(301, size=5, rules=rules).survey(30)
    assert caught.value.conflict == ("both", "rule 202")


@pytest.mark.parametrize(
    ("limits", "conflict"),
    [
        ({"pin": ["0", "1"]}, ("rivals", "pin")),
        ({"exclude": ["4"]}, ("house brand", "exclude/only")),
        ({"pin": ["0", "2", "3", "4"]}, ("size", "pin")),
        ({"pin": ["0", "2", "3"]}, ("size", "house brand", "pin")),
    ],
)
def test_a_request_can_be_part_of_the_conflict(limits, conflict):
    rules = [
        {"name": "rivals", "items": ["0", "1"], "max": 1},
        {"name": "house brand", "items": ["4"], "min": 1},
    ]
    with pytest.raises(Infeasible) as caught:
        ask(oracle_of(5, size=3, rules=rules), range(5), **limits)
    assert caught.value.conflict == conflict


def test_a_diagnosis_that_runs_out_of_time_says_so():
    actions = action_set(3, size=3, rules=[{"max": 2}, {"min": 1}, {"items": ["0"], "min": 1}])
    assert "incomplete" in str(explain_conflict(actions, actions.task(), 0))
    assert "incomplete" not in str(explain_conflict(actions, actions.task(), 30))


def test_a_survey_that_runs_out_of_time_says_so_and_accuses_no_item():
    items, rules = market_split()
    survey = oracle_of(items, rules=rules).survey(0.1)
    assert (survey.unusable, survey.complete) == ([], False)


def test_a_large_catalogue_is_surveyed_in_full():
    items = [{"price": 1000 if n % 5000 == 7 else 1 + n % 50, "brand": n % 300} for n in range(20_000)]
    survey = oracle_of(
        items, size=10, rules=[{"sum": "price", "max": 300}, {"per": "brand", "max": 1}]
    ).survey(30)
    assert (survey.unusable, survey.complete) == (["7", "5007", "10007", "15007"], True)


def test_dead_ends_of_a_two_way_graph_are_unusable():
    roads = edges(("a", "b"), ("b", "z"), ("b", "c"), ("c", "d"), ("d", "b"), ("a", "z"), ("x", "y"))
    survey = oracle_of(roads, "path", source="a", target="z", directed=False).survey()
    assert (survey.unusable, survey.complete) == (["2", "3", "4", "6"], True)
