"""What the text in one cell stands for. Each reader raises ValueError, saying what is wrong."""

import ast
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, tzinfo

from pydantic import TypeAdapter, ValidationError

from combandit.service.messages.imports import DecimalMark
from combandit.service.sheets.faults import quoted
from combandit.solvers.fields import LARGEST_NUMBER
from combandit.solvers.model.spelling import TRUTH_WORDS

_PLAIN = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([., '’\xa0\u202f])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?", re.ASCII)
_UNIX_TIME = re.compile(r"\d{9,10}(?:\.\d+)?|(\d{9,10})((?:\d{3}){1,3})(?:\.0+)?", re.ASCII)
_COMPACT_MINUTE = re.compile(r"(?:19|20)\d{10}", re.ASCII)  # 202501311200 is not milliseconds.
_ZONE = re.compile(r" ?([+-]\d\d(?::?\d\d)?)(?: [A-Z]{3,5})?$| (?:UTC|GMT|Z)$", re.ASCII)
# Python and NumPy print a list of strings so, with commas or only spaces between them. Pandas saves that.
_ESCAPE = r"""\\(?:[\\'"nrt]|x[0-9a-f]{2}|u(?!d[89a-f])[0-9a-f]{4})"""
_PYTHON_STRING = re.compile(rf"""(['"])(?:(?!\1)[^\\\n\r\0]|{_ESCAPE})*+\1""")
_PYTHON_LIST = re.compile(rf"\[(?:{_PYTHON_STRING.pattern},?+\s*+)++\]")
# In much of the world a spreadsheet splits a line at semicolons, so a cell can start after one too.
_CELL_START, _FORMULA = r"(?:^|(?<=;))", r"(?=[' ]*[=+\-@\t\r\n＝＋－＠])"
_UNSAFE, _MADE_SAFE = re.compile(_CELL_START + _FORMULA), re.compile(f"{_CELL_START}'{_FORMULA}")
_ISO = "2025-01-31T14:30:00Z; set `time_format` for another, or `time_column` to '' to ignore the column"
_DAY = 86_400
_JSON_LIST = TypeAdapter(list[str])


class Ambiguous(ValueError):
    """A number that can be read in two ways."""


def plain(text: str) -> str:
    """Without the differences that cannot be seen: how accents are stored, and kinds of space."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip()


def unicode_forms(text: str) -> list[str]:
    """The text as it is, and then with its accents joined to their letters, or apart from them."""
    if text.isascii():
        return [text]
    return list(dict.fromkeys([text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)]))


def as_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running the cell as a formula."""
    return _UNSAFE.sub("'", text)


def from_text(cell: str) -> str:
    """The reverse of `as_text`."""
    return _MADE_SAFE.sub("", cell)


def decimal_marks(cells: Iterable[str]) -> set[DecimalMark]:
    """The marks of those numbers that can be read in one way only."""
    clear = "".join(
        cell for cell in cells if _PLAIN.fullmatch(cell) and not _AMBIGUOUS_NUMBER.fullmatch(cell)
    )
    marks: tuple[DecimalMark, ...] = (".", ",")
    return {mark for mark in marks if mark in clear}


def number(cell: str, decimal: DecimalMark | None) -> float:
    """`decimal` settles whether 1,234 is a thousand or one."""
    text = cell.replace("−", "-")
    ambiguous = _AMBIGUOUS_NUMBER.fullmatch(text)
    if ambiguous and decimal is None:
        raise Ambiguous(f"{quoted(cell)} can be read in two ways; set `decimal` to the file's decimal mark")
    if (grouped := _GROUPED.fullmatch(text)) and not (ambiguous and ambiguous[1] == decimal):
        text = text.replace(grouped[1], "")
    if not _PLAIN.fullmatch(text):
        raise ValueError(f"{quoted(cell)} is not a plain number")
    value = float(text.replace(",", "."))
    if abs(value) > LARGEST_NUMBER:
        raise ValueError(f"{quoted(cell)} is beyond ±{LARGEST_NUMBER:g}")
    return value


def members(cell: str, separator: str | None) -> list[str] | None:
    """The members of a list in JSON or Python, or else of one with this separator. Otherwise None."""
    if cell.startswith("["):
        with suppress(ValidationError):
            return [plain(member) for member in _JSON_LIST.validate_json(cell)]
        if _PYTHON_LIST.fullmatch(cell):
            return [plain(ast.literal_eval(found[0])) for found in _PYTHON_STRING.finditer(cell)]
        if separator and cell.endswith("]"):
            raise ValueError(f'{quoted(cell)} has brackets, but is not a list in JSON, such as ["a", "b"]')
    return [member for part in cell.split(separator) if (member := plain(part))] if separator else None


def truth(cell: str) -> bool | None:
    """None if the cell is no usual spelling of true or false."""
    return TRUTH_WORDS.get({"1.0": "1", "0.0": "0"}.get(cell) or cell.lower())


def reward(cell: str, decimal: DecimalMark | None) -> float:
    value = truth(cell)
    return number(cell, decimal) if value is None else float(value)


class Times:
    """Reads ISO 8601, Unix time from seconds to nanoseconds, or else a stated `strptime` format."""

    def __init__(self, zone: tzinfo, pattern: str | None) -> None:
        self._zone, self.pattern = zone, pattern
        self.assumed_zone = False
        """Whether some time had no offset of its own."""

    def read(self, cell: str) -> tuple[float, float]:
        """The first and last instant that the cell can mean: a date covers its whole day."""
        if (
            self.pattern is None
            and (unix := _UNIX_TIME.fullmatch(cell))
            and not _COMPACT_MINUTE.fullmatch(cell)
        ):
            start = float(f"{unix[1]}.{unix[2]}" if unix[1] else cell)
            return start, start + (1 if start.is_integer() else 0.001)
        try:
            moment = datetime.strptime(cell, self.pattern) if self.pattern else self._iso(cell)
            if moment.tzinfo is None:
                moment, self.assumed_zone = moment.replace(tzinfo=self._zone), True
            start = moment.timestamp()
        except (ValueError, OverflowError, re.error):
            form = "`time_format`" if self.pattern else _ISO
            raise ValueError(f"{quoted(cell)} is not a time in the form of {form}") from None
        if moment.microsecond:
            return start, start + 0.001
        if moment.second:
            return start, start + 1
        return start, start + (60 if ":" in cell or moment.hour or moment.minute else _DAY)

    @staticmethod
    def _iso(cell: str) -> datetime:
        # `fromisoformat` takes any character after the date for the T, even a digit.
        if len(cell) > len("20250131") and cell.isdigit():
            raise ValueError
        if cell.count(" ") > 1 or cell[-1].isalpha() or ("T" in cell and " " in cell):
            cell = _ZONE.sub(lambda zone: zone[1] or "Z", cell)
        return datetime.fromisoformat(cell.replace("/", "-"))
