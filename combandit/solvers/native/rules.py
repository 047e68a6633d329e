"""The form in which compiled code takes rules. It does not load Numba."""

from typing import NamedTuple

from combandit.solvers.query import Floats, Indices


class Rules(NamedTuple):
    """Item i adds `value[k]` to row `row[k]`, for each k from starts[i] up to starts[i + 1]."""

    starts: Indices
    row: Indices
    value: Floats
    lower: Floats
    upper: Floats
    demanding: Indices
    """The rows that an action without any item breaks."""
    least: Floats
    most: Floats
    """No usable item adds less, or more, to each row."""
