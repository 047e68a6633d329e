"""A session that has been changed item by item, against one that is built afresh from the same document."""

from contextlib import ExitStack
from copy import deepcopy
from functools import partial
from itertools import combinations

import numpy as np
import pytest

from combandit.service.catalogue.changes import ItemsChange
from combandit.service.domain.session import SessionDocument
from combandit.service.learning.model.groups import groups_of
from combandit.service.runtime.engine import Engine
from combandit.solvers import SolverError
from tests.support.api import Api, ok

BRANDS = ["acme", "bolt", "crest", "dune", "echo"]
TAGS = ["new", "sale", "green"]
RULES = [
    {"per": "brand", "max": 1},
    {"sum": "price", "max": 40},
    {"where": {"stock": {"lt": 1}}, "max": 0},
    {"where": {"tags": "sale"}, "min": 1},
    {"per": "tags", "max": 2, "missing": "skip"},
    {"sum": "price", "min": 25},
    {"per": "season", "min": 1, "missing": "skip", "exact": True},
    {"terms": {"i0": 1, "i1": -1}, "max": 0},
]


def attributes(rng):
    return {
        "brand": BRANDS[rng.integers(4 + (rng.random() < 0.1))],
        "price": [int(rng.integers(5, 36)), round(rng.uniform(5, 36), 2)][rng.integers(2)],
        "stock": int(rng.integers(6)),
        "tags": [tag for tag in TAGS if rng.random() < 0.3],
        "margin": rng.uniform(1, 50),
    }


def shop(rng, count, rules):
    items = [{"id": f"i{n}", "attributes": attributes(rng), "retired": False} for n in range(count)]
    actions = {"kind": "subset", "size": 3, "rules": deepcopy(rules)}
    return {"id": "s", "items": items, "actions": actions, "value": "margin", "mode": "frozen"}


def random_change(rng, document):
    """A change, and the document that it should give."""
    after = deepcopy(document)
    items, changes = after["items"], []
    for position in rng.choice(len(items), 1 + (rng.random() < 0.2), replace=False).tolist():
        roll, item = rng.random(), items[position]
        if roll < 0.15:
            items.append({"id": f"i{len(items)}", "attributes": attributes(rng), "retired": roll < 0.02})
            changes.append(deepcopy(items[-1]))
        elif roll < 0.4:
            item["retired"] = not item["retired"]
            changes.append({"id": item["id"], "retired": item["retired"]})
        else:
            fresh = attributes(rng) | {"season": ["summer", "winter", None, None][rng.integers(4)]}
            name = list(fresh)[rng.integers(len(fresh))]
            value = None if roll > 0.95 else fresh[name]
            merged = item["attributes"] | {name: value}
            item["attributes"] = {name: value for name, value in merged.items() if value is not None}
            changes.append({"id": item["id"], "attributes": {name: value}})
    return changes, after


def outcome(build):
    try:
        return build()
    except SolverError as error:
        return type(error), str(error)


@pytest.mark.parametrize("seed", range(5))
def test_a_patched_engine_allows_and_refuses_what_a_fresh_one_does(seed):
    rng = np.random.default_rng(seed)
    plain = shop(rng, 32, [rule for number, rule in enumerate(RULES) if number < 2 or rng.random() < 0.5])
    document = SessionDocument.model_validate(plain)
    engine, patched = Engine(document, fresh=False), 0
    for _ in range(50):
        changes, expected = random_change(rng, plain)
        changed = ItemsChange(items=changes, allow_new_ids=True).applied_to(document)
        afresh = SessionDocument.model_validate(expected)
        assert changed.items == afresh.items
        ours = outcome(partial(engine.changed, changed.items.changes_since(document.items)))
        theirs = outcome(partial(Engine, afresh, fresh=False))
        patched += ours is not None
        ours = ours or outcome(partial(Engine, changed, fresh=False))
        if isinstance(theirs, tuple):
            assert ours == theirs
            continue
        active = np.flatnonzero(theirs.actions.active)
        table = np.array(list(combinations(active, 3)))
        allowed = ours.actions.obeyed_by(table)
        assert np.array_equal(allowed, theirs.actions.obeyed_by(table))
        assert list(ours.unusable) == list(theirs.unusable) == sorted(set(active) - set(table[allowed].flat))
        assert (ours.largest, ours.surveyed) == (theirs.largest, theirs.surveyed)
        groups = [groups_of(each.actions.catalogue, len(changed.items)).of_items for each in (ours, theirs)]
        assert np.array_equal(*groups)
        plain, document, engine = expected, changed, ours
    assert patched >= 20


@pytest.mark.parametrize("slots", [None, ["a", "b", "c"]])
def test_replicas_and_restarts_answer_as_a_fresh_session_does(database, slots):
    rng = np.random.default_rng(bool(slots))
    plain = shop(rng, 62, RULES[:5])
    plain["actions"]["slots"] = slots
    with ExitStack() as stack:
        first = stack.enter_context(Api(database))
        second = stack.enter_context(Api(database, first.clock)) if "postgres" in database else first
        ok(first.post("/sessions", **plain), 201)
        documents = [plain]
        for step in range(24):
            changes, expected = random_change(rng, plain)
            writer, reader = (first, second) if rng.random() < 0.7 else (second, first)
            answer = writer.post("/sessions/s/items", items=changes)
            afresh = writer.post("/sessions", **expected | {"id": f"fresh{step}"})
            if not afresh.is_success:
                assert (answer.status_code, answer.json()["detail"]) == (422, afresh.json()["detail"])
                continue
            assert ok(answer)["unusable"] == afresh.json()["unusable"]
            if expected != plain:
                documents.append(plain := expected)
            if step % 8 == 7:
                reader.restart()
            if step % 3 == 1:
                continue  # The other replica then misses several changes.
            only = [item["id"] for item in plain["items"] if rng.random() < 0.7]
            for narrowing in ({}, {"only": only}, {"where": {"price": {"gt": 8}}}):
                best = set(writer.select(f"fresh{step}", **narrowing)["items"])
                assert (
                    set(reader.select(**narrowing)["items"])
                    == best
                    == set(writer.select(**narrowing)["items"])
                )
            view = reader.http.get("/sessions/s")
            assert ok(view)["items"] == afresh.json()["items"]
            assert view.headers["ETag"] == answer.headers["ETag"]
        restored = ok(second.post("/sessions/s/revisions/3/restore"))
        assert restored["revision"]["number"] == len(documents) + 1
        then = [item | {"prior": None} for item in documents[2]["items"]]
        assert first.get()["items"][: len(then)] == then
        assert all(item["retired"] for item in first.get()["items"][len(then) :])
