"""JSON for the records that every commit writes. msgspec takes a fifth of pydantic's time for them."""

import msgspec

# NumPy's numbers are the only values that need the hook.
_encode = msgspec.json.Encoder(enc_hook=lambda number: number.item()).encode


def to_text(record: object) -> str:
    return _encode(record).decode()
