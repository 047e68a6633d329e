"""Long lists of documents, kept as pages of JSON. As objects they would take ten times the memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, ClassVar, Generic, Self, TypeVar, overload

from pydantic import BaseModel, GetCoreSchemaHandler, ValidationError
from pydantic_core import core_schema, from_json

from combandit.service.domain.problems import FAULTS_COUNTED

PAGE_LENGTH = 64
"""Pages of items are stored, so this must not change."""
_SEPARATOR = b",\n"  # JSON has no other line break, unless it is indented.

Entry = TypeVar("Entry", bound=BaseModel)


def lines_of(page: bytes) -> list[bytes]:
    """The JSON of each entry."""
    return page[1:-1].split(_SEPARATOR) if page else []


def page_of(lines: Iterable[bytes]) -> bytes:
    return b"[" + _SEPARATOR.join(lines) + b"]"


class Pages(Sequence[Entry], Generic[Entry]):
    """A list that never changes. As a field of a document, it is read and written as a plain list.

    No step of its work takes long, so a thread that works on it does not keep others from running.
    """

    entry: type[Entry]
    longest: ClassVar[int]
    omits_unset: ClassVar[bool] = False

    def __init__(self, pages: Iterable[bytes] = ()) -> None:
        self.pages = tuple(pages)
        """Each is a JSON array. All but the last have `PAGE_LENGTH` entries."""
        self._last_read: tuple[int, list[bytes]] = -1, []
        self._length = (
            (len(self.pages) - 1) * PAGE_LENGTH + len(lines_of(self.pages[-1])) if self.pages else 0
        )

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, position: int) -> Entry: ...
    @overload
    def __getitem__(self, position: slice) -> list[Entry]: ...
    def __getitem__(self, position: int | slice) -> Entry | list[Entry]:
        found = range(len(self))[position]
        lines = self.lines(found if isinstance(found, range) else [found])
        entries = list(map(self._read, lines))
        return entries if isinstance(found, range) else entries[0]

    def __iter__(self) -> Iterator[Entry]:
        return map(self._read, chain.from_iterable(map(lines_of, self.pages)))

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Pages) and self.pages == other.pages:
            return True
        return isinstance(other, Sequence) and len(self) == len(other) and list(self) == list(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.pages,)

    def __repr__(self) -> str:
        return repr(list(self)) if len(self.pages) < 2 else f"[{self[0]!r}, and {len(self) - 1:,} more]"

    def _read(self, line: bytes) -> Entry:
        """A client's pages may come from a newer service, with more fields."""
        return self.entry.model_validate_json(line, extra="ignore")

    def lines(self, positions: Iterable[int]) -> Iterator[bytes]:
        for position in positions:
            number, place = divmod(position, PAGE_LENGTH)
            if (last := self._last_read)[0] != number:
                last = self._last_read = number, lines_of(self.pages[number])
            yield last[1][place]

    def records(self, positions: Iterable[int] | None = None) -> Iterator[dict[str, Any]]:
        """All the entries, or some, as plain data. This is several times as quick as making objects."""
        if positions is None:
            return chain.from_iterable(map(from_json, self.pages))
        return map(from_json, self.lines(positions))

    @classmethod
    def line_of(cls, entry: Entry) -> bytes:
        return cls.entry.__pydantic_serializer__.to_json(entry, exclude_unset=cls.omits_unset)

    @classmethod
    def _validate(cls, given: Any, validate: Callable[[Any], list[Entry]]) -> Self:
        if isinstance(given, cls):
            return given
        if not isinstance(given, list) or not given:
            given = validate(given)
        if len(given) > cls.longest:
            raise ValueError(f"expected at most {cls.longest:,} items, not {len(given):,}")
        pages: list[bytes] = []
        faulty: list[Any] = []
        faults = 0
        for start in range(0, len(given), PAGE_LENGTH):
            part = given[start : start + PAGE_LENGTH]
            try:
                pages.append(page_of(map(cls.line_of, validate(part))))
            except ValidationError as error:
                faulty += [cls.entry.model_construct()] * (start - len(faulty)) + part
                if (faults := faults + error.error_count()) > FAULTS_COUNTED:
                    break
        if faulty:
            validate(faulty)  # Stand-ins for the valid pages give each fault its place in the whole list.
        return cls(pages)

    @staticmethod
    def _serialize(entries: "Pages[Any] | list[BaseModel]", info: core_schema.SerializationInfo) -> Any:
        records = entries.records() if isinstance(entries, Pages) else entries
        return records if info.mode_is_json() else list(records)

    @classmethod
    def __get_pydantic_core_schema__(cls, _: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        return core_schema.no_info_wrap_validator_function(
            cls._validate,
            core_schema.list_schema(handler.generate_schema(cls.entry), min_length=1, max_length=cls.longest),
            serialization=core_schema.plain_serializer_function_ser_schema(cls._serialize, info_arg=True),
        )
