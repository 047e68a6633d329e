"""Reads the actions back out of the cells, as rows of the regression."""

from typing import NamedTuple

import numpy as np

from combandit.service.learning.actions.design import LARGEST_PAIRED, Design, Matrix, matrix_of, place_among
from combandit.service.learning.arrays import Floats, Indices, Mask
from combandit.service.learning.frame import Frame
from combandit.service.learning.memory import actions, lessons
from combandit.service.learning.memory.cells import Cells
from combandit.solvers import libraries

MOST_FORMER = 300
"""So many retired items keep a column, and so many pairs that are no longer allowed. Without it, their merits
would go to the items that were shown with them."""


class Shown(NamedTuple):
    design: Design
    cells: Cells
    """Those of the actions alone, with each action's number as their item."""
    rows: Matrix
    """Of each action. After the design's columns come those of retired items, and then of former pairs."""
    former_pairs: int
    keys: Floats
    """Of each action, rising."""
    named_item: Indices
    """One item of each action, to name it by."""


def shown_in(cells: Cells, frame: Frame, design: Design, slots: list[str]) -> Shown:
    categories, code = actions.categories_of(cells.audiences)
    table, slot_names = actions.tabulated(categories)
    exposure = np.ones(table.shape)
    if frame.slot_names:
        effects = np.append(frame.slot_effects, frame.slot_effects.mean())
        exposure *= effects[-1]
        for names, holders in slot_names.items():
            exposure[holders, : len(names)] = effects[frame.places_of(names)]
    complete: Mask = np.ones(len(table), bool)
    if learns_pairs := len(design.allowed_pairs) > 0:
        # An action from when they were far larger has too many pairs to go through.
        complete &= (table[:, LARGEST_PAIRED:] < 0).all(axis=1)
        table, exposure = table[:, :LARGEST_PAIRED], exposure[:, :LARGEST_PAIRED]
    own = np.flatnonzero(cells.keys[lessons.SLOT] == slots.index(""))
    kept = cells._replace(keys=cells.keys.take(own, axis=1), sums=cells.sums.take(own, axis=1))
    category = code[kept.keys[lessons.AUDIENCE]]
    showings = np.bincount(category + 1, kept.sums[lessons.COUNT], len(table) + 1)[1:].astype(float)
    design = design.for_showings(table, showings)

    gone = (table >= 0) & (design.place[table] < 0)
    retired, has_columns = _former(gone.nonzero()[0], table[gone], exposure[gone], len(table))
    action, pair = design.pairs_in(table if learns_pairs else table[:, :0])
    gone = place_among(design.allowed_pairs, pair) < 0
    pairs, _ = _former(action[gone], pair[gone], np.ones(gone.sum()), len(table))
    rows = beside(design.rows(table, exposure), retired, pairs)
    # Actions that the regression cannot tell apart, such as two orders of equal slots, are one.
    keys, first, number = np.unique(keys_of(rows), return_index=True, return_inverse=True)
    kept.keys[lessons.ITEM] = np.append(number, 0)[category]
    # A cell whose action is forgotten, or lacks a column, still counts towards the passing of time.
    kept.keys[lessons.STATUS, ~np.append(complete & has_columns, False)[category]] = lessons.UNSEEN
    return Shown(design, kept, rows[first], pairs.shape[1], keys, table[first].max(axis=1, initial=0))


def keys_of(rows: Matrix) -> Floats:
    """A number for each row, which only an equal row shares."""
    rows.sort_indices()
    keys: Floats = rows @ np.random.default_rng(0).random(rows.shape[1])
    return keys


def beside(*matrices: Matrix) -> Matrix:
    return libraries.hstack(matrices, format="csr")


def _former(action: Indices, names: Indices, values: Floats, actions: int) -> tuple[Matrix, Mask]:
    """Columns for the commonest of these `names`, and whether each action has one for all of its own."""
    _, name, counts = np.unique(names, return_inverse=True, return_counts=True)
    column = np.argsort(np.argsort(-counts, kind="stable"))[name]
    kept = column < MOST_FORMER
    columns = matrix_of(values[kept], action[kept], column[kept], (actions, min(len(counts), MOST_FORMER)))
    return columns, np.bincount(action[~kept], minlength=actions) == 0
