"""What a request says of the caller's own recommender: its scored `candidates`, and its `baseline`."""

from collections.abc import Collection, Iterable
from itertools import repeat

import numpy as np

from combandit.service.domain.decision import Decision
from combandit.service.domain.problems import Problem
from combandit.service.learning.arrays import Floats
from combandit.service.learning.standardizing import bin_of, standardized
from combandit.service.messages.decisions import SelectRequest, SlotPin
from combandit.service.runtime.live import LiveSession


def offered_by(request: SelectRequest, session: LiveSession, *, gets_baseline: bool) -> Collection[str]:
    """The ids to choose among. A unit that gets the caller's `baseline` gets it even if it was not scored."""
    if session.document.rewards.per == "action":
        cause = "their worth is learned from each item's own reward, and `rewards.per` is `action`"
        raise Problem("invalid_request", f"candidates: scores cannot be used, since {cause}; send `only`")
    if not request.candidates:
        raise Problem("no_action", "`candidates` is empty, which leaves no item to choose from")
    for pin in request.pin or ():
        if (name := pin.item if isinstance(pin, SlotPin) else pin) not in request.candidates:
            raise Problem("invalid_request", f"`pin` names {name!r}, which is not in `candidates`")
    offered = request.candidates.keys()
    with_baseline = offered | set(request.baseline) if gets_baseline and request.baseline else offered
    return with_baseline if request.only is None else with_baseline & set(request.only)


def check_baseline(names: list[str], session: LiveSession) -> None:
    """For every unit alike, since refusing only those that are held out would bias the lift."""
    if not session.actions.known(names, "baseline"):
        raise Problem("invalid_request", f"baseline: it names no known item; the first is {names[0]!r}")


class Candidates:
    def __init__(self, scores: dict[str, float]) -> None:
        """Every score helps to set the scale, even that of an item which the request rules out."""
        self.scores = scores
        standard = standardized(np.fromiter(scores.values(), float, len(scores)))
        self._standard: dict[str, float] = dict(zip(scores, standard.tolist(), strict=True))

    def standard(self, names: Iterable[str]) -> Floats:
        """An item of the caller's `baseline` may have no score, and then stands at the mean."""
        return np.fromiter(map(self._standard.get, names, repeat(0.0)), float)

    def record(self, decision: Decision, names: list[str]) -> None:
        """An item of the caller's `baseline` may have no score."""
        standard = self._standard
        decision.scores = [self.scores.get(name) for name in names]
        decision.score_bins = [bin_of(standard[name]) if name in standard else 0 for name in names]
