"""Drives chains on threads, in short blocks, so that progress shows and Ctrl-C is heard.

Each chain has its own generator and the blocks' lengths depend on the problem alone, so a seed gives the same draws
on any number of cores. Chains take turns, so an interrupted run has about as many draws from each.
"""

import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from bayesreg.arguments import Array
from bayesreg.problem.coordinates import Coordinates
from bayesreg.problem.problem import Problem
from bayesreg.progress import Progress
from bayesreg.sampling.samplers.base import Chain, Sampler
from bayesreg.sampling.storage import Moments, RunningSums, pooled, thinning

_BLOCK_WORK = 5e8  # Some hundredths of a second.
_BLOCK_NUMBERS = 2**20


class Draws(NamedTuple):
    u: Array  # (chains, draws, size)
    z: Array  # The learned parameters, as their table holds them.
    diverged: Array  # As ``Chain.advance`` marks it.
    interrupted: bool
    thinning: int = 1  # One draw in this many was kept,
    moments: Moments | None = None  # and then these describe all of them.


class _Job:
    """One chain's warm-up and draws, a block at a time. ``out`` gets every ``step``-th u, z and divergence."""

    def __init__(self, sampler: Sampler, chain: Chain, out: list[Array], step: int, coordinates: Coordinates) -> None:
        self.chain, self.out, self.step = chain, out, step
        self.sums = RunningSums(coordinates) if step > 1 else None
        self.iterations = self.kept = 0
        self.block = int(max(1, min(_BLOCK_WORK / max(sampler.work, 1e4), _BLOCK_NUMBERS / out[0].shape[1])))
        self._advance(0, True)  # Compile now, in the thread that Ctrl-C reaches.

    def blocks(self, windows: list[int], draws: int) -> Iterator[bool]:
        for window in windows:
            for start in range(0, window, self.block):
                self._advance(min(self.block, window - start), True)
                yield True
            self.chain.adapt()
        for start in range(0, draws, self.block):
            new = self._advance(min(self.block, draws - start), False)
            chosen = slice(-start % self.step, None, self.step)
            places = slice(self.kept, self.kept + len(new[0][chosen]))
            for out, values in zip(self.out, new, strict=True):
                out[places] = values[chosen]
            self.kept = places.stop
            if self.sums is not None:
                self.sums.add(new[0])
            yield True

    def _advance(self, count: int, tuning: bool) -> tuple[Array, Array, Array]:
        u, z, diverged = (np.empty((count, *out.shape[1:]), out.dtype) for out in self.out)
        self.chain.advance(u, z, diverged, tuning)
        self.iterations += count
        return u, z, diverged


def _work(waiting: deque[Iterator[bool]], stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            job = waiting.popleft()
        except IndexError:
            return
        if next(job, False):
            waiting.append(job)


def run_chains(
    sampler: Sampler, problem: Problem, *, draws: int, warmup: int, seeds: list[np.random.SeedSequence], cores: int,
    progress: bool | None,
) -> Draws:  # fmt: skip
    step = thinning(draws, len(seeds), problem.size)
    shape = len(seeds), -(-draws // step)
    u, z = np.empty((*shape, problem.size)), np.empty((*shape, len(problem.parameters.sampled)))
    diverged = np.empty(shape, np.int64)
    chains = [sampler.chain(np.random.Generator(np.random.SFC64(seed))) for seed in seeds]
    jobs = [
        _Job(sampler, chain, [u[i], z[i], diverged[i]], step, problem.coordinates) for i, chain in enumerate(chains)
    ]
    waiting = deque(job.blocks(sampler.windows(warmup), draws) for job in jobs)
    stop, interrupted = threading.Event(), False
    with ExitStack() as stack:
        bar = stack.enter_context(Progress(f"Sampling ({sampler.name})", len(jobs) * (warmup + draws), progress))
        pool = stack.enter_context(ThreadPoolExecutor(cores))
        stack.callback(stop.set)
        try:
            running = {pool.submit(_work, waiting, stop) for _ in range(min(cores, len(jobs)))}
            while running:
                finished, running = wait(running, timeout=0.1, return_when=FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                bar.advance(sum(job.iterations for job in jobs) - bar.done)
        except KeyboardInterrupt:
            interrupted = True
    kept = min(job.kept for job in jobs)
    if not kept:
        raise KeyboardInterrupt  # Still warming up: there is nothing to keep.
    sums = [job.sums for job in jobs if job.sums is not None]
    interrupted = interrupted and kept < shape[1]
    return Draws(u[:, :kept], z[:, :kept], diverged[:, :kept], interrupted, step, pooled(sums) if sums else None)
