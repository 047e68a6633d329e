"""The sums that compare the policy with its holdout: of one unit's visits, and of one arm's units.

They are whole numbers, so any visit can be taken back exactly, however large its reward was.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import add, mul, sub
from typing import NamedTuple

ONE = 2**80
"""Stands for 1 in the sums that may hold fractions."""


class Visits(NamedTuple):
    """One unit's visits, or a change to them."""

    reward: int = 0
    """In parts of `ONE`."""
    known: int = 0
    """How many visits that reward is of, in parts of `ONE`. A half-reported visit is half known."""
    made: int = 0
    """How many were not voided."""
    voided: int = 0

    def plus(self, other: "Visits", sign: int = 1) -> "Visits":
        return Visits._make(map(add if sign > 0 else sub, self, other))


NO_VISITS = Visits()
PAIRS = [(first, second) for first in range(len(NO_VISITS)) for second in range(first + 1)]


@dataclass(slots=True)
class ArmSums:
    """The units under the policy, or those held out."""

    assigned: int = 0
    """Units with any visit."""
    served: int = 0
    """Units with a visit that was not voided."""
    measured: int = 0
    """Units with a visit whose reward is known."""
    total: Visits = NO_VISITS
    products: list[int] = field(default_factory=lambda: [0] * len(PAIRS))
    """For each of `PAIRS`, the sum over units of the product of those two fields of their `Visits`."""

    def add(self, *units: Visits, sign: int = 1) -> None:
        """Add units, each with all its visits. A `sign` of -1 takes them out."""
        counted = [unit for unit in units if unit != NO_VISITS]
        if not counted:
            return
        self.assigned += sign * len(counted)
        self.served += sign * sum([unit.made > 0 for unit in counted])
        self.measured += sign * sum([unit.known > 0 for unit in counted])
        columns = list(zip(*counted, strict=True))
        self.total = self.total.plus(Visits(*map(sum, columns)), sign)
        for place, (first, second) in enumerate(PAIRS):
            self.products[place] += sign * sum(map(mul, columns[first], columns[second]))

    def numbers(self) -> list[int]:
        return [self.assigned, self.served, self.measured, *self.total, *self.products]

    @classmethod
    def of_numbers(cls, numbers: Iterable[int]) -> "ArmSums":
        assigned, served, measured, reward, known, made, voided, *products = numbers
        return cls(assigned, served, measured, Visits(reward, known, made, voided), products)
