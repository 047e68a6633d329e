"""Follows the level and each item through the periods, in one pass from the oldest.

An item's mean reverts to its prior at some speed, which may be 0. Several speeds are filtered side by side,
weighed by how well they predict, and allowed to hand over to each other: an interacting multiple model
filter (Blom and Bar-Shalom 1988).

An item is held as a mean and an `inverse`: one over the number of showings that the belief is worth.
"""

import math
from typing import NamedTuple

import numpy as np

from combandit.service.learning.arrays import Floats, Indices
from combandit.service.learning.model import confounding, level
from combandit.service.learning.model.gamma import log_binomial_evidence, log_evidence
from combandit.solvers.native.jit import entry, in_place

SPEED_RATIO = 4.0
SLOWEST = 8.0
"""The slowest speed but 0 takes up to so many times the session's age to forget."""
STILL = 0.95
"""The chance, before any reward, that items do not drift."""
SWITCHES = 2.0
"""How often the speed is expected to change over the session's whole age, as at a new season."""
HABIT = 20.0
"""How much more the speeds seen so far say of the next one than `STILL` does."""
RECENT_DECISIONS = 200.0
"""What the traffic usually earns is averaged over so many."""
_LARGEST_SHARE = 0.999
_NEGLIGIBLE_DOUBT = 1e-4
_NEGLIGIBLE_SHARE = 1e-3
_SETTLED = 1e-12
_LEVEL, _LEVEL_VARIANCE, _EXPECTED, _EARNED, _WATCHED_MEAN, _WATCHED_INVERSE = range(_BY_PERIOD := 6)


class History(NamedTuple):
    """What each item earned in each period, with every factor but the level and its own in the exposure."""

    starts: Indices
    """Where each period begins in the next three arrays, and last where they end."""
    item: Indices
    exposure: Floats
    gain: Floats
    durations: Floats
    """Of each period, in decisions."""
    telling: Floats
    """For each period, 1 if it may cast doubt on the items that it did not show, and otherwise 0."""
    first_live: int = 0
    """The periods before this one are imported history."""


class Prior(NamedTuple):
    mean: Floats
    strength: Floats
    """How many showings it is worth."""
    dispersion: Floats
    """The variance of a gain with the mean m is dispersion × m × (1 − m / span)."""
    span: float
    companions: Floats
    """How many items usually come into an action with it, itself included. They may all err alike."""
    sign: float
    """1 if more is better, and otherwise -1."""
    per_event: float
    """Above a far origin, one rare sale would pass for a move of the level. So many showings count as one."""


class Track(NamedTuple):
    mean: Floats
    """Of each item, now and at the level 1."""
    inverse: Floats
    doubt: Floats
    """The relative variance that each item has besides, because another has had all the traffic."""
    level: Floats
    """This and the rest have an entry for each period."""
    level_variance: Floats
    """Over the level's square."""
    expected: Floats
    """The events that the period should have had at the level 1."""
    earned: Floats
    watched_mean: Floats
    watched_inverse: Floats


def follow(history: History, prior: Prior, shortest: float, watched: int = 0) -> Track:
    """Items may change within `shortest` decisions at the fastest. If that is infinite, they never do."""
    reach = max(SLOWEST * history.durations.sum() / shortest, 1e-9)
    speeds = int(max(math.log(reach, SPEED_RATIO) + 1, 0))
    rates = np.append(0, 1 / (shortest * SPEED_RATIO ** np.arange(speeds)))
    odds = np.append(STILL, np.full(speeds, (1 - STILL) / max(speeds, 1)))
    mean, inverse, doubt, by_period = _filter(*history, *prior, rates, odds / odds.sum(), watched)
    return Track(mean, inverse, doubt, *by_period)


