"""From a file's cells to columns in the session's terms. The store plays no part.

A frame of rows has `line`, `reward`, `item` or `action`, and those that its file has of `decision`, `unit`,
`event`, `time`, `latest` (the last instant that the time can mean), `slot` and the features.
"""

import math
from collections.abc import Container, Iterator
from contextlib import suppress
from datetime import UTC, tzinfo
from functools import partial
from typing import IO, cast
from zoneinfo import ZoneInfo

import polars as pl

from combandit.service.domain.bad_files import BadFile
from combandit.service.imports.columns import expected_names, find_columns
from combandit.service.imports.identity import ColumnDigests, ReleasedDigest, text_digest, with_keys
from combandit.service.imports.names import Names
from combandit.service.messages.imports import ImportOptions
from combandit.service.runtime.live import LiveSession
from combandit.service.sheets import cells
from combandit.service.sheets.blocks import blocks, cell_column, id_column
from combandit.service.sheets.faults import FAULTS_KEPT, quoted
from combandit.service.sheets.lines import decoded
from combandit.service.sheets.sheet import Sheet, empty_cell
from combandit.service.sheets.values import TimeColumn, Values, each_distinct, numbers

CLOCK_SLACK = 86_400
"""How far ahead a time may be. A wrong zone explains up to a day."""
OUTLIER = 1_000_000
"""A reward so many times the usual size would round the sums of squares away, which no undo brings back."""
FEATURE = "context."
"""Starts the name of a feature's column."""

_READING = ("reward", "time", "decision", "unit", "event")


class _Rows:
    """The columns that have been read of a block, and each row's first fault."""

    def __init__(self, lines: pl.Series) -> None:
        self.columns = {"line": lines}
        self.faults: pl.Series | None = None

    def add(self, name: str, read: Values) -> None:
        self.columns[name] = read.values
        self.refuse(read.faults)

    def refuse(self, faults: pl.Series | None) -> None:
        if faults is not None:
            self.faults = faults if self.faults is None else self.faults.fill_null(faults)

    def refuse_where(self, is_bad: pl.Series, cause: object) -> None:
        if is_bad.any():
            self.refuse(pl.select(pl.when(is_bad).then(pl.lit(str(cause)))).to_series())

    def good(self) -> pl.DataFrame:
        rows = pl.DataFrame(self.columns)
        return rows if self.faults is None else rows.filter(self.faults.is_null())


