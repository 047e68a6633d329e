import pytest

from tests.support.api import ok, refused

ITEMS = [{"id": name} for name in "abc"]
ONE = {"kind": "subset", "size": 1}


@pytest.mark.parametrize(("goal", "sign"), [("maximize", 1), ("minimize", -1)])
def test_solve_finds_an_optimum_that_no_linear_query_does(sqlite_api, goal, sign):
    weights = {"a": 2 * sign, "b": 0, "c": 1.4 * sign}
    bonus = {"a": 0, "b": 4, "c": 1}
    answer = ok(sqlite_api.post("/solve", items=ITEMS, actions=ONE, weights=weights, bonus=bonus, goal=goal))
    assert (answer["items"], answer["value"], answer["optimal"]) == (["c"], pytest.approx(2.4 * sign), True)


def test_solve_names_what_is_wrong(sqlite_api):
    refused(sqlite_api.post("/solve", items=ITEMS, actions=ONE, weights={"a": 1, "b": 1}), 422, "'c'")
    actions = ONE | {"rules": [{"name": "many", "min": 2}]}
    refused(
        sqlite_api.post("/solve", items=ITEMS, actions=actions, weights=dict.fromkeys("abc", 1)), 422, "many"
    )


def test_the_solvers_are_listed(sqlite_api):
    names = {each["name"] for each in ok(sqlite_api.http.get("/solvers"))["solvers"] if each["available"]}
    assert names >= {"auto", "ortools-mip", "ortools-lp", "pulp", "enumerate"}
