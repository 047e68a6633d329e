"""Reads the actions back out of the cells, as rows of the regression."""

from typing import NamedTuple

import numpy as np

from combandit.service.learning.actions.design import Design, Matrix, matrix_of
from combandit.service.learning.arrays import Floats, Indices, Mask
from combandit.service.learning.frame import Frame
from combandit.service.learning.memory import actions, lessons
from combandit.service.learning.memory.cells import Cells

MOST_RETIRED = 300
"""So many retired items keep a column: those in most actions. Actions with any other are left out."""


class Shown(NamedTuple):
    cells: Cells
    """Those of the actions alone, with each action's number as their item."""
    rows: Matrix
    """Of each action. After the design's columns come those of retired items."""
    keys: Floats
    """Of each action, rising."""
    named_item: Indices
    """One item of each action, to name it by."""


def shown_in(cells: Cells, frame: Frame, design: Design, slots: list[str]) -> Shown:
    categories, code = actions.categories_of(cells.audiences)
    table, slot_names = actions.tabulated(categories)
    exposure = None
    if frame.slot_names:
        effects = np.append(frame.slot_effects, frame.slot_effects.mean())
        exposure = np.full(table.shape, effects[-1])
        for names, holders in slot_names.items():
            exposure[holders, : len(names)] = effects[frame.places_of(names)]
    retired, complete = _retired(table, exposure, design)
    rows = beside(design.rows(table, exposure), retired)
    # Actions that the regression cannot tell apart, such as two orders of equal slots, are one.
    keys, first, number = np.unique(keys_of(rows), return_index=True, return_inverse=True)

    own = np.flatnonzero(cells.keys[lessons.SLOT] == slots.index(""))
    kept = cells._replace(keys=cells.keys.take(own, axis=1), sums=cells.sums.take(own, axis=1))
    category = code[kept.keys[lessons.AUDIENCE]]
    kept.keys[lessons.ITEM] = np.append(number, 0)[category]
    # A cell whose action is not known still counts towards the passing of time.
    kept.keys[lessons.STATUS, ~np.append(complete, False)[category]] = lessons.UNSEEN
    return Shown(kept, rows[first], keys, table[first].max(axis=1, initial=0))


def keys_of(rows: Matrix) -> Floats:
    """A number for each row, which only an equal row shares."""
    rows.sort_indices()
    keys: Floats = rows @ np.random.default_rng(0).random(rows.shape[1])
    return keys


def beside(*matrices: Matrix) -> Matrix:
    from scipy.sparse import hstack

    return hstack(matrices, format="csr")


def _retired(table: Indices, exposure: Floats | None, design: Design) -> tuple[Matrix, Mask]:
    """The retired items' columns, and whether each action has one for all of its own."""
    action, position = np.nonzero((table >= 0) & (design.place[table] < 0))
    _, item, counts = np.unique(table[action, position], return_inverse=True, return_counts=True)
    column = np.argsort(np.argsort(-counts, kind="stable"))[item]
    kept = column < MOST_RETIRED
    values = 1.0 if exposure is None else exposure[action, position][kept]
    columns = matrix_of(values, action[kept], column[kept], (len(table), min(len(counts), MOST_RETIRED)))
    return columns, np.bincount(action[~kept], minlength=len(table)) == 0
