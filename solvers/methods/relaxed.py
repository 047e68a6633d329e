"""A method that knows nothing of the user's rules, used where there are some."""

from combandit.solvers.action_set import ActionSet
from combandit.solvers.methods.method import Method
from combandit.solvers.solver import Result, Task


class Relaxed(Method):
    """The best action without the rules is also the best with them, if it happens to obey them."""

    def __init__(self, method: Method, actions: ActionSet) -> None:
        self.name, self.fast = method.name, method.fast
        self._method, self._actions = method, actions

    def attempt(self, task: Task) -> Result:
        result = self._method.attempt(task)
        if result.items is None or self._actions.obeyed_by(result.items[None])[0]:
            return result
        return Result(None, False, task.value(result.items) if result.proven else result.bound)
