"""Prometheus metrics of choosing. The HTTP layer adds its own to the same registry."""

from functools import cache

from prometheus_client import Counter, Histogram

from combandit.solvers import Answer

SECONDS = (0.0001, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 10)

_solver_seconds = Histogram("combandit_solver_seconds", "Time in the oracle.", ["solver"], buckets=SECONDS)
_not_optimal = Counter("combandit_answers_not_optimal", "Answers that were not proven optimal.")
_timer = cache(_solver_seconds.labels)


def solved_in(solver: str, seconds: float) -> None:
    _timer(solver).observe(seconds)


def solved(answer: Answer, seconds: float) -> None:
    solved_in(answer.solver, seconds)
    if not answer.optimal:
        _not_optimal.inc()
