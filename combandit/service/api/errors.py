"""Every exception's HTTP answer."""

import logging

from pydantic_core import from_json
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import Scope

from combandit.service.api.routing import session_url
from combandit.service.domain.problems import Problem
from combandit.service.facade import REFUSALS, problem_for
from combandit.service.messages.problems import CODES, encode
from combandit.service.runtime.idempotency import Replayed

PROBLEM_TYPE = "application/problem+json"
EXPECTED = (*REFUSALS, Replayed, HTTPException)

_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}

log = logging.getLogger(__name__)


def response_for(error: Exception, scope: Scope) -> Response:
    if isinstance(error, Replayed):
        return _replay(error.answer, scope)
    problem = _problem_for(error)
    status, _ = CODES[problem.code]
    headers = error.headers if isinstance(error, HTTPException) else _HEADERS.get(status)
    if status >= 500:
        log.error(problem.code, extra={"cause": error}, exc_info=error if status == 500 else None)
    return Response(encode(problem), status, headers, PROBLEM_TYPE)


def _replay(answer: str, scope: Scope) -> Response:
    status = scope["combandit.route"].options.get("status_code", 200)
    headers = {"Idempotent-Replayed": "true"}
    if status == 201:
        headers["Location"] = session_url(scope, from_json(answer)["id"])
    return Response(answer, status, headers, "application/json")


def _problem_for(error: Exception) -> Problem:
    match error:
        case HTTPException(status_code=405):
            return Problem("method_not_allowed", "this path does not take that method; /docs lists the calls")
        case HTTPException(status_code=404):
            return Problem("not_found", "there is no such path; /docs lists the calls")
        case HTTPException():
            return Problem("invalid_request", str(error.detail))
    return problem_for(error)
