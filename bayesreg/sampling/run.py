"""Drives chains on threads, in short blocks, so that progress shows and Ctrl-C is heard.

Each chain has its own generator and the blocks' lengths depend on the problem alone, so a seed gives the same draws
on any number of cores. Chains take turns, so an interrupted run has about as many draws from each.
"""

import itertools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, wait
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayesreg.compiled.background import POLL_SECONDS, Background
from bayesreg.guards.arguments import Array
from bayesreg.messages.progress import Progress
from bayesreg.problem.problem import Problem
from bayesreg.sampling.samplers.base import Chain, Sampler
from bayesreg.sampling.storage import Moments, RunningMoments, pooled, thinning

_BLOCK_WORK = 5e8  # Some hundredths of a second.
_BLOCK_NUMBERS = 2**20
_GRACE_SECONDS = 0.5  # For the blocks that are under way to finish, after Ctrl-C.
MOST_WORK = 8  # Chains that go on do so by doubling, up to this many times their first length.


class Draws(NamedTuple):
    coef: Array  # (chains, draws, ...), in the user's units, as is the intercept.
    intercept: Array
    z: Array  # The learned parameters, as their table holds them.
    diverged: Array  # As ``Chain.advance`` marks it.
    interrupted: bool
    thinning: int = 1  # To bound memory, one draw in this many was kept,
    moments: Moments | None = None  # and then these describe all of them.
    lengthened: int = 1  # The chains ran this many times as long as was planned, and were thinned as much more.


class _Job:
    """One chain's warm-up and draws, a block at a time. ``out`` gets every ``step``-th of the arrays of ``Draws``."""

    def __init__(self, sampler: Sampler, chain: Chain, out: list[Array], step: int, problem: Problem) -> None:
        self.chain, self.out, self.step, self.problem = chain, out, step, problem
        self.sums = RunningMoments(problem.coordinates) if step > 1 else None
        self.iterations = self.drawn = self.kept = 0
        self.block = int(max(1, min(_BLOCK_WORK / max(sampler.work, 1e4), _BLOCK_NUMBERS / problem.size)))
        self._advance(0, True)  # Compile now, in the thread that Ctrl-C reaches.

    def warm_up(self, windows: list[int]) -> Iterator[bool]:
        for window in windows:
            for start in range(0, window, self.block):
                self._advance(min(self.block, window - start), True)
                yield True
            self.chain.adapt()

    def draw(self, length: int) -> Iterator[bool]:
        """Until the chain has made this many draws in all."""
        while self.drawn < length:
            u, z, diverged = self._advance(min(self.block, length - self.drawn), False)
            coef, intercept = self.problem.coordinates.to_user(u)
            chosen = slice(-self.drawn % self.step, None, self.step)
            places = slice(self.kept, self.kept + len(z[chosen]))
            for out, values in zip(self.out, (coef, intercept, z, diverged), strict=True):
                out[places] = values[chosen]
            self.drawn, self.kept = self.drawn + len(z), places.stop
            if self.sums is not None:
                self.sums.add(coef)
            yield True

    def thin(self) -> None:
        """Drop every other draw, which makes room for a chain twice as long."""
        self.step, self.kept = 2 * self.step, -(-self.kept // 2)
        for out in self.out:
            out[: self.kept] = out[::2]

    def _advance(self, count: int, tuning: bool) -> tuple[Array, Array, Array]:
        u, z = np.empty((count, self.problem.size)), np.empty((count, len(self.problem.parameters.sampled)))
        diverged = np.empty(count, np.int64)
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


def _take_turns(jobs: list[_Job], blocks: Iterable[Iterator[bool]], cores: int, bar: Progress) -> bool:
    """Run each job's ``blocks`` to their end. Returns whether Ctrl-C came first."""
    waiting, stop = deque(blocks), threading.Event()
    running: Any = {Background(partial(_work, waiting, stop)) for _ in range(min(cores, len(jobs)))}
    try:
        while running:
            finished, running = wait(running, timeout=POLL_SECONDS, return_when=FIRST_EXCEPTION)
            for future in finished:
                future.result()
            bar.advance(sum(job.iterations for job in jobs) - bar.done)
    except KeyboardInterrupt:
        return True
    finally:
        stop.set()
        for future in wait(running, timeout=_GRACE_SECONDS).not_done:  # One draw of a large model can take longer.
            future.abandon()  # type: ignore[attr-defined]
    return False


def run_chains(
    sampler: Sampler, problem: Problem, *, draws: int, warmup: int, seeds: list[np.random.SeedSequence], cores: int,
    progress: bool | None, is_enough: Callable[[Draws], bool] = lambda draws: True,
) -> Draws:  # fmt: skip
    """While the draws are not enough, the chains go on to twice their length, and as many draws are kept as before."""
    step, coordinates = thinning(draws, len(seeds), problem.size), problem.coordinates
    shape = len(seeds), -(-draws // step)
    out = [
        np.empty(shape + own) for own in (coordinates.shape, coordinates.level_shape, problem.parameters.center.shape)
    ]
    out.append(np.empty(shape, np.int64))
    rngs = [np.random.Generator(np.random.SFC64(seed)) for seed in seeds]
    chains = problem.heeding_ctrl_c(lambda: [sampler.chain(rng) for rng in rngs])
    jobs = [_Job(sampler, chain, [each[i] for each in out], step, problem) for i, chain in enumerate(chains)]

    def so_far(interrupted: bool) -> Draws:
        if not (kept := min(job.kept for job in jobs)):
            raise KeyboardInterrupt  # Still warming up: there is nothing to keep.
        coef, intercept, z, diverged = (each[:, :kept] for each in out)
        moments = pooled([job.sums for job in jobs if job.sums is not None]) if step > 1 else None
        return Draws(coef, intercept, z, diverged, interrupted, step, moments, jobs[0].step // step)

    with Progress(f"Sampling ({sampler.name})", len(jobs) * (warmup + draws), progress) as bar:
        blocks = [itertools.chain(job.warm_up(sampler.windows(warmup)), job.draw(draws)) for job in jobs]
        found = so_far(_take_turns(jobs, blocks, cores, bar))
        while not found.interrupted and found.lengthened < MOST_WORK:
            try:
                if is_enough(found):
                    break
            except KeyboardInterrupt:
                return found._replace(interrupted=True)
            length = 2 * found.lengthened * draws
            bar.extend(f"Sampling on until the chains mix ({sampler.name})", len(jobs) * (warmup + length))
            for job in jobs:
                job.thin()
            found = so_far(_take_turns(jobs, [job.draw(length) for job in jobs], cores, bar))
    return found
