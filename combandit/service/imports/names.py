"""Finds the items, actions and slots that a file's cells name. Each method raises ValueError."""

from collections import Counter
from functools import cached_property

from combandit.service.domain.history import EMPTY_SLOT
from combandit.service.runtime.live import LiveSession
from combandit.service.sheets import cells
from combandit.service.sheets.faults import quoted
from combandit.solvers.model.spelling import folded_id

BETWEEN_ITEMS = "|"


class Names:
    def __init__(self, session: LiveSession) -> None:
        self._ids, self._index = session.actions.ids, session.actions.index
        self._slots = session.document.actions.slots or []

    def item(self, name: str) -> int:
        item = self._index.get(name)
        if item is None and (item := self._plain_index.get(cells.plain(name))) is None:
            meant = self._near_misses.get(folded_id(name))
            hint = (
                f", but it has {meant!r}; ids must match exactly, so keep the column as text" if meant else ""
            )
            raise ValueError(f"the session has no item {quoted(name)}{hint}")
        return item

    @cached_property
    def _plain_index(self) -> dict[str, int]:
        """Items by their ids as they look on screen, except those that look like another."""
        plain = [cells.plain(name) for name in self._ids]
        counts = Counter(plain)
        return {name: item for item, name in enumerate(plain) if counts[name] == 1}

    @cached_property
    def _near_misses(self) -> dict[str, str]:
        return {folded_id(name): name for name in self._ids}

    def action(self, listed: str) -> str:
        """The listed items' positions, with spaces between. They are sorted unless they have slots."""
        apart = cells.members(listed, None) or [name.strip() for name in listed.split(BETWEEN_ITEMS)]
        names = [listed] if listed in self._index else apart
        items = [self.item(name) if name else EMPTY_SLOT for name in names]
        shown = [item for item in items if item != EMPTY_SLOT]
        if not shown:
            raise ValueError("the action has no items")
        if len(set(shown)) < len(shown):
            raise ValueError(f"the action has item {self._ids[Counter(shown).most_common(1)[0][0]]!r} twice")
        if not self._slots:
            return " ".join(map(str, sorted(shown)))
        if len(items) > len(self._slots):
            raise ValueError(f"the action has {len(items)} items, and the session {len(self._slots)} slots")
        return " ".join(map(str, items + [EMPTY_SLOT] * (len(self._slots) - len(items))))

    def slot(self, text: str) -> int:
        """Its position, counting from 1."""
        slots = self._slots
        if text in slots:
            return slots.index(text) + 1
        positions = [str(position + 1) for position in range(len(slots))]
        # Where some slots are named by numbers, another number is more likely a mistake than a position.
        if text.removesuffix(".0") in positions and (slots == positions or not any(map(str.isdigit, slots))):
            return int(text.removesuffix(".0"))
        raise ValueError(f"{quoted(text)} is neither a slot's name nor a position from 1 to {len(slots)}")
