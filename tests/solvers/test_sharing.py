"""Revisions share ids and arrays, and none may see what another adds."""

import numpy as np
import pytest

from combandit.solvers.model import ids as id_lists
from combandit.solvers.model.splicing import appended


def test_arrays_that_branch_from_one_keep_their_own_ends():
    rng, made = np.random.default_rng(0), [(np.arange(640), list(range(640)))]
    for number in range(200):
        array, expected = made[-1 if rng.random() < 0.7 else rng.integers(len(made))]
        entries = [number] * rng.integers(4)
        made.append((appended(array, np.array(entries)), expected + entries))
    assert all(array.tolist() == expected for array, expected in made)


def test_appending_again_copies_nothing():
    longer = appended(np.arange(640), np.array([1]))
    assert np.shares_memory(longer, appended(longer, np.array([2])))


def test_many_ids_read_as_a_list_does(monkeypatch):
    monkeypatch.setattr(id_lists, "_MOST_COPIED", 4)
    ids, index, expected = ["a"], {"a": 0}, ["a"]
    for number in range(12):
        added = [f"{number}{letter}" for letter in "xy"[: 1 + number % 2]]
        id_lists.extended(ids, index, ["from a change that was refused"])
        (ids, index), expected = id_lists.extended(ids, index, added), expected + added
        assert [ids[at] for at in range(-len(ids), len(ids))] == 2 * expected
        assert (list(ids), ids[2:], ids[-3:-1]) == (expected, expected[2:], expected[-3:-1])
        assert dict(index) == {id_: position for position, id_ in enumerate(expected)}
        with pytest.raises(IndexError):
            ids[len(ids)]
