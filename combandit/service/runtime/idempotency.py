"""Idempotency keys: a retried request gets its first answer and changes nothing.

A request that names a unit would be identified by its digest. Its fingerprint is therefore keyed with a
secret, which every erasure destroys. After that, only its path can be compared with a retry's.
"""

import re
from collections.abc import Collection
from hashlib import blake2b
from typing import NamedTuple

from pydantic_core import from_json

from combandit.service.domain.problems import Problem
from combandit.service.messages.encoding import abridged, is_large_view
from combandit.service.messages.problems import encode
from combandit.service.store import replays
from combandit.service.store.interface import Connection
from combandit.service.store.replays import Replay

KEPT_FOR = 24 * 3600

_QUOTES_UNIT = re.compile(r"""unit(?:":"| '| \\"|s, such as )""")
"""Matches the JSON of a decision's view, and of each message that quotes a unit."""


class Retry(NamedTuple):
    key: str
    fingerprint: str
    """A digest of the path and body, which a retry must match."""
    path: str = ""
    """A digest of the path alone, if the body names a unit."""

    def part(self, number: int) -> "Retry":
        """The key for one commit of a batch. A caller's own key never holds a line break."""
        return self if number == 0 else self._replace(key=f"{self.key}\n{number}")


class Replayed(Exception):
    """The request was done before, and this JSON was its answer."""

    def __init__(self, answer: str) -> None:
        self.answer = answer


class Replays:
    """The first answers to some keys, as one transaction sees them."""

    def __init__(self, db: Connection, keys: Collection[str]) -> None:
        self._db = db
        found, self._secret = replays.fetch(db, keys) if keys else ([], None)
        self._known = {replay.key: replay for replay in found}
        self._new: list[Replay] = []
        self._replayed = False

    def check(self, retry: Retry) -> None:
        """Raise Replayed if the request was done before."""
        replay = self._known.get(retry.key)
        if replay is None:
            return
        if not self._matches(replay.fingerprint, retry):
            detail = (
                "this Idempotency-Key was used with another path or body; use a new key for a new request"
            )
            raise Problem("idempotency_mismatch", detail)
        self._replayed = True
        raise Replayed(replay.answer)

    def _matches(self, stored: str, retry: Retry) -> bool:
        if " " not in stored:
            return stored == retry.fingerprint
        path, secret_id, _ = stored.split(" ")
        if self._secret is None or not self._secret.startswith(secret_id):
            return path == retry.path
        return stored == _keyed(retry, self._secret)

    def _fingerprint(self, retry: Retry) -> str:
        if not retry.path:
            return retry.fingerprint
        self._secret = self._secret or replays.make_secret(self._db)
        return _keyed(retry, self._secret)

    def remember(self, retry: Retry, answer: object, sessions: Collection[str], now: float) -> None:
        """`sessions` are the keys of those that the answer is about."""
        session = next(iter(sessions)) if len(sessions) == 1 else None
        text = abridged(answer) if is_large_view(answer) else encode(answer).decode()
        quotes_unit = int(bool(_QUOTES_UNIT.search(text)))
        replay = Replay(retry.key, now, self._fingerprint(retry), text, session, quotes_unit)
        self._known[retry.key] = replay
        self._new.append(replay)

    def flush(self) -> None:
        if self._new:
            replays.save(self._db, self._new)
        if self._replayed:
            replays.probe(self._db)  # See `Committer.confirm`.


def _keyed(retry: Retry, secret: str) -> str:
    """The secret's first digits say which one it was. The other 160 bits stay unknown once it is gone."""
    digest = blake2b(retry.fingerprint.encode(), digest_size=16, key=secret.encode()).hexdigest()
    return f"{retry.path} {secret[:8]} {digest}"


def without_session(answer: str, session: str) -> str | None:
    """A stored answer less what it says of a deleted session, or None if it is about nothing else.

    The rest of a batch is kept, so that a retry does not repeat its other sessions' requests.
    """
    results = from_json(answer)
    if not isinstance(results, list):
        return None
    deleted = Problem("unknown_session", "the session has been deleted since this was first answered")
    return encode(
        [deleted if each.get("decision", "").startswith(session) else each for each in results]
    ).decode()
