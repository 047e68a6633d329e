"""Refuses a quota that can never hold. Only what is new or changed is checked for that."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from time import monotonic

import numpy as np

from combandit.service.domain.quota import Quota
from combandit.service.domain.session import SessionDocument
from combandit.service.learning.arrays import Floats
from combandit.service.quotas.meter import Meter
from combandit.service.quotas.mixes import Share, shares_in_conflict
from combandit.service.quotas.prices import ROUNDING
from combandit.solvers import Answer, Oracle, Query, SolverError
from combandit.solvers.errors import InvalidProblem
from combandit.solvers.model.rule_checks import RuleChecks, named_in

SEARCH_TIME = 2.0
"""Seconds for all the solves of one check. A quota is refused only on a proof."""
GROUPS_SOLVED = 50
_TOLERANCE = 1e-9


def check_spelling(quotas: Sequence[Quota], old: Sequence[Quota], checks: RuleChecks) -> None:
    """As for rules: a new quota is checked against all values, and an `old` one against the new values."""
    named = named_in(quotas)
    for place, quota in enumerate(quotas, 1):
        checks.check_scope(quota, quota.label(place), named, is_new=quota not in old)


def check_quotas(
    meters: Sequence[Meter], old: Sequence[Quota], document: SessionDocument, oracle: Oracle, now: float
) -> None:
    actions, new = _Actions(oracle), [meter for meter in meters if meter.quota not in old]
    for meter in new:
        if meter.until <= now and all(meter.quota.until != each.until for each in old):
            raise InvalidProblem(f"{meter.label} has an `until` that has passed")
        _check_terms(meter, document)
        _check_limit(meter, actions)
        _check_goals(meter, actions)
        # One that was made earlier may have counted a part of its `min` already.
        if meter.quota.min and meter.record.made == now:
            _check_room_for_min(meter, meters, actions)
    _check_together(meters, new, actions, now)


class _Actions:
    """Asks the oracle what no action can do."""

    def __init__(self, oracle: Oracle) -> None:
        self._oracle, self._deadline = oracle, monotonic() + SEARCH_TIME
        self.size = len(oracle.actions.ids)

    def in_time(self, groups: list[int]) -> Iterator[int]:
        """The first few groups, for as long as there is time to solve for them."""
        return takewhile(lambda _: monotonic() < self._deadline, groups[:GROUPS_SOLVED])

    def best(self, weights: Floats) -> Answer | None:
        """The action of the greatest weight, if that can be proven in time."""
        if (left := self._deadline - monotonic()) > 0:
            with suppress(SolverError):
                answer = self._oracle.solve(Query(weights, time_limit=min(left, SEARCH_TIME / 4)))
                return answer if answer.optimal else None
        return None

    def all_below(self, weights: Floats, bound: float) -> bool:
        """Whether it is proven that the weights of every action add up to less than the bound."""
        answer = self.best(weights)
        return answer is not None and answer.value < bound - _TOLERANCE * np.abs(weights).max()

    def amounts(self, meter: Meter, group: int | None = None) -> Floats:
        """What each item adds to one of a quota's groups, or to all of them together."""
        inside = slice(None) if group is None else meter.group == group
        return np.bincount(meter.item[inside], meter.amount[inside], self.size).astype(float)


def _check_terms(meter: Meter, document: SessionDocument) -> None:
    quota = meter.quota
    if meter.of_rewards and document.rewards.per == "action":
        raise InvalidProblem(f"{meter.label} counts the items' rewards, but here only an action has a reward")
    if isinstance(quota.max, str) and not quota.per and len(meter.item):
        stated = meter.stated_limits()
        if stated.min() < stated.max():
            raise InvalidProblem(
                f"{meter.label} takes one `max` from {quota.max!r}, which differs among its items; "
                'to give each item its own, add `per: "id"`'
            )


def _groups(meter: Meter) -> list[int]:
    groups: list[int] = np.unique(meter.group).tolist()
    return groups


def _named(meter: Meter, group: int) -> str:
    return f"{meter.label}, for {meter.value(group)!r}," if meter.quota.per else meter.label


def _check_limit(meter: Meter, actions: _Actions) -> None:
    if not meter.has_max:
        return
    if isinstance(meter.quota.max, float) and _always_exceeds(meter, meter.quota.max, actions):
        raise InvalidProblem(f"{meter.label} has a `max` that even one action would exceed")
    if meter.of_rewards or meter.per_id:
        return
    tight = np.flatnonzero(np.bincount(meter.group, meter.amount, len(meter.limits)) > meter.limits)
    for group in actions.in_time(tight.tolist()):
        if actions.all_below(-actions.amounts(meter, group), -meter.limits[group]):
            raise InvalidProblem(f"{_named(meter, group)} has a `max` that even one action would exceed")


