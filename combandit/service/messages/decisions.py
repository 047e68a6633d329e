"""What is asked and answered about decisions."""

from collections import Counter
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, StrictBool, model_validator

from combandit.service.domain.features import Context
from combandit.service.domain.session import MOST_ITEMS, Mode, TimeLimit
from combandit.service.messages.fields import Omittable, Record
from combandit.solvers import limits
from combandit.solvers.fields import Document, Id, InSteps, Number
from combandit.solvers.spec import Node, Rule, Where

_Ids = Annotated[list[Id], Field(max_length=MOST_ITEMS, fail_fast=True)]
Ids = Annotated[_Ids, InSteps]


def _without_repeats(ids: list[str]) -> list[str]:
    if len(set(ids)) < len(ids):
        raise ValueError(f"item {Counter(ids).most_common(1)[0][0]!r} is listed twice")
    return ids


class SlotPin(Document):
    """An item held in a named slot."""

    item: Id
    slot: Id


class Narrowing(Document):
    """What one request allows."""

    exclude: Ids | None = None
    """Items that may not be chosen. Unknown ids are ignored."""
    only: Ids | None = None
    """The only items that may be chosen. Unknown ids are ignored."""
    where: Where | None = None
    """Only items whose attributes have all of these values, or meet these conditions, may be chosen."""
    rules: Annotated[list[Rule], Field(max_length=limits.REQUEST_RULES)] | None = None
    """Rules for this request alone, beside the session's."""
    pin: Annotated[list[Id | SlotPin], Field(max_length=MOST_ITEMS, fail_fast=True)] | None = None
    """Items that must be chosen."""
    source: Node | None = None
    """For a `path`: where this one starts."""
    target: Node | None = None
    """For a `path`: where this one ends."""

    @property
    def narrows(self) -> bool:
        limited = self.exclude or self.pin or self.where or self.rules or self.only is not None
        return bool(limited) or self.source is not None or self.target is not None


class SelectRequest(Narrowing):
    """Asks for one action."""

    session: Id
    unit: Id | None = None
    """The visitor or recipient, who keeps one decision per context while it is open and allowed.

    Under the session's `sticky`, they keep it for that long, in any context."""
    context: Context | None = None
    """Values of the session's `features`."""
    candidates: Annotated[dict[Id, Number], Field(max_length=MOST_ITEMS), InSteps] | None = None
    """Item → the caller's own score, on any scale, where higher is better. It narrows as `only` does."""
    baseline: Annotated[_Ids, Field(min_length=1), InSteps, AfterValidator(_without_repeats)] | None = None
    """What the caller would have shown, in slot order. A held-out unit gets it."""
    explain: StrictBool = False
    """Also answer with the weights that the solver was given."""
    resamples: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """Estimate each chosen item's probability of being chosen from this many more draws."""
    time_limit: TimeLimit | None = None
    """Seconds to solve for, in place of the session's."""


class Selection(Record):
    """The chosen action."""

    decision: str
    """Names this choice in `/observe`."""
    items: list[str]
    """In slot order where there are slots, and in travel order for a path."""
    optimal: bool
    """Whether the action is proven best for the policy's weights."""
    gap: float | None
    """How far from the best it may be; `null` when no bound is known."""
    solver: str
    short: bool
    """Whether the request's exclusions left fewer items than `size`."""
    expires_at: datetime
    reused: bool
    """Whether this is the unit's earlier decision, still open or kept by `sticky`."""
    holdout: bool
    """Whether the unit is held out and got the baseline."""
    slots: Omittable[list[str]] = None
    """The slot of each item."""
    weights: Omittable[dict[str, float]] = None
    """With `explain`: each item's θ or index, or its mean under `escb`."""
    bonus: Omittable[dict[str, float]] = None
    """With `explain` under `escb`: each item's term under the root."""
    probabilities: Omittable[dict[str, float]] = None
    """With `resamples`: the share of draws, this one included, that chose each item."""
    resamples: Omittable[int] = None
    """How many more draws there was time for."""


class ObserveRequest(Document):
    """Reports rewards for a decision, named by its id or by `session` and `unit`."""

    decision: Id | None = None
    session: Id | None = None
    unit: Id | None = None
    """With `session`: the unit's latest decision that holds the reported items."""
    rewards: Annotated[dict[Id, Number | None], Field(max_length=MOST_ITEMS)] = Field(default_factory=dict)
    """Item → reward. `null` says that the item was never seen."""
    reward: Number | None = None
    """In place of `rewards`, where the session's `rewards.per` is `action`. `null` says it was never seen."""
    close: StrictBool = False
    """Close the decision now, giving unreported items the default."""
    replace: StrictBool = False
    """Each value replaces all that was reported for its item before, whatever the session's `combine`."""

    @model_validator(mode="after")
    def _names_one_decision(self) -> Self:
        by_unit = self.session is not None and self.unit is not None
        if by_unit if self.decision is None else (self.session is None and self.unit is None):
            return self
        raise ValueError("give either `decision`, or both `session` and `unit`")


Status = Literal["accepted", "duplicate", "late"]


class Receipt(Record):
    """What became of reported rewards."""

    status: Status
    """`duplicate` when nothing was new; `late` when learned after the close."""
    closed: bool


class DecisionView(Record):
    """A decision as it stands."""

    decision: str
    session: str
    state: Literal["open", "closed", "void"]
    created_at: datetime
    expires_at: datetime
    items: list[str]
    slots: list[str] | None
    unit: str | None
    context: Context | None
    holdout: bool
    revision: int | None
    """The revision of the session that it was made under. Like `policy`, it is `null` if 0.1.0 made it."""
    policy: str | None
    mode: Mode
    """The session's, when the decision was made."""
    narrowed: dict[str, Any] | None
    """The request's fields that narrowed the choice. A list of over 100 entries is given by its length."""
    scores: dict[str, float] | None
    """The caller's own score for each of the items that was among its `candidates`."""
    values: dict[str, float] | None
    """Each item's value at the choice, if the session had a `value`."""
    optimal: bool
    solver: str
    short: bool
    rewards: dict[str, float | None]
    """What was reported for each item."""
    reward: Omittable[float] = None
    """What was reported for the whole action, where the session's `rewards.per` is `action`."""
    default: float | None
    """What unreported items are learned as once it is closed."""
    late: bool
    """Whether a reward came after the close."""
    retracted: bool
    """Whether a retraction covers it, so that it teaches nothing."""
    probabilities: dict[str, float] | None
    resamples: int | None
