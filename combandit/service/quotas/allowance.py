"""What the quotas leave to one select: which items have room, and what each of them costs."""

from collections.abc import Iterable

import numpy as np

from combandit.service.domain.decision import Decision
from combandit.service.domain.problems import Problem
from combandit.service.learning.arrays import Floats, Indices, Mask
from combandit.service.learning.frame import Frame
from combandit.service.learning.scores import Scores
from combandit.service.quotas.book import REWARD, SPREAD, QuotaBook
from combandit.service.quotas.claims import Claim
from combandit.service.quotas.meter import Counter, Meter, is_limited, key_of
from combandit.service.quotas.order import order_by_effect
from combandit.service.quotas.prices import HELD, add_costs, spread_of
from combandit.service.store.quotas import Tallies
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
        own: Tallies,
        now: float,
        *,
        partial: bool = False,
    ) -> None:
        """`own` are the unit's tallies. Raises a Problem if the quotas leave the request nothing.

        A `partial` one is for a large catalogue and quotas without prices. It looks only at the items that
        are likely to have no room, so an action must be checked with `misses`.
        """
        self.partial = partial
        self._book, self._actions, self._own, self._now = book, actions, own, now
        self.restriction = restriction
        """The request's, narrowed by the quotas."""
        self.binding: list[Meter] = []
        """The quotas that have narrowed it."""
        self._scales: dict[str, float] = {}
        self._used: dict[str, float] = {}
        """Each count as it was first read, so that resampling does not see the select's own draft."""
        self._ruled: set[str] = set()
        self._unpriced: Scores | None = None
        self._claim: Claim | None = None
        self._in_play = None if restriction is None else restriction.items
        if partial:
            self._in_play = self._likely_closed()
        self._costs: dict[bool, Floats] = {}
        """Of each item in play, by whether the cost is for each of its rewards."""
        self._closed: Mask = np.zeros(len(actions.ids if self._in_play is None else self._in_play), bool)
        for meter in book.shared_meters:
            self._read(meter)
        if self._in_play is None:
            book.closed_lately = np.flatnonzero(self._closed) if self.binding else NO_ITEMS
        for meter in book.unit_meters:
            self._read_for_unit(meter)
        if self.binding:
            closed = self._closed
            self._close(np.flatnonzero(closed) if self._in_play is None else self._in_play[closed])

    def _likely_closed(self) -> Indices:
        """It always has the first item, since an empty list would stand for all."""
        items = [0, *(() if self.restriction is None else self.restriction.pinned.tolist())]
        for meter in self._book.unit_meters:
            for key, used in meter.tally(self._own, self._now).items() if meter.per_id else ():
                if used >= meter.safe_use and (item := meter.group_of(key)) is not None:
                    items.append(item)
        # A stable sort merges these two runs in linear time. An item that comes twice does no harm.
        return np.sort(np.concatenate([self._book.closed_lately, sorted(items)]), kind="stable")

    def misses(self, items: list[int]) -> bool:
        """Whether these items have no room, though a `partial` allowance let them in."""
        claim = self._book.claims.of(items)
        uses = [*claim.shared.items(), *claim.own.items(), *((counter, 0.0) for counter in claim.awaited)]
        return any(counter.used(self._own, self._now) + amount > counter.most for counter, amount in uses)

    def completed(self, restriction: Restriction | None) -> "Allowance":
        """The same select's, from a look at every item. `restriction` is the request's own."""
        return Allowance(self._book, self._actions, restriction, self._own, self._now)

    def _read_for_unit(self, meter: Meter) -> None:
        """Such a quota has no counts in memory, so those of the unit that matter stand there for a moment."""
        least, groups = -1.0 if meter.priced else meter.safe_use, []
        for key, used in meter.tally(self._own, self._now).items():
            if used >= least and (group := meter.group_of(key)) is not None:
                groups.append(group)
                meter.counts[group, HELD] = used
        if groups or least <= 0:
            self._read(meter)
        for group in groups:
            meter.counts[group, HELD] = 0

    def _read(self, meter: Meter) -> None:
        if (costs := self._costs.get(meter.of_rewards)) is None and meter.priced:
            costs = self._costs[meter.of_rewards] = np.zeros(len(self._closed))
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
        if marks:
            self.binding.append(meter)

    def _close(self, items: Indices) -> None:
        before = self.restriction
        for item in () if before is None else before.pinned.tolist():
            if item in items:
                raise self.refusal(
                    f"`pin` names {self._actions.ids[item]!r}, for which there is no room", item
                )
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
        """Take the prices off one draw, in place. If it `prices_rewards`, it needs their `values`, if any."""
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
        costs = costs * self._scale(SPREAD, spread_of(scores.weights, allowed, frame.sizes_vary))
        self._unpriced, weights = Scores(scores.weights, items=scores.items), scores.weights - costs
        scores.weights = np.minimum(weights, 0) if frame.floored else weights
        scores.exact = None if scores.exact is None else scores.exact - costs
        return scores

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
        ordered, pinned = items.copy(), np.array(list(pins), np.intp) if pins else NO_ITEMS
        in_play = NO_ITEMS if scores.items is None else scores.items
        if not order_by_effect(ordered, items, slots, effects, pinned, scores.weights, in_play):
            return items
        rules = getattr(self.restriction, "rules", ())
        order_matters = len(self._actions.apart) or any(rule.apart for rule in rules)
        if order_matters and not self._actions.allows(ordered, self.restriction, short=True, slots=slots):
            return items
        return ordered

    def overdrawn(self, items: list[int]) -> list[Counter]:
        """The counters that have room for each of these items, but not for them together."""
        claim = self._claim = self._book.claims.of(items)
        found = []
        for uses in (claim.shared, claim.own):
            for counter in filter(is_limited, uses):
                if not counter.meter.per_id:
                    if counter.key not in self._used:
                        self._used[counter.key] = counter.used(self._own, self._now)
                    if self._used[counter.key] + uses[counter] > counter.most:
                        found.append(counter)
        return found

    def charge(self, draft: Decision) -> None:
        """Write on the draft what it will count. It must hold the items that `overdrawn` last passed."""
        claim = draft.claim = self._claim
        assert claim is not None
        claim.scales = self._scales.copy()
        uses = claim.shared | claim.own
        draft.charges = dict(zip(map(key_of, uses), uses.values(), strict=True))
        draft.reward_charges = claim.by_reward or None

    def tighten(self, counters: list[Counter], items: list[int]) -> None:
        """Keep the next action within the room of these overdrawn counters. Slow, since it compiles rules."""
        rules = []
        for counter in counters:
            meter = counter.meter
            self.binding.append(meter)
            members = meter.item[meter.group == counter.group]
            if counter.key in self._ruled:
                # The solvers' tolerance let a sum pass its rule by a hair, so the group's last item goes.
                pinned = NO_ITEMS if self.restriction is None else self.restriction.pinned
                inside = [item for item in items if item in members]
                self._close(np.array(([item for item in inside if item not in pinned] or inside)[-1:]))
            else:
                self._ruled.add(counter.key)
                rules.append(self._rule(counter, members))
        if rules:
            self.restriction = self._actions.with_more_rules(self.restriction, rules)

    def _rule(self, counter: Counter, members: Indices) -> Rule:
        meter, room = counter.meter, max(counter.most - self._used[counter.key], 0.0)
        if self._in_play is not None:
            members = np.intersect1d(members, self._in_play, assume_unique=True)
        return Rule.model_construct(
            name=meter.name,
            items=[self._actions.ids[item] for item in members.tolist()],
            sum=meter.quota.sum,
            max=room if meter.quota.sum else float(int(room)),
            exact=True,
        )
