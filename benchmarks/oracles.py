"""`auto` beside the fastest of CP-SAT, SCIP and PuLP, on weights from early and late in a learning run.

The time for `auto` is all that the server spends in the oracle, with scaling and the check against the rules.
Each peer has a short trial, and the one with the lowest median goes on. Every solver has a limit of one
second, and counts as the time it took. No proven answer of a peer may beat ours.
Arguments select problems by name.
"""

import sys
from collections import Counter
from dataclasses import replace

import numpy as np

from benchmarks import oracle_problems as problems
from benchmarks.oracle_peers import PEERS, TIME_LIMIT, timed, whole_number_model
from combandit.solvers import warm_up

SAMPLES = 100
TRIAL_SECONDS = 0.3


def queries(problem, rounds):
    """From the first and the last tenth of a run, mixed so that any beginning of the list has both."""
    run = problems.learning_run(problem, "auto", rounds)
    step = max(rounds // 10 // SAMPLES, 1)
    kept = [
        query
        for number, (query, _) in enumerate(run)
        if number % step == 0 and not 0.1 <= number / rounds < 0.9
    ]
    half = len(kept) // 2
    order = np.random.default_rng(0).permutation(half)
    return [replace(kept[at], time_limit=TIME_LIMIT) for number in order for at in (number, half + number)]


def peer_times(solve, asked, values, seconds):
    times = []
    for query, ours in zip(asked, values, strict=False):
        scale = np.abs(query.weights).max()
        value, spent = solve(query.weights / scale)
        assert value is None or value <= ours / scale + 1e-5, "a peer found a better action"
        times.append(spent)
        if sum(times) > seconds:
            break
    return times


def row(problem, rounds, seconds):
    asked = queries(problem, rounds)
    _, oracle = problem.session("auto")
    answers, ours = [], []
    while len(ours) < len(asked) and sum(ours) < 3 * seconds:
        answer, spent = timed(problems.ask, oracle, asked[len(ours)])
        answers.append(answer)
        ours.append(spent)
    values = [answer.value if answer.optimal else np.inf for answer in answers]
    model = whole_number_model(oracle.actions)
    peers = {name: build(*model) for name, build in PEERS.items()}
    trials = {name: peer_times(solve, asked[:8], values[:8], TRIAL_SECONDS) for name, solve in peers.items()}
    common = min(map(len, trials.values()))
    best = min(trials, key=lambda name: np.median(trials[name][: max(common, 2)]))
    theirs = peer_times(peers[best], asked, values, seconds)
    # Both sides are judged on the same weights.
    our_median, our_tail = np.percentile(ours[: len(theirs)], [50, 99]) * 1e3
    median, tail = np.percentile(theirs, [50, 99]) * 1e3
    methods = " or ".join(Counter(answer.solver for answer in answers))
    if np.inf in values:
        methods += f" ({values.count(np.inf)} of {len(values)} unproven)"
    return (
        f"| {problem.name} | {methods} | {our_median:.3f} / {our_tail:.2f} | {best} "
        f"| {median:.1f} / {tail:.1f} | {median / our_median:.1f} / {tail / our_tail:.1f} | {len(theirs)} |"
    )


def main(words=()):
    warm_up()
    runs = [
        (problems.carousel(10, 200), 10_000, 5),
        (problems.assignment(20), 3_000, 2),
        (problems.grid(20), 1_000, 2),
        (problems.tree(100, 300), 1_000, 2),
        (problems.carousel(20, 5_000), 1_000, 2),
        (problems.carousel(10, 200, dear_is_better=True), 3_000, 2),
        *((problem, 100, 1) for problem in problems.other_shapes()),
        (problems.assignment(20, budget=True), 200, 1),
        (problems.grid(10, budget=True), 200, 1),
    ]
    print("| problem | method | `auto`, ms: median / p99 | fastest peer | its ms | times faster | solves |")
    print("| --- | --- | ---: | --- | ---: | ---: | ---: |")
    for problem, rounds, seconds in runs:
        if all(word in problem.name for word in words):
            print(row(problem, rounds, seconds), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
