"""The values that items have for one attribute, searched for those that a rule may have meant."""

import re
from collections.abc import Sequence
from functools import cached_property

from combandit.solvers.model.column import value_key
from combandit.solvers.model.spelling import folded, is_typo, meaning
from combandit.solvers.spec import Value, type_of

_MOST_VALUES_FOR_TYPOS = 200
"""Among more values than this, two often differ by one letter on purpose."""
_SEPARATOR = re.compile("[,;|]")


def shown(value: Value) -> str:
    return str(value).lower() if isinstance(value, bool) else repr(value)


class HeldValues:
    def __init__(self, values: Sequence[Value]) -> None:
        self._values = {value_key(value): value for value in values}
        self._by_type = {type_of(value): value for value in values}
        self._first_by_meaning: dict[float | str, Value] = {}
        self._later_by_meaning: dict[float | str, list[Value]] = {}
        """Apart from the first ones, since the garbage collector would have to walk a list for each value."""
        self._by_part: dict[str, Value] = {}
        """Texts such as `sale|new`, by each of their parts."""
        self.not_numbers = [value for value in values if type_of(value) != "number"]
        self.misread_number: Value | None = None
        """A value that shows comparisons to be in vain: a number as text, or any if none is a number."""
        for value in values:
            if (sense := meaning(value)) in self._first_by_meaning:
                self._later_by_meaning.setdefault(sense, []).append(value)
            else:
                self._first_by_meaning[sense] = value
            if type_of(value) != "number" and (not isinstance(sense, str) or "number" not in self._by_type):
                self.misread_number = value
            self._by_part |= dict.fromkeys(_parts(value), value)

    def __len__(self) -> int:
        return len(self._values)

    def has(self, value: Value) -> bool:
        return value_key(value) in self._values

    def other_spellings(self, wanted: Value, *, is_new: bool = True) -> list[Value]:
        """Values that are this one in another spelling or type, or in a list that came as text."""
        is_held = self.has(wanted)
        near = [
            value
            for value in self._meaning(meaning(wanted))
            if value_key(value) != value_key(wanted)
            and not _differ_on_purpose(wanted, value, is_new and is_held)
        ]
        if not is_held and is_new and type_of(wanted) not in self._by_type:
            near += self._by_type.values()
        if isinstance(wanted, str) and wanted in self._by_part:
            near.append(self._by_part[wanted])
        return near

    def typos(self, wanted: Value) -> list[Value]:
        """If no item has this value, those that differ from it by one letter."""
        sense = meaning(wanted)
        if self.has(wanted) or not isinstance(sense, str) or len(self._values) > _MOST_VALUES_FOR_TYPOS:
            return []
        texts = (
            other for other in self._first_by_meaning if isinstance(other, str) and is_typo(other, sense)
        )
        return [value for other in texts for value in self._meaning(other)]

    def _meaning(self, sense: float | str) -> list[Value]:
        if sense not in self._first_by_meaning:
            return []
        return [self._first_by_meaning[sense], *self._later_by_meaning.get(sense, ())]

    def split_group(self, newcomers: "HeldValues | None") -> tuple[Value, Value] | None:
        """Two values that make two groups and are more likely one. With `newcomers`, one is among those."""
        if newcomers is None:
            return next((pair for pair in self._alike if not _differ_on_purpose(*pair, True)), None)
        pairs = (pair for pair in self._alike if newcomers._values.keys() & map(value_key, pair))
        return next((pair for pair in pairs if not _differ_on_purpose(*pair, False)), None)

    @cached_property
    def _alike(self) -> list[tuple[Value, Value]]:
        firsts: dict[str, Value] = {}
        pairs = []
        for key, value in self._values.items():
            first = firsts.setdefault(folded(value if isinstance(value, str) else shown(value)), value)
            if value_key(first) != key:
                pairs.append((first, value))
        # In a name such as `Acme, Inc.`, a comma and a space make no list.
        lists = {part: text for part, text in self._by_part.items() if ", " not in str(text)}
        return pairs + [(part, text) for part, text in lists.items() if value_key(part) in self._values]

    @staticmethod
    def advice(wanted: Value, near: Value, otherwise: str) -> str:
        if wanted in _parts(near):
            return (
                f"if that is a list, send it as one, or name its column in `list_columns`; else {otherwise}"
            )
        return otherwise


def _parts(value: Value) -> list[str]:
    """The members of a list that came as text."""
    if not isinstance(value, str) or not (_SEPARATOR.search(value) or value.startswith('["')):
        return []
    return [part for each in _SEPARATOR.split(value) if (part := each.strip("[]'\" "))]


def _differ_on_purpose(one: Value, other: Value, sent_together: bool) -> bool:
    """The letters t and y do. So do `true`, `1` and `"1"`, in a document that holds them side by side."""
    texts = [value for value in (one, other) if isinstance(value, str)]
    if len(texts) == 2:
        return len(texts[0]) == len(texts[1]) == 1 and folded(texts[0]) != folded(texts[1])
    return sent_together and all(text.isdigit() or text in ("true", "false") for text in texts)
