"""The distinct contexts that a session has seen, as a table of numbers."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from hashlib import blake2b
from typing import NamedTuple
from zlib import crc32

import numpy as np

from combandit.service.domain.features import Context, FeatureKind, Features
from combandit.service.learning.arrays import Floats, Indices
from combandit.service.learning.memory.grouping import distinct
from combandit.service.learning.memory.lessons import Audience, AudienceColumns

MISSING = -math.inf
LONGEST_CATEGORY = 80
HASH_CODES = 4096
MOST_EXACT_NUMBERS = 32
"""A numeric feature with more distinct values is rounded from then on."""
BINS_PER_SCALE = 4
"""Near the median, a bin is this fraction of half the interquartile range. Bins widen further out."""

_Key = tuple[str, FeatureKind]


def audience_of(features: Features, context: Context | None) -> Audience | None:
    """A CSV file holds only text, so 7 is the same category as "7", and true as "true"."""
    if not context:
        return None
    return {name: spelled(features[name], value) for name, value in context.items() if value is not None}


def spelled(kind: FeatureKind, value: str | float) -> str | float:
    if kind == "numeric":
        return float(value)
    if not isinstance(value, str):
        return str(value).lower() if isinstance(value, bool) else str(int(value))
    if len(value) <= LONGEST_CATEGORY:
        return value
    return f"{value[:LONGEST_CATEGORY]}…{blake2b(value.encode(), digest_size=8).hexdigest()}"


def hashed_category(code: int) -> str:
    """Stands for a category of which schema 2 kept only a hash code, until the category is seen again."""
    return f"{'#' * (LONGEST_CATEGORY + 1)}{code}"


def hash_code(category: str) -> int:
    return crc32(category.encode(errors="surrogatepass")) % HASH_CODES


class Column(NamedTuple):
    """One feature."""

    name: str
    kind: FeatureKind
    categories: dict[str, int]
    """The number that stands for each category, counting from 0."""
    grid: tuple[float, float] | None = None
    """The centre and the scale by which numbers are rounded."""

    def code(self, value: str | float | None) -> float:
        """A category that was never seen has the code -1."""
        if isinstance(value, str):
            known = self.categories.get(value)
            return self.categories.get(hashed_category(hash_code(value)), -1) if known is None else known
        return MISSING if value is None else value

    def rounded(self, numbers: Floats) -> Floats:
        if self.grid is None:
            return numbers
        centre, scale = self.grid
        bins = np.round(BINS_PER_SCALE * np.arcsinh((numbers - centre) / scale))
        rounded: Floats = centre + scale * np.sinh(bins / BINS_PER_SCALE)
        return rounded


class Audiences(NamedTuple):
    columns: list[Column]
    codes: Floats
    """Shape (audiences, columns)."""

    def extended(
        self, new: Collection[Iterable[tuple[str, str | float]]], blocks: Sequence[AudienceColumns] = ()
    ) -> "Audiences":
        """With more audiences at the end, which may repeat earlier ones. Those of the `blocks` come last."""
        columns = {(c.name, c.kind): c._replace(categories=dict(c.categories)) for c in self.columns}
        values: dict[_Key, dict[int, float]] = defaultdict(dict)
        runs: dict[_Key, list[tuple[int, Floats]]] = defaultdict(list)

        def coded(name: str, value: str | float) -> tuple[_Key, float]:
            key: _Key = name, "categorical" if isinstance(value, str) else "numeric"
            column = columns.get(key) or columns.setdefault(key, Column(*key, {}))
            return key, _enter(column, value) if isinstance(value, str) else value

        for row, audience in enumerate(new, len(self.codes)):
            for name, value in audience:
                key, values[key][row] = coded(name, value)
        size = len(self.codes) + len(new)
        for features, block in blocks:
            for (name, listed), numbers in zip(features, block, strict=True):
                if listed is not None:
                    known = [MISSING if value is None else coded(name, value)[1] for value in listed]
                    numbers = np.take(known, numbers.astype(np.intp))
                if (numbers > MISSING).any():
                    key, _ = coded(name, next((value for value in listed or () if value is not None), 0.0))
                    runs[key].append((size, np.fmax(numbers, MISSING)))  # NaN becomes MISSING.
            size += block.shape[1]
        codes = np.full((size, len(columns)), MISSING)
        codes[: len(self.codes), : len(self.columns)] = self.codes
        for place, key in enumerate(columns):
            codes[list(values[key]), place] = list(values[key].values())
            for start, numbers in runs[key]:
                codes[start : start + len(numbers), place] = numbers
            if key[1] == "numeric":
                columns[key] = _with_grid(columns[key], codes[:, place])
                codes[:, place] = columns[key].rounded(codes[:, place]) + 0.0  # Adding 0 turns -0.0 into 0.0.
        return Audiences(list(columns.values()), codes)

    def distinct_among(self, codes: Floats) -> tuple["Audiences", Indices]:
        """The distinct ones among these rows of codes, with no other categories, and each row's place."""
        first, inverse = distinct(np.ascontiguousarray(codes).view(np.int32).T)
        codes, columns = codes[first], []
        for column, values in zip(self.columns, codes.T, strict=True):
            used = np.unique(values[values != MISSING])
            if len(used) < len(column.categories):
                names = sorted(column.categories, key=column.categories.__getitem__)
                column = column._replace(categories={names[int(old)]: new for new, old in enumerate(used)})
                values[:] = np.where(values == MISSING, MISSING, np.searchsorted(used, values))
            columns.append(column)
        return Audiences(columns, codes), inverse

    def declared(self, features: Features) -> "Audiences":
        """Only the features that the session declares now, by name, so that their order means nothing."""
        places = [p for p, column in enumerate(self.columns) if features.get(column.name) == column.kind]
        places.sort(key=lambda place: self.columns[place].name)
        return Audiences([self.columns[place] for place in places], self.codes[:, places])


def _enter(column: Column, category: str) -> float:
    known = column.categories
    if category not in known:
        known[category] = known.pop(hashed_category(hash_code(category)), len(known))
    return known[category]


def _with_grid(column: Column, numbers: Floats) -> Column:
    if column.grid or len(seen := np.unique(numbers[numbers != MISSING])) <= MOST_EXACT_NUMBERS:
        return column
    lower, centre, upper = np.quantile(seen, (0.25, 0.5, 0.75)).tolist()
    return column._replace(grid=(centre, max((upper - lower) / 2, 1e-200)))


NO_AUDIENCES = Audiences([], np.zeros((0, 0)))
