"""Describes a session to callers."""

from typing import Any

from combandit.service.catalogue.etags import etag
from combandit.service.domain.state import SessionState
from combandit.service.messages.fields import instant
from combandit.service.messages.sessions import Notice, SessionSummary, SessionView
from combandit.service.runtime.revision import SessionRevision


def _activity(state: SessionState) -> dict[str, Any]:
    return {
        "created_at": instant(state.created),
        "decisions": state.decisions,
        "open_decisions": state.open_decisions,
        "late_decisions": state.late_decisions,
        "last_decision_at": state.last_decision and instant(state.last_decision),
        "last_reward_at": state.last_reward and instant(state.last_reward),
    }


def session_summary(state: SessionState, notices: list[Notice]) -> SessionSummary:
    return SessionSummary(id=str(state.id), notices=notices, **_activity(state))


def session_view(session: SessionRevision, state: SessionState) -> SessionView:
    return SessionView.model_construct(
        **dict(session.document),
        **_activity(state),
        item_count=len(session.actions.ids),
        unusable=session.names(session.engine.unusable.tolist()),
        unusable_complete=session.engine.surveyed,
        etag=etag(session),
        source=(session.key, session.definition.number),
    )
