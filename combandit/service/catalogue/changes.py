"""Changes to a session's document, and the document that they give. What a change leaves out stays."""

from collections.abc import Iterator
from itertools import count
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StrictBool, ValidationError

from combandit.service.catalogue.item_checks import check_items
from combandit.service.domain.features import MOST_FEATURES, FeatureKind
from combandit.service.domain.items import MOST_ITEMS_EVER, CatalogueItem
from combandit.service.domain.pages import Pages
from combandit.service.domain.policy import PolicySettings
from combandit.service.domain.problems import Problem
from combandit.service.domain.quota import Quotas
from combandit.service.domain.rewards import Combine, Per, Seconds
from combandit.service.domain.session import Mode, SessionDocument, SlotEffects, TimeLimit
from combandit.solvers import limits
from combandit.solvers.fields import Document, Id, Number
from combandit.solvers.spec import Attribute, Goal, Ids, Kind, Node, Rule, Size


class ActionsChange(Document):
    """Fields left out stay. A new `kind` keeps the rules and slots, and the `size` if it has one."""

    kind: Kind | None = None
    rules: Annotated[list[Rule], Field(max_length=limits.RULES)] | None = None
    """Replaces all the rules; `[]` removes them."""
    slots: Annotated[list[Id], Field(max_length=limits.SLOTS)] | None = None
    """`[]` removes them."""
    size: Size | None = None
    """`null` removes it."""
    sets: Annotated[list[Ids], Field(max_length=limits.SETS)] | None = None
    source: Node | None = None
    target: Node | None = None
    directed: bool | None = None
    format: Literal["mps", "lp"] | None = None
    text: Annotated[str, Field(max_length=limits.MODEL_CHARACTERS)] | None = None

    def merged(self, document: SessionDocument) -> dict[str, Any]:
        kept = dict(document.actions)
        if self.kind not in (None, document.actions.kind):
            shared = ("rules", "slots", "size") if self.kind in ("subset", "matching") else ("rules", "slots")
            kept = {name: kept[name] for name in shared if name in kept}
        actions = kept | _given(self)
        if actions.get("size") is None:
            actions.pop("size", None)  # Removing it is no fault in a kind that has none.
        return actions | {"slots": actions["slots"] or None}


class RewardsChange(Document):
    """Fields left out stay. `per`, `kind`, `low` and `high` may be repeated but never change."""

    per: Per | None = None
    kind: Literal["binary", "bounded", "real"] | None = None
    low: Number | None = None
    high: Number | None = None
    sigma: Number | None = None
    window: Seconds | None = None
    default: Number | None = None
    combine: Combine | None = None


class HoldoutChange(Document):
    """Fields left out stay. A session's first holdout needs a `share`."""

    share: Number | None = None
    items: Ids | None = None
    horizon: Seconds | None = None


class SessionChange(Document):
    """Fields left out stay, at every depth. `null` removes a setting that a session can do without."""

    actions: ActionsChange | None = None
    quotas: Quotas = Field(default_factory=list)
    """Replaces all the quotas; `[]` removes them. One that keeps its name keeps its count."""
    policy: PolicySettings | None = None
    """Another `name` starts from that policy's defaults."""
    rewards: RewardsChange | None = None
    goal: Goal | None = None
    """May be repeated but never changes."""
    value: Id | None = None
    """Another attribute, or none, starts a new comparison with the holdout."""
    solver: Id | None = None
    time_limit: TimeLimit | None = None
    half_life: Seconds | None = None
    features: Annotated[dict[Id, FeatureKind | None], Field(max_length=2 * MOST_FEATURES)] | None = None
    """`null` removes one feature, and `{}` removes all."""
    slot_effects: SlotEffects | None = None
    holdout: HoldoutChange | None = None
    """Any change to it starts a new comparison."""
    mode: Mode | None = None
    sticky: Seconds | None = None

    def applied_to(self, document: SessionDocument) -> SessionDocument:
        result = _revalidated(document, _given(self) | self._merged(document))
        if result.actions.kind == "path" != document.actions.kind and self.goal is None:
            raise Problem("invalid_request", "goal: a change to a `path` must repeat the session's `goal`")
        check_fixed_fields(document, result)
        return result

    def _merged(self, document: SessionDocument) -> dict[str, Any]:
        """The fields that are objects, each with what it leaves out filled in from the document."""
        merged: dict[str, Any] = {}
        if self.actions:
            merged["actions"] = self.actions.merged(document)
        if self.policy and _given(self.policy).get("name") in (None, document.policy.name):
            merged["policy"] = document.policy.model_copy(update=_given(self.policy))
        if self.rewards:
            merged["rewards"] = dict(document.rewards) | _given(self.rewards)
        if self.holdout:
            merged["holdout"] = dict(document.holdout or {}) | _given(self.holdout)
        if self.features:
            merged["features"] = _without_nulls(document.features | self.features)
        if self.slot_effects:
            slots = merged.get("actions", dict(document.actions))["slots"] or ()
            kept = {slot: effect for slot, effect in (document.slot_effects or {}).items() if slot in slots}
            merged["slot_effects"] = kept | self.slot_effects
        return merged


