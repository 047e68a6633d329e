"""The rows of imported files, in parts: what tells a repeat from a new row, and what it takes to undo one.

A file's rows are sorted by key before they are cut into parts, so a search reads only the parts whose range
of keys it meets. Rewards by unit are the exception: they are in the order of their decisions, so each of
their parts has a wide range. A row is counted in one part. Each other import that has it lists its key as a
repeat.
"""

from binascii import a2b_base64, b2a_base64
from collections.abc import Collection, Iterator, Sequence
from hashlib import blake2b
from typing import Any, Literal, NamedTuple
from unicodedata import normalize

import numpy as np
from msgspec import Struct, json
from numpy.typing import NDArray

from combandit.service.domain.history import History
from combandit.service.domain.ids import KEY_LENGTH, numbered_id
from combandit.service.store.encoding import to_text
from combandit.service.store.interface import Connection, Row, adding
from combandit.service.store.tables import AFTER_ALL_IDS, TABLES

KEY = np.dtype([("order", "<i8"), ("digest", "<i8")])
"""`digest` tells rows apart. `order` is shared by equal rows, and comes from their time, unit or decision."""
Keys = NDArray[np.void]
ANY_ORDER = 0
"""The order of a row from release 0.1.0 whose own is not known."""
LAST_ORDER = 2**63 - 1
NO_ITEM = -2
"""The item of a row from release 0.1.0 that changed nothing, and of which only the key was kept."""
_ODD = np.int64(0x1E3779B97F4A7C15)
_KEYS_AT_ONCE = 2_000

Basis = Literal["unit", "decision", "event", "time", "file"]
"""What a file's rows are ordered by. Rewards have the first two, and history has the others."""


def space_of(key: str, basis: Basis, name: str) -> str:
    """Only rows in one space can repeat each other. `name` is the label, or for "file" the file's digest."""
    return f"{key}{basis}:{blake2b(ascii(name).encode(), digest_size=8).hexdigest()}"


def order_of_unit(unit: str) -> int:
    return int.from_bytes(blake2b(normalize("NFC", unit).encode(), digest_size=8).digest()) >> 1


def order_of_time(seconds: NDArray[Any], digests: NDArray[np.int64]) -> NDArray[np.int64]:
    """The digest spreads the rows of one second, or of a whole day that has no times, over many parts."""
    orders: NDArray[np.int64] = np.maximum(seconds, 0).astype(np.int64) << 28 | digests & (2**28 - 1)
    return orders


def keys_of(orders: NDArray[np.int64], digests: NDArray[np.int64], nth: NDArray[Any]) -> Keys:
    """The nth of several equal rows is a repeat only of the nth in another file."""
    keys = np.empty(len(orders), KEY)
    keys["order"], keys["digest"] = orders, digests + nth.astype(np.int64) * _ODD
    return keys


class Change(Struct, array_like=True, omit_defaults=True, gc=False):
    """What one row did to a decision."""

    decision: str
    item: int
    value: float
    counted: bool = True
    """False if the decision had this reward already."""
    closed_it: bool = False
    made_late: bool = False
    replacements: int = 0
    """How often the item's reward had been replaced by then. One more, and this row no longer counts."""
    # Only release 0.1.0 wrote these: the reward before and after the row, and whether it came first.
    before: float | None = None
    after: float | None = None
    first: bool = False


class Effects(Struct, omit_defaults=True):
    """What a part's rows did, in the order of its keys. Repeats did nothing."""

    history: History | None = None
    changes: list[Change] | None = None


parse_effects = json.Decoder(Effects).decode


class Part(NamedTuple):
    space: str
    keys: Keys
    effects: Effects

    @property
    def is_counted(self) -> bool:
        return bool(self.effects.history or self.effects.changes)

    def values(self) -> NDArray[np.float64]:
        """Each row's reward, or NaN if it was not kept."""
        if history := self.effects.history:
            return history.rewards()
        return np.array(
            [np.nan if each.item == NO_ITEM else each.value for each in self.effects.changes or ()]
        )

    def counted_values(self) -> NDArray[np.float64]:
        """Without the rewards that their decisions had already."""
        if self.effects.history:
            return self.values()
        return np.array([change.value for change in self.effects.changes or () if change.counted])

    def take(self, rows: NDArray[np.intp]) -> "Part":
        """`rows` are rising, and there is at least one."""
        if len(rows) == len(self.keys):
            return self
        history, changes = self.effects.history, self.effects.changes
        effects = Effects(history and history.take(rows), changes and [changes[row] for row in rows.tolist()])
        return Part(self.space, self.keys[rows], effects)


class Listed(NamedTuple):
    """A part without its rows."""

    id: str
    space: str
    low: int
    high: int
    size: int
    is_counted: int

    @property
    def number(self) -> int:
        """Of its import."""
        return int(self.id[KEY_LENGTH : KEY_LENGTH + 8], 16)


def _listed(db: Connection, condition: str, *parameters: object) -> list[Listed]:
    sql = f"SELECT id, space, low, high, size, counted FROM imported_rows WHERE {condition}"
    return list(map(Listed._make, db.query(sql, parameters)))


def _ids_of(key: str, number: int) -> tuple[str, str]:
    return numbered_id(key, number), numbered_id(key, number) + AFTER_ALL_IDS


