"""A scenario's session and decisions, in the server's own forms."""

from combandit.service.catalogue.building import first_revision
from combandit.service.domain.decision import Decision
from combandit.service.domain.scenario import Scenario
from combandit.service.runtime.live import LiveSession
from combandit.service.simulation.quotas import on_simulated_clock


def session_of(scenario: Scenario) -> LiveSession:
    """Created at time 0. It has a seed, so that no fit runs in the background and depends on timing."""
    changed = {"seed": 0, "holdout": None, "mode": "learn", "quotas": on_simulated_clock(scenario)}
    return first_revision(scenario.model_copy(update=changed), 0.0)[1]


def decision_in(session: LiveSession, played: int, now: float, items: list[int]) -> Decision:
    """An open decision, made after `played` others."""
    rewards, age = session.document.rewards, session.definition.age(now)
    return Decision("", now, now + rewards.window, items, "", rewards.default, number=played, age=age)
