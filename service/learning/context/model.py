"""What a `Learner` adds for a session with features or slots."""

from array import array
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from combandit.service.document.session import SessionDocument
from combandit.service.learning.arrays import Floats
from combandit.service.learning.context.cells import Cells
from combandit.service.learning.context.fit import Fit
from combandit.service.learning.context.kinship import kinship_of
from combandit.service.learning.context.layers import MISSING, Bundle, Codes, Layers, Values
from combandit.service.learning.context.positions import Positions, known_positions
from combandit.service.learning.context.segments import terms_of
from combandit.service.learning.context.snapshot import Audiences, Snapshot
from combandit.service.learning.evidence import Evidence
from combandit.service.learning.frame import Priors
from combandit.service.learning.statistics import Statistics
from combandit.service.learning.variance import NEGLIGIBLE

# A fit serves until the rewards have changed by this share. Once they are many, it serves for a number of
# rewards in proportion to its work, so the cost per reward stays level.
_STALE_SHARE = 1 / 12
_STALE_REWARDS = 2000
# Up to this much work, some 20 ms of it, reports are fitted afresh.
_SMALL_WORK = 30_000

_NOTHING_RECENT = np.zeros(0)

Cell = tuple[tuple[str, int], Sequence[float]]


class ContextModel:
    """Keeps the layers, and refits as they change.

    Between fits, new rewards count at once for their item; what they say of other items waits for the next.
    """

    def __init__(self, document: SessionDocument, index: Mapping[str, int], statistics: Statistics) -> None:
        self._statistics = statistics
        self._layers = Layers(document)
        self._cells = Cells(self._layers, len(index))
        self._readers = [_Reader(bundle) for bundle in self._layers.bundles]
        self._kinship = kinship_of(document.items or (), index)
        self._slots = len(document.actions.slots or ())
        self._given = _given_positions(document)
        self._snapshot: Snapshot | None = None
        self._fit: Fit | None = None
        self._fitted_count = self._patience = self._changes = 0.0
        self._copies = len(self._readers) or 1
        self._recent = _Recent(len(index), self._copies, [1.0] * (self._slots + 1))

    def write(self, cells: Iterable[Cell], weight: float, *, replace: bool) -> None:
        """Add each count, total and squares to its layer and item, or `replace` what is there."""
        for (layer, item), sums in cells:
            number, audience, slot = self._cells.locate(layer)
            count, total = self._cells.write(number, item, sums, weight, replace)
            self._changes += (abs(count) or total != 0) / self._copies
            if self._changes <= self._patience:
                self._recent.note(audience, item, slot, count, total)
        self._cells.make_room()

    def fade(self, factor: float) -> None:
        self._cells.fade(factor)

    def forget_fit(self) -> None:
        """From here on, behave exactly as a model that has just loaded these statistics."""
        self._snapshot = None

    def position_effects(self) -> Floats | None:
        """Those behind the evidence that was last given."""
        return (self._snapshot or self._refit()).positions.effects if self._slots else None

    def evidence(self, plain: Evidence, context: Values | None) -> Evidence:
        """What is known for one visitor. Without a context, each feature is missing."""
        self._current()
        audiences = [bundle.audience(context or {}) for bundle in self._layers.bundles]
        name = audiences[0][0] if audiences else ""
        return self._enriched(plain, [codes for _, codes in audiences], name)

    def report(self, plain: Evidence, context: Values | None) -> Evidence:
        """What is known of an audience. Without a context, that is everyone."""
        self._fresh()
        return self.evidence(plain, context) if context else self._enriched(plain, [], None)

    def observations(self, plain: Evidence, context: Values | None) -> Evidence:
        """Rewards whose plain mean and interval describe each observed item, as if in the best slot."""
        if not (context or self._slots):
            return plain
        snapshot = self._fresh()
        if snapshot.scale is None:
            return plain
        observed = plain.count > NEGLIGIBLE
        count, total = (
            self.evidence(plain, context).with_priors()
            if context
            else (plain.count * snapshot.usual_effect, plain.total)
        )
        mean = plain.within_range(np.divide(total, count, out=np.zeros_like(total), where=observed))
        noise = snapshot.scale.noise(mean)
        if not context:
            # Doubt about the slots' effects widens the interval, as fewer rewards would.
            count = count / (1 + count * snapshot.placing_doubt * mean**2 / noise)
        count = np.maximum(count, 2 * NEGLIGIBLE) * observed
        squares = count * mean**2 + np.maximum(count - 1, 0) * noise
        return Evidence(count, count * mean, squares, plain.selected, plain.pending, plain.t, plain.frame)

    def _enriched(self, plain: Evidence, codes: list[Codes], audience: str | None) -> Evidence:
        if self._fit is None:
            return plain
        rows = self._fit.rewards(codes, *self._recent.of(audience), *(plain.frame.range or (-np.inf, np.inf)))
        mean, strength = rows[3], rows[4]
        if (stated := plain.priors) is not None:
            mean, strength = np.where(stated.strength > 0, (stated.mean, stated.strength), (mean, strength))
        priors = Priors(mean, strength, learned=True)
        return Evidence(
            rows[0],
            rows[1],
            rows[2],
            plain.selected,
            plain.pending,
            plain.t,
            plain.frame,
            priors,
            plain.remembered,
        )

    def _current(self) -> Snapshot:
        """The last snapshot, unless it is stale."""
        # Fading, and rewards from before there were layers, show only in the overall count.
        drift = abs(float(np.add.reduce(self._statistics.count)) - self._fitted_count)
        changed = max(self._changes, drift)
        first_reward = self._fit is None and changed and self._statistics.total.any()
        if self._snapshot is None or changed > self._patience or first_reward:
            return self._refit()
        return self._snapshot

    def _fresh(self) -> Snapshot:
        changed = self._changes or self._statistics.count.sum() != self._fitted_count
        return self._refit() if changed and self._work() <= _SMALL_WORK else self._current()

    def _refit(self) -> Snapshot:
        bundles = [reader.audiences(self._cells.audiences) for reader in self._readers]
        overall = self._statistics.table[:3]
        self._snapshot = snapshot = Snapshot(
            overall, self._cells.table(), bundles, self._slots or 1, self._given
        )
        self._fit = Fit(snapshot, snapshot.scale, self._kinship) if snapshot.scale else None
        self._fitted_count = float(self._statistics.count.sum())
        self._patience = min(_STALE_SHARE * self._fitted_count, max(_STALE_REWARDS, self._work() / 4))
        self._changes = 0.0
        self._recent = _Recent(len(overall[0]), self._copies, snapshot.effects.tolist())
        return snapshot

    def _work(self) -> int:
        return len(self._cells) + len(self._statistics.count) + (self._fit.multipliers if self._fit else 0)