def last_parts(db: Connection, key: str, number: int, limit: int) -> list[Listed]:
    """Newest first."""
    return _listed(db, "id > ? AND id < ? ORDER BY id DESC LIMIT ?", *_ids_of(key, number), limit)


def count(db: Connection, space: str) -> int:
    """How many rows are counted in the space."""
    sql = "SELECT COALESCE(SUM(size), 0) FROM imported_rows WHERE space = ? AND counted = 1"
    return int(db.query(sql, (space,))[0][0])


def counted_in(db: Connection, space: str, orders: NDArray[np.int64]) -> list[Listed]:
    """The counted parts that may hold one of these rising orders."""
    condition = "space = ? AND counted = 1 AND high >= ? AND low <= ?"
    return _holding(_listed(db, condition, space, int(orders[0]), int(orders[-1])), orders)


def repeats_in(db: Connection, space: str, orders: NDArray[np.int64]) -> list[Listed]:
    """The parts of repeats that may hold one of these rising orders. Newest first."""
    condition = "space = ? AND counted = 0 AND high >= ? AND low <= ?"
    if orders[0] == ANY_ORDER:
        return sorted(_listed(db, condition, space, 0, LAST_ORDER), reverse=True)
    return sorted(
        _holding(_listed(db, condition, space, int(orders[0]), int(orders[-1])), orders), reverse=True
    )


def repeats_of(db: Connection, key: str, number: int, orders: NDArray[np.int64]) -> list[Listed]:
    """One import's parts of repeats that may hold one of these rising orders."""
    condition = "id > ? AND id < ? AND counted = 0 AND high >= ? AND low <= ?"
    return _holding(_listed(db, condition, *_ids_of(key, number), int(orders[0]), int(orders[-1])), orders)


def naming_units(db: Connection, key: str, orders: NDArray[np.int64]) -> list[Listed]:
    """The parts, under any label, that may hold rows of the units with these rising orders. Oldest first."""
    return sorted(_holding(_listed(db, "space > ? AND space < ?", f"{key}unit:", f"{key}unit:~"), orders))


def _holding(parts: list[Listed], orders: NDArray[np.int64]) -> list[Listed]:
    before = np.searchsorted(orders, np.array([part.low for part in parts], np.int64))
    through = np.searchsorted(orders, np.array([part.high for part in parts], np.int64), "right")
    return [parts[place] for place in np.flatnonzero(through > before).tolist()]


def in_groups(parts: Sequence[Listed], most: int = _KEYS_AT_ONCE) -> Iterator[list[Listed]]:
    """Each group ends once it has so many rows."""
    group: list[Listed] = []
    size = 0
    for part in parts:
        group.append(part)
        if (size := size + part.size) >= most:
            yield group
            group, size = [], 0
    if group:
        yield group


def decoded_keys(text: str) -> Keys:
    return np.frombuffer(a2b_base64(text), KEY)


def is_whole(row: Row, effects: Effects) -> bool:
    """Whether a row of the table has as many keys and effects as it says. Raises ValueError."""
    *_, size, counted, keys, _ = row
    rows = effects.history.rewards() if effects.history else effects.changes or ()
    return bool(len(decoded_keys(keys)) == size > 0 and len(rows) == size * counted)


def keys_in(db: Connection, ids: Collection[str]) -> dict[str, Keys]:
    """A part that has been deleted is left out."""
    among, listed = db.among(ids)
    rows = db.query(f"SELECT id, keys FROM imported_rows WHERE id {among}", (listed,))
    return {id_: decoded_keys(keys) for id_, keys in rows}


def fetch(db: Connection, part_id: str) -> Part | None:
    for space, keys, body in db.query("SELECT space, keys, body FROM imported_rows WHERE id = ?", (part_id,)):
        return Part(space, decoded_keys(keys), parse_effects(body))
    return None


def add(db: Connection, key: str, number: int, part: Part) -> None:
    """Store a part as its import's last."""
    last = last_parts(db, key, number, 1)
    put(db, numbered_id(key, number, int(last[0].id[-8:], 16) + 1 if last else 1), part)


def put(db: Connection, part_id: str, part: Part) -> None:
    low, high = int(part.keys["order"].min()), int(part.keys["order"].max())
    row = (
        part_id,
        part.space,
        low,
        LAST_ORDER if low == ANY_ORDER else high,
        len(part.keys),
        int(part.is_counted),
        b2a_base64(part.keys.tobytes(), newline=False).decode(),
        to_text(part.effects),
    )
    db.insert("imported_rows", TABLES["imported_rows"].columns, [row])


def delete(db: Connection, part_id: str) -> None:
    db.execute("DELETE FROM imported_rows WHERE id = ?", (part_id,))


def version(db: Connection, key: str) -> int:
    """Counts the commits that changed a session's parts. While it stays, what a search found still holds."""
    return sum(
        found for (found,) in db.query("SELECT version FROM import_versions WHERE session = ?", (key,))
    )


def raise_version(db: Connection, key: str) -> None:
    """Call it under the session's lock."""
    on_conflict = adding("import_versions", "session", ["version"])
    db.insert("import_versions", ("session", "version"), [(key, 1)], on_conflict)
