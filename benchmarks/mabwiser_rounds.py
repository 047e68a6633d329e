"""Top-k rounds on MABWiser, which scores arms one by one and leaves the choice of several to its caller."""

from heapq import nlargest

from mabwiser.mab import MAB


def rounds(learning_policy, arms, size, draw, seed=0):
    """Yields each round's arms for ever. `draw` gives the rewards of a list of arms."""
    bandit = MAB(list(range(arms)), learning_policy, seed=seed)
    # It must be fitted before it predicts, and its UCB1 never tries an arm that it has not seen.
    for first in range(0, arms, size):
        chosen = [arm % arms for arm in range(first, first + size)]
        bandit.partial_fit(chosen, draw(chosen))
        yield chosen
    while True:
        expectations = bandit.predict_expectations()
        chosen = nlargest(size, expectations, key=expectations.get)
        bandit.partial_fit(chosen, draw(chosen))
        yield chosen
