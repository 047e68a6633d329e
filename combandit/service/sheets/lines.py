"""From bytes to lines of text."""

import io
from collections.abc import Iterator
from itertools import chain
from typing import IO

from combandit.service.domain.bad_files import BadFile
from combandit.service.sheets.faults import quoted

LONGEST_LINE = 2**17


def decoded(file: IO[bytes], encoding: str) -> Iterator[str]:
    """A file's lines, with their ends."""
    return chain.from_iterable(_runs_of_lines(file, encoding))


def _runs_of_lines(file: IO[bytes], encoding: str) -> Iterator[list[str]]:
    try:
        text = io.TextIOWrapper(file, encoding, newline="")
        while run := text.read(LONGEST_LINE // 2) + text.readline(LONGEST_LINE):
            lines = io.StringIO(run, newline="").readlines()
            if len(lines[-1]) >= LONGEST_LINE:
                raise BadFile(f"a line is longer than {LONGEST_LINE:,} characters; is this a CSV file?")
            yield lines
    except LookupError:
        raise BadFile(f"`encoding`: there is no text encoding called {quoted(encoding)}") from None
    except UnicodeError:
        advice = "save it as CSV UTF-8, or set `encoding`, such as to cp1252 or utf-16"
        raise BadFile(f"the file is not {encoding.removesuffix('-sig')} text; {advice}") from None
