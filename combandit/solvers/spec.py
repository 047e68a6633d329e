"""Items, rules and action kinds as users write them."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from combandit.solvers import limits
from combandit.solvers.fields import Document, Id, InSteps, Number

Text = Annotated[str, Field(max_length=limits.ATTRIBUTE_LENGTH)]
Whole = Annotated[int, Field(strict=True, ge=-(2**63), lt=2**63)]
Value = Annotated[bool, Field(strict=True)] | Whole | Number | Text
Values = Annotated[list[Value], Field(max_length=limits.CONDITION_VALUES, fail_fast=True)]
Attribute = Value | Annotated[list[Text], Field(max_length=limits.LIST_MEMBERS, fail_fast=True)]
_FewIds = Annotated[list[Id], Field(min_length=1, max_length=limits.ITEMS)]
Ids = Annotated[_FewIds, InSteps]

_T = TypeVar("_T")
_Optional = Annotated[_T | None, Field(exclude_if=lambda value: value is None)]


def members(attribute: Attribute) -> Sequence[Value]:
    """The values that an attribute matches."""
    return attribute if isinstance(attribute, list) else (attribute,)


def type_of(value: Attribute) -> str:
    """An attribute value's type, as messages name it."""
    if isinstance(value, list):
        return "list"
    return "boolean" if isinstance(value, bool) else "text" if isinstance(value, str) else "number"


def _not_a_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("expected a whole number")
    return value


Size = Annotated[int, Field(ge=1, le=limits.ITEMS), BeforeValidator(_not_a_boolean)]
Node = Id | Whole

Kind = Literal["subset", "sets", "matching", "path", "spanning_tree", "model"]
Goal = Literal["maximize", "minimize"]


class Item(Document):
    """One thing that an action can hold."""

    id: Id
    attributes: Annotated[dict[Id, Attribute], Field(max_length=limits.ATTRIBUTES)] = Field(
        default_factory=dict
    )
    """What rules can refer to. A list matches each of its members. A graph's items need `from` and `to`."""
    retired: bool = False
    """A retired item is never chosen."""


class Comparison(Document):
    """Tests of one attribute, all of which must pass."""

    gt: _Optional[Number] = None
    """A number greater than this."""
    gte: _Optional[Number] = None
    """A number of at least this."""
    lt: _Optional[Number] = None
    """A number less than this."""
    lte: _Optional[Number] = None
    """A number of at most this."""
    in_: _Optional[Values] = Field(default=None, alias="in")
    """Any of these values."""

    @property
    def bounds(self) -> dict[str, float]:
        bounds = {"gt": self.gt, "gte": self.gte, "lt": self.lt, "lte": self.lte}
        return {name: bound for name, bound in bounds.items() if bound is not None}

    @model_validator(mode="after")
    def _check(self) -> Self:
        given = [getattr(self, name) for name in self.model_fields_set]
        if not given or None in given:
            raise ValueError("a condition needs `gt`, `gte`, `lt`, `lte`, `in` or `not`, and no null")
        return self


class Condition(Comparison):
    """Tests of one attribute, all of which must pass."""

    not_: _Optional[Value | Values | Comparison] = Field(default=None, alias="not")
    """Every item that this value, any of these values or this comparison does not match."""


def _not_a_list(wanted: object) -> object:
    if isinstance(wanted, list):
        raise ValueError('a list could mean any of its values or all of them; for any, write {"in": [...]}')
    return wanted


Wanted = Value | Condition
Where = Annotated[
    dict[Id, Annotated[Wanted, BeforeValidator(_not_a_list)]], Field(max_length=limits.ATTRIBUTES)
]


def named_values(wanted: Value | list[Value] | Comparison | None) -> list[Value]:
    """The values that a `where` tests one attribute for, whether it wants them or not."""
    if not isinstance(wanted, Comparison):
        return [] if wanted is None else wanted if isinstance(wanted, list) else [wanted]
    return [*(wanted.in_ or ()), *named_values(wanted.not_ if isinstance(wanted, Condition) else None)]


def comparisons(wanted: Wanted) -> list[Comparison]:
    """The parts of a condition that compare numbers."""
    parts = (wanted, wanted.not_) if isinstance(wanted, Condition) else ()
    return [part for part in parts if isinstance(part, Comparison) and part.bounds]


