"""What a session's owner should be warned of."""

from combandit.service.domain.rewards import RewardSettings
from combandit.service.domain.state import SessionState
from combandit.service.learning.model.fit import Fit
from combandit.service.messages.sessions import Notice
from combandit.service.runtime.live import LiveSession

DOUBTED_SHARE = 0.0005
"""Of all showings. Less than this, set aside as a frequent unit's, is not worth a notice."""
UNPROVEN_SHARE = 0.25


def notices(rewards: RewardSettings, state: SessionState, now: float) -> list[Notice]:
    """Warns once decisions were made and a whole reward window has passed with no reward."""
    closed = state.decisions - state.open_decisions
    quiet_since = state.last_reward or state.created
    if not closed or now - quiet_since <= rewards.window or (state.last_decision or 0) <= quiet_since:
        return []
    if rewards.default is None:
        effect = "Nothing is learned meanwhile."
    else:
        effect = f"Every unreported item is learned as {rewards.default:g}."
    if state.last_reward is None:
        code, finding = "no_rewards", "No reward has arrived, though decisions have closed."
    else:
        code, finding = "rewards_stopped", "Rewards have stopped arriving, though decisions were made since."
    return [Notice(code=code, detail=f"{finding} {effect} Check the calls to /observe.")]


def traffic_notices(session: LiveSession, fit: Fit) -> list[Notice]:
    found = {}
    if session.engine.failure:
        found["cannot_choose"] = f"Every select fails: {session.engine.failure}."
    if share := session.units.largest_share:
        found["unit_dominates"] = (
            f"One unit made {share:.0%} of recent visits. Send each visitor's own id as `unit`, or none."
        )
    elif fit.doubted_share > DOUBTED_SHARE:
        found["unit_dominates"] = (
            "A few frequent units give some items rewards unlike those of all other units, as bots do. "
            "The estimates set those rewards aside, and the plain means include them."
        )
    if fit.far_out is not None:
        item = session.actions.ids[fit.far_out]
        found["reward_far_out"] = (
            f"Item {item!r} got a reward far larger than the usual ones. The estimates count it as a usual "
            "one until another unit gives the item one like it, and the plain mean includes it."
        )
    if session.unproven > UNPROVEN_SHARE:
        found["out_of_time"] = (
            f"{session.unproven:.0%} of recent answers were not proven best within the time limit. "
            "Raise `time_limit`, or simplify the rules."
        )
    return [Notice(code=code, detail=detail) for code, detail in found.items()]
