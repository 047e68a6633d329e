"""The cells as text, for the store and for exports."""

import zlib
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from combandit.service.domain.features import FeatureKind
from combandit.service.learning.memory import lessons
from combandit.service.learning.memory.audiences import MISSING, Audiences, Column
from combandit.service.learning.memory.cells import Cells
from combandit.service.learning.memory.periods import Periods

MOST_PERIODS = 10_000
_LARGEST_ARRAY = 2**31


class _Column(BaseModel):
    name: str
    kind: FeatureKind
    categories: list[str]
    grid: tuple[FiniteFloat, Annotated[FiniteFloat, Field(gt=0)]] | None


class _Checkpoint(BaseModel):
    """Each array is little-endian, in row order, and compressed by zlib."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    age: FiniteFloat
    slots: list[str]
    columns: list[_Column]
    periods: Annotated[list[tuple[FiniteFloat, FiniteFloat, list[bool]]], Field(max_length=MOST_PERIODS)]
    audiences: Annotated[int, Field(ge=0)]
    codes: bytes
    keys: bytes
    sums: bytes


def encode(cells: Cells, slots: list[str]) -> str:
    """`slots` names the slots that the cells number."""
    columns = [
        _Column(name=name, kind=kind, categories=sorted(categories, key=categories.__getitem__), grid=grid)
        for name, kind, categories, grid in cells.audiences.columns
    ]
    return _Checkpoint(
        age=cells.age,
        slots=slots,
        columns=columns,
        periods=list(zip(*(array.tolist() for array in cells.periods), strict=True)),
        audiences=len(cells.audiences.codes),
        codes=_packed(cells.audiences.codes, "<f8"),
        keys=_packed(cells.keys, "<i4"),
        sums=_packed(cells.sums, "<f8"),
    ).model_dump_json()


def decode(text: str, items: int) -> tuple[Cells, list[str]]:
    """Raises ValueError for anything that would send compiled code, which checks no bounds, out of range."""
    stored = _Checkpoint.model_validate_json(text)
    keys = _unpacked(stored.keys, "<i4").reshape(lessons.KEYS, -1)
    sums = _unpacked(stored.sums, "<f8").reshape(lessons.SUMS, keys.shape[1])
    codes = _unpacked(stored.codes, "<f8").reshape(stored.audiences, len(stored.columns))
    start, end = np.array([period[:2] for period in stored.periods], float).reshape(-1, 2).T
    forgotten = np.array([period[2] for period in stored.periods], bool).reshape(len(start), codes.shape[1])
    sizes = (len(start), len(codes), len(stored.slots), items, lessons.UNSEEN + 1, lessons.LAST_GROUP + 1)
    fits = (
        ((keys >= 0) & ((*sizes, lessons.MAGNITUDES, lessons.SCORE_BINS) > keys.T).T).all()
        and (np.diff(keys[lessons.PERIOD]) >= 0).all()
        and np.isfinite(sums).all()
        and len(set(stored.slots)) == len(stored.slots) > 0
        and all(map(_holds_codes, stored.columns, codes.T))
    )
    if not fits:
        raise ValueError("the cells do not fit the session")
    columns = [
        Column(each.name, each.kind, {name: code for code, name in enumerate(each.categories)}, each.grid)
        for each in stored.columns
    ]
    periods = Periods(start, end, forgotten)
    return Cells(keys, sums, periods, Audiences(columns, codes), stored.age), stored.slots


def _holds_codes(column: _Column, codes: Any) -> bool:
    given = codes[codes != MISSING]
    if column.kind == "numeric":
        return bool(np.isfinite(given).all())
    return bool(np.isin(given, np.arange(len(set(column.categories)))).all())


def _packed(array: Any, kind: str) -> bytes:
    return zlib.compress(array.astype(kind).tobytes(), 1)


def _unpacked(packed: bytes, kind: str) -> Any:
    try:
        content = zlib.decompressobj().decompress(packed, _LARGEST_ARRAY)
    except zlib.error as error:
        raise ValueError(error) from None
    return np.frombuffer(content, kind).astype(kind[1:])
