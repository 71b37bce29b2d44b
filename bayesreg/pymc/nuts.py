"""NUTS on the internal model: nutpie's if it is installed, else PyMC's own."""

import sys
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
import pymc as pm

from bayesreg.compiled.interrupts import interruptible_compiling
from bayesreg.core.capabilities import Capability, PairingError
from bayesreg.guards.arguments import Array
from bayesreg.messages.front_end import option
from bayesreg.pymc.internal import internal_model
from bayesreg.sampling.run import MOST_WORK, Draws, run_chains
from bayesreg.sampling.samplers.base import Chain, Sampler
from bayesreg.sampling.target import Target

_WARMUP = 1000
_ACCEPTANCE = 0.8
_FUNNEL_ACCEPTANCE = 0.99  # Local scales make funnels, in which longer steps diverge.


def run_nuts(
    target: Target, *, draws: int, chains: int, warmup: int | None, cores: int, seed: np.random.SeedSequence,
    progress: bool | None, is_enough: Callable[[Draws], bool],
) -> tuple[str, Draws]:  # fmt: skip
    """The sampler's name, and its draws."""
    for prior in target.problem.priors:
        if Capability.POINT_MASS in prior.offers:
            raise PairingError(
                f"{type(prior).__name__} has a point mass, which NUTS cannot move into or out of; "
                f"use {option('method', 'auto')} in place of {option('method', 'nuts')}"
            )
    if warmup == 0:
        raise ValueError("warmup=0 leaves method='nuts' no way to tune its step size; leave it out, or give 1000")
    model = internal_model(target)
    acceptance = _FUNNEL_ACCEPTANCE if target.blocks_offering(Capability.SELECTION) else _ACCEPTANCE
    options: dict[str, Any] = {"warmup": warmup or _WARMUP, "progress": progress}

    def by_nutpie(lengthened: int) -> Draws:
        length = lengthened * draws
        values, diverged = _run_nutpie(
            model, acceptance, draws=length, chains=chains, cores=cores, seed=seed, **options
        )
        u, z = np.split(values[:, ::lengthened], [target.problem.size], axis=2)
        coef, intercept = target.problem.coordinates.to_user(np.ascontiguousarray(u))
        interrupted = diverged.shape != (chains, length)
        return Draws(coef, intercept, z, diverged[:, ::lengthened], interrupted, lengthened=lengthened)

    if find_spec("nutpie") is not None:
        found = by_nutpie(1)
        if not found.interrupted and not is_enough(found):
            # nutpie cannot resume a chain, so one longer run takes the rest of the work that is allowed.
            try:
                found = by_nutpie(MOST_WORK - 1)
            except KeyboardInterrupt:
                found = found._replace(interrupted=True)
        return "NUTS (nutpie)", found
    options |= {"draws": draws, "is_enough": is_enough}
    # One thread: the chains share their compiled density, and PyMC's NUTS holds the interpreter's lock anyway.
    with interruptible_compiling():
        sampler = _PymcSampler(model, target.problem.likelihood.design.entries, acceptance)
    return sampler.name, run_chains(sampler, target.problem, seeds=seed.spawn(chains), cores=1, **options)


def _run_nutpie(
    model: Any, acceptance: float, *, draws: int, chains: int, warmup: int, cores: int, seed: np.random.SeedSequence,
    progress: bool | None,
) -> tuple[Array, Array]:  # fmt: skip
    import nutpie

    with warnings.catch_warnings():  # About PyTensor's C backend; nutpie compiles with numba.
        warnings.filterwarnings("ignore", "PyTensor could not link to a BLAS")
        with interruptible_compiling():
            compiled = nutpie.compile_pymc_model(model, var_names=["draw"])
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    trace: Any = nutpie.sample(  # On Ctrl-C it returns what it has.
        compiled,
        draws=draws,
        tune=warmup,
        target_accept=acceptance,
        chains=chains,
        cores=min(cores, chains),
        seed=int(seed.generate_state(1)[0]),
        progress_bar=watched if progress is None else progress,
        return_raw_trace=True,
    )
    tables = zip(*trace.get_arrow_trace(), strict=True)
    begun = [_read_chain(values, statistics, warmup) for values, statistics in tables if values.num_rows > warmup]
    return _equal_chains(begun)


def _read_chain(values: Any, statistics: Any, warmup: int) -> tuple[Array, Array]:
    """The draws and their divergences after the warm-up, from one chain's Arrow tables."""
    import pyarrow

    draws = pyarrow.array(values.column("draw")).flatten().to_numpy().reshape(values.num_rows, -1)
    diverging = pyarrow.array(statistics.column("diverging")).to_numpy(zero_copy_only=False)
    return draws[warmup:], diverging[warmup:].astype(np.int64)


def _equal_chains(chains: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """The chains and the common length that keep the most draws. nutpie's chains queue for cores, so after Ctrl-C
    some are complete and others have barely begun."""
    if not chains:
        raise KeyboardInterrupt  # Still warming up: there is nothing to keep.
    lengths = [len(u) for u, _ in chains]
    length = max(lengths, key=lambda least: least * sum(other >= least for other in lengths))
    kept = [(u[:length], diverged[:length]) for u, diverged in chains if len(u) >= length]
    return np.stack([u for u, _ in kept]), np.stack([diverged for _, diverged in kept])


class _PymcSampler(Sampler):
    """PyMC's step method under our own driver, where Ctrl-C stops every chain and not only the current one."""

    name = "NUTS (PyMC)"
    warmup = _WARMUP

    def __init__(self, model: Any, entries: int, acceptance: float) -> None:
        self.model, self.work, self.acceptance = model, 1e8 + 1e3 * entries, acceptance
        self.start = model.initial_point(random_seed=0)
        self.density = model.logp_dlogp_function(ravel_inputs=True, initial_point=self.start)
        self.density.set_extra_values({})
        outputs = model.replace_rvs_by_values([model["draw"]])
        self.read = model.compile_fn(outputs, inputs=model.value_vars, on_unused_input="ignore")

    def chain(self, rng: np.random.Generator) -> Chain:
        return _PymcChain(self, rng)


class _PymcChain(Chain):
    def __init__(self, sampler: _PymcSampler, rng: np.random.Generator) -> None:
        self.read = sampler.read
        self.point = {name: np.asarray(x + rng.uniform(-1, 1, x.shape)) for name, x in sampler.start.items()}
        with sampler.model:
            self.step = pm.NUTS(
                logp_dlogp_func=sampler.density, initial_point=self.point, target_accept=sampler.acceptance, rng=rng
            )

    def advance(self, u: Array, z: Array, diverged: Array, tuning: bool) -> None:
        for i in range(len(u)):
            self.point, (statistics,) = self.step.step(self.point)
            u[i], z[i] = np.split(self.read(self.point)[0], [u.shape[1]])
            diverged[i] = statistics["diverging"]

    def adapt(self) -> None:
        self.step.stop_tuning()
