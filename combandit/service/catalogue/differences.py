"""How one of a session's documents differs from the one before: in words, and as a patch that goes back."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from combandit.service.catalogue.patches import ABSENT, Edit, Patch, Path, edits, patch_between, patched
from combandit.service.domain.items import CatalogueItem
from combandit.service.domain.session import SessionDocument
from combandit.service.messages.revisions import LONGEST_VALUE_SHOWN, MOST_CHANGES_SHOWN, FieldChange

PART_LENGTH = 2**15
"""Characters of a patch in one stored row."""


class Difference(NamedTuple):
    summary: str
    changes: list[FieldChange]
    change_count: int
    patch: list[str]
    """The JSON of the patch from the new document to the old one, in parts."""


def _plain_settings(document: SessionDocument, names: set[str] | None = None) -> dict[str, Any]:
    """The form that patches apply to, less `items`. Features are a list, since their order counts."""
    features = [{name: kind} for name, kind in document.features.items()]
    return document.model_dump(mode="json", include=names, exclude={"id", "items"}) | {"features": features}


def _plain_item(record: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """In a patch, `items` is an object whose keys are the ids."""
    return record.pop("id"), record


def _patches(old: SessionDocument, new: SessionDocument) -> Iterator[tuple[Path, Any, Patch]]:
    """For each setting and item that differs: its path, its new value, and the patch that goes back."""
    if names := new.settings_apart_from(old):
        before, after = _plain_settings(old, names), _plain_settings(new, names)
        for name in after | before:
            if patch := patch_between(after.get(name, ABSENT), before.get(name, ABSENT)):
                yield (name,), after.get(name, ABSENT), patch
    changes = new.listed.changes_since(old.listed)
    old_items = (item for _, item in map(_plain_item, old.listed.records(changes.known.tolist())))
    for id_, item in map(_plain_item, new.listed.records(changes.items.tolist())):
        if patch := patch_between(item, next(old_items, ABSENT)):
            yield ("items", id_), item, patch


def difference(old: SessionDocument, new: SessionDocument) -> Difference:
    """Items keep their positions, and new ones come last. No object is kept for each, as all may change."""
    shown: list[FieldChange] = []
    settings: dict[str, None] = {}
    verbs, count, text = Counter[str](), 0, _PatchText()
    for path, value, patch in _patches(old, new):
        text.add(path, patch)
        verb = "changed"
        for edit in edits(value, patch, path):
            if (count := count + 1) <= MOST_CHANGES_SHOWN:
                before, after = _shown(edit.target), _shown(edit.source)
                shown.append(FieldChange(field=_field(edit.path), before=before, after=after))
            if path[0] != "items":
                settings[_field(edit.path[: 2 if path[0] == "actions" else 1])] = None
            elif verb == "changed":  # Any other verb says more.
                verb = _verb(edit)
        if path[0] == "items":
            verbs[verb] += 1
    phrases = [f"changed {', '.join(settings)}"] if settings else []
    phrases += [f"{verb} {counted(number)}" for verb, number in verbs.items()]
    return Difference("; ".join(phrases) or "no change", shown, count, text.parts())


class _PatchText:
    """Writes the JSON of a document's patch from those of its settings, and then those of its items."""

    def __init__(self) -> None:
        self._parts, self._depth, self._comma = [""], 0, ""
        self._open("")

    def add(self, path: Path, patch: Patch) -> None:
        if len(path) > self._depth:
            self._open('"items":')
        self._write(self._comma + to_json({path[-1]: patch})[1:-1].decode())
        self._comma = ","

    def parts(self) -> list[str]:
        return [*self._parts[:-1], self._parts[-1] + "}]" * self._depth]

    def _open(self, name: str) -> None:
        self._write(self._comma + name + '["in",{')
        self._depth, self._comma = self._depth + 1, ""

    def _write(self, text: str) -> None:
        text = self._parts.pop() + text
        self._parts += [text[start : start + PART_LENGTH] for start in range(0, len(text), PART_LENGTH)]


def counted(items: int) -> str:
    return "1 item" if items == 1 else f"{items:,} items"


def _verb(edit: Edit) -> str:
    if edit.path[2:] == ("retired",):
        return "retired" if edit.source else "brought back"
    return "changed" if edit.path[2:] else "added"


def _field(path: Path) -> str:
    text = str(path[0])
    for step in path[1:]:
        is_word = isinstance(step, str) and step.isidentifier() and text != "items"
        text += f".{step}" if is_word else f"[{to_json(step).decode()}]"
    return text


def _shown(value: Any) -> str | None:
    if value is ABSENT:
        return None
    if isinstance(value, dict):
        # An item or a rule reads better without the fields that it does not use.
        value = {name: each for name, each in value.items() if each is not None}
    text = to_json(value).decode()
    return text if len(text) <= LONGEST_VALUE_SHOWN else text[: LONGEST_VALUE_SHOWN - 1] + "…"


class Rewinding:
    """Takes a document back, one revision at a time. Only the items that the patches name are read."""

    def __init__(self, latest: SessionDocument) -> None:
        self._latest = latest
        self._plain: dict[str, Any] = _plain_settings(latest) | {"items": {}}
        self._named: dict[str, int] = {}

    def undo(self, text: str) -> None:
        match patch := from_json(text):
            case ["in", {"items": ["in", dict(ids)]}]:
                index = self._latest.listed.catalogue.index
                unread = {id_: index[id_] for id_ in ids if id_ not in self._named}
                self._plain["items"].update(map(_plain_item, self._latest.listed.records(unread.values())))
                self._named |= unread
        self._plain = patched(self._plain, patch)

    def document(self) -> SessionDocument:
        """Items that came later stay, retired, since what was learned refers to items by position."""
        latest, then = self._latest.listed, self._plain["items"]
        items = latest.with_items(
            CatalogueItem.model_validate(then[id_] | {"id": id_})
            if id_ in then
            else latest[position].model_copy(update={"retired": True})
            for id_, position in self._named.items()
        )
        features = {name: kind for each in self._plain["features"] for name, kind in dict(each).items()}
        return SessionDocument.model_validate(
            self._plain | {"id": self._latest.id, "items": items, "features": features}
        )