class Reader:
    def __init__(
        self, file: IO[bytes], options: ImportOptions, session: LiveSession, now: float, beside_released: bool
    ) -> None:
        """The file is `beside_released` if release 0.1.0 imported any into the session."""
        self._options, self._session, self._now = options, session, now
        self._times = cells.Times(_zone(options.timezone), options.time_format)
        self._time_column, self._names = TimeColumn(self._times), Names(session)
        expected = expected_names(options, session.document)
        self.sheet = Sheet(decoded(file, options.encoding), expected, options.decimal)
        self.columns = find_columns(self.sheet, options, session.document)
        self.blank = 0
        self._numbered = 0
        self._largest_credible = _largest_credible(session)
        self._cells, self._reading = ColumnDigests(), ColumnDigests()
        self.released_digest = ReleasedDigest(options.label, options.reward) if beside_released else None
        places = self.columns.places
        self._item_and_reward = [
            cell_column(places[role]) if role in places else "" for role in ("item", "reward")
        ]

    @property
    def digest(self) -> str:
        """Of the rows read so far, whatever their separator, decimal mark or order of columns."""
        # Unread columns count too: they may be all that tells one day's file from the next.
        columns = self._cells.of(*self._item_and_reward), self._cells.in_any_order()
        return text_digest(self._options.label, self._options.reward, columns)

    @property
    def reading(self) -> str:
        """A digest of what the rows were taken to say. Other options give one file another digest."""
        return text_digest(self.columns.kind, self._reading.of(*_READING))

    @property
    def notes(self) -> list[str]:
        notes = list(self.columns.notes)
        if self._times.assumed_zone and not self._options.timezone:
            notes.append("times without an offset were read as UTC; `timezone` changes that")
        if self.blank:
            notes.append("rows with an empty reward were left out, not read as 0")
        return notes

    def frames(self) -> Iterator[pl.DataFrame]:
        """The good rows of each block, with their keys. Run it in a thread."""
        places, index = self.columns.places, self._session.actions.index
        items = [places["item"]] if "item" in places else self.columns.parts
        ids: dict[int, Container[str]] = dict.fromkeys(items, index)
        if "unit" in places:
            ids[places["unit"]] = ()
        for block in blocks(self.sheet, ids):
            texts = block[[cell_column(place) for place in range(len(self.sheet.header))]]
            self._cells.add(texts)
            if self.released_digest:
                self.released_digest.add(texts, *self._item_and_reward)
            if "reward" in places and (is_blank := block[cell_column(places["reward"])] == "").any():
                self.blank += int(is_blank.sum())
                block = block.filter(~is_blank)
            rows = self._read(block) if len(block) else block
            if len(rows):
                beside_released = self.released_digest is not None
                rows = with_keys(
                    rows, self.columns.basis, self._options.label, beside_released=beside_released
                )
            yield rows

    def _read(self, block: pl.DataFrame) -> pl.DataFrame:
        rows = _Rows(block["line"])
        named = {role: _or_null(block[cell_column(place)]) for role, place in self.columns.places.items()}
        for role in self.columns.never_empty:
            rows.refuse_where(named[role].is_null(), empty_cell(role))
        self._read_event(block, named, rows)
        self._reading.add(rows.good().select(name for name in _READING if name in rows.columns))
        self._read_items(block, named, rows)
        rows.refuse(self._reward_faults(rows.columns["reward"]))
        if "time" in named and (is_ahead := rows.columns["time"] > self._now + CLOCK_SLACK).any():
            rows.refuse(each_distinct(named["time"].set(~is_ahead, None), _refuse_future, pl.String).faults)
        if "slot" in named:
            rows.add("slot", each_distinct(named["slot"], self._names.slot, pl.Int32))
        for name, place in self.columns.contexts.places.items():
            rows.add(FEATURE + name, self._feature(name, _or_null(block[cell_column(place)])))
        if self.columns.basis == "file":
            # Bad rows count too, so that mending one does not move the others.
            start, self._numbered = self._numbered + 1, self._numbered + len(block)
            rows.columns["number"] = pl.int_range(start, self._numbered + 1, eager=True)
        if rows.faults is not None:
            bad = pl.DataFrame({"line": block["line"], "fault": rows.faults}).drop_nulls()
            self.sheet.faults.add_all(len(bad), bad.head(FAULTS_KEPT).rows())
        return rows.good()

    def _read_event(self, block: pl.DataFrame, named: dict[str, pl.Series], rows: _Rows) -> None:
        """Read what happened, when and to whom."""
        decimal, places = self.sheet.decimal, self.columns.places
        if self._options.reward is None:
            rows.add("reward", numbers(named["reward"], partial(cells.reward, decimal=decimal), decimal))
        else:
            rows.columns["reward"] = pl.repeat(self._options.reward, len(block), dtype=pl.Float64, eager=True)
        if "time" in named:
            rows.add("time", self._time_column.starts(named["time"]))
            if self.columns.kind == "rewards":
                rows.columns["latest"] = self._time_column.ends(named["time"])
        if "unit" in named:
            rows.columns["unit"] = block[id_column(places["unit"])]
        rows.columns |= {role: named[role] for role in ("decision", "event") if role in named}

    def _read_items(self, block: pl.DataFrame, named: dict[str, pl.Series], rows: _Rows) -> None:
        ids = block[id_column(self.columns.places["item"])] if "item" in named else None
        if self._session.document.rewards.per == "item" and ids is not None:
            rows.add("item", each_distinct(ids, self._names.item, pl.Int32))
        elif self.columns.kind == "history":
            if ids is None:
                parts = pl.concat_list(map(id_column, self.columns.parts))
                as_json = pl.struct(ids=parts).struct.json_encode().str.strip_prefix('{"ids":').str.head(-1)
                ids = block.select(as_json).to_series()
            rows.add("action", each_distinct(ids, self._names.action, pl.String))
        else:
            rows.columns["item"] = pl.repeat(None, len(block), dtype=pl.Int32, eager=True)
            if ids is not None:
                advice = "leave the item empty, or set `item_column` to '' if each row is such a reward"
                rows.refuse_where(ids != "", f"the session takes one reward for a whole action; {advice}")

    def _feature(self, name: str, texts: pl.Series) -> Values:
        read = partial(self.columns.contexts.value, name)
        if self._session.document.features[name] == "numeric":
            return numbers(texts, read, self.sheet.decimal)
        return each_distinct(texts, read, pl.String)

    def _reward_faults(self, rewards: pl.Series) -> pl.Series | None:
        if self._session.document.rewards.kind != "binary":
            with suppress(ValueError):  # All that lies between two good rewards is good.
                for extreme in {rewards.min(), rewards.max()} - {None}:
                    self._check_reward(cast(float, extreme))
                return None
        return each_distinct(rewards, self._check_reward, pl.String).faults

    def _check_reward(self, reward: float) -> None:
        settings = self._session.document.rewards
        # Under `sum` the range binds a decision's total, which is checked once the decision is found.
        if not (settings.admits(reward) or (settings.combine == "sum" and self.columns.kind == "rewards")):
            raise ValueError(f"the reward {reward:.15g} is not {settings.allowed}")
        if abs(reward) > self._largest_credible:
            raise ValueError(
                f"the reward {reward:.15g} is over {OUTLIER:,} times the usual size; check the column"
            )


def _or_null(texts: pl.Series) -> pl.Series:
    is_empty = texts == ""
    return texts.set(is_empty, None) if is_empty.any() else texts


def _refuse_future(cell: str) -> None:
    raise ValueError(f"the time {quoted(cell)} is in the future")


def _largest_credible(session: LiveSession) -> float:
    known = session.learner.model.statistics
    count, squares = known.count.sum(), known.squares.sum()
    if session.document.rewards.kind != "real" or count < 1 or squares <= 0:
        return math.inf
    return OUTLIER * math.sqrt(squares / count)


def _zone(name: str | None) -> tzinfo:
    try:
        return UTC if name in (None, "UTC") else ZoneInfo(str(name))
    except (KeyError, ValueError, OSError):
        raise BadFile(f"`timezone`: there is no zone {name!r}; give one such as Europe/Paris") from None
