"""Quotas on every kind of action."""

import pytest

from tests.support.quotas import batch, shown

ENDS = ["ab", "bc", "cd", "ac", "bd", "ad"]
ITEMS = [{"id": name, "attributes": {"from": name[0], "to": name[1]}} for name in ENDS]
MODEL = "max\n obj: ab\nst\n c: ab + bc + cd + ac + bd + ad = 3\nbinary\n ab bc cd ac bd ad\nend"
KINDS = {
    "sets": {"actions": {"kind": "sets", "sets": [["ab", "bc"], ["ab", "cd"], ["ac", "bd"], ["ad"]]}},
    "matching": {"actions": {"kind": "matching"}},
    "path": {"actions": {"kind": "path", "source": "a", "target": "d"}, "goal": "minimize"},
    "spanning_tree": {"actions": {"kind": "spanning_tree"}},
    "model": {"actions": {"kind": "model", "format": "lp", "text": MODEL}},
    "escb": {"size": 3, "policy": {"name": "escb"}},
    "resampled": {"size": 3, "policy": {"name": "b-cts"}},
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_max_is_used_up_exactly_and_a_share_is_kept(sqlite_api, kind):
    """The `min` makes the last of the `max` go to an action that would like to take two."""
    quotas = [{"items": ["ab", "bc"], "min": 5, "max": 5}, {"items": ["ad"], "min_share": 0.3}]
    sqlite_api.create(items=ITEMS, quotas=quotas, seed=1, time_limit=5, **KINDS[kind])
    extra = {"resamples": 3, "explain": True} if kind == "resampled" else {}
    answers = batch(sqlite_api, 40, **extra)
    counts = shown(answers)
    assert all("decision" in each for each in answers)
    assert counts["ab"] + counts["bc"] == 5
    assert counts["ad"] >= 0.3 * counts.total() - 2