class _Recent:
    """Each item's exposure and total since the fit: from all audiences, and by audience."""

    def __init__(self, items: int, copies: int, effects: list[float]) -> None:
        """Each reward comes in so many `copies`, one for each bundle."""
        self._copies, self._effects = copies, effects
        # Plain arrays take single numbers several times faster than NumPy's.
        self._sums = array("d", [0.0]) * (2 * items)
        self._all = np.frombuffer(self._sums)
        self._by_audience: dict[str, array[float]] = {}

    def note(self, audience: str, item: int, slot: int, count: float, total: float) -> None:
        exposure = count * self._effects[slot]
        self._sums[2 * item] += exposure / self._copies
        self._sums[2 * item + 1] += total / self._copies
        # With several bundles, no layer holds the rewards of exactly one audience.
        if self._copies == 1:
            if audience not in self._by_audience:
                self._by_audience[audience] = array("d")
            self._by_audience[audience].fromlist([item, exposure, total])

    def of(self, audience: str | None) -> tuple[Floats, Floats]:
        own = None if audience is None else self._by_audience.get(audience)
        return self._all, np.frombuffer(own) if own else _NOTHING_RECENT


class _Reader:
    """Reads audiences' names for one bundle, each name once."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle, self._terms = bundle, terms_of(bundle)
        self._missing = (MISSING,) * len(bundle.features)
        self._start({})

    def _start(self, names: Mapping[str, int]) -> None:
        self._names, self._codes, self._relevant = names, array("q"), array("b")

    def audiences(self, names: Mapping[str, int]) -> Audiences:
        """`names` only ever grows; when cells are dropped it is replaced."""
        if names is not self._names:
            self._start(names)
        for name in list(names)[len(self._relevant) :]:
            codes = self._bundle.read(name)
            self._codes.extend(codes or self._missing)
            self._relevant.append(codes is not None)
        table = np.append(self._codes, self._missing).astype(np.intp).reshape(-1, len(self._missing))
        return Audiences(self._terms, table, np.array(self._relevant, bool))


def _given_positions(document: SessionDocument) -> Positions | None:
    slots = document.actions.slots or ()
    if document.slot_effects:
        return known_positions(np.array([document.slot_effects[slot] for slot in slots]))
    return None if len(slots) > 1 else known_positions(np.ones(1))
