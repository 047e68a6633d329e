"""How often what the reports say of a page is true."""

import numpy as np
from scipy.special import expit, logit

from combandit.service.learning.actions.estimates import ActionEstimates
from combandit.service.reports.action_outlook import ActionOutlook
from combandit.service.reports.outlook import Choice
from combandit.service.runtime.engine import Engine

COLUMNS = (
    "value's interval holds",
    "`left_to_gain` holds",
    "value over the truth",
    "chance of best, as said",
    "and in truth",
    "effects' intervals hold",
)


def claims(player, rates):
    """One figure for each of `COLUMNS`, as `/best` and `/effects` would have them now."""
    frame, choice = player.learner.frame, Choice(Engine(player.document, fresh=True), np.ones(1))
    estimates = ActionEstimates(player.learner.model.snapshot(), frame)
    outlook = ActionOutlook(estimates, frame, None)
    [(best, chance)] = outlook.likeliest(choice, 1)
    exposure, true = choice.exposure(best), rates[tuple(best.answer.items - player.starts)]
    low, high = outlook.interval(exposure)
    odds = logit(rates)
    # Each item's effect on the average page, as an analysis of variance of the log odds gives it.
    means = [
        np.moveaxis(odds, part, 0).reshape(count, -1).mean(axis=1) for part, count in enumerate(rates.shape)
    ]
    effects, (_, lows, highs) = (
        expit(np.concatenate(means)) - expit(odds.mean()),
        estimates.effects(None).items,
    )
    return (
        low <= true <= high,
        rates.max() - true <= outlook.left_to_gain(choice, exposure),
        outlook.value(exposure) / true,
        chance,
        true == rates.max(),
        np.mean((lows <= effects) & (effects <= highs)),
    )


def print_table(found):
    """`found` has a list of claims for each number of visits."""
    print(f"| after | runs | {' | '.join(COLUMNS)} |\n| ---: |{' ---: |' * (len(COLUMNS) + 1)}")
    for visits, runs in found.items():
        print(f"| {visits} | {len(runs)} | {' | '.join(f'{each:.0%}' for each in np.mean(runs, axis=0))} |")
    print(flush=True)