def _always_exceeds(meter: Meter, most: float, actions: _Actions) -> bool:
    """Whether every action is too much for some group, if not always for the same one."""
    never_fit = np.zeros(actions.size)
    never_fit[meter.item] = most == 0 if meter.of_rewards else meter.amount > most * ROUNDING
    if never_fit.any() and actions.all_below(-never_fit, -0.5):
        return True
    if meter.of_rewards or meter.per_id or not meter.quota.per:
        return False
    room = most * len(_groups(meter))
    return meter.amount.sum() > room and actions.all_below(-actions.amounts(meter), -room)


def _check_goals(meter: Meter, actions: _Actions) -> None:
    quota, groups = meter.quota, _groups(meter)
    if quota.min or quota.min_share:
        if not groups:
            raise InvalidProblem(f"{meter.label} has a goal to reach, but counts none of the items in play")
        if short := [group for group in groups if meter.limits[group] < (quota.min or 0)]:
            raise InvalidProblem(f"{_named(meter, short[0])} has a `min` above its `max`")
        for group in actions.in_time(groups):
            counted = (actions.amounts(meter, group) > 0).astype(float)
            if actions.all_below(counted, 0.5):
                raise InvalidProblem(
                    f"{_named(meter, group)} has a goal, but no action holds any of its items"
                )
    for side, field in ((1, "min_share"), (-1, "max_share")):
        if (share := _share(meter, side)) is None:
            continue
        bound = Share(meter, side, share)
        if len(groups) > 1 and actions.all_below(bound.weights(np.ones(bound.rows), actions.size), 0):
            raise InvalidProblem(
                f"{meter.label} can never hold: its {len(groups):,} values of {quota.per!r} cannot each keep "
                f"a `{field}` of {share:g}"
            )
        for row, group in enumerate(actions.in_time(groups)):
            alone = (np.arange(bound.rows) == row).astype(float)
            if actions.all_below(bound.weights(alone, actions.size), 0):
                raise InvalidProblem(
                    f"{_named(meter, group)} can never hold: no action that the rules allow keeps a "
                    f"`{field}` of {share:g}"
                )


def _check_room_for_min(goal: Meter, meters: Sequence[Meter], actions: _Actions) -> None:
    """Only a fixed `max` that never starts again is sure to stand in its way."""
    for cap in meters:
        most = cap.quota.max
        if cap is goal or not isinstance(most, float) or cap.quota.period or cap.quota.sum != goal.quota.sum:
            continue
        if cap.of_rewards or goal.of_rewards or (cap.per_unit and not goal.per_unit):
            continue
        for group in actions.in_time(_groups(goal)):
            items = goal.item[goal.group == group]
            room = most * len(np.unique(cap.group[np.isin(cap.item, items)]))
            if room * ROUNDING < (goal.quota.min or 0) and np.isin(items, cap.item).all():
                raise InvalidProblem(
                    f"{_named(goal, group)} has a `min` above the {room:,.15g} that {cap.label} allows"
                )


def _share(meter: Meter, side: int) -> float | None:
    """A `side` of 1 is `min_share`, and of -1 `max_share`. The rules do not bound a share of rewards."""
    share = meter.quota.min_share if side > 0 else meter.quota.max_share
    return None if meter.of_rewards or share == (0 if side > 0 else 1) else share


def _check_together(meters: Sequence[Meter], new: list[Meter], actions: _Actions, now: float) -> None:
    """A `min_share` ends at its `until`, and a `max` of 0 is a `max_share` of 0."""
    shares = []
    for meter in meters:
        if (least := _share(meter, 1)) is not None and now < meter.until:
            shares.append(Share(meter, 1, least))
        if (most := 0.0 if meter.quota.max == 0 else _share(meter, -1)) is not None:
            shares.append(Share(meter, -1, most))
    if len(shares) < 2 or all(share.meter not in new for share in shares):
        return
    conflict = shares_in_conflict(shares, actions.size, actions.best)
    if any(meter in new for meter in conflict):
        labels = " and ".join(meter.label for meter in conflict)
        raise InvalidProblem(f"{labels} can never hold together: no mix of actions keeps all those shares")
