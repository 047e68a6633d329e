import numpy as np
import pytest

from tests.support.api import ok, refused


def visit(api, units, session="s"):
    requests = [{"session": session, "unit": f"u{n}"} for n in units]
    return ok(api.post("/select/batch", requests=requests))["results"]


def held_out(answers):
    return {n for n, answer in enumerate(answers) if answer["holdout"]}


def test_a_stable_share_gets_the_baseline_and_each_session_has_its_own(api):
    holdout = {"share": 0.2, "items": ["i5", "i4"]}
    api.create(holdout=holdout, seed=1)
    api.create(holdout=holdout, seed=1, id="t")
    answers = visit(api, range(1_000))
    assert len(held_out(answers)) == pytest.approx(200, abs=40)
    assert all(answers[n]["items"] == ["i5", "i4"] for n in held_out(answers))
    api.wait(601)
    api.restart()
    assert held_out(visit(api, range(1_000))) == held_out(answers)
    assert len(held_out(visit(api, range(1_000), "t")) & held_out(answers)) < 70
    refused(api.post("/select", session="s"), 422, "unit")


def test_the_baseline_gives_way_to_a_requests_rules(sqlite_api):
    sqlite_api.create(holdout={"share": 0.999999, "items": ["i5", "i4"]}, seed=1)
    items = sqlite_api.select(unit="u", exclude=["i5"])["items"]
    assert (items[0], len(items), "i5" in items) == ("i4", 2, False)


def test_the_report_finds_a_real_lift(sqlite_api):
    api, rng = sqlite_api, np.random.default_rng(0)
    api.create(size=1, holdout={"share": 0.3, "items": ["i0"]}, seed=1)
    totals = {False: [], True: []}
    for wave in range(20):
        reports = []
        for answer in visit(api, range(wave * 100, wave * 100 + 100)):
            (item,) = answer["items"]
            click = int(rng.random() < (0.6 if item == "i3" else 0.2))
            totals[answer["holdout"]].append(click)
            reports.append({"decision": answer["decision"], "rewards": {item: click}})
        ok(api.post("/observe/batch", requests=reports))
    api.wait(11)
    report = api.get("/lift")
    assert report["lift"] == pytest.approx(np.mean(totals[False]) - np.mean(totals[True]))
    assert 0.2 < report["interval"][0] < report["lift"] < report["interval"][1] < 0.5


def test_there_is_no_report_without_a_holdout(sqlite_api):
    sqlite_api.create()
    refused(sqlite_api.http.get("/sessions/s/lift"), 404, "holdout")


@pytest.mark.parametrize("per", ["item", "action"])
def test_a_seed_repeats_a_run_whose_session_has_no_id_of_its_own(sqlite_api, per):
    def run():
        session = sqlite_api.create(
            id=None, seed=3, time_limit=10, holdout={"share": 0.3}, rewards={"per": per}
        )["id"]
        shown = []
        for wave in range(6):
            answers = visit(sqlite_api, range(30 * wave, 30 * wave + 30), session)
            shown += [(each["items"], each["holdout"]) for each in answers]
            reports = [
                {"decision": each["decision"], "close": True}
                | ({"reward": 1} if per == "action" else {"rewards": {"i1": 1}})
                for each in answers
                if "i1" in each["items"]
            ]
            ok(sqlite_api.post("/observe/batch", requests=reports))
        return shown, [
            sqlite_api.select(session, unit=f"v{n}", resamples=3)["probabilities"] for n in range(9)
        ]

    assert run() == run()
