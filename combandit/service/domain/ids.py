"""A decision's id is its session's key, its time and a secret, so ids sort by session and then by time."""

import os
import re
import secrets

KEY_LENGTH = 12
_TIME_DIGITS = 13
_TIME_FORMAT = f"%0{_TIME_DIGITS}x"
_LAST_TIME = 16**_TIME_DIGITS - 1
_SECRET_BYTES = 8
_ID = re.compile(f"[0-9a-f]{{{KEY_LENGTH + _TIME_DIGITS + 2 * _SECRET_BYTES}}}")


def new_key() -> str:
    """What a session is stored under. Random, so that a session can move to another database."""
    return secrets.token_hex(KEY_LENGTH // 2)


def key_of(row_id: str) -> str:
    """The session that a decision belongs to."""
    return row_id[:KEY_LENGTH]


def numbered_id(key: str, *numbers: int) -> str:
    """The id of a session's import or retraction, or of a part of one. Ids sort as their numbers do."""
    return key + "".join(f"{number:08x}" for number in numbers)


def first_id(key: str, instant: float) -> str:
    """Sorts before the session's decisions from this instant on, and after the earlier ones."""
    return key + _TIME_FORMAT % min(max(round(instant * 1e6), 0), _LAST_TIME)


def new_ids(key: str, instant: float, count: int) -> list[str]:
    prefix = first_id(key, instant)
    return [prefix + secret for secret in os.urandom(count * _SECRET_BYTES).hex(" ", _SECRET_BYTES).split()]


def made_at(decision_id: str) -> float | None:
    """When a decision with this id was made, or None if no decision could have it."""
    if not _ID.fullmatch(decision_id):
        return None
    return int(decision_id[KEY_LENGTH : KEY_LENGTH + _TIME_DIGITS], 16) / 1e6
