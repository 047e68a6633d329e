"""Why a request is refused: one stable code for each cause."""

from collections.abc import Iterable
from typing import Any

from pydantic import ValidationError

from combandit.service.domain.bad_files import BadFile, RowFault
from combandit.service.domain.validation import describe
from combandit.solvers import errors

_SOLVER_CODES = {
    errors.InvalidProblem: "invalid_request",
    errors.Unsupported: "unsupported",
    errors.OutOfTime: "out_of_time",
}
_FAULTS_SHOWN = 5
FAULTS_COUNTED = 1_000
_FAULTS_READ = 300_000
"""Past this, faults are only counted: pydantic lists them all at once, at about 500 bytes each."""


class Problem(Exception):
    """A refusal. Nothing has changed."""

    def __init__(self, code: str, detail: str, conflict: Iterable[str] = ()) -> None:
        super().__init__(detail)
        self.code, self.conflict = code, list(conflict)
        self.rows: list[RowFault] = []

    @classmethod
    def from_solver(cls, error: errors.SolverError, infeasible: str = "infeasible") -> "Problem":
        if isinstance(error, errors.Infeasible):
            return cls(infeasible, str(error), error.conflict)
        code = next(
            (code for kind, code in _SOLVER_CODES.items() if isinstance(error, kind)), "solver_failed"
        )
        return cls(code, str(error))

    @classmethod
    def from_file(cls, error: BadFile) -> "Problem":
        problem = cls("invalid_file", str(error))
        problem.rows = error.rows
        return problem

    @classmethod
    def from_store(cls) -> "Problem":
        """Callers are not told the cause, which may name hosts and tables. It goes to the log."""
        return cls("store_unavailable", "the database cannot be used; retry, with the same Idempotency-Key")

    @classmethod
    def from_validation(cls, error: ValidationError) -> "Problem":
        if error.error_count() > _FAULTS_READ:
            return cls("invalid_request", f"{error.error_count():,} fields are unknown or not valid")
        return cls.from_faults(error.errors(include_url=False, include_input=False, include_context=False))

    @classmethod
    def from_faults(cls, faults: list[Any]) -> "Problem":
        """Summarizes the list that `ValidationError.errors()` gives."""
        if faults[0]["type"] == "json_invalid":
            return cls("invalid_json", faults[0]["msg"])
        lines = describe(faults[:FAULTS_COUNTED])
        detail = "; ".join(lines[:_FAULTS_SHOWN])
        if len(faults) > FAULTS_COUNTED:
            detail += "; and many more"
        elif len(lines) > _FAULTS_SHOWN:
            detail += f"; and {len(lines) - _FAULTS_SHOWN} more"
        return cls("invalid_request", detail)
