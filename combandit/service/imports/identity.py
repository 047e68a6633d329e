"""What makes two files, or two rows, the same. These digests are stored, so their recipes cannot change."""

from collections import defaultdict
from hashlib import blake2b
from typing import Any
from unicodedata import normalize

import numpy as np
import polars as pl
from numpy.typing import NDArray

from combandit.service.domain.decision import WHOLE
from combandit.service.domain.ids import KEY_LENGTH, made_at
from combandit.service.sheets.values import each_distinct
from combandit.service.store import imported_rows
from combandit.service.store.imported_rows import LAST_ORDER, Basis


class ColumnDigests:
    """A digest of each column, however the rows were cut into blocks."""

    def __init__(self) -> None:
        self._digests: defaultdict[str, blake2b] = defaultdict(lambda: blake2b(digest_size=16))
        self._used: set[str] = set()

    def add(self, block: pl.DataFrame) -> None:
        for column in block.iter_columns() if len(block) else ():
            if column.dtype == pl.String:
                content = column.fill_null("").str.join("\n").cast(pl.Binary).item() + b"\n"
            else:
                content = column.fill_null(np.inf).to_numpy().astype("<f8").tobytes()
            if len(content) > len(block):
                self._used.add(column.name)
            self._digests[column.name].update(
                content.replace(b",", b".") if column.dtype == pl.String else content
            )

    def of(self, *names: str) -> list[str]:
        """An empty column counts as none."""
        return [self._digests[name].hexdigest() if name in self._used else "" for name in names]

    def in_any_order(self) -> list[str]:
        return sorted(self.of(*self._used))


def text_digest(*values: object) -> str:
    return blake2b(ascii(values).encode(), digest_size=16).hexdigest()


class ReleasedDigest:
    """The digest by which release 0.1.0 knew a file."""

    def __init__(self, label: str, reward: float | None) -> None:
        # It left out a constant reward, so a file that comes with any but 1 is taken for another.
        self._digest = blake2b(ascii(label if reward in (None, 1) else None).encode(), digest_size=16)

    def add(self, cells: pl.DataFrame, item: str, reward: str) -> None:
        """`item` and `reward` name columns, or are empty."""
        named = [pl.col(name) if name else pl.lit("") for name in (item, reward)]
        every = pl.concat_list(pl.all().replace("", None)).list.sort().list.join("\t", ignore_nulls=True)
        text = cells.select(pl.concat_str(*named, every, pl.lit("\n"), separator="\t").str.join("")).item()
        self._digest.update((text or "").replace(",", ".").encode())

    def hexdigest(self) -> str:
        return self._digest.hexdigest()


def with_keys(rows: pl.DataFrame, basis: Basis, label: str, *, beside_released: bool) -> pl.DataFrame:
    """Add each row's `digest`, which is equal for rows that say the same in any file, and its `order`.

    Slot and context are left out, since a change to the session changes how they are read. Rows with no event
    id may have a quicker digest, unless they may repeat those that release 0.1.0 imported.
    """
    if basis == "file":
        return rows.with_columns(digest="number", order="number")
    if basis == "unit":
        orders = each_distinct(rows["unit"], imported_rows.order_of_unit, pl.Int64).values.to_numpy()
        digests = (
            _hashed(rows, label, is_history=False) if beside_released else _of_units(rows, label, orders)
        )
    elif basis == "decision":
        orders = each_distinct(rows["decision"], _order_of_decision, pl.Int64).values.to_numpy()
        digests = _hashed(rows, label, is_history=False)
    elif basis == "event":
        digests = _hashed(rows, label, is_history=True)
        orders = digests & LAST_ORDER
    else:
        if beside_released or "action" in rows.columns:
            digests = _hashed(rows, label, is_history=True)
        else:
            digests = _mixed(np.zeros(len(rows), np.int64), rows["time"], rows["item"], rows["reward"])
        orders = imported_rows.order_of_time(rows["time"].to_numpy(), digests)
    return rows.with_columns(digest=digests, order=orders)


def _of_units(rows: pl.DataFrame, label: str, orders: NDArray[np.int64]) -> NDArray[np.int64]:
    """Their `orders` are digests of the units already."""
    times = (
        rows["time"] if "time" in rows.columns else pl.repeat(None, len(rows), dtype=pl.Float64, eager=True)
    )
    digests = _mixed(orders, rows["item"].fill_null(WHOLE), rows["reward"], times.fill_null(np.inf))
    if "event" in rows.columns:
        return np.where(rows["event"].is_null().to_numpy(), digests, _hashed(rows, label, is_history=False))
    return digests


def _mixed(start: NDArray[np.int64], *columns: pl.Series) -> NDArray[np.int64]:
    """Each column's bits pass through the finalizer of SplitMix64."""
    state = start.view(np.uint64)
    for column in columns:
        state = (state ^ (column.to_numpy() + 0.0).view(np.uint64)) + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            state = (state ^ state >> np.uint64(shift)) * np.uint64(factor)
    return state.view(np.int64)


def _hashed(rows: pl.DataFrame, label: str, *, is_history: bool) -> NDArray[np.int64]:
    """BLAKE2 of a tuple as Python writes it: label, kind, decision, unit, item, and then what happened."""

    def spelled(name: str, spell: Any = ascii) -> pl.Expr:
        if name not in rows.columns:
            return pl.lit(None, pl.String)
        return pl.lit(each_distinct(rows[name], spell, pl.String).values)

    item = pl.col("action" if "action" in rows.columns else "item").cast(pl.String)
    who = [spelled("decision"), spelled("unit", lambda unit: ascii(normalize("NFC", unit))), item]
    what = pl.coalesce(
        spelled("event"), pl.concat_str(spelled("reward"), spelled("time"), separator=", ", ignore_nulls=True)
    )
    fields = [pl.lit(f"({label!a}, {is_history}"), *(each.fill_null("None") for each in who), what + ")"]
    texts = rows.select(pl.concat_str(fields, separator=", ").cast(pl.Binary)).to_series()
    digests = [
        b"".join([blake2b(text, digest_size=12).digest() for text in texts.slice(start, 512).to_list()])
        for start in range(0, len(texts), 512)
    ]
    return np.frombuffer(b"".join(digests), [("first", "<i8"), ("rest", "V4")])["first"].astype(np.int64)


def _order_of_decision(decision_id: str) -> int:
    """The id's time and the start of its secret, so that the rows are applied in the order of the log."""
    return 1 if made_at(decision_id) is None else int(decision_id[KEY_LENGTH : KEY_LENGTH + 16], 16) >> 1 or 1
