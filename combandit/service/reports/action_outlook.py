"""What actions are worth where each has one reward in all, and how sure that is.

Their values are not sums of independent items, so the actions that may be best are valued in drawn worlds.
"""

from time import perf_counter
from typing import NamedTuple

import numpy as np

from combandit.service.learning.actions.design import Matrix, listed_in
from combandit.service.learning.actions.estimates import ActionEstimates
from combandit.service.learning.actions.shown import keys_of
from combandit.service.learning.arrays import Floats, Indices
from combandit.service.learning.frame import Frame
from combandit.service.learning.intervals import CONFIDENCE
from combandit.service.learning.memory.lessons import Audience
from combandit.service.reports.outlook import DRAWING_TIME, FEWEST_DRAWS, WIDENING, Choice, upper_bound
from combandit.service.runtime.engine import Placed, Question
from combandit.solvers import Answer, libraries
from combandit.solvers.errors import OutOfTime
from combandit.solvers.methods.action_list import ActionList, Extras

MOST_DRAWS = 2_000
MOST_SOLVED_DRAWS = 400
MOST_VALUES = 2_000_000
"""Listed actions times the draws that are valued at once. More are only made to reach the fewest."""
FEWEST_LISTED_DRAWS = 200


class Contenders(NamedTuple):
    """The actions of one choice that may be its best."""

    table: Indices
    slots: Indices | None
    rows: Matrix
    draws: int
    """In so many of the first worlds, the best is known to be among them."""


class Winners(NamedTuple):
    """The best of some actions, in each drawn world."""

    place: Indices
    score: Floats
    """Signed, so that more is better."""


