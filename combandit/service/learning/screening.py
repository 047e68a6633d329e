"""When a draw goes through a `Screen`, and for how long a screen serves."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from combandit.service.learning.arrays import Floats, Indices, Mask
from combandit.service.learning.model.recent import Recent
from combandit.service.learning.scores import Scores
from combandit.service.learning.screen import Probes, Screen
from combandit.solvers import ActionSet
from combandit.solvers.placing.bands import bands_of
from combandit.solvers.query import Ceilings

FEWEST_ITEMS = 20_000
"""A smaller catalogue is drawn sooner than it is screened."""
FIRST_CONTENDERS = 192
KEPT_ITEMS = 10_000_000
"""Items times audiences, at 5 bytes each. Further audiences are not screened until the next fit."""
_LARGEST_SHARE = 1 / 4
"""Of the catalogue. If more must be drawn, screening saves nothing."""
_DRIFT = 0.002
"""Adding or retiring this share of the items moves `auto`'s radii by less than half of a screen's margin."""
_FAILURES, _DRAWS_PER_FAILURE = 3, 16

Weigh = Callable[[Indices | None, Floats], Floats]
"""The weights that these items, or all, have for these normals."""


class Unready:
    """Let others work, and then ask again."""


UNREADY = Unready()


class _Making(NamedTuple):
    audience: object
    epoch: int
    probes: Probes


class Screening:
    """One policy's screens, one for each audience. If too many draws prove no action, more items contend."""

    def __init__(self) -> None:
        self._recent: Recent | None = None
        """That of the fit which the screens are for."""
        self._choices = 0
        self._restart(FIRST_CONTENDERS)

    def _restart(self, contenders: int) -> None:
        self._contenders, self._draws, self._failures = contenders, 0, 0
        self._screens: dict[object, Screen] = {}
        self._epochs: dict[object, int] = {}
        """The epoch that each screen is right for."""
        self._making: _Making | None = None
        """Only one screen is made or updated at a time, since probes are large."""

    def settle_if_due(self, recent: Recent) -> None:
        """Each draw pays for the changed items, and each epoch for updating the screens. This evens them."""
        if np.count_nonzero(recent.changed) > math.sqrt(len(recent.changed) * (len(self._screens) + 1)) / 2:
            recent.settle()

    def follow(self, recent: Recent, choices: int) -> None:
        """Forget the screens unless they were made under the present fit, among about so many `choices`."""
        if recent is not self._recent or abs(choices - self._choices) > _DRIFT * choices:
            self._recent, self._choices = recent, choices
            self._restart(
                self._contenders if self._failures else max(self._contenders // 2, FIRST_CONTENDERS)
            )

    def draw(
        self, rng: Generator, audience: object, weigh: Weigh, actions: ActionSet, outright: Mask
    ) -> "ScreenedDraw | Unready | None":
        """None if a plain draw is the quicker. The items marked `outright` are drawn in any case.

        A large screen is made in steps, one for each call that gives `UNREADY`.
        """
        assert self._recent is not None
        count, epoch = len(actions.ids), self._recent.epoch
        room = _LARGEST_SHARE * count - np.count_nonzero(outright) - 4 * self._contenders
        if self._epochs.get(audience) != epoch:
            if room <= 0 or (audience not in self._screens and len(self._screens) * count >= KEPT_ITEMS):
                return None
            self._making = self._making or self._begin(self._recent, audience, weigh, count)
            if not self._making.probes.extend():
                self._finish(self._making, actions)
            if self._epochs.get(audience) != epoch:
                return UNREADY
        if len((screen := self._screens[audience]).outright) > room:
            return None
        self._draws += 1
        return ScreenedDraw(self, screen, rng, weigh, count, *screen.draw(rng, outright))

    def _begin(self, recent: Recent, audience: object, weigh: Weigh, count: int) -> _Making:
        """It does not matter when an item is probed. One that changes is drawn outright, or probed again."""
        items = (
            recent.changed_since(self._epochs[audience]) if audience in self._screens else np.arange(count)
        )
        return _Making(audience, recent.epoch, Probes(weigh, items[: items.searchsorted(count)]))

    def _finish(self, making: _Making, actions: ActionSet) -> None:
        audience, probes, usable, bands = (
            making.audience,
            making.probes,
            actions.shape.usable,
            bands_of(actions),
        )
        if audience in self._screens:
            self._screens[audience].update(probes, usable, bands)
        else:
            self._screens[audience] = Screen(probes, usable, bands, self._contenders)
        self._epochs[audience], self._making = making.epoch, None

    def note_failure(self) -> None:
        self._failures += 1
        if self._failures >= max(_FAILURES, self._draws / _DRAWS_PER_FAILURE):
            self._restart(4 * self._contenders)


@dataclass(slots=True)
class ScreenedDraw:
    """One draw of the whole catalogue, of which a part is known so far. Use it before the model changes."""

    _screening: Screening
    _screen: Screen
    _rng: Generator
    _weigh: Weigh
    _count: int
    _items: Indices
    _normals: Floats

    @property
    def ceilings(self) -> Ceilings:
        """They bound the weights of the usable items beyond the `contenders`."""
        return self._screen.ceilings

    def contenders(self, allowed: Mask) -> Scores:
        kept = allowed[self._items]
        items = self._items[kept]
        return Scores(self._weigh(items, self._normals[kept]) if len(items) else np.empty(0), items=items)

    def completed(self) -> Scores:
        """The same draw for every item, for when the contenders prove no action."""
        self._screening.note_failure()
        return Scores(
            self._weigh(None, self._screen.complete(self._rng, self._items, self._normals, self._count))
        )
