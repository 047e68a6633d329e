"""Every allowed action, where those are few. Each can then have a value beyond the sum of its items."""

from typing import NamedTuple

import numpy as np

from combandit.solvers.methods.listed import Listed
from combandit.solvers.model.action_set import ActionSet
from combandit.solvers.model.kinds.sets import Sets
from combandit.solvers.query import Answer, Floats, Indices, Mask, Query, Restriction

MOST_SUMS = 20_000_000
"""The search gives up after so many sums of one rule over one partial action: about a fifth of a second."""
MOST_PARTIAL_ACTIONS = 200_000


class ActionList(Listed):
    name = "listed-actions"

    def __init__(self, actions: ActionSet, table: Indices) -> None:
        super().__init__(table, len(actions.ids))
        self.actions = actions

    def values(self, weights: Floats, extras: Floats) -> Floats:
        """Of each action, for one row of weights and extras or for many."""
        totals: Floats = self._totals(weights) + extras
        return totals

    def allowed(self, restriction: Restriction | None) -> Mask:
        forbidden = self._forbidden(self.actions.task(restriction=restriction))
        allowed = np.ones(len(self.table), bool) if forbidden is None else ~forbidden
        if (narrower := self.actions.under(restriction)) is not self.actions:
            allowed &= narrower.obeyed_by(self.table)
        return allowed

    def best(self, query: Query, extras: Floats) -> Answer | None:
        """None if the request allows no action of the list, or bans some orders of their items."""
        values = self.values(query.spread(len(self.actions.ids)).weights, extras)
        if query.restriction is not None:
            if len(self.actions.under(query.restriction).apart):
                return None
            values[~self.allowed(query.restriction)] = -np.inf
        best = values.argmax()
        if values[best] == -np.inf:
            return None
        items = self.table[best, : self._sizes[best]]
        return Answer(items, float(values[best]), True, 0.0, self.name)


class Extras(NamedTuple):
    """What each listed action is worth beyond its items' weights."""

    listed: ActionList | None
    """None where actions have such values, but are too many to list."""
    values: Floats

    def best(self, query: Query) -> Answer | None:
        """None if the list cannot answer. The best action by the weights alone is then not proven."""
        return None if self.listed is None else self.listed.best(query, self.values)

    def best_of_each(self, weights: Floats) -> Indices:
        """For each row of weights and of `values`, the best listed action, padded with -1."""
        assert self.listed is not None
        best: Indices = self.listed.table[self.listed.values(weights, self.values).argmax(axis=1)]
        return best


def list_actions(actions: ActionSet, most: int) -> ActionList | None:
    """None if there are more than `most`, if they cannot be listed quickly, or if some orders are banned."""
    table: Indices | None = None
    if len(actions.apart):
        return None
    if isinstance(actions.shape, Sets):
        table = actions.shape.table
    elif actions.shape.only_rows:
        table = _search(actions)
    if table is None:
        return None
    table = table[actions.obeyed_by(table)]
    return ActionList(actions, table) if 0 < len(table) <= most else None


def _search(actions: ActionSet) -> Indices | None:
    """Takes or leaves one item after another, and drops each partial action that no rule can still allow."""
    items, rows = np.flatnonzero(actions.shape.usable), actions.rows.over(actions.shape.usable)
    if len(items) * len(rows) > MOST_SUMS // 10:
        return None
    terms = np.zeros((len(items), len(rows) + 1))
    terms[items.searchsorted(rows.column), rows.row], terms[:, -1] = rows.value, 1
    # Rounding must drop no action here. The exact check comes afterwards.
    slack = 1e-9 * np.abs(terms).sum(axis=0)
    lower = np.append(rows.lower, actions.size or 0) - slack
    upper = np.append(rows.upper, actions.size or actions.largest) + slack
    # Settling the items of one rule together keeps the partial actions few.
    order = np.lexsort((terms == 0).T[::-1])
    sums, searched = np.zeros((1, terms.shape[1])), 0
    least, most = terms.clip(max=0).sum(axis=0), terms.clip(min=0).sum(axis=0)
    steps = []
    for own in terms[order]:
        least, most = least - own.clip(max=0), most - own.clip(min=0)
        sums = np.vstack([sums + own, sums])
        kept = np.flatnonzero(((sums + least <= upper) & (sums + most >= lower)).all(axis=1))
        steps.append((kept, len(sums) // 2))
        sums, searched = sums[kept], searched + sums.size
        if len(sums) > MOST_PARTIAL_ACTIONS or searched + 2 * sums.size > MOST_SUMS:
            return None
    return _traced(steps, items[order], sums[:, -1].astype(np.intp))


def _traced(steps: list[tuple[Indices, int]], items: Indices, sizes: Indices) -> Indices:
    """Follows each action back through the steps. In each, the first half of the places took the item."""
    table, place = np.full((len(sizes), sizes.max(initial=0)), np.iinfo(np.intp).max), np.arange(len(sizes))
    for (kept, half), item in zip(reversed(steps), items[::-1], strict=True):
        left, place = np.divmod(kept[place], max(half, 1))
        taken = np.flatnonzero(left == 0)
        sizes[taken] -= 1
        table[taken, sizes[taken]] = item
    table.sort(axis=1)
    return np.where(table > items.max(initial=0), -1, table)
