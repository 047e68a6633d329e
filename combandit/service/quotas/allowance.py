"""What the quotas leave to one select: which items have room, and what each of them costs."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from combandit.service.domain.decision import Decision
from combandit.service.domain.problems import Problem
from combandit.service.learning.arrays import Floats, Indices, Mask
from combandit.service.learning.frame import Frame
from combandit.service.learning.scores import Scores
from combandit.service.quotas.book import REWARD, SPREAD, Count, QuotaBook
from combandit.service.quotas.meter import Meter
from combandit.service.quotas.prices import START, USED, add_costs, spread_of
from combandit.solvers import ActionSet, Restriction
from combandit.solvers.query import NO_ITEMS
from combandit.solvers.spec import Rule

_ALL: Mask = np.empty(0, bool)


class Allowance:
    """Make it just before the choice, on the event loop."""

    def __init__(
        self,
        book: QuotaBook,
        actions: ActionSet,
        restriction: Restriction | None,
        own: dict[str, Count],
        now: float,
    ) -> None:
        """`own` are the unit's counts. Raises a Problem if the quotas leave the request nothing."""
        self._book, self._actions, self._own, self._now = book, actions, own, now
        self.restriction = restriction
        """The request's, narrowed by the quotas."""
        self.binding: list[Meter] = []
        """The quotas that have narrowed it."""
        self._scales: dict[str, float] = {}
        """What this select saw of the unit of prices."""
        self._used: dict[str, float] = {}
        """Each count as it was first read, so that resampling does not see the select's own draft."""
        self._ruled: set[str] = set()
        self._unpriced: Scores | None = None
        self._charges: tuple[dict[str, float], dict[int, dict[str, float]]] = {}, {}
        self._in_play = None if restriction is None else restriction.items
        self._costs: dict[bool, Floats] = {}
        """Of each item in play, by whether the cost is for each of its rewards."""
        self._closed: Mask = np.zeros(len(actions.ids if self._in_play is None else self._in_play), bool)
        rows = self._rows_of_unit()
        for meter in book.meters:
            if meter.priced or not meter.per_unit or meter in rows or meter.safe_use <= 0:
                self._read(meter, rows.get(meter, ()))
        if self.binding:
            self._close(
                np.flatnonzero(self._closed) if self._in_play is None else self._in_play[self._closed]
            )

    def _rows_of_unit(self) -> dict[Meter, list[tuple[int, Count]]]:
        """The unit's counts that can matter, each with its group."""
        rows = defaultdict(list)
        for key, count in self._own.items():
            meter, group = self._book.counter(key) or (None, None)
            if meter and group is not None and (meter.priced or count[USED] >= meter.safe_use):
                rows[meter].append((group, count))
        return rows

    def _read(self, meter: Meter, rows: Iterable[tuple[int, Count]]) -> None:
        """A quota `per_unit` has no counts in memory, so the unit's `rows` stand there for this call."""
        if (costs := self._costs.get(meter.of_rewards)) is None and meter.priced:
            costs = self._costs[meter.of_rewards] = np.zeros(len(self._closed))
        for group, count in rows:
            meter.counts[group, : len(count)] = count
        marks = add_costs(
            meter.amount if costs is None else costs,  # It is not written to unless there is a price.
            self._closed,
            NO_ITEMS if self._in_play is None else self._in_play,
            meter.item,
            meter.group,
            meter.amount,
            meter.limits,
            meter.counts,
            meter.terms(self._now),
            meter.priced,
            meter.of_rewards,
        )
        for group, _ in rows:
            meter.counts[group] = 0
        if marks:
            self.binding.append(meter)

    def _close(self, items: Indices) -> None:
        before = self.restriction
        if before is not None and len(pinned := before.pinned[np.isin(before.pinned, items)]):
            name = self._actions.ids[pinned[0]]
            raise self.refusal(f"`pin` names {name!r}, for which there is no room", int(pinned[0]))
        self.restriction = self._actions.without_items(before, items)
        if not self.restriction.any_allowed:
            raise self.refusal("no item is left to choose from")

    def refusal(self, detail: str, item: int | None = None, conflict: Iterable[str] = ()) -> Problem:
        """Names the quotas that narrowed the choice, or those of them that count this `item`."""
        meters = [each for each in dict.fromkeys(self.binding) if item is None or item in each.item]
        labels = " and ".join(meter.label for meter in meters)
        names = dict.fromkeys([*conflict, *(meter.name for meter in meters)])
        return Problem("no_action", f"{detail}, given what is left of {labels}", names)

    def priced(self, scores: Scores, frame: Frame, values: Floats | None) -> Scores:
        """Take the prices off one draw. If it `prices_rewards`, it needs any `values` of those items."""
        if not self._costs:
            return scores
        allowed = _ALL
        if scores.items is None:
            allowed = self._actions.shape.usable if self.restriction is None else self.restriction.allowed
        costs = self._lined_up(False, scores)
        if self.prices_rewards:
            rewards = frame.sign * scores.weights
            if values is not None:
                rewards = np.divide(rewards, values, out=np.zeros(len(values)), where=values != 0)
            rewards = np.maximum(rewards, 0)
            usual = self._scale(REWARD, float(rewards.mean(where=allowed if len(allowed) else True)))
            costs = costs + self._lined_up(True, scores) * rewards / usual
        costs = costs * self._scale(SPREAD, spread_of(scores.weights, allowed))
        self._unpriced, weights = scores, scores.weights - costs
        exact = None if scores.exact is None else scores.exact - costs
        return replace(scores, weights=np.minimum(weights, 0) if frame.floored else weights, exact=exact)

    @property
    def prices_rewards(self) -> bool:
        return True in self._costs

    def _lined_up(self, of_rewards: bool, scores: Scores) -> Floats | float:
        if (costs := self._costs.get(of_rewards)) is None:
            return 0.0
        if scores.items is None or scores.items is self._in_play:
            return costs
        return costs[scores.items if self._in_play is None else self._in_play.searchsorted(scores.items)]

    def _scale(self, key: str, seen: float) -> float:
        if seen > 0:
            self._scales[key] = seen
        return self._book.scales.get(key) or seen or 1.0

    def in_best_order(
        self, items: Indices, slots: Indices, effects: Floats | None, pins: dict[int, int]
    ) -> Indices:
        """The same items in the same slots, with the best in that of the largest effect if the rules allow.

        A slot multiplies an item's weight, and so its price. But a showing counts alike in every slot, so a
        price should decide which items are shown, and not where.
        """
        if (scores := self._unpriced) is None or effects is None:
            return items
        weights = scores.weights[items if scores.items is None else scores.items.searchsorted(items)].tolist()
        chosen, effect = items.tolist(), effects[slots].tolist()
        free = [place for place, item in enumerate(chosen) if item not in pins]
        ordered = chosen.copy()
        for place, best in zip(
            sorted(free, key=effect.__getitem__, reverse=True),
            sorted(free, key=weights.__getitem__, reverse=True),
            strict=True,
        ):
            ordered[place] = chosen[best]
        if ordered == chosen:
            return items
        rules = getattr(self.restriction, "rules", ())
        order_matters = len(self._actions.apart) or any(rule.apart for rule in rules)
        if order_matters and not self._actions.allows(ordered, self.restriction, short=True, slots=slots):
            return items
        return np.array(ordered, np.intp)

    def overdrawn(self, items: list[int]) -> list[str]:
        """The counters that have room for each of these items, but not for them together."""
        book, found = self._book, []
        self._charges = book.charges_of(items)
        for key, amount in self._charges[0].items():
            if (counter := book.limited(key)) and not counter[0].per_id:
                meter, group = counter
                if key not in self._used:
                    self._used[key] = book.used(meter, group, self._own.get(key, ()), self._now)
                if meter.is_over(group, self._used[key] + amount):
                    found.append(key)
        return found

    def charge(self, draft: Decision) -> None:
        """Write on the draft what it will count. It must hold the items that `overdrawn` last passed."""
        draft.charges, draft.reward_charges = self._charges[0] or None, self._charges[1] or None
        draft.scales = self._scales.copy() or None

    def tighten(self, keys: list[str], items: list[int]) -> None:
        """Keep the next action within the room of these overdrawn counters. Slow, since it compiles rules."""
        rules = []
        for key in keys:
            counter = self._book.limited(key)
            assert counter is not None
            meter, group = counter
            self.binding.append(meter)
            members = meter.item[meter.group == group]
            if key in self._ruled:
                # The solvers' tolerance let a sum pass its rule by a hair, so the group's last item goes.
                pinned = NO_ITEMS if self.restriction is None else self.restriction.pinned
                inside = [item for item in items if item in members]
                self._close(np.array(([item for item in inside if item not in pinned] or inside)[-1:]))
            else:
                self._ruled.add(key)
                rules.append(self._rule(meter, group, key, members))
        if rules:
            self.restriction = self._actions.with_more_rules(self.restriction, rules)

    def _rule(self, meter: Meter, group: int, key: str, members: Indices) -> Rule:
        room = meter.limits.item(group) - self._used[key]
        if self._in_play is not None:
            members = np.intersect1d(members, self._in_play, assume_unique=True)
        return Rule.model_construct(
            name=meter.name,
            items=[self._actions.ids[item] for item in members.tolist()],
            sum=meter.quota.sum,
            max=max(room, 0.0) if meter.quota.sum else float(max(int(room + 1e-9), 0)),
            exact=True,
        )


def with_drafts(
    own: dict[str, Count], drafts: Iterable[Decision], book: QuotaBook, now: float
) -> dict[str, Count]:
    """A unit's counts, as they will be once these drafts of the same unit are decisions."""
    counts = dict(own)
    for key, amount in (pair for draft in drafts for pair in (draft.charges or {}).items()):
        if (found := book.counter(key)) and found[0].per_unit:
            count = counts.get(key, [])
            is_current = count and count[START] >= found[0].period(now)[0]
            counts[key] = [count[START], count[USED] + amount, *count[2:]] if is_current else [now, amount]
    return counts