class ActionOutlook:
    """For one audience. It answers as `Outlook` does, and an action is likewise given by its exposure."""

    def __init__(self, estimates: ActionEstimates, frame: Frame, audience: Audience | None) -> None:
        self._estimates, self._frame, self._parts = estimates, frame, estimates.parts
        self._view = self._parts.view(audience)

    def question(self, choice: Choice, time_limit: float) -> Question:
        """Asks for the best action by the estimates."""
        parts, listed = self._parts, self._listed(choice)
        mean = parts.solution.mean
        question = choice.question(parts.weights(self._view, self._frame, mean), time_limit)
        if listed is None:
            return question._replace(extras=Extras(None, mean[:0]) if len(parts.design.pairs) else None)
        extras = (
            parts.extras
            if listed is parts.design.listed
            else parts.extras_of(parts.design.rows(listed.table))
        )
        return question._replace(extras=Extras(listed, self._frame.sign * parts.slope * extras.at(mean)))

    def value(self, exposure: Floats) -> float:
        return float(self._valued(self._row(exposure))[0, 0])

    def difference(self, exposure: Floats, other: Floats) -> float:
        return self.value(exposure) - self.value(other)

    def interval(self, exposure: Floats) -> list[float]:
        """A 95% interval for the action's value."""
        return [float(end) for end in self._valued(self._row(exposure))[1:, 0]]

    def left_to_gain(self, choice: Choice, exposure: Floats) -> float | None:
        """A 95% bound on how much better than this action the best is. None if solving is too slow."""
        if (contenders := self._contenders(choice)) is None:
            return None
        others, own = self._drawn([contenders.rows, self._row(exposure)], contenders.draws)
        return max(upper_bound(others - own, 0.95), 0.0)

    def difference_interval(
        self, other: Choice, other_exposure: Floats, today: Choice, today_exposure: Floats
    ) -> list[float]:
        """Covers the difference between these two actions, and that between the truly best of each choice."""
        own = [self._row(other_exposure), self._row(today_exposure)]
        samples = [np.subtract(*self._drawn(own, MOST_DRAWS))]
        if (first := self._contenders(other)) and (second := self._contenders(today)):
            values = self._drawn([first.rows, second.rows], min(first.draws, second.draws))
            samples.append(np.subtract(*values))
        ends = [self.difference(other_exposure, today_exposure)]
        for sample in (self._frame.sign * each for each in samples):
            ends += [-upper_bound(-sample, CONFIDENCE), upper_bound(sample, CONFIDENCE)]
        return [min(ends) + 0.0, max(ends) + 0.0]

    def likeliest(self, choice: Choice, count: int) -> list[tuple[Placed, float]]:
        """The actions with the best estimates, each with its chance of being the truly best."""
        if (contenders := self._contenders(choice)) is None:
            return []
        table, slots, rows, draws = contenders
        wins = np.bincount(self._winners([rows], draws)[0].place, minlength=len(table))
        scores = self._frame.sign * self._parts.scores_of(rows, self._view).at(self._parts.solution.mean)
        found, question = [], self.question(choice, DRAWING_TIME)
        for rank, place in enumerate(np.argsort(-scores, kind="stable")[:count]):
            held = table[place] >= 0
            answer = Answer(table[place, held], float(scores[place]), rank == 0, 0.0, "")
            placed = (
                choice.engine.placed(answer, question)
                if slots is None
                else Placed(answer, slots[place, held])
            )
            found.append((placed, float(wins[place] / draws)))
        return found

    def _listed(self, choice: Choice) -> ActionList | None:
        own = self._parts.design.listed
        return (
            own if own is None or choice.engine.actions is own.actions else listed_in(choice.engine.actions)
        )

    def _row(self, exposure: Floats) -> Matrix:
        items = np.flatnonzero(exposure)[np.newaxis]
        return self._parts.design.rows(items, exposure[items])

    def _valued(self, rows: Matrix) -> Floats:
        """Three rows: each action's value, and the ends of its interval."""
        scores, solution = self._parts.scores_of(rows, self._view), self._parts.solution
        mean = scores.at(solution.mean)
        variance = np.square(scores.matrix @ solution.root).sum(axis=1) + scores.variance
        return np.vstack([self._parts.scale.reward(mean), self._estimates.reward_intervals(mean, variance)])

    def _contenders(self, choice: Choice) -> Contenders | None:
        """All that are listed, or else the best in each of some worlds. None if solving is too slow."""
        design, listed = self._parts.design, self._listed(choice)
        if listed is not None and len(table := listed.table[listed.allowed(choice.restriction)]):
            draws = max(min(MOST_VALUES // len(table), MOST_DRAWS), FEWEST_LISTED_DRAWS)
            return Contenders(table, None, design.rows(table), draws)
        coefficients = np.vstack([self._parts.solution.mean, self._coefficients(MOST_SOLVED_DRAWS)])
        deadline, found = perf_counter() + DRAWING_TIME, list[Placed]()
        for weights in self._parts.weights(self._view, self._frame, coefficients):
            if len(found) > FEWEST_DRAWS and perf_counter() > deadline:
                break
            try:
                found.append(choice.solve(weights, DRAWING_TIME))
            except OutOfTime:
                return None
            if not found[-1].answer.optimal:
                return None
        table, slots = np.full((2, len(found), max(len(each.answer.items) for each in found)), -1)
        for row, (answer, placed) in enumerate(found):
            table[row, : len(answer.items)] = answer.items
            slots[row, : len(answer.items)] = 0 if placed is None else placed
        rows = design.rows(table, choice.effects[slots])
        first = np.sort(np.unique(keys_of(rows), return_index=True)[1])
        return Contenders(
            table[first], None if found[0].slots is None else slots[first], rows[first], len(found) - 1
        )

    def _coefficients(self, draws: int) -> Floats:
        """The seed is fixed, so the first worlds are always the same, and so are the answers."""
        solution = self._parts.solution
        normals = np.random.default_rng(0).standard_normal((draws, len(solution.mean)))
        drawn: Floats = solution.mean + WIDENING * normals @ solution.root.T
        return drawn

    def _winners(self, groups: list[Matrix], draws: int) -> list[Winners]:
        """Of each group of actions. One that is in several groups has the same score in each."""
        rows = libraries.vstack(groups, format="csr")
        _, first, place = np.unique(keys_of(rows), return_index=True, return_inverse=True)
        members = np.split(place, np.cumsum([each.shape[0] for each in groups[:-1]], dtype=int))
        scores, coefficients = self._parts.scores_of(rows[first], self._view), self._coefficients(draws)
        rng, deviation, step = np.random.default_rng(1), np.sqrt(scores.variance), MOST_VALUES // len(first)
        found = [Winners(np.zeros(draws, np.intp), np.zeros(draws)) for _ in groups]
        for worlds in (slice(start, start + step) for start in range(0, draws, step)):
            drawn = scores.at(coefficients[worlds])
            drawn = self._frame.sign * (drawn + deviation * rng.standard_normal(drawn.shape))
            for winners, own in zip(found, (drawn[:, each] for each in members), strict=True):
                winners.place[worlds], winners.score[worlds] = own.argmax(axis=1), own.max(axis=1)
        return found

    def _drawn(self, groups: list[Matrix], draws: int) -> list[Floats]:
        """For each group, the best of its actions' signed values in each world."""
        sign = self._frame.sign
        return [sign * self._parts.scale.reward(sign * each.score) for each in self._winners(groups, draws)]
