"""CPU time of one select-and-observe round, top 10, policy and oracle together, beside MABWiser."""

from heapq import nlargest
from itertools import islice
from statistics import median
from time import process_time

from mabwiser.mab import MAB, LearningPolicy

from benchmarks.problems import fresh, top
from combandit.service.learning.learner import Learner
from combandit.service.learning.simulation.visits import teach
from combandit.solvers import Oracle, Query, compile_actions

SIZE = 10
REPEATS = 7
POLICIES = ("auto", "b-cts")


def mabwiser_rounds(arms, draw):
    """It scores arms one by one, and leaves the choice of several to its caller."""
    bandit = MAB(list(range(arms)), LearningPolicy.ThompsonSampling())
    chosen = list(range(SIZE))
    while True:
        bandit.partial_fit(chosen, draw(chosen))
        expectations = bandit.predict_expectations()
        chosen = nlargest(SIZE, expectations, key=expectations.get)
        yield chosen


def combandit_rounds(policy, means, draw):
    """The calls that the server makes for a `/select` and its `/observe`."""
    document = top(SIZE, means, policy={"name": policy})
    actions = compile_actions(document.items, document.actions)
    oracle, learner, rng = Oracle(actions), Learner(document, actions, SIZE), fresh(1)
    while True:
        scores = learner.scores(rng)
        chosen = oracle.solve(Query(scores.weights, scores.bonus)).items.tolist()
        learner.count_choices(chosen)
        learner.statistics.rounds += 1
        teach(learner, chosen, draw(chosen).tolist())
        yield chosen


def microseconds(rounds, count):
    start = process_time()
    for _ in islice(rounds, count):
        pass
    return (process_time() - start) / count * 1e6


def measure(items):
    """The median of several stretches each, taken in turns so that all meet the same machine."""
    rng = fresh()
    means = rng.uniform(0.05, 0.5, items)

    def draw(chosen):
        return (rng.random(SIZE) < means[chosen]).astype(float)

    peer = mabwiser_rounds(items, draw)
    contenders = [(peer, max(20_000 // items, 3))]
    contenders += [(combandit_rounds(policy, means, draw), 300_000 // items) for policy in POLICIES]
    for rounds, _ in contenders:
        microseconds(rounds, 20)
    times = [[microseconds(*contender) for contender in contenders] for _ in range(REPEATS)]
    return [median(column) for column in zip(*times, strict=True)]


def main():
    print(f"| items | MABWiser's Thompson sampling | {' | '.join(POLICIES)} |\n| ---: | ---: | ---: | ---: |")
    for items in (100, 1_000, 3_000):
        peer, *ours = measure(items)
        cells = [f"{time:,.0f} µs, {peer / time:.0f} times as fast" for time in ours]
        print(f"| {items:,} | {peer:,.0f} µs | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
