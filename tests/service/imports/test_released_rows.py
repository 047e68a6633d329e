"""A file that is imported today may repeat rows that release 0.1.0 imported."""

import json
from hashlib import blake2b

import pytest

from tests.support.api import ok
from tests.support.files import imported, undo

TIME = 1_700_000_000.25


def digest(*values):
    return blake2b(ascii(values).encode(), digest_size=12).hexdigest()


@pytest.mark.parametrize(
    ("column", "old", "new", "mark"),
    [
        ("time", TIME, TIME + 0.5, f"{int(TIME):09x}{digest('', True, None, None, 1, 1.0, TIME)}0"),
        ("event_id", "é'1", "e2", "x" + digest("", True, None, None, 1, "é'1") + "0"),
    ],
    ids=["time", "event_id"],
)
def test_a_released_mark_still_tells_a_repeat(api, column, old, new, mark):
    api.create()
    key = api.run(lambda: api.service.registry.named("s")).key
    record = {"number": 1, "name": "", "label": "", "digest": "f" * 32, "kind": "history", "created": 0}
    part = {"layout": 0, "marks": [key + mark], "observations": [[1, 1.0, 0.0, None, None]], "changes": []}

    def write(db):
        body = json.dumps(record | {"state": "done", "rows": 1, "imported": 1, "parts": 1})
        db.insert("imports", ("id", "digest", "body"), [(f"{key}00000001", record["digest"], body)])
        db.insert("import_parts", ("id", "body"), [(f"{key}0000000100000001", json.dumps(part))])
        db.insert("import_marks", ("id",), [(key + mark,)])

    api.run(lambda: api.service.committer.write(write))
    result = imported(api, f"{column},item,reward\n{old},i1,1\n{new},i1,1\n")
    assert (result["imported"], result["repeated"], ok(undo(api, 1))["handed_over"]) == (1, 1, 1)
