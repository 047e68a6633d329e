"""Finds the decision for each row of rewards, and whether it would take the row. Nothing is changed."""

from functools import partial
from typing import NoReturn

from combandit.service.decisions.observing import Observer
from combandit.service.domain import lifecycle
from combandit.service.domain.decision import Decision
from combandit.service.domain.ids import key_of, made_at
from combandit.service.domain.problems import Problem
from combandit.service.imports import units
from combandit.service.imports.rewards import Report, Row, Rows, take_reports
from combandit.service.runtime.live import LiveSession
from combandit.service.sheets.cells import unicode_forms
from combandit.service.sheets.faults import Faults
from combandit.service.store import decisions, imports
from combandit.service.store.imports import Import
from combandit.service.store.interface import Connection, Store


class Trial:
    """Tries one file's rows in the order of their keys, so the rows of one decision come together."""

    def __init__(
        self, store: Store, observer: Observer, session: LiveSession, record: Import, faults: Faults
    ) -> None:
        """It counts the rows that would be imported in `record`."""
        self._store, self._observer, self._session = store, observer, session
        self._record, self._faults = record, faults
        self._settings = session.document.rewards
        self._index = lifecycle.reward_keys(self._settings, session.actions.index)
        self._known_units: set[str] = set()
        self._spellings: dict[str, str] | None = None
        self._last_order = -1
        self._unfinished: dict[str, Decision] = {}
        """The decisions of the last order so far, with their rows' rewards. More rows may follow."""

    async def decisions_of(self, rows: Rows) -> list[Decision | None]:
        return await self._store.read(partial(self._find, rows))

    async def credit(self, rows: Rows, orders: list[int]) -> Rows:
        """Each row that would be taken gets its decision and item, and any other no decision.

        Earlier rows count as reported.
        """
        found = await self.decisions_of(rows)
        if lost := {unit for unit, decision in zip(rows.units, found, strict=True) if unit and not decision}:
            await self._look_up_units(lost)
        tried, items = dict(self._unfinished), list(rows.items)
        ids: list[str | None] = [None] * len(found)
        for place, decision in enumerate(found):
            try:
                if decision is None:
                    self._refuse(rows.at(place))
                if decision.id not in tried:
                    tried[decision.id] = self._observer.retained(decision.id, decision)
                if items[place] is None:
                    items[place] = _only_item(decision)
                ids[place] = decision.id
            except Problem as problem:
                self._faults.add(rows.lines[place], problem)

        def take(decision_id: str, report: Report, _: int) -> None:
            decision, index = tried[decision_id], self._index
            changes = lifecycle.changed_rewards(self._settings, index, decision, report)
            decision.rewards = (decision.rewards or {}) | changes
            self._record.imported += len(changes)
            self._record.reward += sum(
                [value for name, value in report.items() if value and index[name] in changes]
            )

        credited = rows._replace(items=items, decisions=ids)
        for place, fault in take_reports(self._session, credited, take).items():
            self._faults.add(rows.lines[place], fault)
            ids[place] = None
        if orders[-1] != self._last_order:
            self._last_order, self._unfinished = orders[-1], {}
        last = found[orders.index(orders[-1]) :]
        self._unfinished |= {each.id: tried[each.id] for each in last if each and each.id in tried}
        return credited

    def _find(self, rows: Rows, db: Connection) -> list[Decision | None]:
        key, now = self._session.key, self._observer.clock()
        if rows.units[0] is not None:
            found = decisions.latest_shown(db, key, rows.units, rows.items, rows.latest, now)
            return [each or self._find_in_other_form(rows.at(place), db) for place, each in enumerate(found)]
        ids = [name for name in set(rows.decisions) if made_at(name) is not None and key_of(name) == key]
        by_id = {each.id: each for each in decisions.fetch(db, ids)}
        return list(map(by_id.get, rows.decisions))

    def _find_in_other_form(self, row: Row, db: Connection) -> Decision | None:
        forms = unicode_forms(str(row.unit))[1:]
        items, times = [row.item] * len(forms), [row.latest] * len(forms)
        found = decisions.latest_shown(db, self._session.key, forms, items, times, self._observer.clock())
        return next(filter(None, found), None)

    async def _look_up_units(self, lost: set[str]) -> None:
        """Read what it takes to say why no decision was found for these units."""
        key = self._session.key
        self._known_units = await self._store.read(partial(imports.known_units, key=key, units=lost))
        if self._spellings is None:
            self._spellings = await self._store.read(partial(units.recent_spellings, key), brief=False)

    def _refuse(self, row: Row) -> NoReturn:
        """Say why no decision was found for the row."""
        if row.unit is not None:
            wanted = "" if row.item is None else f" with item {self._session.actions.ids[row.item]!r}"
            wanted += " by then" if row.latest else ""
            cause = units.why_no_decision(
                row.unit, row.unit in self._known_units, self._spellings or {}, wanted
            )
        else:
            if key_of(str(row.decision)) == self._session.key:
                self._observer.retained(str(row.decision), None)  # It raises, as for `/observe`.
            advice = "if the file is from another system, set `history`"
            cause = f"the session has no decision {str(row.decision)[:60]!r}; {advice}"
        raise Problem("unknown_decision", cause)


def _only_item(decision: Decision) -> int:
    if len(decision.rewarded) != 1:
        raise Problem("invalid_file", "the decision has several items, so set `item_column`")
    return decision.rewarded[0]
