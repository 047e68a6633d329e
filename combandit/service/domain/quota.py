"""Quotas: rules across decisions."""

import json
from collections import Counter
from collections.abc import Sequence
from hashlib import blake2b
from operator import attrgetter
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, model_validator

from combandit.service.domain.rewards import Seconds
from combandit.solvers.fields import Id, Number
from combandit.solvers.spec import Rule, Scope

MOST_QUOTAS = 100

Amount = Annotated[Number, Field(ge=0)]
Share = Annotated[Number, Field(ge=0, le=1)]

_WHAT_IS_COUNTED = {"name", "per", "per_unit", "sum", "counts", "period"}


class Quota(Scope):
    """A named sum over the items of many decisions, with a limit or a goal."""

    max: Amount | Id | None = None
    """Never exceeded. A number, or the name of an attribute that holds one."""
    min: Amount | None = None
    """A goal. It is met by `until` or by the end of each `period`, and without those as soon as possible."""
    min_share: Share | None = None
    """A goal: at least this share of all items chosen."""
    max_share: Share | None = None
    """A goal: at most this share of all items chosen."""
    period: Seconds | None = None
    """Seconds after which the count starts again. The first period begins when the quota is made."""
    until: AwareDatetime | None = None
    """The quota is paced to last, or to be met, until then."""
    per_unit: Annotated[bool, Field(strict=True)] = False
    """Count for each unit."""
    counts: Literal["choices", "rewards"] = "choices"
    """Under `rewards`, an item leaves as soon as those reported reach `max`."""

    @property
    def attributes(self) -> list[str]:
        return super().attributes + ([self.max] if isinstance(self.max, str) else [])

    @property
    def has_share(self) -> bool:
        return self.min_share is not None or self.max_share is not None

    def label(self, place: int) -> str:
        """How messages refer to it, at this place in the list, from 1."""
        return f"quota {self.name!r}" if self.name else f"quota {place}"

    def as_rule(self) -> Rule:
        """A rule over the same items, with a `max` if this has an upper bound."""
        scope = {name: getattr(self, name) for name in Scope.model_fields}
        return Rule(**scope, min=0, max=None if self.max is None and self.max_share is None else 0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        quota = f"quota {self.name!r}" if self.name else "a quota"
        if self.max is None and self.min is None and not self.has_share:
            raise ValueError(f"{quota} needs `max`, `min`, `min_share` or `max_share`")
        if isinstance(self.max, float) and (self.min or 0) > self.max:
            raise ValueError(f"{quota} has a `min` above its `max`")
        if self.max_share is not None and (self.min_share or 0) > self.max_share:
            raise ValueError(f"{quota} has a `min_share` above its `max_share`")
        if 0 in (self.max, self.max_share) and (self.min or self.min_share):
            raise ValueError(f"{quota} allows nothing, so its goal can never be met")
        for field, bound in (("min", self.min), ("max", self.max)):
            if isinstance(bound, float) and 0 < bound < 1 and self.counts == "choices" and not self.sum:
                raise ValueError(
                    f"{quota} counts items, so its `{field}` cannot be {bound:g}; "
                    f"for a share, use `{field}_share`"
                )
        return self


def _distinct_names(quotas: list[Quota]) -> list[Quota]:
    for name, count in Counter(quota.name for quota in quotas).items():
        if name and count > 1:
            raise ValueError(f"{count} quotas are named {name!r}; each needs a name of its own")
    return quotas


Quotas = Annotated[list[Quota], Field(max_length=MOST_QUOTAS), AfterValidator(_distinct_names)]


class QuotaRecord(BaseModel):
    """What a session remembers of a quota, even once it is removed."""

    model_config = ConfigDict(defer_build=True)

    number: int
    """Its counts are stored under this number, from 1."""
    subject: str
    """A digest of what it counts. A changed quota keeps its count for as long as it keeps this."""
    has_max: bool
    """Of quotas with one subject and no name, a changed `max` keeps the count of a `max`."""
    made: float
    changed: float
    """When its terms last changed. Shares and pacing start afresh then."""


def identities(quotas: Sequence[Quota]) -> list[str]:
    """The keys of their records. A key depends on all of a quota's terms, but not on its place."""
    found, seen = [], Counter[str]()
    for digest in map(_digest, quotas):
        seen[digest] += 1
        found.append(f"{digest}.{seen[digest]}")
    return found


def updated_records(
    records: dict[str, QuotaRecord], before: Sequence[Quota], after: Sequence[Quota], now: float
) -> dict[str, QuotaRecord]:
    """The records, by identity, once the quotas have changed from `before` to `after`."""
    if before is after:
        return records
    was_active, wanted = set(identities(before)), dict(zip(identities(after), after, strict=True))
    updated = {identity: records[identity] for identity in wanted if identity in was_active}
    free = {identity: record for identity, record in records.items() if identity not in updated}
    fresh = {
        identity: _new_record(quota, now) for identity, quota in wanted.items() if identity not in updated
    }
    for likeness in (attrgetter("subject", "has_max"), attrgetter("subject")):
        for identity, new in list(fresh.items()):
            alike = [
                (key in was_active, key == identity, old.changed, key)
                for key, old in free.items()
                if likeness(old) == likeness(new)
            ]
            if alike:
                old = free.pop(max(alike)[-1])
                updated[identity] = fresh.pop(identity).model_copy(
                    update={"number": old.number, "made": old.made}
                )
    for number, (identity, new) in enumerate(fresh.items(), len(records) + 1):
        updated[identity] = new.model_copy(update={"number": number})
    # No record may be lost, or its number would be given out again.
    return {str(old.number) if key in updated else key: old for key, old in free.items()} | updated


def _new_record(quota: Quota, now: float) -> QuotaRecord:
    """It has no number yet."""
    subject = _digest(quota, _WHAT_IS_COUNTED if quota.name else _WHAT_IS_COUNTED | {"where", "items"})
    return QuotaRecord(number=0, subject=subject, has_max=quota.max is not None, made=now, changed=now)


def _digest(quota: Quota, fields: set[str] | None = None) -> str:
    """Defaults are left out, so that a field which is added later changes no stored digest."""
    terms = _canonical(quota.model_dump(mode="json", include=fields, exclude_defaults=True))
    return blake2b(json.dumps(terms, sort_keys=True).encode(), digest_size=8).hexdigest()


def _canonical(terms: Any) -> Any:
    """Every list in a quota stands for a set, and 1.0 is 1."""
    if isinstance(terms, dict):
        return {name: _canonical(each) for name, each in terms.items()}
    if isinstance(terms, list):
        return sorted({repr(_canonical(each)) for each in terms})
    return int(terms) if isinstance(terms, float) and terms.is_integer() else terms
