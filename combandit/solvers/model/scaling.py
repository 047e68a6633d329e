"""The unit in which each continuous variable is best measured."""

import numpy as np

from combandit.solvers.model.rows import Rows
from combandit.solvers.query import Floats, Indices, Mask

BALANCING_ROUNDS = 20
# A smaller bound is taken to be rounding noise, which says nothing about a variable's size.
NOISE = 1e-10


def variable_units(rows: Rows, integer: Mask, lower: Floats, upper: Floats) -> Floats:
    """A power of 16 for each variable, and 1 for an integer.

    In these units, a row's continuous variables have coefficients of about one size, and the smallest amount
    that the rows mention is about 1. So a solver's absolute tolerances hide no amount, whatever the big M.
    """
    from combandit.solvers.libraries import csgraph, csr_array

    count, continuous = len(integer), ~integer[rows.column]
    row, column = rows.row[continuous], rows.column[continuous]
    exponent = np.log2(np.abs(rows.value[continuous]))
    # Geometric scaling, on the logarithms.
    of_row, of_column = np.zeros(len(rows)), np.zeros(count)
    for _ in range(BALANCING_ROUNDS):
        of_row = _means(row, exponent + of_column[column], len(rows))
        of_column = _means(column, of_row[row] - exponent, count)

    # That leaves one factor open for each group of variables that rows connect.
    links = csr_array((np.ones(len(row)), (column, count + row)), shape=(count + len(rows),) * 2)
    groups, group = csgraph.connected_components(links, directed=False)
    columns, each_row = np.arange(count), count + np.arange(len(rows))
    owner = np.concatenate([columns, columns, each_row, each_row, count + rows.row[~continuous]])
    amount = np.abs(np.concatenate([lower, upper, rows.lower, rows.upper, rows.value[~continuous]]))
    owner, amount = owner[amount > NOISE], amount[amount > NOISE]
    smallest = np.full(groups, np.inf)
    np.minimum.at(smallest, group[owner], np.log2(amount) - np.append(of_column, of_row)[owner])
    of_column += np.where(smallest < np.inf, smallest, 0)[group[:count]]
    return np.where(integer, 1.0, 16.0 ** np.floor(of_column.clip(-100, 100) / 4 + 0.25))


def _means(group: Indices, values: Floats, count: int) -> Floats:
    return np.bincount(group, values, count) / np.maximum(np.bincount(group, minlength=count), 1)