class PriorChange(Document):
    """Fields left out stay. An item's first prior needs a `mean`."""

    mean: Number | None = None
    strength: Number | None = None


class ItemChange(Document):
    """An item to add or change. Fields left out stay."""

    id: Id
    attributes: dict[Id, Attribute | None] | None = None
    """Merged with those that the item has; `null` removes one."""
    prior: PriorChange | None = None
    retired: StrictBool | None = None
    """`true` takes the item out of play and `false` brings it back. What was learned stays."""

    def merged(self, item: dict[str, Any]) -> dict[str, Any]:
        item = item | {"id": self.id}
        item["attributes"] = _without_nulls(item.get("attributes", {}) | (self.attributes or {}))
        if "prior" in self.model_fields_set:
            item["prior"] = self.prior and dict(item.get("prior") or {}) | _given(self.prior)
        if self.retired is not None:
            item["retired"] = self.retired
        return item


class ListedChanges(Pages[ItemChange]):
    entry = ItemChange
    longest = MOST_ITEMS_EVER
    omits_unset = True


class ItemsChange(Document):
    """Items to add or change."""

    items: ListedChanges
    allow_new_ids: bool = False
    """Take ids, nodes and attribute names as new even if they resemble known ones, as `B` does `b`."""
    retype: Annotated[list[Id], Field(max_length=1_000)] = Field(default_factory=list)
    """Attributes that may take a new type, or new words for all their values."""

    def applied_to(self, document: SessionDocument) -> SessionDocument:
        listed: dict[str, None] = {}
        items = document.listed.with_items(self._merged(document, listed))
        if len(items) > MOST_ITEMS_EVER:
            raise Problem(
                "invalid_request",
                f"items: a session holds at most {MOST_ITEMS_EVER:,} items, with the retired ones; "
                "create another session from those in play",
            )
        check_items(document, items, listed, allow_new_ids=self.allow_new_ids, retype=self.retype)
        return document.with_items(items)

    def _merged(self, document: SessionDocument, listed: dict[str, None]) -> Iterator[CatalogueItem]:
        """Each listed item as it will be. Its id is entered in `listed`."""
        known, index = document.listed, document.listed.catalogue.index
        added = count(len(known))
        for change in self.items:
            if change.id in listed:
                raise Problem("invalid_request", f"items: item {change.id!r} is listed twice")
            listed[change.id] = None
            position = index[change.id] if change.id in index else next(added)
            old = next(known.records([position])) if position < len(known) else {}
            try:
                item = CatalogueItem.model_validate(change.merged(old))
                if item.prior:
                    document.check_prior(item.id, item.prior)
            except ValidationError as error:
                faults = [fault | {"loc": ("items", position, *fault["loc"])} for fault in error.errors()]
                raise Problem.from_faults(faults) from None
            except ValueError as error:
                raise Problem("invalid_request", str(error)) from None
            yield item


def check_fixed_fields(old: SessionDocument, new: SessionDocument) -> None:
    if (new.rewards.kind, new.rewards.range) != (old.rewards.kind, old.rewards.range):
        raise Problem("invalid_request", "rewards: the kind and range never change; create another session")
    if new.rewards.per != old.rewards.per:
        raise Problem("invalid_request", "rewards.per: it never changes; create another session")
    if new.goal != old.goal:
        raise Problem("invalid_request", "goal: it never changes; create another session")


def _given(change: BaseModel) -> dict[str, Any]:
    return {name: getattr(change, name) for name in change.model_fields_set}


def _without_nulls(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _revalidated(document: SessionDocument, changed: dict[str, Any]) -> SessionDocument:
    try:
        return SessionDocument.model_validate(dict(document) | changed)
    except ValidationError as error:
        raise Problem.from_validation(error) from None
