"""The interface that every solver implements, built in or plugged in."""

from abc import ABC, abstractmethod
from typing import ClassVar

from combandit.solvers.info import Capability
from combandit.solvers.model.action_set import ActionSet
from combandit.solvers.model.task import Result, Task
from combandit.solvers.spec import Kind


class Solver(ABC):
    """Built once for an action set, then asked many times, from several threads at once.

    The constructor raises `Unsupported` for an action set that the solver cannot take. The oracle checks
    every answer against the rules, puts its items in order, and deals with short actions and diagnoses.
    """

    kinds: ClassVar[frozenset[Kind]]
    capabilities: ClassVar[frozenset[Capability]] = frozenset()
    """`rules`: any linear rules. `bonus`: ESCB's index. `helpers`: models with other variables than items."""

    def __init__(self, actions: ActionSet) -> None:
        self.actions = actions

    @classmethod  # noqa: B027
    def check_installed(cls) -> None:
        """Raise if something that the solver needs, beyond its imports, is missing."""

    @classmethod
    def takes_rules(cls, actions: ActionSet) -> bool:
        """Whether a solver without the capability `rules` accepts this action set's rules all the same."""
        return False

    @abstractmethod
    def solve(self, task: Task) -> Result:
        """Answer by the task's deadline, and release the GIL during long work."""

    def quick(self, task: Task) -> Result | None:
        """A proven result if that takes about a millisecond, or else None. It runs on the event loop."""
        return None
