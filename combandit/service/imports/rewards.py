"""Rows of rewards as reports on decisions. Checking a file and applying it both go through here."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from combandit.service.domain import lifecycle
from combandit.service.domain.decision import WHOLE
from combandit.service.domain.problems import Problem
from combandit.service.runtime.live import LiveSession

Fault = tuple[int, str]
"""A line, and what is wrong with it."""


class Row(NamedTuple):
    line: int
    item: int | None
    reward: float
    decision: str | None
    unit: str | None
    latest: float | None
    """The last instant that its time can mean. None for a row with no time."""
    has_event_id: bool


Report = dict[int, Row]
"""Rows for one decision, by item."""


def take_reports(rows: Iterable[tuple[str, int, Row]], take: Callable[[str, Report], None]) -> list[Fault]:
    """Each row comes after its decision and item. `take` must change nothing if it raises a Problem."""
    faults = []
    for decision, report in _reports(rows):
        try:
            take(decision, report)
        except Problem:
            for item, row in report.items():  # One at a time, to find those at fault.
                try:
                    take(decision, {item: row})
                except Problem as problem:
                    faults.append((row.line, str(problem)))
    return faults


def _reports(rows: Iterable[tuple[str, int, Row]]) -> Iterator[tuple[str, Report]]:
    """Neighbouring rows for one decision make one report, until an item comes again."""
    current = ""
    report: Report = {}
    for decision, item, row in rows:
        if report and (decision != current or item in report):
            yield current, report
            report = {}
        current, report[item] = decision, row
    if report:
        yield current, report


def by_name(session: LiveSession, report: Report) -> dict[str, float | None]:
    """The rewards as `/observe` is given them."""
    ids = session.actions.ids
    return {lifecycle.WHOLE_NAME if item == WHOLE else ids[item]: row.reward for item, row in report.items()}
