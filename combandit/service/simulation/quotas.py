"""A run's quotas: the server's own ledger and prices, over counts that are kept in memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from combandit.service.domain.decision import Decision
from combandit.service.domain.lifecycle import Rewards
from combandit.service.domain.problems import Problem
from combandit.service.domain.quota import Quota
from combandit.service.domain.rewards import YEAR
from combandit.service.domain.scenario import Scenario
from combandit.service.learning.scores import Scores
from combandit.service.quotas.allowance import Allowance
from combandit.service.quotas.book import Count, QuotaBook
from combandit.service.quotas.ledger import Ledger
from combandit.service.runtime.engine import Placed
from combandit.service.runtime.live import LiveSession
from combandit.service.store.quotas import UnitCounts
from combandit.solvers import Infeasible, InvalidProblem, Restriction

LONGEST_RUN = 1_000 * YEAR


def on_simulated_clock(scenario: Scenario) -> list[Quota]:
    """A run starts at time 0, and ends at the latest `until`."""
    if not (ends := [quota.until for quota in scenario.quotas if quota.until]):
        return scenario.quotas
    if (duration := scenario.rounds * scenario.seconds_per_round) > LONGEST_RUN:
        raise InvalidProblem("with an `until`, `rounds` times `seconds_per_round` must be under 1,000 years")
    if (apart := (max(ends) - min(ends)).total_seconds()) >= duration:
        raise InvalidProblem(
            f"the quotas' `until` are {apart:,.0f} s apart, but the run ends at the latest and lasts only "
            f"{duration:,.0f} s; raise `rounds` or `seconds_per_round`"
        )
    last = datetime.fromtimestamp(duration, UTC)
    return [
        quota.model_copy(update={"until": last - (max(ends) - quota.until)}) if quota.until else quota
        for quota in scenario.quotas
    ]


class SimulatedQuotas:
    """It also stands in for the store, as the ledger's source of counts."""

    def __init__(self, session: LiveSession, book: QuotaBook) -> None:
        self._session, self._book = session, book
        self._shared: dict[str, Count] = {}
        self._units: dict[str, UnitCounts] = {}

    def shared(self, keys: set[str]) -> dict[str, Count]:
        return {key: self._shared[key] for key in keys if key in self._shared}

    def of_units(self, units: set[str]) -> dict[str, UnitCounts]:
        return {unit: self._units[unit] for unit in units if unit in self._units}

    def choose(
        self, scores: Scores, restriction: Restriction | None, unit: str | None, now: float
    ) -> tuple[Placed, Allowance] | None:
        """As a select does. None if the quotas leave no action."""
        session, own = self._session, self._units[unit].tallies if unit in self._units else {}
        try:
            allowance = Allowance(self._book, session.actions, restriction, own, now)
            scores = allowance.priced(scores, session.learner.frame, session.engine.values())
            while True:
                question = session.question(scores, session.document.time_limit, allowance.restriction)
                answer, slots = placed = session.engine.solve(question)
                if not (counters := allowance.overdrawn(answer.items.tolist())):
                    break
                allowance.tighten(counters, answer.items.tolist())
        except (Problem, Infeasible):
            return None
        if slots is not None:
            answer.items = allowance.in_best_order(answer.items, slots, question.effects, {})
        return placed, allowance

    def enter(self, decision: Decision, allowance: Allowance) -> None:
        allowance.charge(decision)
        with self._commit(decision.created) as ledger:
            ledger.prefetch([decision])
            ledger.charge(decision)

    def report(self, decision: Decision, rewards: Rewards, now: float) -> None:
        """Call this before the decision takes these rewards."""
        if decision.reward_charges:
            with self._commit(now) as ledger:
                ledger.note_change(decision, rewards)

    @contextmanager
    def _commit(self, now: float) -> Iterator[Ledger]:
        ledger = Ledger(self._book, self, now)
        yield ledger
        ledger.settle()
        self._shared |= ledger.changed
        self._units |= ledger.changed_units
        self._book.learn_own(self._book.version + 1, ledger.changed)
