"""A session's view as JSON, in pieces. Writing 200,000 items in one call would keep the GIL for 0.3 s."""

from collections.abc import Iterator

from combandit.service.domain.items import Items
from combandit.service.messages.sessions import SessionView

PAGES_AT_ONCE = 32


def view_in_pieces(view: SessionView) -> Iterator[bytes]:
    """The view's other fields, and then its `items`, whose pages are JSON already."""
    yield view.model_dump_json(exclude={"items"}).encode()[:-1] + b',"items":'
    yield from items_in_pieces(view.listed)
    yield b"}"


def items_in_pieces(items: Items) -> Iterator[bytes]:
    for start in range(0, len(items.pages), PAGES_AT_ONCE):
        entries = b",".join(page[1:-1] for page in items.pages[start : start + PAGES_AT_ONCE])
        yield (b"," if start else b"[") + entries.replace(b"\n", b"")
    yield b"]"
