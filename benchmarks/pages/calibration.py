"""How often what the reports say of a page is true."""

import numpy as np
from scipy.special import expit, logit

from benchmarks.pages.ours import Auto
from benchmarks.pages.worlds import SMALL, Problem, rates_of, regret_of
from combandit.service.learning.actions.estimates import ActionEstimates
from combandit.service.reports.action_outlook import ActionOutlook
from combandit.service.reports.outlook import Choice
from combandit.service.runtime.engine import Engine

LONE_PAIR, LONE_PAIR_RUNS = Problem(SMALL, 0.05, False, 10_000), 30
COLUMNS = (
    "value's interval holds",
    "`left_to_gain` holds",
    "truth over the value",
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
        true / outlook.value(exposure),
        chance,
        true == rates.max(),
        np.mean((lows <= effects) & (effects <= highs)),
    )


def lone_pair(merit, seed):
    """One pair adds this `merit` to the log odds. Gives whether its interval holds, and the share found."""
    odds, player = logit(rates_of(LONE_PAIR, seed)), Auto(LONE_PAIR, seed)
    odds[0, 0] += merit
    regret_of(player, LONE_PAIR, seed, rates=expit(odds))
    estimates = ActionEstimates(player.learner.model.snapshot(), player.learner.frame)
    effect, low, high = estimates.effects(None).pairs[:, 0]
    beyond_items = odds[0, 0].mean() - odds[0].mean() - odds[:, 0].mean() + odds.mean()
    true = expit(odds.mean() + beyond_items) - expit(odds.mean())
    return low <= true <= high, effect / true


def print_lone_pairs():
    print("| the pair's log odds | runs | interval holds | effect over the truth |")
    print("| ---: | ---: | ---: | ---: |")
    for merit in (1.2, 0.7, -1.0):
        holds, found = np.mean([lone_pair(merit, seed) for seed in range(LONE_PAIR_RUNS)], axis=0)
        print(f"| {merit:+} | {LONE_PAIR_RUNS} | {holds:.0%} | {found:.0%} |", flush=True)
    print()


def print_table(found):
    """`found` has a list of claims for each number of visits."""
    print(f"| after | runs | {' | '.join(COLUMNS)} |\n| ---: |{' ---: |' * (len(COLUMNS) + 1)}")
    for visits, runs in found.items():
        print(f"| {visits} | {len(runs)} | {' | '.join(f'{each:.0%}' for each in np.mean(runs, axis=0))} |")
    print(flush=True)
