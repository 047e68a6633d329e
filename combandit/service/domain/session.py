"""The session document."""

from collections.abc import Collection
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from combandit.service.domain.features import Features
from combandit.service.domain.items import NO_ITEMS, Items, Prior
from combandit.service.domain.policy import PolicySettings
from combandit.service.domain.quota import Quotas
from combandit.service.domain.rewards import RewardSettings, Seconds
from combandit.solvers import limits
from combandit.solvers.fields import Document, Id, Number
from combandit.solvers.spec import Actions, Goal, Rule, comparisons, named_values, rule_label, type_of

MOST_ITEMS = limits.ITEMS

Mode = Literal["learn", "frozen", "baseline"]
SlotEffects = Annotated[dict[Id, Annotated[Number, Field(ge=1e-6, le=1e6)]], Field(min_length=1)]
TimeLimit = Annotated[float, Field(strict=True, allow_inf_nan=False, gt=0, le=60)]


def _fits_a_url(name: str) -> str:
    if "/" in name or name in (".", "..") or not name.isprintable():
        raise ValueError(
            "this id goes into URLs, so it cannot be only dots, or hold `/` or control characters"
        )
    return name


PathId = Annotated[Id, AfterValidator(_fits_a_url)]


class Holdout(Document):
    """A share of units that gets a baseline, to measure what learning adds."""

    share: Annotated[float, Field(strict=True, gt=0, lt=1)]
    items: Annotated[list[Id], Field(min_length=1, max_length=MOST_ITEMS)] | None = None
    """The fixed baseline action. Left out, each held-out decision is random."""
    horizon: Seconds = 7 * 86_400
    """Has no effect: the lift covers every visit."""


class SessionDocument(Document):
    """What to choose from, under which rules, and how to learn."""

    id: PathId | None = None
    """Made up when left out."""
    items: Items | None = None
    """Only a `model` may leave them out: its binary variables are then the items."""
    actions: Actions
    quotas: Quotas = Field(default_factory=list)
    """Rules across decisions: stock, budgets, shares and frequency caps."""
    policy: PolicySettings = Field(default_factory=PolicySettings)
    rewards: RewardSettings = Field(default_factory=RewardSettings)
    goal: Goal = "maximize"
    """A `path` must state it."""
    value: Id | None = None
    """A numeric attribute, such as `margin`. An item is worth its learned mean times this, as it stands."""
    solver: Id = "auto"
    seed: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    """Makes the same requests, one after another, give the same choices."""
    time_limit: TimeLimit = 0.1
    """Seconds that one `/select` may spend solving."""
    half_life: Seconds | None = None
    """Seconds after which a decision's rewards count half as much."""
    features: Features = Field(default_factory=dict)
    """What `/select` may be told in `context`."""
    slot_effects: SlotEffects | None = None
    """How much each slot multiplies an item's reward. Learned when left out."""
    holdout: Holdout | None = None
    mode: Mode = "learn"
    """`frozen` serves the best action and learns nothing. `baseline` serves the holdout's, and learns."""
    sticky: Seconds | None = None
    """Seconds for which a unit keeps its decision, whether or not that has closed."""
    _empty_columns: frozenset[str] = frozenset()
    """Set by the file of items that this document was just made from, for `Definition.empty_columns`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.actions.kind == "path" and "goal" not in self.model_fields_set:
            raise ValueError('a `path` must state its `goal`: "minimize" for costs, "maximize" for rewards')
        if self.policy.name == "b-cts" and self.rewards.kind == "real":
            raise ValueError("`b-cts` needs `binary` or `bounded` rewards; for `real` ones use `auto`")
        if self.rewards.per == "action" and self.policy.name not in ("auto", "random"):
            raise ValueError(
                f"policy `{self.policy.name}` needs each item's own reward, and `rewards.per` is `action`, "
                "which gives only one for them all; use `auto`"
            )
        if self.rewards.per == "action" and self.value:
            raise ValueError(
                "`value` multiplies each item's own reward, and `rewards.per` is `action`, which gives only "
                "one for them all; report what the action was worth as its reward"
            )
        if self.mode == "baseline" and self.holdout is None:
            raise ValueError(
                "`mode` is `baseline`, which needs a `holdout`: its `items` are what everyone gets"
            )
        if self.slot_effects and set(self.slot_effects) != set(self.actions.slots or ()):
            raise ValueError("`slot_effects` must give a number for each of `actions.slots`, and no other")
        for id_, prior in self.listed.extreme_priors:
            self.check_prior(id_, prior)
        if self.goal == "maximize" and "default" not in self.rewards.model_fields_set:
            self._set_default_reward()
        return self

    def check_prior(self, id_: str, prior: Prior) -> None:
        if (bounds := self.rewards.range) and not bounds[0] <= prior.mean <= bounds[1]:
            raise ValueError(f"the prior mean of item {id_!r} must be between {bounds[0]} and {bounds[1]}")

    @property
    def listed(self) -> Items:
        """The `items`, or none if they are left out."""
        return self.items or NO_ITEMS

    def with_items(self, items: Items) -> Self:
        return self.model_copy(update={"items": items})

    def settings_json(self) -> str:
        """All but the items."""
        return self.model_dump_json(exclude={"items"})

    def settings_apart_from(self, other: "SessionDocument") -> set[str]:
        """The names of those that may differ. A change keeps the very objects of the others."""
        return {name for name, value in vars(self).items() if value is not vars(other).get(name)} - {"items"}

    def has_settings_of(self, other: "SessionDocument", but: Collection[str] = ()) -> bool:
        names = self.settings_apart_from(other).difference(but)
        return not names or self.model_dump_json(include=names) == other.model_dump_json(include=names)

    def labelled_rules(self) -> list[tuple[str, Rule]]:
        """Its rules and quotas, for the checks that no item escapes one. Each has its label for messages."""
        return [
            *((rule_label(rule, number), rule) for number, rule in enumerate(self.actions.rules, 1)),
            *((quota.label(place), quota.as_rule()) for place, quota in enumerate(self.quotas, 1)),
        ]

    def attribute_types(self) -> dict[str, set[str]]:
        """Each attribute of an item, a rule or the `value`, with the types that they give it."""
        rules = [*self.actions.rules, *self.quotas]
        types: dict[str, set[str]] = {name: set() for rule in rules for name in rule.attributes}
        types |= {self.value: set()} if self.value else {}
        catalogue = self.listed.catalogue
        types |= {name: set(catalogue.column(name).types) for name in catalogue.attribute_names}
        for name, wanted in (pair for rule in rules for pair in (rule.where or {}).items()):
            # A rule looks for a list's members as text, which does not make text a value of that attribute.
            if "list" not in types[name]:
                types[name].update(map(type_of, named_values(wanted)), ["number"] * bool(comparisons(wanted)))
        return types

    def _set_default_reward(self) -> None:
        if self.rewards.kind != "binary":
            raise ValueError(
                f"state `rewards.default` when maximizing `{self.rewards.kind}` rewards: "
                "0 if an unreported item earned nothing, or null to learn nothing from silence"
            )
        self.rewards = self.rewards.model_copy(update={"default": 0.0})
