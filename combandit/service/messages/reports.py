"""What a session has learned, and how it is doing."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from combandit.service.domain.features import FeatureKind
from combandit.service.messages.fields import Record
from combandit.service.messages.sessions import Notice

Interval = Annotated[list[float], Field(min_length=2, max_length=2)]


class ItemStatistics(Record):
    """What is known of one item."""

    id: str
    name: str | None
    """Its `name` attribute, or else its `title`."""
    observations: int
    """How many rewards closed decisions and history have given it, defaults included."""
    total: float
    """Their sum."""
    effective_observations: float
    """The observations, each weighted by `half_life`."""
    mean: float | None
    """Its plain average reward."""
    interval: Interval | None
    """The ends of a 95% interval for the mean."""
    estimate: float | None
    """What it is expected to earn now, compared fairly with the others. `null` while nothing is known."""
    estimate_interval: Interval | None
    """The ends of a 95% interval for the estimate."""
    value: float | None
    """Its number for the session's `value`, if there is one and the item is not retired."""
    worth: float | None
    """The estimate, times any `value`, which a retired item lacks. `/best` rests on this."""
    worth_interval: Interval | None
    """The ends of a 95% interval for the worth."""
    selected: int
    """How many decisions have held the item."""
    retired: bool


class ItemPage(Record):
    """A page of items."""

    items: list[ItemStatistics]
    total: int
    """How many items there are on all pages."""
    decisions: int
    """How many decisions each item's `selected` is out of."""
    observations: int
    """Of the items on all pages together."""
    next: str | None
    """The `cursor` of the next page."""


class ValuedAction(Record):
    """An action, and what it is expected to earn."""

    items: list[str]
    names: dict[str, str]
    """The `name` or `title` attribute of those items that have one, by id."""
    slots: list[str] | None
    value: float
    """Its expected total reward or cost, with each item's multiplied by any `value`."""
    interval: Interval
    """The ends of a 95% interval for the value."""
    optimal: bool
    """Whether it is proven best by the estimates."""


class Best(ValuedAction):
    """The best action by what is known, with no exploration."""

    informed: bool
    """False while there is no prior and no reward but the default. The action is then an arbitrary one."""
    left_to_gain: float | None
    """A 95% bound on how much better the truly best action is. `null` if solving is too slow to tell."""
    slot_effects: dict[str, float] | None
    """How much each slot multiplies a reward."""


class WhatIf(ValuedAction):
    """The best action under other rules, against today's."""

    informed: bool
    """False while there is no prior and no reward but the default. The figures then say nothing."""
    difference: float
    """Its value less that of today's best. When minimizing, below 0 is good."""
    difference_interval: Interval
    """A 95% interval. It also covers the difference between the truly best action of each side."""
    today: ValuedAction


class ItemEffect(Record):
    """What one item adds to an action's reward."""

    id: str
    name: str | None
    effect: float
    """Against the average of its alternatives, such as all the headlines. For a path, the item's own cost."""
    interval: Interval
    """The ends of a 95% interval for the effect."""


class PairEffect(Record):
    """How two items help or hurt each other."""

    items: list[str]
    effect: float
    """What they add together, beyond their own effects."""
    interval: Interval


class LikelyAction(ValuedAction):
    """One of the best actions by the estimates."""

    chance_of_best: float
    """That no other action is truly better, from 0 to 1."""


class EffectsReport(Record):
    """What is learned from one reward for each action."""

    informed: bool
    """False while there is no prior and no reward but the default. The figures then say nothing."""
    average: float | None
    """What an average action earns. Effects are changes to that. `null` for a path."""
    items: list[ItemEffect]
    """Those in play, in the catalogue's order."""
    pairs: list[PairEffect] | None
    """The ten strongest. `null` if pairs are not learned, as where the actions are too many to list."""
    actions: list[LikelyAction]
    """Up to ten, the best first. It is empty if solving is too slow to tell."""
    action_count: int | None
    """How many actions the rules allow, if they are listed."""


class TrendPoint(Record):
    """What was believed at one time."""

    at: datetime
    level: float
    """What a typical item earned."""
    estimate: float | None
    """What the item that was asked about earned."""
    estimate_interval: Interval | None


class Trend(Record):
    """How rewards have moved. Points lie further apart the older they are."""

    points: list[TrendPoint]


class FeatureValues(Record):
    """One declared feature."""

    name: str
    kind: FeatureKind
    values: list[str]
    """The categories that were seen, busiest first."""
    complete: bool
    """False if there are more than those."""


class FeatureList(Record):
    """A session's features."""

    features: list[FeatureValues]


class ArmReport(Record):
    """The units under the policy, or those held out."""

    units: int
    """Units with a visit whose reward is known."""
    waiting: int
    """Units with visits, none of whose rewards is known."""
    visits: int
    """Decisions that were not voided, open ones included."""
    voided: int
    mean: float | None
    """Total reward per unit. A reward that is not known counts as the arm's average."""
    mean_per_visit: float | None


class Difference(Record):
    """The policy's mean against the holdout's."""

    lift: float | None
    """The policy's mean less the holdout's. When minimizing, below 0 is good."""
    interval: Interval | None
    """A 95% interval that stays valid however often it is looked at."""
    relative: float | None
    """The lift as a share of the size of the holdout's mean: 0.29 is +29%."""
    relative_interval: Interval | None
    """`null` until the holdout's mean is clearly not 0."""


class LiftReport(Difference):
    """The policy against the holdout, in total reward per unit."""

    policy: ArmReport
    holdout: ArmReport
    per_visit: Difference
    """The same in reward per visit, which leaves out any change in how often units return."""
    notices: list[Notice]
    """Reasons to doubt the comparison."""


class TimelinePoint(Record):
    """One step of time, for the policy or the holdout."""

    at: datetime
    holdout: bool
    decisions: int
    """Decisions made in this step that have closed, and taught something."""
    reward: float
    """Their total."""


class Timeline(Record):
    """Reward over time."""

    step: int
    """Seconds that a point covers."""
    points: list[TimelinePoint]
