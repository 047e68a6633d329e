"""What a decision adds to the timeline and to the lift, as it stands."""

from collections.abc import Sequence
from math import fsum
from typing import NamedTuple

from combandit.service.domain.decision import Decision
from combandit.service.domain.lifecycle import learned_rewards
from combandit.service.domain.visits import ONE, Visits

_NOTHING_EARNED = Visits(0, ONE, 1)


class Visit(NamedTuple):
    """One decision's part in a comparison."""

    experiment: int
    unit: str
    holdout: bool
    sums: Visits


def timeline_reward(decision: Decision) -> float | None:
    """None while it is open, and if it teaches nothing: that would read as a 0."""
    if not decision.closed:
        return None
    known = _earnings(decision, learned_rewards(decision))
    return fsum(known) if known else None


def visit_of(decision: Decision) -> Visit | None:
    unit = decision.unit or decision.alias
    if not decision.compared or decision.retracted_by or decision.experiment is None or unit is None:
        return None
    return Visit(decision.experiment, unit, decision.holdout, _sums(decision))


def _earnings(decision: Decision, rewards: Sequence[float | None]) -> list[float]:
    """The rewards that are known, each times its item's value as it stood at the choice."""
    if decision.values is None:
        return [reward for reward in rewards if reward is not None]
    pairs = zip(rewards, decision.values, strict=True)
    return [reward * value for reward, value in pairs if reward is not None]


def _sums(decision: Decision) -> Visits:
    """An open decision counts as if it closed now. Waiting would let the rewarded ones in first."""
    if decision.void:
        return Visits(voided=1)
    if not decision.rewards and decision.default == 0:
        return _NOTHING_EARNED  # The sums below come to this, and most decisions start so.
    reported, size = decision.rewards or {}, len(decision.rewarded)
    known = _earnings(decision, [reported.get(item, decision.default) for item in decision.rewarded])
    # Where silence earns nothing, so does an item that was not seen, in an action that was.
    is_whole = len(known) == size or (known and decision.default == 0)
    return Visits(round(fsum(known) * ONE), ONE if is_whole else ONE * len(known) // size, 1)
