"""Rows of rewards as reports on decisions. Checking a file and applying it both go through here."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from combandit.service.domain import lifecycle
from combandit.service.domain.decision import WHOLE
from combandit.service.domain.problems import Problem
from combandit.service.runtime.live import LiveSession

Fault = tuple[int, str]
"""A line, and what is wrong with it."""
Report = dict[str, float]
"""The rewards of neighbouring rows for one decision, as `/observe` is given them."""


class Row(NamedTuple):
    line: int
    item: int | None
    reward: float
    decision: str | None
    unit: str | None
    latest: float | None
    """The last instant that its time can mean. None for a row with no time."""
    event: str | None


class Rows(NamedTuple):
    """A list for each field of `Row`. An object for each row would take longer than its report."""

    lines: list[int]
    items: list[Any]
    rewards: list[float]
    decisions: list[Any]
    units: list[Any]
    latest: list[float | None]
    events: list[str | None]

    def at(self, place: int) -> Row:
        return Row._make(column[place] for column in self)

    def part(self, places: slice) -> "Rows":
        return Rows._make(column[places] for column in self)


def take_reports(
    session: LiveSession, rows: Rows, take: Callable[[str, Report, int], None]
) -> dict[int, Problem]:
    """Gives what is wrong with rows, by their places. Those with no decision are passed over.

    `take` gets a decision, a report and its first row's place. If it raises, it must have changed nothing.
    """
    faults = {}
    for decision, report, start in _reports(session, rows):
        try:
            take(decision, report, start)
        except Problem:
            for place, (name, reward) in enumerate(report.items(), start):  # To find the rows at fault.
                try:
                    take(decision, {name: reward}, place)
                except Problem as problem:
                    faults[place] = problem
    return faults


def _reports(session: LiveSession, rows: Rows) -> Iterator[tuple[str, Report, int]]:
    """Neighbouring rows for one decision make one report, until an item comes again."""
    ids, current, start = session.actions.ids, None, 0
    report: Report = {}
    for place, (decision, item, reward) in enumerate(
        zip(rows.decisions, rows.items, rows.rewards, strict=True)
    ):
        name = lifecycle.WHOLE_NAME if item == WHOLE or decision is None else ids[item]
        if decision != current or name in report:
            if current is not None:
                yield current, report, start
            current, report, start = decision, {}, place
        report[name] = reward
    if current is not None:
        yield current, report, start
