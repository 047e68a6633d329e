"""What a request says of the caller's own recommender: its scored `candidates`, and its `baseline`."""

from collections.abc import Collection, Mapping
from itertools import repeat

import numpy as np

from combandit.service.domain.decision import Decision
from combandit.service.domain.problems import Problem
from combandit.service.learning.arrays import Floats, Indices
from combandit.service.learning.standardizing import bin_of, standardized_among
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
    __slots__ = ("_items", "_standard", "scores")

    def __init__(self, scores: dict[str, float], index: Mapping[str, int], items: Indices) -> None:
        """`items` are those that the request allows. The other candidates still help to set the scale."""
        self.scores, self._items, count = scores, items, len(scores)
        positions = np.fromiter(map(index.get, scores, repeat(-1)), np.intp, count)
        self._standard = standardized_among(np.fromiter(scores.values(), float, count), positions, items)

    def standard(self, items: Indices) -> Floats:
        """An item of the caller's `baseline` may have no score, and then stands at the mean."""
        return self._standard if items is self._items else self._standard[self._items.searchsorted(items)]

    def record(self, decision: Decision, items: Indices, names: list[str]) -> None:
        """An item of the caller's `baseline` may have no score."""
        decision.scores = [*map(self.scores.get, names)]
        pairs = zip(decision.scores, self.standard(items).tolist(), strict=True)
        decision.score_bins = [0 if score is None else bin_of(standard) for score, standard in pairs]
