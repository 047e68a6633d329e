import json
import pickle
from hashlib import sha256

import pytest
from pydantic import ValidationError

from combandit.service.catalogue.building import digest
from combandit.service.domain.session import SessionDocument

VALUES = [1, 1.0, True, "1", ["a,\n", "é"], 2**62 + 1, '"prior":{', []]
PRIORS = [None, {"mean": 0.0}, {"mean": 0.5, "strength": 2.0}]
ITEMS = [
    {"id": f"i{n}", "attributes": {"z": VALUES[n % 8], "a": 0}} | ({"prior": PRIORS[n % 3]} if n % 3 else {})
    for n in range(130)
]
ACTIONS = {"kind": "subset", "size": 2}


def test_items_come_back_as_they_were_given():
    items = pickle.loads(pickle.dumps(SessionDocument(items=ITEMS, actions=ACTIONS).items))
    given = [repr(item["attributes"]) for item in ITEMS]
    assert [repr(item.attributes) for item in items] == given
    assert [repr(item.attributes) for item in (items[-1], *items[63:65])] == [given[-1], *given[63:65]]
    assert [id_ for id_, _ in items.priors()] == [item["id"] for item in ITEMS if "prior" in item]


def test_a_fault_is_named_by_its_place_in_the_whole_list():
    with pytest.raises(ValidationError) as raised:
        SessionDocument(items=[*ITEMS[:70], {}, *ITEMS[70:], {}], actions=ACTIONS)
    assert [fault["loc"] for fault in raised.value.errors()] == [("items", 70, "id"), ("items", 131, "id")]


def test_the_digest_is_the_one_that_release_0_1_0_stored():
    whole = {"items": ITEMS, "actions": ACTIONS, "rewards": {"default": 0.0}}
    expected = sha256(json.dumps(whole, sort_keys=True).encode()).hexdigest()
    assert digest(SessionDocument.model_validate(whole)) == expected