class Scope(Document):
    """Which items are counted, in which groups, and by how much."""

    name: Id | None = None
    """How errors refer to it. Left out, it is `rule 1`, `rule 2` and so on."""
    sum: Id | None = None
    """Add this numeric attribute, instead of counting items."""
    where: Annotated[Where, Field(min_length=1)] | None = None
    """Only items whose attributes have all of these values, or meet these conditions."""
    items: Ids | None = None
    """Only these items."""
    per: Id | None = None
    """Repeat it for each value of this attribute, for each member of a list, or with `id` for each item."""
    missing: Literal["skip"] | None = None
    """With `skip`, items that lack an attribute that it reads are outside it, and are not refused."""
    exact: bool = False
    """Values that look alike, such as `a` and `A`, differ on purpose. Without it, a near miss is refused."""

    @property
    def attributes(self) -> list[str]:
        """The names of those that it reads."""
        return [name for name in (self.sum, self.per, *(self.where or ())) if name]


def rule_label(rule: Scope, number: int) -> str:
    """How messages refer to the rule with this number, from 1."""
    return f"rule {rule.name!r}" if rule.name else f"rule {number}"


class Rule(Scope):
    """A named sum over the chosen items, held between `min` and `max`; or neighbours kept `apart`."""

    min: Number | None = None
    max: Number | None = None
    terms: Annotated[dict[Id, Number], Field(min_length=1, max_length=limits.ITEMS), InSteps] | None = None
    """Add these coefficients, by item id, instead of counting items."""
    apart: Id | None = None
    """In place of `min` and `max`: an attribute in which no two neighbouring slots may share a value."""

    @property
    def attributes(self) -> list[str]:
        return super().attributes + ([self.apart] if self.apart else [])

    @model_validator(mode="after")
    def _check(self) -> Self:
        rule = f"rule {self.name!r}" if self.name else "a rule"
        if self.apart:
            for field in ("min", "max", "sum", "terms", "per"):
                if getattr(self, field) is not None:
                    raise ValueError(f"{rule} has `apart`, so it takes no `{field}`; make that another rule")
        elif self.min is None and self.max is None:
            raise ValueError(f"{rule} needs `min`, `max` or both, or else `apart`")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"{rule} has a `min` above its `max`")
        if self.sum is not None and self.terms is not None:
            raise ValueError(f"{rule} can have `sum` or `terms`, but not both")
        return self


class _Actions(Document):
    rules: Annotated[list[Rule], Field(max_length=limits.RULES)] = Field(default_factory=list)
    """Every action obeys all of them."""
    slots: Annotated[list[Id], Field(min_length=1, max_length=limits.SLOTS)] | None = None
    """Names of ordered positions. The chosen items come in this order."""

    @model_validator(mode="after")
    def _check_slots(self) -> Self:
        if self.slots and len(set(self.slots)) < len(self.slots):
            raise ValueError("each of `slots` needs a name of its own")
        return self


class SubsetActions(_Actions):
    """Any set of items."""

    kind: Literal["subset"]
    size: Size | None = None
    """Exactly so many items."""


class SetsActions(_Actions):
    """One of the listed sets."""

    kind: Literal["sets"]
    sets: Annotated[list[_FewIds], Field(min_length=1, max_length=limits.SETS), InSteps]
    """Lists of item ids."""


class MatchingActions(_Actions):
    """Items that share no `from` and no `to` attribute."""

    kind: Literal["matching"]
    size: Size | None = None
    """Exactly so many items."""


class PathActions(_Actions):
    """A simple path over items with `from` and `to` attributes, returned in travel order."""

    kind: Literal["path"]
    source: Node
    target: Node
    directed: bool = True
    """If false, each item can be travelled either way."""


class SpanningTreeActions(_Actions):
    """A spanning tree over items with `from` and `to` attributes."""

    kind: Literal["spanning_tree"]


class ModelActions(_Actions):
    """A solution of your own mixed-integer program. Items are its binary variables; the rest are helpers."""

    kind: Literal["model"]
    format: Literal["mps", "lp"]
    text: Annotated[str, Field(min_length=1, max_length=limits.MODEL_CHARACTERS)]
    """The content of the file."""


Actions = Annotated[
    SubsetActions | SetsActions | MatchingActions | PathActions | SpanningTreeActions | ModelActions,
    Field(discriminator="kind"),
]