@entry
def _filter(
    starts: Indices,
    item: Indices,
    exposure: Floats,
    gain: Floats,
    durations: Floats,
    telling: Floats,
    first_live: int,
    prior_mean: Floats,
    prior_strength: Floats,
    dispersion: Floats,
    span: float,
    companions: Floats,
    sign: float,
    per_event: float,
    rates: Floats,
    odds: Floats,
    watched: int,
) -> tuple[Floats, Floats, Floats, Floats]:
    speeds, items, lifetime = len(rates), len(prior_mean), durations.sum()
    # A row for each speed, and last their mixture. The last column is the level, with its relative variance.
    means, inverses = np.ones((speeds + 1, items + 1)), np.full((speeds + 1, items + 1), _SETTLED)
    prior_inverse, was_shown, ties = 1 / prior_strength, np.zeros(items), np.zeros(items)
    for row in range(speeds + 1):
        for i in range(items):
            means[row, i], inverses[row, i] = prior_mean[i], prior_inverse[i]
    mean, inverse = means[-1], inverses[-1]
    weights, habit, evidence = odds.copy(), odds.copy(), np.zeros(speeds)
    chances, moves_seen, moved = np.zeros(level.MOVES), np.zeros(level.MOVES), np.zeros((speeds, level.MOVES))
    by_period, elapsed, usual = np.zeros((_BY_PERIOD, len(durations))), 0.0, 0.0
    doubt, shares = confounding.Doubt(0.0, 0.0), np.zeros(items)
    for period, duration in enumerate(durations):
        step, found = (duration + durations[max(period - 1, 0)]) / 2, by_period[:, period]
        cells = slice(starts[period], starts[period + 1])
        shown, own, gains = item[cells], exposure[cells], gain[cells]
        if period == first_live > 0:
            doubt = confounding.Doubt(confounding.MOST_VARIANCE, 0.0)
            ties[:] = 0
        if doubt.variance > _NEGLIGIBLE_DOUBT:
            earned, expected = _events(mean, inverse, shown, own, gains, dispersion, companions, ties)
            factor, unsure, doubt = confounding.answered(doubt, earned, expected * mean[-1], inverse[-1])
            confounding.settle(means, inverses, ties, factor)
            confounding.loosen(means, inverses, ties, unsure, dispersion)

        concentration, novelty, familiar = _acquaintance(mean, inverse, shown, own, was_shown, ties)
        for cell, i in enumerate(shown):
            found[_EXPECTED] += own[cell] * mean[i] / dispersion[i]
            found[_EARNED] += gains[cell] / dispersion[i]
        alone = confounding.aloneness(shares, shown, own, duration)
        before = confounding.standing(mean[-1], inverse[-1], sign)
        # Only items that were shown before can tell that the level has moved.
        level.set_chances(chances, moves_seen, step * (familiar if len(shown) else 1.0) + 1e-200, elapsed)
        if period == 0:
            level.set_first_chances(chances, concentration * companions.max())
        elapsed += step

        switching = -math.expm1(-SWITCHES * step / lifetime)
        for speed in range(speeds):
            habit[speed] += HABIT * weights[speed] * step / lifetime
        for speed in range(speeds):
            arriving = switching * habit[speed] / habit.sum()
            weights[speed] = (1 - switching) * weights[speed] + arriving + 1e-300
            m, v, kept = means[speed], inverses[speed], math.exp(-rates[speed] * step)
            _predict(m, v, mean, inverse, arriving / weights[speed], kept, prior_mean, prior_inverse)
            earned, expected = _events(m, v, shown, own, gains, dispersion, companions, ties[:0])
            earned, expected = earned / per_event, expected / per_event
            m[-1], v[-1], of_level = level.moved_level(m[-1], v[-1], earned, expected, chances, moved[speed])
            # One familiar item alone can hardly tell its own drift from the level's.
            evidence[speed] = (1 - alone * (1 - novelty) / 2) * (
                of_level + _update(m, v, shown, own, gains, dispersion, span)
            )
            if period == 0:
                v[-1] = _SETTLED  # The first level sets the scale that the items are measured on.
        _mix(weights, evidence, means, inverses, mean, inverse)
        for speed in range(speeds):
            for move in range(level.MOVES):
                moves_seen[move] += weights[speed] * moved[speed, move]

        earning, events = _earning(mean, inverse, shown, own, dispersion)
        # In a session's first decisions, a change is only the items turning out to differ.
        alone *= telling[period] * math.expm1(-durations[:period].sum() / RECENT_DECISIONS) ** 4
        if usual and alone > _NEGLIGIBLE_SHARE:
            fall = confounding.fall_of(before, confounding.standing(mean[-1], inverse[-1], sign), doubt)
            rise = novelty * confounding.beyond_chance(sign * math.log(earning / usual), events)
            benefit, doubt = confounding.questioned(doubt, alone * fall, alone * rise, ties, shown, own)
            factor = math.exp(sign * benefit)
            confounding.settle(means, inverses, ties, factor)
            earning /= factor
        if len(shown):
            usual += (earning - usual) * (-math.expm1(-duration / RECENT_DECISIONS) if usual else 1.0)
        # However unsure the split between level and items, the period's own events pin down their product.
        found[_LEVEL], found[_LEVEL_VARIANCE] = mean[-1], min(inverse[-1], 1 / (found[_EARNED] + 1))
        found[_WATCHED_MEAN], found[_WATCHED_INVERSE] = mean[watched], inverse[watched]
    doubts = np.empty(items)
    for i in range(items):
        doubts[i] = confounding.variance_of(doubt, ties[i])
        for speed in range(speeds):
            inverse[i] += weights[speed] * (means[speed, i] - mean[i]) ** 2 / (mean[i] * dispersion[i])
    return mean[:-1], inverse[:-1], doubts, by_period


