"""The JSON of large views. Writing 200,000 items in one call would keep the GIL for 0.3 s."""

from collections.abc import Iterator
from typing import TypeGuard

from msgspec import Raw, json
from pydantic_core import from_json, to_json

from combandit.service.domain.items import Items
from combandit.service.domain.pages import PAGE_LENGTH, page_of
from combandit.service.messages.sessions import SessionView

PAGES_AT_ONCE = 32
_ABRIDGED = '{"items_of":'


def is_large_view(answer: object) -> TypeGuard[SessionView]:
    return isinstance(answer, SessionView) and len(answer.listed.pages) > PAGES_AT_ONCE


def view_in_pieces(view: SessionView) -> Iterator[bytes]:
    return with_items(view.model_dump_json(exclude={"items"}).encode(), view.listed)


def with_items(fields: bytes, items: Items) -> Iterator[bytes]:
    """A JSON object that has these fields, and then the `items`."""
    yield fields[:-1] + b',"items":'
    yield from items_in_pieces(items)
    yield b"}"


def items_in_pieces(items: Items) -> Iterator[bytes]:
    """Their pages are JSON already."""
    for start in range(0, len(items.pages), PAGES_AT_ONCE):
        entries = b",".join(page[1:-1] for page in items.pages[start : start + PAGES_AT_ONCE])
        yield (b"," if start else b"[") + entries.replace(b"\n", b"")
    yield b"]"


def items_apart(view: bytes) -> tuple[bytes, Items | None]:
    """A view's JSON without its items, and those as they are written. The service has checked them."""
    fields = json.decode(view, type=dict[str, Raw])
    lines = json.decode(fields.pop("items", b"null"), type=list[Raw] | None) or []
    pages = [page_of(lines[at : at + PAGE_LENGTH]) for at in range(0, len(lines), PAGE_LENGTH)]
    return json.encode(fields), Items(pages) if pages else None


def abridged(view: SessionView) -> str:
    """What is stored for a retry. It names the revision that has the items, and leaves them out."""
    source = to_json([*view.source, view.item_count]).decode()
    return f"{_ABRIDGED}{source},{view.model_dump_json(exclude={'items'})[1:]}"


def read_abridged(answer: str) -> tuple[str, int, int, bytes] | None:
    """The session's key, the revision's number, the count of items and the other fields. None if whole."""
    if not answer.startswith(_ABRIDGED):
        return None
    fields = from_json(answer)
    key, number, count = fields.pop("items_of")
    return key, number, count, to_json(fields)
