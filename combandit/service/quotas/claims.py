"""What one action claims of the quotas' counters."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from combandit.service.domain.decision import Decision
from combandit.service.quotas.meter import Counter, Meter
from combandit.service.quotas.prices import WHOLE
from combandit.service.store.quotas import Tallies

_Uses = tuple[tuple[Counter, float], ...]
_MOST_CACHED = 5_000


@dataclass(slots=True)
class Claim:
    shared: dict[Counter, float]
    """What the choice adds to the session's counters."""
    own: dict[Counter, float]
    """What it adds to those of its unit."""
    awaited: list[Counter]
    """The counters that its rewards will add to."""
    by_reward: dict[int, dict[str, float]]
    """By item: what a reward of 1 adds to each of those, by its key."""
    scales: dict[str, float]
    """What the draw showed of the unit of prices."""


class Claims:
    """Makes claims, and remembers the parts of the items that were chosen lately. Any thread may call it."""

    def __init__(self, meters: Sequence[Meter]) -> None:
        self._meters = meters
        shares = [meter for meter in meters if meter.has_share and not (meter.quota.sum or meter.of_rewards)]
        self._wholes = [meter.counter(WHOLE) for meter in shares if not meter.per_unit]
        """Those to which every item adds 1."""
        self._own_wholes = [meter.counter(WHOLE) for meter in shares if meter.per_unit]
        self._parts: dict[int, tuple[_Uses, _Uses, list[Counter], dict[str, float]]] = {}

    def of(self, items: Sequence[int]) -> Claim:
        size, parts = float(len(items)), self._parts
        shared, own = dict.fromkeys(self._wholes, size), dict.fromkeys(self._own_wholes, size)
        claim = Claim(shared, own, [], {}, {})
        for item in items:
            of_session, of_unit, awaited, by_reward = parts.get(item) or self._part(item)
            for counter, amount in of_session:
                shared[counter] = shared.get(counter, 0.0) + amount
            for counter, amount in of_unit:
                own[counter] = own.get(counter, 0.0) + amount
            if awaited:
                claim.awaited += awaited
                claim.by_reward[item] = by_reward
        return claim

    def _part(self, item: int) -> tuple[_Uses, _Uses, list[Counter], dict[str, float]]:
        of_session: list[tuple[Counter, float]] = []
        of_unit: list[tuple[Counter, float]] = []
        awaited, by_reward = [], {}
        for meter in self._meters:
            if not meter.of_rewards:
                (of_unit if meter.per_unit else of_session).extend(meter.uses_of(item))
                continue
            for counter, amount in meter.uses_of(item):
                awaited.append(counter)
                by_reward[counter.key] = amount
        if len(self._parts) >= _MOST_CACHED:
            self._parts = {}
        part = self._parts[item] = tuple(of_session), tuple(of_unit), awaited, by_reward
        return part


def with_drafts(own: Tallies, drafts: Iterable[Decision], now: float) -> Tallies:
    """A unit's tallies, as they will be once these drafts of the same unit are decisions."""
    tallies, renewed = dict(own), set()
    for counter, amount in (use for draft in drafts for use in draft.claim.own.items()):
        if (meter := counter.meter) not in renewed:
            renewed.add(meter)
            tallies[meter.number] = meter.period(now)[0], dict(meter.tally(own, now))
        tally = tallies[meter.number][1]
        tally[counter.key] = tally.get(counter.key, 0.0) + amount
    return tallies
