"""What an item's attributes say of its mean, and how its mean differs from audience to audience."""

from collections import Counter, defaultdict
from functools import cached_property

import numpy as np

from combandit.service.learning.arrays import Floats, Indices
from combandit.service.learning.memory.audiences import Audiences
from combandit.service.learning.memory.grouping import distinct, sum_by
from combandit.service.learning.memory.lessons import Audience
from combandit.service.learning.model.backfit import Hyperprior, Strata, backfit
from combandit.service.learning.model.groups import Groups
from combandit.service.learning.model.noise import Noise
from combandit.service.learning.model.rows import Rows
from combandit.service.learning.model.segments import Feature, Segments, terms_of
from combandit.solvers.native.jit import entry

MOST_MULTIPLIERS = 100_000
MULTIPLIERS_PER_STRATUM = 4
"""There may be so many more for each audience and item seen together. Quiet segments are pooled past that."""
FEWEST_SEGMENTS = 4
MOST_PAIRED = 3
"""Interactions are learned among so many features: those that matter most alone."""
SAMPLED_VISITORS = 100
"""The forecast for everyone averages those for so many evenly spaced visitors."""
KEPT_FORECASTS = 200_000
"""Items times audiences."""
CAUTION = 2.0
"""A choice multiplies the variance of an audience's factors by this. Otherwise it settles too early."""

# These are believed before any reward. The odds are shared among the features.
LARGEST_SPREAD = 2.0
NARROWEST_EVENTS = 4
"""The prior on an item is never worth more than so many events."""
ODDS_SHARED = 3.0
ODDS_OWN = 0.7
ODDS_SPECIALIST = 0.1


