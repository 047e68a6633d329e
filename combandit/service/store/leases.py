"""Who may make a session's next revision. Without a lease, anyone may."""

from typing import NamedTuple

from combandit.service.store.interface import Connection, replacing


class Holder(NamedTuple):
    token: str
    renewals: int


def holder(db: Connection, key: str) -> Holder | None:
    rows = db.query("SELECT token, renewals FROM leases WHERE session = ?", (key,))
    return Holder(*rows[0]) if rows else None


def grant(db: Connection, key: str, token: str) -> None:
    db.insert("leases", ("session", *Holder._fields), [(key, token, 0)], replacing("session", Holder._fields))


def renew(db: Connection, key: str, token: str) -> bool:
    """Whether the lease still stands."""
    sql = "UPDATE leases SET renewals = renewals + 1 WHERE session = ? AND token = ?"
    return db.execute(sql, (key, token)) == 1


def end(db: Connection, key: str) -> None:
    db.execute("DELETE FROM leases WHERE session = ?", (key,))
