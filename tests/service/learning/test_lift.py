import numpy as np
import pytest

from combandit.service.learning.lift import Arm, Lift, lift

REWARDS = {
    "rare clicks": lambda rng, n: (rng.random(n) < 0.004).astype(float),
    "purchases": lambda rng, n: (rng.random(n) < 0.03) * rng.lognormal(3, 1.5, n),
    "travel times": lambda rng, n: rng.normal(1000, 5, n),
}


def watch(rewards, held_out, share, looks):
    """The report after each number of units in `looks`."""
    arms = [
        np.cumsum([member, member * rewards, member * rewards**2], axis=1)[:, looks - 1].T.tolist()
        for member in (~held_out, held_out)
    ]
    return (lift(Arm(*policy), Arm(*holdout), share) for policy, holdout in zip(*arms, strict=True))


def ever_misses(reports, truth):
    return any(report.low is not None and not report.low <= truth <= report.high for report in reports)


def false_alarm_rate(kind, share, runs, looks):
    rng = np.random.default_rng(1)
    units = looks[-1]
    alarms = sum(
        ever_misses(watch(REWARDS[kind](rng, units), rng.random(units) < share, share, looks), 0)
        for _ in range(runs)
    )
    return alarms / runs


def each_percent_up_to(units):
    return np.unique(np.geomspace(1, units, int(100 * np.log(units))).round().astype(int))


@pytest.mark.parametrize("share", [0.01, 0.1, 0.5])
@pytest.mark.parametrize("kind", REWARDS)
def test_false_alarms_stay_within_five_percent_however_often_one_looks(kind, share):
    assert false_alarm_rate(kind, share, 200, each_percent_up_to(20_000)) <= 0.05


def test_a_real_lift_is_found_and_covered_throughout():
    rng = np.random.default_rng(2)
    found = missed = 0
    for _ in range(60):
        held_out = rng.random(60_000) < 0.2
        clicks = (rng.random(60_000) < np.where(held_out, 0.004, 0.009)).astype(float)
        reports = list(watch(clicks, held_out, 0.2, each_percent_up_to(60_000)))
        found += reports[-1].low > 0
        missed += ever_misses(reports, 0.005)
    assert found >= 57
    assert missed <= 3


def test_says_nothing_while_too_little_is_known():
    assert lift(Arm(10, 5, 5), Arm(0, 0, 0), 0.1) == Lift(None, None, None)
    assert lift(Arm(1000, 500, 500), Arm(4, 1, 1), 0.1) == Lift(0.25, None, None)
    assert lift(Arm(1000, 0, 0), Arm(100, 0, 0), 0.1) == Lift(0, None, None)


def test_a_holdout_without_clicks_is_not_taken_for_certain():
    report = lift(Arm(9900, 40, 40), Arm(100, 0, 0), 0.01)
    assert report.low < 0 < report.value


def test_the_interval_follows_the_units_of_the_rewards():
    euros = lift(Arm(900, 450, 700), Arm(100, 30, 60), 0.1)
    cents = lift(Arm(900, 45_000, 7e6), Arm(100, 3000, 6e5), 0.1)
    assert cents == pytest.approx([100 * end for end in euros])
