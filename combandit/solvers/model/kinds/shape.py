"""What every kind of action provides. Its default behaviour is that of a subset."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from combandit.solvers import limits
from combandit.solvers.errors import InvalidProblem, Unsupported
from combandit.solvers.model.catalogue import Catalogue
from combandit.solvers.model.program import Helpers
from combandit.solvers.model.rows import NO_ROWS, Rows
from combandit.solvers.model.task import Task
from combandit.solvers.query import Floats, Indices, Mask
from combandit.solvers.spec import Goal, Node


@dataclass(frozen=True, eq=False)
class Objective:
    """A model's own objective."""

    weights: Floats
    helper_weights: Floats
    offset: float
    goal: Goal


def too_many_to_list() -> Unsupported:
    return Unsupported(
        f"solver 'enumerate' lists at most {limits.ENUMERATED:,} candidate actions, in at most "
        f"{limits.ENUMERATION_STEPS:,} steps, and this needs more; use `auto`"
    )


class Shape:
    """The structure of an action, apart from the user's rules and `size`."""

    rows: Rows = NO_ROWS
    """Constraints on the items alone."""
    only_rows = True
    """Whether every set of items that obeys `rows` has this shape."""
    ends: tuple[int, int] | None = None
    objective: Objective | None = None

    def __init__(self, catalogue: Catalogue) -> None:
        self.usable: Mask = catalogue.active
        self.largest = int(np.count_nonzero(catalogue.active))

    def arrange(self, items: Indices, ends: tuple[int, int] | None) -> Indices | None:
        """These distinct, usable items in the kind's own order, or None if they lack the shape."""
        return items

    def helpers(self) -> Helpers:
        """What a mixed-integer program needs beyond `rows`."""
        return Helpers()

    def candidates(self, task: Task) -> Iterator[Sequence[int] | None]:
        """Every action that fits the task, and perhaps more. A step that finds none yields None."""
        items = np.flatnonzero(task.allowed).tolist()
        sizes = range(task.fewest, min(task.most, len(items)) + 1)
        count = 0
        for size in sizes:
            # The count only grows up to half of the items, and 64 is already far past the limit.
            count += math.comb(len(items), min(size, len(items) - size, 64))
            if count > limits.ENUMERATED:
                raise too_many_to_list()
        for size in sizes:
            yield from combinations(items, size)

    def move_ends(self, source: Node | None, target: Node | None) -> tuple[int, int]:
        raise InvalidProblem("`source` and `target` apply only to a `path`")

    def reachable(self) -> tuple[Mask, bool]:
        """The items that the shape alone does not rule out, and whether each is surely in some action."""
        return self.usable, False

    def impossible(self, ends: tuple[int, int] | None) -> str:
        """The error message for when there is no action even without any rule."""
        return "no action can be made of the items that are allowed"
