"""First answers, kept so that a retried request is answered alike and not done again."""

import secrets
from collections.abc import Collection
from typing import NamedTuple

from combandit.service.store.interface import Connection

_SELECT = "SELECT key, created, fingerprint, answer, session, quotes_unit FROM replays"


class Replay(NamedTuple):
    key: str
    created: float
    fingerprint: str
    answer: str
    session: str | None
    """The key of the session that the answer is about, if it is about just one."""
    quotes_unit: int = 0
    """1 if the answer may hold a unit, so that an erasure must look at it."""


def fetch(db: Connection, keys: Collection[str]) -> tuple[list[Replay], str | None]:
    """The replays with these keys, and the secret of their fingerprints. One query saves a round trip."""
    among, listed = db.among(keys)
    secret = "SELECT NULL, NULL, secret, NULL, NULL, NULL FROM fingerprint_secret"
    rows = db.query(f"{_SELECT} WHERE key {among} UNION ALL {secret}", (listed,))
    found = [Replay(*row) for row in rows if row[0] is not None]
    return found, next((row[2] for row in rows if row[0] is None), None)


def make_secret(db: Connection) -> str:
    """If another replica has just made one, this gives that."""
    upsert = "INSERT INTO fingerprint_secret VALUES (1, ?) ON CONFLICT (id) DO UPDATE SET id = 1"
    db.execute(upsert, (secrets.token_hex(24),))
    return str(db.query("SELECT secret FROM fingerprint_secret")[0][0])


def destroy_secret(db: Connection) -> None:
    db.execute("DELETE FROM fingerprint_secret")


def quoting_units(db: Connection, after: str, limit: int) -> list[Replay]:
    sql = f"{_SELECT} WHERE quotes_unit = 1 AND key > ? ORDER BY key LIMIT ?"
    return [Replay(*row) for row in db.query(sql, (after, limit))]


def save(db: Connection, replays: list[Replay]) -> None:
    # With no conflict clause, a key that another replica has just used fails the whole transaction.
    # Sorting keeps two replicas that use the same keys from each waiting for the other.
    db.insert("replays", Replay._fields, sorted(replays))


def mentioning(db: Connection, session: str, limit: int) -> list[Replay]:
    """Answers that are not tied to one session, and hold the id of one of this session's decisions."""
    sql = f"{_SELECT} WHERE session IS NULL AND answer LIKE ? LIMIT ?"
    return [Replay(*row) for row in db.query(sql, (f'%"decision":"{session}%', limit))]


def replace_answer(db: Connection, old: Replay, answer: str | None) -> None:
    """None deletes it. Nothing happens if the answer has changed since it was read."""
    if answer is None:
        db.execute("DELETE FROM replays WHERE key = ? AND answer = ?", (old.key, old.answer))
    else:
        db.execute(
            "UPDATE replays SET answer = ? WHERE key = ? AND answer = ?", (answer, old.key, old.answer)
        )


def probe(db: Connection) -> None:
    """Write a row and delete it, so that the commit must reach the disk and any synchronous standby."""
    key = "\n" + secrets.token_hex(8)  # No header can start with a line break.
    save(db, [Replay(key, 0.0, "", "", None)])
    db.execute("DELETE FROM replays WHERE key = ?", (key,))
