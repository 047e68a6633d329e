"""When a draw goes through a `Screen`, and for how long a screen serves."""

import math
from collections.abc import Callable
from dataclasses import dataclass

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
"""Items times audiences, at 5 bytes each. Further audiences are not screened until the next epoch."""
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


class Screening:
    """One policy's screens, one for each audience. If too many draws prove no action, more items contend."""

    def __init__(self) -> None:
        self._screens: dict[object, Screen] = {}
        self._making: tuple[object, Probes] | None = None
        """The audience whose screen is being made. There is one at a time, since probes are large."""
        self._epoch: object = None
        self._choices, self._contenders = 0, FIRST_CONTENDERS
        self._draws = self._failures = 0

    def settle_if_due(self, recent: Recent) -> None:
        """Each draw pays for the changed items, and each epoch for the screens. This makes the sum least."""
        if np.count_nonzero(recent.changed) > 2 * math.sqrt(len(recent.changed) * (len(self._screens) + 1)):
            recent.settle()

    def follow(self, recent: Recent, choices: int) -> None:
        """Forget the screens unless they were made in the present epoch, among about so many `choices`."""
        if recent.epoch is not self._epoch or abs(choices - self._choices) > _DRIFT * choices:
            self._epoch, self._choices = recent.epoch, choices
            self._restart(
                self._contenders if self._failures else max(self._contenders // 2, FIRST_CONTENDERS)
            )

    def draw(
        self, rng: Generator, audience: object, weigh: Weigh, actions: ActionSet, outright: Mask
    ) -> "ScreenedDraw | Unready | None":
        """None if a plain draw is the quicker. The items marked `outright` are drawn in any case.

        A large screen is made in steps, one for each call that gives `UNREADY`.
        """
        usable = actions.shape.usable
        room = _LARGEST_SHARE * len(usable) - np.count_nonzero(outright) - 4 * self._contenders
        screen = self._screens.get(audience)
        if screen is None and room > 0 and len(self._screens) * len(usable) < KEPT_ITEMS:
            self._go_on_making(audience, weigh, actions)
            if (screen := self._screens.get(audience)) is None:
                return UNREADY
        if screen is None or len(screen.outright) > room:
            return None
        self._draws += 1
        return ScreenedDraw(self, screen, rng, weigh, len(usable), *screen.draw(rng, outright))

    def _go_on_making(self, audience: object, weigh: Weigh, actions: ActionSet) -> None:
        """Within an epoch it does not matter when an item is probed. Those that change are drawn outright."""
        audience, probes = self._making = self._making or (audience, Probes(weigh, len(actions.ids)))
        if not probes.extend():
            count, bands = probes.weights.shape[1], bands_of(actions)  # Items may have been added since.
            usable, bands = actions.shape.usable[:count], bands._replace(of_item=bands.of_item[:count])
            self._screens[audience], self._making = Screen(probes, usable, bands, self._contenders), None

    def note_failure(self) -> None:
        self._failures += 1
        if self._failures >= max(_FAILURES, self._draws / _DRAWS_PER_FAILURE):
            self._restart(4 * self._contenders)

    def _restart(self, contenders: int) -> None:
        self._screens, self._contenders, self._draws, self._failures = {}, contenders, 0, 0
        self._making = None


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
