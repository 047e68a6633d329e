"""`auto` and Vowpal Wabbit, each choosing among a recommender's scored candidates."""

from typing import Protocol

import numpy as np

from benchmarks.score_worlds import Visits, World
from combandit.service.domain.session import SessionDocument
from combandit.service.learning.learner import Learner
from combandit.service.learning.memory.lessons import CLOSED, Lesson
from combandit.service.learning.standardizing import bin_of, standardized
from combandit.solvers import compile_actions

BATCH = 20
"""Visits whose clicks arrive together."""


class Player(Protocol):
    def choose(self, candidates: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """For each visit of a batch, the places among its candidates of the items to show, in slot order."""

    def learn(self, shown: np.ndarray, clicks: np.ndarray) -> None:
        """From the last batch."""


def play(visits: Visits, player: Player, seed: int) -> np.ndarray:
    """Each visit's expected clicks."""
    rng, all_shown = np.random.default_rng([seed, 1]), []
    for start in range(0, len(visits.rates), BATCH):
        batch = slice(start, start + BATCH)
        all_shown.append(shown := player.choose(visits.candidates[batch], visits.scores[batch]))
        chances = np.take_along_axis(visits.rates[batch], shown, axis=1) * visits.slot_effects
        player.learn(shown, rng.random(shown.shape) < chances)
    return visits.clicks(np.vstack(all_shown))


class Auto:
    """The server's own learner, with default settings. It is not told the slots' effects."""

    def __init__(self, world: World, seed: int, *, uses_scores: bool = True) -> None:
        self._slots = [f"slot {number}" for number in range(len(world.slot_effects))]
        document = SessionDocument.model_validate(
            {
                "items": [{"id": str(item)} for item in range(world.items)],
                "actions": {"kind": "subset", "size": len(self._slots), "slots": self._slots},
            }
        )
        self.learner = Learner(document, compile_actions(document.items, document.actions), len(self._slots))
        self.uses_scores, self._rng, self._time = uses_scores, np.random.default_rng([seed, 2]), 0

    def choose(self, candidates: np.ndarray, scores: np.ndarray) -> np.ndarray:
        self._offers = [
            (items, standardized(own) if self.uses_scores else None)
            for items, own in zip(candidates, scores, strict=True)
        ]
        weights = np.array(
            [self.learner.scores(self._rng, None, None, *each).weights for each in self._offers]
        )
        return (-weights).argsort()[:, (-self.learner.position_effects()).argsort().argsort()]

    def learn(self, shown: np.ndarray, clicks: np.ndarray) -> None:
        lessons = []
        for (items, standard), places, rewards in zip(self._offers, shown, clicks.tolist(), strict=True):
            bins = None if standard is None else [bin_of(each) for each in standard[places].tolist()]
            lesson = Lesson(1, self._time, 0.0, CLOSED, items[places].tolist(), rewards, slots=self._slots)
            lessons.append(lesson._replace(score_bins=bins))
        self.learner.model.add(lessons)
        self._time += 1
        self.learner.model.advance(self._time, 0.0)


class Vowpal:
    """SquareCB. Its features are the item, the slot, and the score standardized as ours is.

    Raw scores would defeat it on some scales. It is told which slots are best, and each shown item is learned
    as one example.
    """

    def __init__(self, world: World, seed: int, setting: str, item_weight: float = 1) -> None:
        """A larger `item_weight` makes it learn faster about items than about the score."""
        import vowpalwabbit

        self._workspace = vowpalwabbit.Workspace(f"--cb_explore_adf --squarecb --quiet {setting}")
        self._item = f"|A:{item_weight} item"
        self._rng, self._size = np.random.default_rng([seed, 2]), len(world.slot_effects)

    def choose(self, candidates: np.ndarray, scores: np.ndarray) -> np.ndarray:
        from benchmarks.traffic.vowpal import filled_in_turn

        self._offers = [
            [
                f"{self._item}{item} |S score:{z:.2f}"
                for item, z in zip(items, standardized(own).tolist(), strict=True)
            ]
            for items, own in zip(candidates.tolist(), scores, strict=True)
        ]
        chances = np.array([self._workspace.predict(offers) for offers in self._offers])
        return filled_in_turn(chances, self._size, self._rng)

    def learn(self, shown: np.ndarray, clicks: np.ndarray) -> None:
        for offers, places, clicked in zip(self._offers, shown.tolist(), clicks.tolist(), strict=True):
            for slot, (place, click) in enumerate(zip(places, clicked, strict=True)):
                self._workspace.learn([f"0:{-click}:1 {offers[place]} |P slot{slot}"])
