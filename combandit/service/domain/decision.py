"""A decision as it is stored."""

from typing import Any, NamedTuple, cast

from msgspec import Struct

from combandit.service.domain.features import Context
from combandit.service.domain.rewards import Combine
from combandit.service.domain.session import Mode

WHOLE = -1
"""Takes the place of an item as the key of a reward that is for the whole action."""


class Report(NamedTuple):
    """One value that was reported for an item of a decision."""

    value: float | None
    combine: Combine
    """How it was combined with the earlier ones."""
    imported: bool


class Decision(Struct, omit_defaults=True, dict=True):
    """One choice and its rewards. Items are positions in the session's catalogue, which never move."""

    id: str
    created: float
    expires: float
    items: list[int]
    solver: str
    default: float | None
    """What silence is learned as, fixed when the decision is made."""
    optimal: bool = True
    gap: float | None = 0.0
    short: bool = False
    number: int | None = None
    """How many decisions the session made before it."""
    revision: int | None = None
    """The number of the session's revision that it was made under."""
    policy: str | None = None
    mode: Mode = "learn"
    narrowed: dict[str, Any] | None = None
    """The request's fields that narrowed the choice."""
    narrowing: str | None = None
    """Of a short action: a digest of its revision, and of the items that its request allowed."""
    unit: str | None = None
    unit_group: int = 0
    """Above 0 if its rewards are summed apart, since its unit was frequent or gave an uncommon reward."""
    repeats: int = 0
    """How many more visitors it was shown to, because they shared its unit."""
    context: Context | None = None
    slots: list[int] | None = None
    scores: list[float | None] | None = None
    """The caller's own score for each item, if the request had `candidates`."""
    score_bins: list[int] | None = None
    """How each of those scores stood among the request's, which is what the model learns from."""
    values: list[float] | None = None
    """Each item's value at the choice, if the session had a `value`."""
    charges: dict[str, float] | None = None
    """What it added to the counters of quotas, by their keys. A void takes exactly this back."""
    reward_charges: dict[int, dict[str, float]] | None = None
    """By item, what a reward of 1 adds to them."""
    charged: float | None = None
    """When it was counted, which tells in which period."""
    claim = cast(Any, None)
    """Of a draft: those charges as a `Claim` on the counters in memory. Not a field, so never stored."""
    layout: int = 0
    age: float = 0.0
    """The session's age in half-lives, which weights the rewards whenever they arrive."""
    experiment: int | None = None
    holdout: bool = False
    compared: bool = False
    """Whether it is in its experiment's sums. One from schema 2 is not, until the log is counted again."""
    alias: str | None = None
    """A random name in place of a unit that was erased."""
    probabilities: list[float] | None = None
    resamples: int | None = None
    per_action: bool = False
    """Whether it takes one reward in all, under the key `WHOLE`."""
    rewards: dict[int, float | None] | None = None
    reports: dict[int, list[Report]] | None = None
    """What the reward of each item that an import has touched is made of, so that it can be undone."""
    imported: list[int] | None = None
    """Items whose reward rests on an import by release 0.1.0, which kept no `reports`."""
    replacements: dict[int, int] | None = None
    """How often each item's reward was replaced. Undoing an import leaves a later replacement alone."""
    delay: int = 0
    """How many more decisions were made before its latest reward came."""
    closed: bool = False
    late: bool = False
    void: bool = False
    retracted_by: list[int] | None = None
    """The numbers of the standing retractions that cover it."""

    @property
    def order(self) -> tuple[int, str]:
        """Sorts decisions as they were made. Ids alone do not, if the clock was set back meanwhile."""
        return -1 if self.number is None else self.number, self.id

    @property
    def rewarded(self) -> list[int]:
        """The keys that its `rewards` may have."""
        return [WHOLE] if self.per_action else self.items

    @property
    def disregarded(self) -> bool:
        """Whether it teaches nothing, and is left out of every report."""
        return self.void or bool(self.retracted_by)

    @property
    def by_policy(self) -> bool:
        """Whether the policy chose it, which makes it one of the policy's rounds."""
        return not self.holdout and self.mode == "learn"
