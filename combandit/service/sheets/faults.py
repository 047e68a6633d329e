"""Collects the bad rows of a file."""

from collections.abc import Iterable

from combandit.service.domain.bad_files import BadFile, RowFault

FAULTS_KEPT = 100


def quoted(text: str) -> str:
    """A cell as messages show it."""
    return repr(text if len(text) <= 60 else text[:60] + "…")


class Faults:
    """Counts the bad rows and keeps the first ones."""

    def __init__(self) -> None:
        self.count = 0
        self.first: list[RowFault] = []

    def add(self, line: int, cause: object) -> None:
        self.count += 1
        if len(self.first) < FAULTS_KEPT or line < self.first[-1]["line"]:
            self.first.append({"line": line, "detail": str(cause)})
            self.first = sorted(self.first, key=lambda fault: fault["line"])[:FAULTS_KEPT]

    def add_all(self, count: int, first: Iterable[tuple[int, str]]) -> None:
        """Add so many bad rows, of which only the `first` are given."""
        total = self.count + count
        for line, cause in first:
            self.add(line, cause)
        self.count = total

    def refuse_any(self) -> None:
        """Raise BadFile if any row is bad."""
        if self.count:
            line, detail = self.first[0]["line"], self.first[0]["detail"]
            lead = "1 row is bad, on" if self.count == 1 else f"{self.count:,} rows are bad, the first on"
            raise BadFile(f"{lead} line {line}: {detail}", self.first)