class Effects:
    def __init__(
        self, rows: Rows, exposure: Floats, gain: Floats, noise: Noise, audiences: Audiences, groups: Groups
    ) -> None:
        self._groups, self._column = groups.of_items, np.full(groups.of_items.shape[1], -1)
        self._column[rows.seen] = np.arange(len(rows.seen))
        self._traffic: Floats = np.bincount(rows.audience, rows.shown, len(audiences.codes)).astype(float)
        columns = list(zip(audiences.columns, audiences.codes.T, strict=True))
        self._features = [Feature(column, codes, self._traffic) for column, codes in columns]
        values = np.array([each.of(codes) for each, (_, codes) in zip(self._features, columns, strict=True)])
        # Audiences whose numbers fall in the same ranges are alike to the model.
        first, alike = distinct(values.reshape(len(columns), len(self._traffic)))
        self._values = values.reshape(len(columns), len(self._traffic))[:, first]
        self._traffic = np.bincount(alike, self._traffic).astype(float)
        first, stratum = distinct(np.array([alike[rows.audience], rows.item]))
        item = rows.item[first]
        pooled = max(gain.sum() / exposure.sum(), noise.mean / 2)
        events = sum_by(stratum, np.array([gain, pooled * exposure]), len(first)) / noise.spread_of(item)
        strata = Strata(alike[rows.audience[first]], item, np.maximum(events[0], 0), events[1])
        seen = Groups(groups.of_items.take(rows.seen, axis=1), groups.bounds)
        paired = list(range(len(columns)))
        if len(paired) > MOST_PAIRED:
            self._fit(strata, seen, noise, [])
            paired = sorted(sorted(paired, key=lambda f: -self.importance[columns[f][0].name])[:MOST_PAIRED])
        self.factors: Floats = self._fit(strata, seen, noise, paired)[stratum]
        """What each row's audience multiplies its item's mean by."""
        self._unknown = float(self._multipliers.own_spread[1:].mean(axis=1).sum())
        """The relative variance of the multipliers of an item without rewards, beyond its groups'."""
        self._forecasts: dict[tuple[int, ...], Floats] = {}

    def _fit(self, strata: Strata, groups: Groups, noise: Noise, paired: list[int]) -> Floats:
        terms, shares = terms_of(self._features, paired), max(len(self._features) / MOST_PAIRED, 1)
        room = (MOST_MULTIPLIERS + MULTIPLIERS_PER_STRATUM * len(strata.item)) // max(len(self._features), 1)
        most = max(room // (groups.of_items.shape[1] + groups.bounds[-1]), FEWEST_SEGMENTS)
        self._segments = segments = Segments(self._features, terms, self._values, self._traffic, most)
        variation = 1 - 1 / noise.rarity + np.var(noise.means) / noise.mean**2 / noise.rarity
        hyperprior = Hyperprior(
            largest=LARGEST_SPREAD * min(variation, 1.0),
            least_between_items=(1 - 1 / noise.rarity) / NARROWEST_EVENTS,
            odds_shared=ODDS_SHARED / shares,
            odds_own=ODDS_OWN / shares,
            odds_specialist=ODDS_SPECIALIST / max(len(terms) - 1, 1),
        )
        self._multipliers, factors = backfit(
            strata, segments.of_audiences, segments.bounds, segments.odds, groups, hyperprior
        )
        self.importance: defaultdict[str, float] = defaultdict(float)
        """How much the order of the items varies with each feature."""
        for term, spreads in zip(terms, self._multipliers.spreads, strict=True):
            for feature, _ in term:
                self.importance[self._features[feature].column.name] += spreads[1:].sum()
        return factors

    @property
    def segments(self) -> int:
        """How many there are, in all terms."""
        return len(self._multipliers.own)

    def by_attributes(self) -> tuple[Floats, Floats]:
        """What each item's groups multiply its prior mean by, and that factor's relative variance."""
        groups = self._groups[1:]
        shared, variance = self._multipliers.shared[0], self._multipliers.shared_variance[0]
        return shared[groups].prod(axis=0), variance[groups].sum(axis=0)

    def for_audience(self, audience: Audience) -> Floats:
        """Two rows: what the audience multiplies each item's mean by, and that factor's relative variance."""
        return self._for_values(self._values_of(audience))

    def for_choice(self, audience: Audience, items: Indices | None = None) -> Floats:
        """The same rows as a policy reads them, for these `items` or for all. They must not be changed."""
        values = self._values_of(audience)
        if (rows := self._forecasts.get(values)) is not None:
            return rows if items is None else rows.take(items, axis=1)
        rows = self._for_values(values, items)
        rows[1] *= CAUTION
        if items is None and len(self._forecasts) * len(self._column) < KEPT_FORECASTS:
            self._forecasts[values] = rows
        return rows

    def key_of(self, audience: Audience) -> bytes:
        """Audiences with the same key have the same forecast."""
        return self._segments.of_one(self._values_of(audience)).tobytes()

    def _values_of(self, audience: Audience) -> tuple[int, ...]:
        return tuple([feature.of_one(audience) for feature in self._features])

    @cached_property
    def for_everyone(self) -> Floats:
        """Over all visitors. An item's plain mean would flatter it, as it is shown to those whom it suits."""
        reach = np.cumsum(self._traffic)
        sampled = np.searchsorted(reach, (np.arange(SAMPLED_VISITORS) + 0.5) / SAMPLED_VISITORS * reach[-1])
        visitors = Counter(map(tuple, self._values.T[sampled].tolist()))
        total = sum(count * self._for_values(values) for values, count in visitors.items())
        return np.divide(total, SAMPLED_VISITORS)

    def _for_values(self, values: tuple[int, ...], items: Indices | None = None) -> Floats:
        segments = self._segments.of_one(values)
        positions = np.arange(len(self._column)) if items is None else items
        return _forecast(
            *self._multipliers[:4], self._unknown, segments, self._groups, self._column, positions
        )


@entry
def _forecast(
    shared: Floats,
    shared_variance: Floats,
    own: Floats,
    variance: Floats,
    unknown: float,
    segments: Indices,
    groups: Indices,
    column: Indices,
    items: Indices,
) -> Floats:
    """An item without rewards has the `column` -1, and only its groups' multipliers."""
    product, spread = np.ones(shared.shape[1]), np.zeros(shared.shape[1])
    for k in segments:
        for group in range(len(product)):
            product[group] *= shared[k, group]
            spread[group] += shared_variance[k, group]
    rows = np.empty((2, len(items)))
    for place, i in enumerate(items):
        factor, of_groups = 1.0, unknown
        for grouping in range(len(groups)):
            factor *= product[groups[grouping, i]]
            of_groups += spread[groups[grouping, i]]
        c, of_own = column[i], 0.0
        if c >= 0:
            for k in segments:
                factor *= own[k, c]
                of_own += variance[k, c]
        rows[0, place], rows[1, place] = factor, of_groups if c < 0 else of_own
    return rows
