"""How often ESCB's index is proven optimal within the default 0.1 s, over every round of a learning run.

Beside it is `ortools-mip`, which adds tangent cuts to SCIP, on a few of the same rounds with the same limit.
Arguments select problems by name.
"""

import sys

import numpy as np

from benchmarks import oracle_problems as problems
from benchmarks.oracle_peers import timed
from combandit.solvers import Oracle, warm_up

PEER_ROUNDS = 10


def row(problem, rounds):
    times = []

    def ask(oracle, query):
        answer, seconds = timed(problems.ask, oracle, query)
        times.append(seconds)
        return answer

    proven, compared = [], []
    for number, (query, answer) in enumerate(problems.learning_run(problem, "escb", rounds, ask)):
        proven.append(answer.optimal)
        if (number + 1) % (rounds // PEER_ROUNDS) == 0:
            compared.append((query, answer))
    peer = Oracle(problem.session("escb")[1].actions, "ortools-mip", bonus=True)
    peer.survey()
    peer_proven = []
    for query, ours in compared:
        theirs = peer.solve(query)
        assert not ours.optimal or theirs.value <= ours.value + 1e-6 * np.abs(query.weights).max()
        peer_proven.append(theirs.optimal)
    median, tail = np.percentile(times, [50, 99]) * 1e3
    return (
        f"| {problem.name} | {rounds:,} | {np.mean(proven):.1%} | {np.mean(proven[: rounds // 10]):.1%} "
        f"| {median:.2f} / {tail:.1f} | {np.mean(peer_proven):.0%} |"
    )


def main(words=()):
    warm_up()
    runs = [
        (problems.top(10, 1_000), 5_000),
        (problems.assignment(20), 3_000),
        (problems.carousel(10, 200), 2_000),
        (problems.tree(100, 300), 500),
        (problems.grid(20, directed=True), 500),
        (problems.grid(6), 300),
    ]
    print("| problem | rounds | proven | in the first tenth | CPU ms: median / p99 | `ortools-mip` proven |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for problem, rounds in runs:
        if all(word in problem.name for word in words):
            print(row(problem, rounds), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
