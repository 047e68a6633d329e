"""One transaction's view of the store. Every change to a decision goes through here.

A change takes back what the decision taught and adds what it teaches now, so late rewards, voiding and
undoing need no rules of their own.
"""

import logging
import math
import secrets
from collections.abc import Collection, Iterable
from copy import copy
from typing import NamedTuple

from combandit.service.domain.decision import Decision
from combandit.service.domain.history import History
from combandit.service.domain.lifecycle import Rewards
from combandit.service.domain.state import SessionState
from combandit.service.quotas.ledger import Ledger
from combandit.service.runtime.frequent_units import group_for_uncommon_reward
from combandit.service.runtime.lessons import history_lessons
from combandit.service.runtime.live import LiveSession
from combandit.service.runtime.session_update import NOTHING, Contribution, SessionUpdate, contribution_of
from combandit.service.store import comparisons, decisions, journal, sessions, timeline
from combandit.service.store.encoding import to_text
from combandit.service.store.interface import Connection, Row
from combandit.service.store.quotas import StoredCounts
from combandit.service.store.sessions import SessionPart

log = logging.getLogger(__name__)


class _Changed(NamedTuple):
    update: SessionUpdate
    decision: Decision
    before: Contribution
    """What it added before this transaction."""


class Transaction:
    """Reads each row once and writes it once. It may run in a thread, so it never changes a LiveSession."""

    def __init__(
        self,
        db: Connection,
        keys: Collection[str],
        now: float,
        parts: Collection[SessionPart] | None = None,
        previous: "Transaction | None" = None,
    ) -> None:
        """Lock these sessions until the transaction ends.

        With `parts` it is concurrent: it locks only those, and the decisions that it fetches by id. It may
        change no other decision, and other replicas may add to the sessions' counters meanwhile.

        What a `previous` one wrote is not read again. Nothing else may have written since.
        """
        self.db, self.now, self._concurrent = db, now, parts is not None
        if parts is not None and keys:
            sessions.lock_parts(db, keys, parts)
        self._states: dict[str, SessionState] = {}
        self._decisions: dict[str, Decision | None] = {}
        if previous is not None and previous._states.keys() == keys:
            self._states = previous._states
            for decision_id, changed in previous._changed.items():
                self._decisions[decision_id] = changed.decision
            db.defer_inserts()
        elif keys:
            self._states = sessions.states(db, keys, lock=parts is None)
        self._saved: dict[str, list[Row]] = {}
        """The sessions' rows as a concurrent commit left them."""
        self._updates: dict[str, SessionUpdate] = {}
        self._changed: dict[str, _Changed] = {}
        self._by_unit: dict[tuple[str, str], list[Decision]] = {}
        self._ledgers: dict[LiveSession, Ledger] = {}

    def check(self, session: LiveSession) -> None:
        session.check(self._states.get(session.key))

    def update(self, session: LiveSession) -> SessionUpdate:
        update = self._updates.get(session.key)
        if update is None:
            state = self._states[session.key]
            update = SessionUpdate(session, copy(state) if self._concurrent else state)
            self._updates[session.key] = update
        return update

    def ledger(self, session: LiveSession) -> Ledger:
        """The counts of a session that has quotas."""
        if (ledger := self._ledgers.get(session)) is None:
            assert session.quotas is not None
            assert not self._concurrent
            ledger = self._ledgers[session] = Ledger(
                session.quotas, StoredCounts(self.db, session.key), self.now
            )
        return ledger

    def prefetch(self, ids: Iterable[str], drafts: Iterable[tuple[LiveSession, Decision]] = ()) -> None:
        """Read in a few queries what these decisions, and these new ones, will need."""
        if missing := [each for each in ids if each not in self._decisions]:
            found = decisions.fetch(self.db, missing, lock=self._concurrent)
            self._decisions |= dict.fromkeys(missing) | {each.id: each for each in found}
        units: dict[LiveSession, set[str]] = {}
        rationed: dict[LiveSession, list[Decision]] = {}
        for session, draft in drafts:
            if session.quotas:
                rationed.setdefault(session, []).append(draft)
            if draft.unit is not None:
                units.setdefault(session, set()).add(draft.unit)
        for session, names in units.items():
            self._fetch_open(session, names)
        for session, charged in rationed.items():
            self.ledger(session).prefetch(charged)

    def _fetch_open(self, session: LiveSession, units: Collection[str]) -> None:
        since = self.now - session.definition.reach
        sticky = session.document.sticky is not None
        for unit in units:
            self._by_unit.setdefault((session.key, unit), [])
        for found in self._known(decisions.reusable(self.db, session.key, units, since, sticky=sticky)):
            self._by_unit[session.key, str(found.unit)].append(found)

    def _known(self, fetched: Iterable[Decision]) -> list[Decision]:
        """This transaction's own copy of each, which holds its changes so far."""
        known = [self._decisions.get(each.id) or each for each in fetched]
        self._decisions.update((each.id, each) for each in known)
        return known

    def decision(self, decision_id: str) -> Decision | None:
        if decision_id not in self._decisions:
            self.prefetch([decision_id])
        return self._decisions[decision_id]

    def open_for_unit(self, session: LiveSession, unit: str) -> list[Decision]:
        """For a unit whose draft was prefetched. Some may have closed in this transaction."""
        return self._by_unit[session.key, unit]

    def latest_for_unit(self, session: LiveSession, unit: str) -> list[Decision]:
        """Newest first."""
        return self._known(decisions.latest_for_unit(self.db, session.key, unit))

    def add(self, session: LiveSession, decision: Decision) -> None:
        """Enter a new, open decision."""
        update = self.update(session)
        self._changed[decision.id] = _Changed(update, decision, NOTHING)
        self._decisions[decision.id] = decision
        state = update.state
        decision.number, decision.repeats = state.decisions, 0  # A job may run again after a rollback.
        state.decisions += 1
        state.open_decisions += 1
        state.rounds += decision.by_policy
        state.last_decision = decision.created
        if decision.unit is not None:
            self._by_unit[session.key, decision.unit].append(decision)
        decision.per_action = session.document.rewards.per == "action"
        decision.compared = decision.experiment is not None
        if session.quotas:
            self.ledger(session).charge(decision)

    def add_history(self, session: LiveSession, history: History, times: int) -> None:
        """With `times` of -1, this takes it back."""
        self.update(session).lessons += history_lessons(history, session.definition, times)

    def touch(self, session: LiveSession, decision: Decision) -> None:
        """Call this before changing a decision. The commit then saves it, and learns the difference."""
        if decision.id not in self._changed:
            before = contribution_of(decision, session.definition)
            self._changed[decision.id] = _Changed(self.update(session), decision, before)

    def change(
        self,
        session: LiveSession,
        decision: Decision,
        rewards: Rewards | None,
        *,
        close: bool,
        void: bool = False,
        reopen: bool = False,
    ) -> None:
        """Replace a decision's reported rewards; close or reopen it; or void it, which also closes it."""
        update = self.update(session)
        self.touch(session, decision)
        if session.quotas:
            self.ledger(session).note_change(decision, rewards or {}, void=void)
        if (close or void) and not decision.closed:
            update.state.open_decisions -= 1
            decision.closed = True
        if reopen and decision.closed:
            update.state.open_decisions += 1
            decision.closed = False
        decision.void |= void
        decision.rewards = rewards or None
        if rewards and decision.unit and not decision.unit_group and _has_uncommon(rewards, session):
            decision.unit_group = group_for_uncommon_reward(decision.unit)

    def flush(self) -> None:
        """Write all changes. Nothing more may be read or written after it."""
        for update, decision, before in self._changed.values():
            update.count(decision, before, contribution_of(decision, update.session.definition))
        decisions.save(self.db, [each.decision for each in self._changed.values()])
        for session, ledger in self._ledgers.items():
            if ledger.settle():
                update = self.update(session)
                StoredCounts(self.db, session.key).save(
                    update.state.version, ledger.changed, ledger.changed_units
                )
                update.quota_counts = ledger.changed
        # A concurrent commit learns its version only as it ends. Real versions are never negative.
        placeholder = -1 - secrets.randbits(62) if self._concurrent else None
        points: list[Row] = []
        commits: list[Row] = []
        for key, update in self._updates.items():
            if update.timeline:
                points += [(key, *at, *values) for at, values in update.timeline.items()]
            if update.visits:
                comparisons.queue(self.db, key, update.state.version, update.visit_changes())
            if update.lessons:
                body = to_text((self.now, update.session.definition.age(self.now), update.lessons))
                commits.append((key, placeholder or update.state.version, body))
        journal.append(self.db, commits)
        self.db.send_rest_with_commit()
        if placeholder is None:
            sessions.save_states(self.db, [update.state for update in self._updates.values()])
        else:
            # Only from here to the commit do replicas take turns, on the sessions' rows.
            for key, update in sorted(self._updates.items()):
                self._saved[key] = sessions.add_to_state(self.db, self._states[key], update.state)
                journal.renumber(self.db, key, placeholder)
        timeline.add(self.db, points)

    def apply_to_memory(self) -> None:
        """Call on the event loop, after the commit."""
        for key, (row,) in self._saved.items():
            self._updates[key].state = SessionState(*row)
        for update in self._updates.values():
            try:
                update.apply_to_memory(self.now)
            except Exception:
                update.session.outdated = True
                log.exception("a session's memory missed a commit", extra={"session": update.session.id})


def _has_uncommon(rewards: Rewards, session: LiveSession) -> bool:
    """Until the fit knows the common sizes, any reward but 0 may be one."""
    if session.learner.frame.binary:
        return False
    ceiling = session.learner.model.fit.ceiling
    return any(each and (abs(each) >= ceiling or ceiling == math.inf) for each in rewards.values())
