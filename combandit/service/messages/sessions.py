"""What is asked and answered about sessions."""

from datetime import datetime
from typing import Annotated, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field
from pydantic.json_schema import SkipJsonSchema

from combandit.service.domain.session import SessionDocument
from combandit.service.messages.fields import ETag, Record
from combandit.solvers.fields import PUBLISHED


class Notice(Record):
    """Something about a session that its owner should look into."""

    code: str
    detail: str


class Activity(BaseModel):
    """What has happened in a session."""

    model_config = PUBLISHED

    created_at: datetime
    decisions: int
    open_decisions: int
    late_decisions: int
    """Decisions that got a reward after they closed."""
    last_decision_at: datetime | None
    last_reward_at: datetime | None


class SessionSummary(Activity):
    """A session, without its document."""

    id: str
    notices: list[Notice]


class SessionView(Activity, SessionDocument):
    """A session's document as it stands, and its activity."""

    item_count: int
    unusable: list[str]
    """Items that no action can hold under the rules."""
    unusable_complete: bool
    """False when the search for such items ran out of time."""
    notices: list[Notice] = []
    """Filled in when the session is read, and not in the answer to a change."""
    etag: ETag = ""
    source: Annotated[SkipJsonSchema[tuple[str, int]], Field(exclude=True, repr=False)] = ("", 0)
    """The session's key and the revision's number, which stand for the items in a stored answer."""


class SessionPage(Record):
    """A page of sessions."""

    sessions: list[SessionSummary]
    next: str | None
    """The `cursor` of the next page."""


class Created(NamedTuple):
    session: SessionView
    is_new: bool
    """False if the same document was sent before."""


_READ_ONLY = SessionView.model_fields.keys() - SessionDocument.model_fields.keys()


def _without_read_only(document: object) -> object:
    if isinstance(document, dict):
        return {name: value for name, value in document.items() if name not in _READ_ONLY}
    return document


NewSession = Annotated[SessionDocument, BeforeValidator(_without_read_only)]
"""A document to create a session from. It may be another session's view, whose counts are ignored."""