@in_place
def _acquaintance(
    mean: Floats, inverse: Floats, shown: Indices, exposure: Floats, was_shown: Floats, ties: Floats
) -> tuple[float, float, float]:
    """Of a period's showings: the chance that two are of one item, how much of what will be known of their
    items is new, and the share of items that were shown before. Notes that in `ties` and `was_shown`."""
    total, concentration, novelty, familiar = exposure.sum(), 0.0, 0.0, 0.0
    for cell, i in enumerate(shown):
        share, new = exposure[cell] / total, 1 - 1 / (1 + exposure[cell] * mean[-1] * inverse[i])
        concentration, novelty = concentration + share**2, novelty + share * new
        familiar, was_shown[i] = familiar + share * was_shown[i], 1
        ties[i] += (1 - ties[i]) * new
    return concentration, novelty, familiar


@in_place
def _earning(
    mean: Floats, inverse: Floats, shown: Indices, exposure: Floats, dispersion: Floats
) -> tuple[float, float]:
    """The mean of a period's showings at the level 1, and how many events that belief is worth."""
    total, earning, events = exposure.sum(), 0.0, 0.0
    for cell, i in enumerate(shown):
        earning += exposure[cell] / total * mean[i]
        events += exposure[cell] / total * mean[i] / (inverse[i] * dispersion[i])
    return earning, events


@in_place
def _predict(
    mean: Floats,
    inverse: Floats,
    mixed_mean: Floats,
    mixed_inverse: Floats,
    handed_over: float,
    kept: float,
    prior_mean: Floats,
    prior_inverse: Floats,
) -> None:
    """Take over a share of the other speeds' belief, and revert towards the prior."""
    for i in range(len(mean)):
        mean[i] += handed_over * (mixed_mean[i] - mean[i])
        inverse[i] += handed_over * (mixed_inverse[i] - inverse[i])
    for i in range(len(prior_mean) if kept < 1 else 0):
        mean[i] = prior_mean[i] + kept * (mean[i] - prior_mean[i])
        inverse[i] = prior_inverse[i] + kept**2 * (inverse[i] - prior_inverse[i])


@in_place
def _events(
    mean: Floats,
    inverse: Floats,
    shown: Indices,
    exposure: Floats,
    gain: Floats,
    dispersion: Floats,
    companions: Floats,
    ties: Floats,
) -> tuple[float, float]:
    """What a period earned, and should have at the level 1. With `ties`, only what untied items did."""
    earned = expected = 0.0
    for cell, i in enumerate(shown):
        # An item of which little is known says little about the level.
        weight = 1 / (1 + companions[i] * exposure[cell] * mean[-1] * inverse[i]) / dispersion[i]
        weight *= (1 - ties[i]) ** 2 if len(ties) else 1.0
        earned, expected = earned + weight * gain[cell], expected + weight * exposure[cell] * mean[i]
    return earned, expected


@in_place
def _update(
    mean: Floats,
    inverse: Floats,
    shown: Indices,
    exposure: Floats,
    gain: Floats,
    dispersion: Floats,
    span: float,
) -> float:
    """Learn of the items from one period, whose level is known. Gives its log evidence."""
    now, evidence = mean[-1], 0.0
    for cell, i in enumerate(shown):
        known, own, events = 1 / inverse[i], exposure[cell] * now, gain[cell] / dispersion[i]
        if span < math.inf:
            share, scale = min(now * mean[i] / span, _LARGEST_SHARE), span / dispersion[i]
            evidence += log_binomial_evidence(events, exposure[cell] * scale, share, known / now * scale)
        else:
            shape, rate = known * mean[i] / dispersion[i], known / now / dispersion[i]
            evidence += log_evidence(events, exposure[cell] / dispersion[i], shape, rate)
        inverse[i] = 1 / (known + own)
        mean[i] = (known * mean[i] + gain[cell]) * inverse[i]
    return evidence


@in_place
def _mix(
    weights: Floats, evidence: Floats, means: Floats, inverses: Floats, mean: Floats, inverse: Floats
) -> None:
    """Weigh the speeds by the period's evidence, and average their beliefs into `mean` and `inverse`."""
    top, total = -math.inf, 0.0
    for speed in range(len(weights)):
        top = max(top, evidence[speed])
    for speed in range(len(weights)):
        weights[speed] *= math.exp(evidence[speed] - top)
        total += weights[speed]
    for speed in range(len(weights)):
        weights[speed] /= total
        for i in range(len(mean)):
            mean[i] = (mean[i] if speed else 0.0) + weights[speed] * means[speed, i]
            inverse[i] = (inverse[i] if speed else 0.0) + weights[speed] * inverses[speed, i]
