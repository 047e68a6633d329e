"""Splits a simulation into seeded batches of runs, and spreads them over the cores."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ProcessPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.sharedctypes import Synchronized
from multiprocessing.synchronize import Event
from time import monotonic

import numpy as np

from combandit.service.domain.policy import PolicySettings
from combandit.service.domain.scenario import Scenario
from combandit.service.learning.arrays import Floats, Indices
from combandit.service.simulation import lockstep, visits
from combandit.service.simulation.quota_bound import under_quotas
from combandit.service.simulation.result import Result
from combandit.service.simulation.session import session_of
from combandit.service.simulation.world import Worlds, worlds_of
from combandit.solvers import Unsupported

Progress = Callable[[int], object]
"""Is told how many more rounds have been played, counting every run's."""

CHECKPOINTS = 200
REPORT_SECONDS = 0.1
WEIGHTS_PER_BATCH = 12_000
"""Enough to outweigh the cost of a NumPy call, and few enough to stay in the processor's cache."""
LOOPED_RUNS_PER_BATCH = 4
"""Where the oracle solves one run at a time, larger batches gain little and share the cores worse."""
WEIGHTS_WORTH_A_SPLIT = 100_000_000
"""Over all rounds. Fewer take no longer than starting another process does."""
ROUNDS_WORTH_A_PROCESS = 20_000


@dataclass(frozen=True)
class Batch:
    name: str
    scenario: Scenario
    worlds: Worlds
    runs: int
    seed: tuple[int, int]

    def play(self, progress: Progress) -> Floats:
        """Regret so far at each checkpoint, per run."""
        rng = np.random.default_rng(self.seed)
        play = lockstep.play if lockstep.can_play(self.scenario) else visits.play
        rounds = play(self.scenario, session_of(self.scenario), self.worlds, self.runs, rng)
        checkpoints, curves = set(_checkpoints(self.scenario).tolist()), []
        reported, due = 0, monotonic()
        for played, regret in enumerate(rounds, start=1):
            if played in checkpoints:
                curves.append(regret.copy())
            if monotonic() >= due or played == self.scenario.rounds:
                progress((played - reported) * self.runs)
                reported, due = played, monotonic() + REPORT_SECONDS
        return np.stack(curves, axis=1)


def simulate(
    scenario: Scenario,
    policies: Mapping[str, PolicySettings],
    runs: int,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress = lambda rounds: None,
) -> dict[str, Result]:
    """Each policy's regret. It depends on `seed`, but neither on `workers` nor on the other policies."""
    worlds = worlds_of(scenario)
    if scenario.quotas:
        worlds = under_quotas(scenario, session_of(scenario), worlds)
    batches = []
    for name, policy in policies.items():
        if policy.name == "b-cts" and scenario.rewards.range is None:
            raise Unsupported("`b-cts` needs `binary` or `bounded` rewards; leave it out for `real` ones")
        if scenario.rewards.per == "action" and policy.name not in ("auto", "random"):
            raise Unsupported(
                f"`{policy.name}` needs each item's own reward; leave it out for one reward in all"
            )
        variant = scenario.model_copy(update={"policy": policy})
        sizes = _batch_sizes(variant, runs)
        batches += [Batch(name, variant, worlds, size, (seed, index)) for index, size in enumerate(sizes)]
    workers = min(workers or _cores(), len(batches))
    if workers == 1 or scenario.rounds * runs * len(policies) < ROUNDS_WORTH_A_PROCESS:
        curves = [batch.play(progress) for batch in batches]
    else:
        curves = _play_in_processes(batches, workers, progress)
    played = list(zip(batches, curves, strict=True))
    return {
        name: Result(_checkpoints(scenario), np.concatenate([c for batch, c in played if batch.name == name]))
        for name in policies
    }


def _checkpoints(scenario: Scenario) -> Indices:
    return np.unique(np.ceil(np.linspace(0, scenario.rounds, CHECKPOINTS + 1)[1:]).astype(np.intp))


def _batch_sizes(scenario: Scenario, runs: int) -> list[int]:
    engine = session_of(scenario).engine
    items = len(engine.actions.ids)
    most = max(WEIGHTS_PER_BATCH // items, 1)
    looped = not (lockstep.can_play(scenario) and engine.vectorized)
    if looped:
        most = min(most, LOOPED_RUNS_PER_BATCH)
    fewest = 2 if looped or runs * items * scenario.rounds >= WEIGHTS_WORTH_A_SPLIT else 1
    batches = min(runs, max(fewest, -(-runs // most)))
    return [len(part) for part in np.array_split(range(runs), batches)]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _play_in_processes(batches: Sequence[Batch], workers: int, progress: Progress) -> list[Floats]:
    # Forking is unsafe here: the solvers may already have started threads.
    processes = multiprocessing.get_context("spawn")
    played, stop = processes.Value("q", 0), processes.Event()
    with ProcessPoolExecutor(workers, processes, _start_worker, (played, stop)) as pool:
        try:
            with _interrupts_ignored():
                futures = [pool.submit(_play_in_worker, batch) for batch in batches]
            waiting, reported = set(futures), 0
            while waiting:
                done, waiting = wait(waiting, timeout=REPORT_SECONDS, return_when=FIRST_EXCEPTION)
                for future in done:
                    future.result()
                progress(more := played.value - reported)
                reported += more
            return [future.result() for future in futures]
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


@contextmanager
def _interrupts_ignored() -> Iterator[None]:
    """Workers started meanwhile inherit this. Ctrl-C is the parent's to handle, and it then sets `stop`."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


_report: Progress


def _start_worker(played: "Synchronized[int]", stop: Event) -> None:
    global _report

    def report(rounds: int) -> None:
        parent = multiprocessing.parent_process()
        if parent and not parent.is_alive():
            os._exit(1)
        if stop.is_set():
            raise CancelledError
        with played.get_lock():
            played.value += rounds

    _report = report


def _play_in_worker(batch: Batch) -> Floats:
    return batch.play(_report)
