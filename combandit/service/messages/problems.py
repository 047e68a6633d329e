"""Refusals as RFC 9457 problem documents, with the HTTP status of each code."""

from typing import NotRequired

from pydantic import with_config
from pydantic_core import to_json
from typing_extensions import TypedDict

from combandit.service.domain.bad_files import RowFault
from combandit.service.domain.problems import Problem
from combandit.solvers.fields import PUBLISHED

CODES: dict[str, tuple[int, str]] = {
    "invalid_json": (400, "The body is not JSON"),
    "unauthorized": (401, "A valid key is needed"),
    "forbidden": (403, "This key may not do that"),
    "foreign_host": (403, "This Host or Origin is not allowed"),
    "not_found": (404, "There is no such thing"),
    "unknown_session": (404, "There is no such session"),
    "unknown_decision": (404, "There is no such decision"),
    "method_not_allowed": (405, "This path does not take that method"),
    "request_timeout": (408, "The body did not arrive in time"),
    "session_exists": (409, "Another session has this id"),
    "no_action": (409, "This request leaves no allowed action"),
    "reward_conflict": (409, "Another reward was already reported"),
    "decision_void": (409, "The decision was voided"),
    "decision_shown": (409, "The decision has rewards"),
    "import_conflict": (409, "Another import is in the way"),
    "decision_expired": (410, "The decision is past the log's retention"),
    "precondition_failed": (412, "The session has changed"),
    "too_large": (413, "The body is too large"),
    "invalid_request": (422, "The request is not valid"),
    "invalid_file": (422, "The file cannot be used"),
    "infeasible": (422, "No action satisfies the rules"),
    "unsupported": (422, "The solver cannot do this"),
    "idempotency_mismatch": (422, "The idempotency key was used for another request"),
    "overloaded": (429, "Too much work is waiting"),
    "internal_error": (500, "The service has a fault"),
    "out_of_time": (503, "No action was found in time"),
    "solver_failed": (503, "The solver failed"),
    "store_unavailable": (503, "The database cannot be used"),
}
_LONGEST_DETAIL = 2_000


@with_config(PUBLISHED)
class ProblemDocument(TypedDict):
    """An RFC 9457 error. `code` is stable; `detail` is for people."""

    type: str
    title: str
    status: int
    code: str
    detail: str
    conflict: NotRequired[list[str]]
    """The names of rules that cannot hold together."""
    errors: NotRequired[list[RowFault]]
    """The first of a file's bad rows."""


def problem_document(problem: Problem) -> ProblemDocument:
    status, title = CODES[problem.code]
    document = ProblemDocument(
        type=f"urn:combandit:{problem.code}",
        title=title,
        status=status,
        code=problem.code,
        detail=str(problem)[:_LONGEST_DETAIL],
    )
    if problem.conflict:
        document["conflict"] = problem.conflict
    if problem.rows:
        document["errors"] = problem.rows
    return document


def encode(answer: object) -> bytes:
    """An answer as JSON, with any Problem in it as its document. Bytes are JSON already."""
    return answer if isinstance(answer, bytes) else to_json(answer, fallback=problem_document)
