"""Entity tags and `If-Match` (RFC 9110, sections 8.8.3 and 13.1.1), which guard against lost updates."""

import re
from hashlib import sha256

from combandit.service.domain.problems import Problem
from combandit.service.runtime.revision import SessionRevision

_TAG = re.compile(r'(?:W/)?"[^"]*"')


def etag(session: SessionRevision) -> str:
    """Stands for one revision of the document, whatever the session's counts.

    A session that is created again has another key, and one that is imported again a higher `revision`.
    After a failover that lost commits, a `revision` can come twice, but not with the same time.
    """
    identity = f"{session.key} {session.revision} {session.definition.changed_at}"
    return f'"{sha256(identity.encode()).hexdigest()[:20]}"'


def check_tag(current: str, if_match: str | None) -> None:
    """The comparison is strong, so a weak tag never matches."""
    if if_match is None or if_match.strip() == "*":
        return
    tags = _TAG.findall(if_match)
    if current in tags:
        return
    if any(not tag.startswith("W/") for tag in tags):
        detail = "the session has changed since this ETag was given; read it again"
    else:
        detail = "If-Match: send the session's ETag as it was given, with its quotes and with no `W/`"
    raise Problem("precondition_failed", detail)
