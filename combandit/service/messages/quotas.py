"""How a session's quotas stand."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from combandit.service.messages.fields import Record
from combandit.solvers.fields import Document
from combandit.solvers.spec import Value

QuotaState = Literal["ok", "exhausted", "unmet"]


class QuotaQuery(Document):
    limit: Annotated[int, Field(ge=0, le=1_000)] = 100
    """How many `groups` to give of each quota, at most."""
    offset: Annotated[int, Field(ge=0, le=10**9)] = 0
    """How many of each quota's `groups` to pass over first."""


class QuotaUse(Record):
    """How a quota stands, or one of the groups that `per` repeats it for."""

    state: QuotaState
    """`exhausted`: its `max` has no room for another item. `unmet`: a goal cannot be met."""
    used: float | None
    """The count in this period. `null` for a quota `per_unit`, which has one for each unit."""
    max: float | None
    share: float | None
    """Its share since `since`, if it has a goal for that."""
    planned: float | None
    """What an even pace would have used by now, if it is paced."""
    pace: float | None
    """`used` over `planned`: above 1 is ahead of the plan."""
    price: float | None
    """What one more would be worth, in units of reward. It is negative while a goal needs help."""


class QuotaGroup(QuotaUse):
    """How a quota stands for one value of `per`."""

    value: Value


class QuotaStanding(QuotaUse):
    """How a quota stands. Under `per`, its amounts add up all groups, and `price` is the largest in size."""

    name: str
    counts: Literal["choices", "rewards"]
    per: str | None
    per_unit: bool
    min: float | None
    """As the quota states it, and so for each group."""
    min_share: float | None
    max_share: float | None
    since: datetime
    """When its period began, or its terms last changed."""
    resets_at: datetime | None
    until: datetime | None
    group_count: int
    """How many values of `per` the items in play have, or 0 without `per`."""
    exhausted_count: int
    """How many of those are `exhausted`. The quota is when all are."""
    groups: list[QuotaGroup]
    """Those that are `unmet`, then those `exhausted`, then the most used."""


class QuotaList(Record):
    """A session's quotas, in the order of its document."""

    quotas: list[QuotaStanding]
