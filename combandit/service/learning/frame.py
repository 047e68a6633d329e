"""What the model and the policies need to know of a session document."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from combandit.service.domain.features import Features
from combandit.service.domain.items import Prior
from combandit.service.domain.policy import PolicySettings
from combandit.service.domain.session import SessionDocument
from combandit.service.learning.actions.design import Design
from combandit.service.learning.arrays import Floats, Indices, Mask
from combandit.service.learning.memory import lessons
from combandit.service.learning.model.groups import Groups, groups_of
from combandit.service.learning.swaps import Swaps, swaps_of
from combandit.solvers import ActionSet
from combandit.solvers.model.catalogue import Catalogue
from combandit.solvers.model.kinds.sets import Sets
from combandit.solvers.model.splicing import padded

Positions = Sequence[int] | Indices


class Priors(NamedTuple):
    """What the user believes of each item before any reward. A strength of 0 means no belief."""

    mean: Floats
    strength: Floats


@dataclass(frozen=True, slots=True)
class Frame:
    """All that stays the same from round to round. Its arrays may have spare places after the items."""

    policy: PolicySettings
    m: int
    """The size of the largest action."""
    swaps: Swaps
    sign: float
    """1 when maximizing and -1 when minimizing: a weight is `sign` times a reward."""
    range: tuple[float, float] | None
    """The smallest and largest reward; None for `real` rewards."""
    binary: bool
    sigma: float | None
    """The noise's scale, as the user stated it."""
    active: Mask
    """Items that some action can hold."""
    floored: bool
    """Whether costs are held at 0 or above, as a shortest path needs."""
    fades: bool
    sizes_vary: bool
    """Whether actions may hold different numbers of items."""
    choices: int
    """How many items are `active`."""
    portions: Floats
    """Each item's portion of `auto`'s bonus."""
    priors: Priors | None
    default: float | None
    """What silence is learned as."""
    features: Features
    catalogue: Catalogue
    find_groups: Callable[[], Groups]
    slot_names: Sequence[str]
    slot_effects: Floats
    """As stated, but scaled so that the largest is 1, or else all 1. A session without slots has one."""
    knows_slots: bool
    design: Design | None
    """Where a decision has one reward in all: the columns of the regression that learns from it."""

    @property
    def groups(self) -> Groups:
        """Only a fit needs them, so they are worked out then, and not at every change of an item."""
        return self.find_groups()

    @property
    def slots(self) -> int:
        return len(self.slot_effects)

    @property
    def last_status(self) -> int:
        """Showings up to this status count as they stand. If silence is 0, one counts before its reward."""
        return lessons.REPEATED if self.default == 0 else lessons.REPORTED

    def resized(self, length: int) -> "Frame":
        """With so many places. A spare one is like a retired item without attributes."""

        def fitted(values: Any, filler: float) -> Any:
            return values[:length] if length <= len(values) else padded(values, length, filler)

        return replace(
            self,
            active=fitted(self.active, False),
            swaps=self.swaps._replace(usual=fitted(self.swaps.usual, self.swaps.usual[-1])),
            portions=fitted(self.portions, self.portions[-1]),
            priors=self.priors and Priors(*(fitted(values, 0) for values in self.priors)),
            find_groups=_group_finder(self.catalogue, length),
        )

    def changed(
        self, document: SessionDocument, action_set: ActionSet, unusable: Positions, items: Indices
    ) -> "Frame":
        """After a change of these items that fits in the places, and leaves the actions' `swaps` alone."""
        length, records = len(self.active), document.listed.records(items.tolist())
        active = _active(action_set, unusable, length)
        stated = {
            item: each["prior"] and Prior(**each["prior"])
            for item, each in zip(items.tolist(), records, strict=True)
        }
        return replace(
            self,
            active=active,
            choices=max(int(np.count_nonzero(active)), 1),
            priors=_with_priors(self.priors, stated, length),
            catalogue=action_set.catalogue,
            find_groups=_group_finder(action_set.catalogue, length),
        )

    def places_of(self, slots: Sequence[str]) -> Indices:
        """Among the session's slots. Any other slot gets the place after those."""
        places = {name: place for place, name in enumerate(self.slot_names)}
        return np.array([places.get(name, self.slots) for name in slots], np.intp)


def frame_of(
    document: SessionDocument, action_set: ActionSet, largest: int, unusable: Positions = ()
) -> Frame:
    length, index = len(action_set.ids), action_set.index
    active = _active(action_set, unusable, length)
    minimizing = document.goal == "minimize"
    swaps = swaps_of(document.actions, action_set, int(active.sum()), max(largest, 1))
    slots, stated = document.actions.slots or [], document.slot_effects
    effects = np.array([stated[slot] for slot in slots]) if stated else np.ones(len(slots) or 1)
    return Frame(
        policy=document.policy,
        m=max(largest, 1),
        swaps=swaps,
        sign=-1.0 if minimizing else 1.0,
        range=document.rewards.range,
        binary=document.rewards.kind == "binary",
        sigma=document.rewards.sigma,
        active=active,
        floored=minimizing and document.actions.kind == "path",
        fades=document.half_life is not None,
        sizes_vary=_sizes_vary(action_set),
        choices=max(int(active.sum()), 1),
        portions=1 / np.sqrt(np.maximum(swaps.usual / 2, 1)),  # A pair still gets a whole bonus each.
        priors=_with_priors(None, {index[id_]: prior for id_, prior in document.listed.priors()}, length),
        default=document.rewards.default,
        features=document.features,
        catalogue=action_set.catalogue,
        find_groups=_group_finder(action_set.catalogue, length),
        slot_names=slots,
        slot_effects=effects / effects.max(),
        knows_slots=bool(stated) or len(slots) < 2,
        design=Design(action_set, slots_differ=bool(stated)) if document.rewards.per == "action" else None,
    )


def _sizes_vary(action_set: ActionSet) -> bool:
    if isinstance(action_set.shape, Sets):
        return bool((action_set.shape.table < 0).any())
    return action_set.size is None and action_set.kind != "spanning_tree"


def _active(action_set: ActionSet, unusable: Positions, length: int) -> Mask:
    active = padded(action_set.active, length, False)
    # A request may move a path's ends, and so bring any edge into use.
    if action_set.kind != "path":
        active[np.asarray(unusable, np.intp)] = False
    return active


def _group_finder(catalogue: Catalogue, length: int) -> Callable[[], Groups]:
    return cache(partial(groups_of, catalogue, length))


def _with_priors(priors: Priors | None, stated: Mapping[int, Prior | None], length: int) -> Priors | None:
    """The same object if these items already have these priors."""
    wanted = {item: (prior.mean, prior.strength) if prior else (0, 0) for item, prior in stated.items()}
    if all(
        pair == ((priors.mean[item], priors.strength[item]) if priors else (0, 0))
        for item, pair in wanted.items()
    ):
        return priors
    mean, strength = np.array(priors) if priors else np.zeros((2, length))
    for item, pair in wanted.items():
        mean[item], strength[item] = pair
    return Priors(mean, strength) if strength.any() else None
