"""Everything that is estimated from the statistics at one moment. It is a pure function of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from combandit.service.learning.arrays import Floats, Indices, Mask
from combandit.service.learning.context.backfit import Belief, Multipliers, Strata, backfit
from combandit.service.learning.context.cells import Table
from combandit.service.learning.context.forecast import as_rewards, forecast
from combandit.service.learning.context.kinship import Kinship
from combandit.service.learning.context.layers import MISSING, Codes
from combandit.service.learning.context.positions import Positions, clearest, learn_positions
from combandit.service.learning.context.scale import Scale, scale_of
from combandit.service.learning.context.segments import Segments
from combandit.service.learning.evidence import NEGLIGIBLE

MOST_MULTIPLIERS = 1_000_000
"""Segments times observed items and groups. Past this, the quietest segments of a term are pooled."""

TUNE = dict(K=4.0, shared=0.3, own=0.2, largest=2.0, pos=1.0, lw=1e-300, sd=1.0)


class Audiences(NamedTuple):
    """The audiences of a `Table`, as one bundle of features sees them."""

    terms: Indices
    codes: Indices
    """Shape (audiences + 1, features). In the last row every feature is missing."""
    relevant: Mask
    """The audiences that are named by any of the bundle's features."""


@dataclass(frozen=True)
class Setting:
    """What the session document says."""

    kinship: Kinship
    slots: int
    positions: Positions | None
    """Unless they are to be learned."""


class Snapshot:
    def __init__(self, setting: Setting, overall: Floats, table: Table, bundles: Sequence[Audiences]) -> None:
        """`overall` has each item's count, total and squares."""
        items = overall.shape[1]
        self._groups, self._table, self._bundles = setting.kinship.groups, table, bundles
        self._seen = seen = np.flatnonzero(overall[0] > NEGLIGIBLE)
        self._column = np.full(items, MISSING)
        self._column[seen] = np.arange(len(seen))
        self._kinship = Kinship(self._groups.take(seen, axis=1), setting.kinship.bounds)
        self._total = overall[1].copy()
        self._copies = max(len(bundles), 1)
        self.scale = scale_of(overall.take(seen, axis=1), table, items)
        self.positions = setting.positions or self._learn_positions(setting.slots)
        if self.scale and self.scale.origin:
            self.scale = scale_of(overall.take(seen, axis=1), table, items, self.positions.effects.min())

        # Index -1 is for rewards whose slot is not known.
        self._effects = np.append(self.positions.effects, self.positions.effects.sum() / setting.slots)
        self._exposures = table.count * self._effects[table.slot]
        placed = np.bincount(table.item, table.count, items) + NEGLIGIBLE
        exposed = np.bincount(table.item, self._exposures, items) + NEGLIGIBLE * self._effects[-1]
        self.usual_effect: Floats = exposed / placed
        """The mean effect of the slots in which each item was shown."""
        self._exposure = overall[0] * self.usual_effect
        doubts = table.count * np.append(self.positions.doubt, 0)[table.slot]
        self.placing_doubt: Floats = TUNE["pos"] * np.bincount(table.item, doubts, items) / placed
        """What doubt about those effects adds to the doubt about each item."""

    def _learn_positions(self, slots: int) -> Positions:
        if self.scale is None:
            return learn_positions(self._table, slots, np.inf, signed=False)
        signed = self.scale.origin < 0
        noise = self.scale.dispersion * (self.scale.mean if signed else 1)
        table = self._table
        if len(self._bundles) > 1 and len(table.item):
            table = clearest(table, [bundle.relevant for bundle in self._bundles])
        return learn_positions(table, slots, noise, signed)

    def rewards(self, codes: Sequence[Codes], recent: Floats, bounds: tuple[float, float]) -> Floats:
        """`as_rewards` for the audience with these codes in each bundle, or without codes for everyone."""
        assert self.scale is not None
        each = [
            forecast(*fit, segments.of_one(own), self._groups, self._column)
            for own, (segments, fit) in zip(codes, self._fits if codes else (), strict=True)
        ]
        multipliers = each[0] if len(each) == 1 else self._combined(each)
        pooled, origin, dispersions = self._pooled, self.scale.origin, self.scale.dispersions
        return as_rewards(
            multipliers, pooled, origin, dispersions, self.placing_doubt, recent, self._effects, *bounds
        )

    def _combined(self, each: list[Floats]) -> Floats:
        """Bundles are taken to be independent: each moves the forecast for everyone by its own factor."""
        combined = self._everyone.copy()
        for one in each:
            combined[:2] *= one[:2] / self._everyone[:2]
            combined[2:] += np.maximum(one[2:] - self._everyone[2:], 0)
        return combined

    @cached_property
    def _everyone(self) -> Floats:
        seen, one = self._seen, np.zeros((1, 1), np.intp)
        strata = self._strata(np.zeros_like(seen), seen, self._total[seen], self._exposure[seen])
        fit = backfit(strata, one, np.arange(2), self._kinship, self._belief)
        return forecast(*fit, one[0], self._groups, self._column)

    @cached_property
    def _fits(self) -> list[tuple[Segments, Multipliers]]:
        table, items = self._table, len(self._column)
        audience, item = table.audience[table.starts], table.item[table.starts]
        total, exposure = (np.add.reduceat(values, table.starts) for values in (table.total, self._exposures))
        most_segments = MOST_MULTIPLIERS // (self._copies * (len(self._seen) + self._kinship.bounds[-1]))
        fits = []
        for terms, codes, relevant in self._bundles:
            kept = np.flatnonzero(relevant[audience] & (self._column[item] >= 0))
            # What the overall table has and these cells lack was learned without the bundle's features.
            rest_total = self._total - np.bincount(item[kept], total[kept], items)
            rest_exposure = self._exposure - np.bincount(item[kept], exposure[kept], items)
            rest = np.flatnonzero((rest_exposure > 1e-6 * self._exposure) & (self._column >= 0))
            strata = self._strata(
                np.append(audience[kept], np.full(len(rest), len(codes) - 1)),
                np.append(item[kept], rest),
                np.append(total[kept], rest_total[rest]),
                np.append(exposure[kept], rest_exposure[rest]),
            )
            segments = Segments(
                terms, codes, np.bincount(strata.audience, strata.expected, len(codes)), most_segments
            )
            fits.append(
                (segments, backfit(strata, segments.of(codes), segments.bounds, self._kinship, self._belief))
            )
        return fits

    def _strata(self, audience: Indices, item: Indices, total: Floats, exposure: Floats) -> Strata:
        assert self.scale is not None
        dispersions = self.scale.dispersions[item]
        earned = np.maximum(total - self.scale.origin * exposure, 0)
        return Strata(
            audience, self._column[item], earned / dispersions, self._pooled * exposure / dispersions
        )

    @cached_property
    def _pooled(self) -> float:
        """The mean reward in the best slot, above the origin."""
        assert self.scale is not None
        return max(
            float(self._total[self._seen].sum() / self._exposure[self._seen].sum()) - self.scale.origin,
            self.scale.mean,
        )

    @cached_property
    def _belief(self) -> Belief:
        assert self.scale is not None
        return _belief(self.scale, self._copies)


def _belief(scale: Scale, bundles: int) -> Belief:
    return Belief(
        largest=TUNE["largest"] * min(scale.variance / scale.mean**2, 1.0),
        least_between_items=scale.dispersion / (TUNE["K"] * scale.typical),
        odds_shared=TUNE["shared"] / bundles,
        odds_own=TUNE["own"] / bundles,
        shared_doubt=TUNE["sd"],
        least_within=TUNE["lw"],
    )
