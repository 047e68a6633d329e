"""What an action truly earns beyond its items' parts, where it has one reward in all."""

import numpy as np

from combandit.service.domain.scenario import Scenario
from combandit.service.learning.actions.design import MOST_LISTED, listed_in
from combandit.service.learning.arrays import Indices
from combandit.solvers import ActionSet, InvalidProblem
from combandit.solvers.methods.action_list import Extras


class Interactions:
    def __init__(self, scenario: Scenario, actions: ActionSet, *, slots_differ: bool) -> None:
        for pair in scenario.pairs:
            if unknown := [item for item in pair.items if item not in actions.index]:
                raise InvalidProblem(f"`pairs` names {unknown[0]!r}, which is not an item")
            if pair.items[0] == pair.items[1]:
                raise InvalidProblem(f"`pairs` pairs {pair.items[0]!r} with itself")
        self._base = scenario.base
        self._listed = listed_in(actions) if scenario.pairs and not slots_differ else None
        self._pairs = [({actions.index[item] for item in pair.items}, pair.effect) for pair in scenario.pairs]
        if scenario.pairs and self._listed is None:
            raise InvalidProblem(
                f"`pairs` need actions that can be listed, to know the best: at most {MOST_LISTED:,} "
                "subsets, sets or matchings, in slots that count alike"
            )

    def __getstate__(self) -> dict[str, object]:
        """Worker processes only draw rewards, so they need no list."""
        return vars(self) | {"_listed": None}

    def beyond_parts(self, items: Indices) -> float:
        held = set(items.tolist())
        return self._base + sum(effect for pair, effect in self._pairs if pair <= held)

    def extras(self, sign: int) -> Extras | None:
        if self._listed is None:
            return None
        table, values = self._listed.table, np.zeros(len(self._listed.table))
        for pair, effect in self._pairs:
            values += effect * (np.isin(table, list(pair)).sum(axis=1) == 2)
        return Extras(self._listed, sign * values)
