"""Drives chains on threads, in short blocks, so that progress shows and Ctrl-C is heard.

Each chain has its own generator and the blocks' lengths depend on the problem alone, so a seed gives the same draws
on any number of cores. Chains take turns, so an interrupted run has about as many draws from each.
"""

import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from bayesreg.arguments import Array
from bayesreg.sampling.base import RECORD_SIZE, Chain, Sampler

_BLOCK_WORK = 5e8  # Some hundredths of a second.
_BLOCK_NUMBERS = 2**20
_QUIET_SECONDS = 2.0


class Draws(NamedTuple):
    u: Array  # (chains, draws, size)
    records: Array
    interrupted: bool


class _Job:
    """One chain's warm-up and draws, a block at a time."""

    def __init__(self, sampler: Sampler, chain: Chain, warmup: int, u: Array, records: Array) -> None:
        self.iterations = self.kept = 0
        self.block = int(max(1, min(_BLOCK_WORK / max(sampler.work, 1e4), _BLOCK_NUMBERS / u.shape[1])))
        chain.advance(u[:0], records[:0], True)  # Compile now, in the thread that Ctrl-C reaches.
        self.steps = self._steps(chain, sampler.windows(warmup), u, records)

    def _steps(self, chain: Chain, windows: list[int], u: Array, records: Array) -> Iterator[bool]:
        for window in windows:
            for start in range(0, window, self.block):
                count = min(self.block, window - start)
                chain.advance(np.empty((count, u.shape[1])), np.empty((count, RECORD_SIZE)), True)
                self.iterations += count
                yield True
            chain.adapt()
        for start in range(0, len(u), self.block):
            stop = min(start + self.block, len(u))
            chain.advance(u[start:stop], records[start:stop], False)
            self.iterations, self.kept = self.iterations + stop - start, stop
            yield True


def _work(waiting: deque[_Job], stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            job = waiting.popleft()
        except IndexError:
            return
        if next(job.steps, False):
            waiting.append(job)


class _ProgressBar:
    """Shown at once if asked for; by default, on a terminal or in a notebook once a run proves long."""

    def __init__(self, wanted: bool | None, label: str, total: int, stack: ExitStack) -> None:
        watched = sys.stderr.isatty() or "ipykernel" in sys.modules
        delay = 0.0 if wanted else _QUIET_SECONDS if wanted is None and watched else float("inf")
        self.due, self.label, self.total, self.stack = time.monotonic() + delay, label, total, stack
        self.bar: Any = None

    def show(self, done: int) -> None:
        if self.bar is None and time.monotonic() >= self.due:
            from rich.console import Console
            from rich.progress import Progress

            self.bar = self.stack.enter_context(Progress(console=Console(stderr=True), redirect_stdout=False))
            self.task = self.bar.add_task(self.label, total=self.total)
        if self.bar is not None:
            self.bar.update(self.task, completed=done)


def run_chains(
    sampler: Sampler, size: int, *, draws: int, warmup: int, seeds: list[np.random.SeedSequence], cores: int,
    progress: bool | None,
) -> Draws:  # fmt: skip
    u, records = np.empty((len(seeds), draws, size)), np.zeros((len(seeds), draws, RECORD_SIZE))
    chains = [sampler.chain(np.random.Generator(np.random.SFC64(seed))) for seed in seeds]
    jobs = [_Job(sampler, chain, warmup, u[i], records[i]) for i, chain in enumerate(chains)]
    waiting, stop, interrupted = deque(jobs), threading.Event(), False
    with ExitStack() as stack:
        bar = _ProgressBar(progress, f"Sampling ({sampler.name})", len(jobs) * (warmup + draws), stack)
        pool = stack.enter_context(ThreadPoolExecutor(cores))
        stack.callback(stop.set)
        try:
            running = {pool.submit(_work, waiting, stop) for _ in range(min(cores, len(jobs)))}
            while running:
                finished, running = wait(running, timeout=0.1, return_when=FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                bar.show(sum(job.iterations for job in jobs))
        except KeyboardInterrupt:
            interrupted = True
    kept = min(job.kept for job in jobs)
    if not kept:
        raise KeyboardInterrupt  # Still warming up: there is nothing to keep.
    return Draws(u[:, :kept], records[:, :kept], interrupted and kept < draws)
