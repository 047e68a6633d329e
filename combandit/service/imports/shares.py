"""Cuts a file's rows into shares, each of which one short commit applies."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from combandit.service.domain.history import MOST_ROWS, Feature, History
from combandit.service.imports.applying import RewardShare
from combandit.service.imports.reading import FEATURE
from combandit.service.imports.rewards import Row, Rows
from combandit.service.runtime.live import LiveSession
from combandit.service.sheets.contexts import ContextReader
from combandit.service.store.imported_rows import KEY, Effects, Keys, Part

# Each of these is 2 to 4 ms of work.
HISTORY_ROWS = MOST_ROWS
CATEGORIES = 512
ACTIONS = 128
REWARD_ROWS = 384
DECISIONS = 72


def keys_in(rows: pl.DataFrame) -> Keys:
    keys = np.empty(len(rows), KEY)
    keys["order"], keys["digest"] = rows["order"].to_numpy(), rows["digest"].to_numpy()
    return keys


def rows_in(rows: pl.DataFrame) -> Rows:
    present = rows.columns
    return Rows._make(rows[name].to_list() if name in present else [None] * len(rows) for name in Row._fields)


def repeat_shares(space: str, rows: pl.DataFrame) -> Iterator[Part]:
    for some in rows.iter_slices(HISTORY_ROWS):
        yield Part(space, keys_in(some), Effects())


def reward_shares(space: str, rows: pl.DataFrame) -> Iterator[RewardShare]:
    """Call it in a thread. What is left to do for each share is brief."""
    if not len(rows):
        return iter(())
    keys, runs = keys_in(rows), rows["decision"].rle_id().to_numpy()
    bounds = [0]
    while (start := bounds[-1]) < len(rows):
        bounds.append(min(start + REWARD_ROWS, int(np.searchsorted(runs, runs[start] + DECISIONS))))
    return (RewardShare(space, keys[start:end], rows_in(rows[start:end])) for start, end in pairwise(bounds))


def history_shares(
    space: str, rows: pl.DataFrame, reader: ContextReader, session: LiveSession, now: float
) -> Iterator[Part]:
    """Call it in a thread. What is left to do for each share is brief."""
    if not len(rows):
        return iter(())
    size, definition = len(rows), session.definition
    times = np.minimum(rows["time"].to_numpy(), now) if "time" in rows.columns else np.full(size, now)
    ages = np.broadcast_to(definition.age(times), size)  # type: ignore[arg-type]
    slots = rows["slot"].fill_null(0).to_numpy() if "slot" in rows.columns else np.zeros(size)
    features, columns = [], [rows["reward"].to_numpy(), times, ages, slots]
    for name in reader.places:
        feature, column = _feature(name, rows[FEATURE + name], reader)
        features.append(feature)
        columns.append(column)
    if "action" in rows.columns:
        texts, items = _distinct(rows["action"])
        actions, most = [list(map(int, text.split())) for text in texts], ACTIONS
    else:
        actions, items = None, rows["item"].to_numpy()
        varied = sum(len(feature.values or ()) > CATEGORIES for feature in features)
        most = max(CATEGORIES // varied if varied else HISTORY_ROWS * 8 // max(len(columns), 8), 1)
    table, keys, layout = np.array([items, *columns], float), keys_in(rows), len(definition.layouts) - 1

    def share(start: int) -> Part:
        history = History.of(layout, table[:, start : start + most], features, actions)
        return Part(space, keys[start : start + most], Effects(history))

    return map(share, range(0, size, most))


def _feature(name: str, column: pl.Series, reader: ContextReader) -> tuple[Feature, NDArray[Any]]:
    if column.dtype != pl.String:
        return Feature(name, None), column.to_numpy()
    texts, places = _distinct(column)
    return Feature(name, [text and reader.category(name, text) for text in texts]), places


def _distinct(column: pl.Series) -> tuple[pl.Series, NDArray[np.int64]]:
    """The distinct values, and each row's place among them."""
    values = column.unique(maintain_order=True)
    places = pl.int_range(len(values), eager=True)
    return values, column.replace_strict(values, places, return_dtype=pl.Int64).to_numpy()
