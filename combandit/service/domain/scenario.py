"""A scenario: a session document, and the truth that the simulator plays against it."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from combandit.service.domain.features import Context, check_context
from combandit.service.domain.rewards import Seconds
from combandit.service.domain.session import SessionDocument, SlotEffects
from combandit.solvers.fields import Document, Id, Number

MOST_ROUNDS = 100_000_000
MOST_AUDIENCES = 1_000
MOST_SWINGS = 10
MOST_SALES = 20
MOST_PAIRS = 1_000
LARGEST_FACTOR = 1_000

Deviation = Annotated[Number, Field(ge=0)]
Rounds = Annotated[int, Field(ge=1, le=MOST_ROUNDS)]


class Change(Document):
    """Means that change part-way."""

    after: Annotated[int, Field(ge=1)]
    """How many rounds are played before the change."""
    means: dict[Id, Number]
    """Items left out keep their means."""


class Swing(Document):
    """All means rise and fall together, as over a day or a week."""

    period: Annotated[Number, Field(gt=2)]
    """Rounds from one peak to the next."""
    factor: Annotated[Number, Field(ge=1, le=LARGEST_FACTOR)]
    """Means are multiplied by this at a peak, and divided by it at a trough."""


class Sale(Document):
    """All means are multiplied for a while."""

    after: Annotated[int, Field(ge=0)]
    """How many rounds are played before it starts."""
    rounds: Rounds
    """How long it lasts."""
    factor: Annotated[Number, Field(ge=0, le=LARGEST_FACTOR)]
    every: Rounds | None = None
    """Rounds from one start to the next, if it repeats."""

    @model_validator(mode="after")
    def _ends_before_it_repeats(self) -> Self:
        if self.every is not None and self.every <= self.rounds:
            raise ValueError("`every` must be more than `rounds`, or the sale would never end")
        return self


class Audience(Document):
    """Visitors who come with the same context."""

    context: Context
    share: Annotated[Number, Field(gt=0)] = 1
    """How often they come, relative to the other audiences."""
    means: dict[Id, Number] = Field(default_factory=dict)
    """Where their means differ from the scenario's."""


class Pair(Document):
    """Two items that help or hurt each other."""

    items: Annotated[list[Id], Field(min_length=2, max_length=2)]
    effect: Number
    """What an action that holds both earns beyond their `means`."""


class Scenario(SessionDocument):
    """A session to try against known means."""

    means: dict[Id, Number]
    """Each item's true mean reward, or cost. With one reward for an action, it is the item's part in that."""
    base: Number = 0
    """With one reward for an action: what each earns besides its items' parts."""
    pairs: Annotated[list[Pair], Field(max_length=MOST_PAIRS)] = Field(default_factory=list)
    """With one reward for an action: how items interact."""
    rounds: Rounds
    noise: Deviation | dict[Id, Deviation] | None = None
    """The true standard deviation of `bounded` or `real` rewards, for all items or per item."""
    delay: Annotated[int, Field(ge=0)] = 0
    """How many further decisions are made before a decision's rewards arrive."""
    mean_delay: Annotated[Number, Field(gt=0, le=MOST_ROUNDS)] | None = None
    """If set, each reward other than the default comes alone, on average so many rounds after `delay`."""
    changes: list[Change] = Field(default_factory=list)
    swings: Annotated[list[Swing], Field(max_length=MOST_SWINGS)] = Field(default_factory=list)
    sales: Annotated[list[Sale], Field(max_length=MOST_SALES)] = Field(default_factory=list)
    arrivals: dict[Id, Annotated[int, Field(ge=0)]] = Field(default_factory=dict)
    """Item → how many rounds are played before it can be chosen."""
    seconds_per_round: Seconds = 1
    """The clock that `half_life` and `rewards.window` run on."""
    audiences: Annotated[list[Audience], Field(max_length=MOST_AUDIENCES)] = Field(default_factory=list)
    """Each round's visitor is drawn from these. A session without `features` cannot tell them apart."""
    visitors: Rounds | None = None
    """For quotas `per_unit`: each round's unit is drawn from so many. Left out, nobody comes twice."""
    true_slot_effects: SlotEffects | None = None
    """How the slots really compare; `means` hold in the best. By default `slot_effects`, or all alike."""

    @model_validator(mode="after")
    def _check_truth(self) -> Self:
        if self.noise is not None and self.rewards.kind == "binary":
            raise ValueError("`noise` goes with `bounded` and `real` rewards; a `binary` one's mean sets it")
        if self.rewards.per == "item" and (self.base or self.pairs):
            raise ValueError('`base` and `pairs` go with `rewards.per: "action"`')
        if self.rewards.per == "action" and isinstance(self.noise, dict):
            raise ValueError("with one reward for an action, `noise` is one number: that of the whole reward")
        starts = {
            "a change": [change.after for change in self.changes],
            "a sale": [sale.after for sale in self.sales],
            "an arrival": list(self.arrivals.values()),
        }
        for event, afters in starts.items():
            if (last := max(afters, default=0)) >= self.rounds:
                raise ValueError(f"{event} after round {last} would never happen in {self.rounds} `rounds`")
        if self.true_slot_effects and set(self.true_slot_effects) != set(self.actions.slots or ()):
            raise ValueError("`true_slot_effects` needs a number for each of `actions.slots`, and no other")
        for audience in self.audiences if self.features else ():
            check_context(self.features, audience.context)
        if self.rewards.range and self.rewards.per == "item":
            low, high = self.rewards.range
            parts: list[Scenario | Change | Audience] = [self, *self.changes, *self.audiences]
            for part in parts:
                for item, mean in part.means.items():
                    if not low <= mean <= high:
                        raise ValueError(f"the mean of item {item!r} must be between {low:g} and {high:g}")
        return self
