"""What one transaction changes in one session's sums."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from combandit.service.document.features import Context
from combandit.service.learning.learner import OVERALL
from combandit.service.sessions.live import LiveSession
from combandit.service.store import statistics
from combandit.service.store.interface import Connection, Row
from combandit.service.store.sessions import Head

# Stored weights double every half-life. They are scaled back after this many, far from overflow.
HALF_LIVES_PER_EPOCH = 64


def _no_sums() -> list[float]:
    return [0.0] * len(statistics.SUMS)


class Account:
    """Gathers the changes, so that each row is written once however many decisions touch it."""

    def __init__(self, db: Connection, session: LiveSession, head: Head, now: float) -> None:
        self.session, self.head = session, head
        self._follows_memory = head.version == session.version
        self._takes_back = False
        head.version += 1
        self.timeline: defaultdict[tuple[int, int], list[float]] = defaultdict(lambda: [0, 0.0])
        """(instant, holdout) → closed decisions and their reward."""
        self.arms: defaultdict[tuple[int, int], list[float]] = defaultdict(lambda: [0, 0, 0.0, 0.0])
        """(experiment, holdout) → units waiting, units entered, their total and its squares."""
        self._sums: defaultdict[str, defaultdict[int, list[float]]] = defaultdict(
            lambda: defaultdict(_no_sums)
        )
        age = session.definition.age(now)
        if age - head.epoch > HALF_LIVES_PER_EPOCH:
            statistics.scale(db, head.key, 2.0 ** (head.epoch - age))
            head.epoch = age

    def count(self, items: Sequence[int], *, selected: int = 0, pending: int = 0) -> None:
        """Change how often each item was selected, and how many open decisions hold it."""
        overall = self._sums[OVERALL]
        for item in items:
            sums = overall[item]
            sums[4] += selected
            sums[5] += pending

    def learn(
        self,
        items: Sequence[int],
        rewards: Sequence[float | None],
        sign: int,
        *,
        age: float,
        layout: int,
        context: Context | None,
        slots: Sequence[int] | None,
    ) -> None:
        """Add one observation per reward that is not None; a `sign` of -1 takes them back."""
        self._takes_back |= sign < 0
        # The cap matters only where another replica's clock runs many half-lives ahead.
        weight = sign * 2.0 ** min(age - self.head.epoch, 2 * HALF_LIVES_PER_EPOCH)
        overall, layers = self._sums[OVERALL], self.session.layers[layout]
        for place, reward in enumerate(rewards):
            if reward is None:
                continue
            item = items[place]
            _observe(overall[item], reward, weight, sign)
            if layers is not None:
                for layer, share in layers.of(context, None if slots is None else slots[place]):
                    _observe(self._sums[layer][item], reward, weight * share, sign)

    def statistics_rows(self) -> Iterator[Row]:
        key, version = self.head.key, self.head.version
        for layer, items in self._sums.items():
            for item, sums in items.items():
                yield (key, layer, item, version, *sums)

    def settle(self) -> None:
        """Bring the session's memory up to date, once the commit is on disk."""
        for layer, items in self._sums.items():
            if items:
                positions = np.fromiter(items, np.intp, len(items))
                self.session.add(self.head.epoch, layer, positions, np.array(list(items.values()), float).T)
        if self._takes_back and any(sums[3] < 0 for sums in self._sums[OVERALL].values()):
            self.session.drop_residue()
        self.session.note_rounds(self.head)
        if self._follows_memory:
            self.session.version = self.head.version


def _observe(sums: list[float], reward: float, weight: float, sign: int) -> None:
    sums[0] += weight
    sums[3] += sign
    if reward:
        sums[1] += weight * reward
        sums[2] += weight * reward * reward
