import numpy as np
import pytest

from combandit.service.learning.context.layers import BUCKETS, EDGES
from tests.service.learning.context.sessions import Session


def test_a_session_without_features_or_slots_has_no_layers():
    assert Session().layers_of(None, None) == []


@pytest.mark.parametrize(("kind", "layers"), [("categorical", 6), ("numeric", 8)])
def test_a_reward_goes_to_few_layers_with_short_printable_names(kind, layers):
    session = Session(slots=["\0é" * 100], features={f"\0{n}=@,": kind for n in range(16)})
    names = set(session.layers_of({"\0" + "1=@,": 4}, 0))
    assert len(names) == layers
    assert all(name.isascii() and name.isprintable() and len(name) < 60 for name in names)


def test_any_number_of_values_makes_a_bounded_number_of_layers():
    rng = np.random.default_rng(0)
    categories, numbers = (Session(features={"x": kind}).layers for kind in ("categorical", "numeric"))
    assert len({categories.audiences({"x": f"visitor {n}"})[0] for n in range(20_000)}) <= BUCKETS
    values = rng.normal(size=20_000) * 10.0 ** rng.uniform(-20, 14, 20_000)
    assert len({numbers.audiences({"x": value})[0] for value in values.tolist()}) <= len(EDGES) + 1


def test_a_category_is_the_same_whether_it_comes_as_json_or_from_a_file():
    layers = Session(features={"x": "categorical"}).layers
    names = [layers.audiences({"x": value})[0] for value in (1, 1.0, "1", True, "true", None, "\ud800")]
    assert names[0] == names[1] == names[2] != names[3] == names[4]
    assert layers.audiences({})[0] == layers.audiences(None)[0] == names[5]
    assert len(set(names)) == 4


def test_a_slot_is_known_by_its_name_and_not_by_its_place():
    before, after = Session(slots=["top", "side"]).layers, Session(slots=["new", "top"]).layers
    assert before.suffix(0) == after.suffix(1)
    assert after.split(before.suffix(1)) == ("", -1)
