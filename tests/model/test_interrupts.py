"""Ctrl-C ends a call while compiled code or BLAS is still at work on a large model."""

import signal
import threading

import numpy as np
import pytest
from scipy import sparse

import bayesreg as br

STAGES = [
    ("bayesreg.fitting.chains.choose_sampler", lambda model: model.sample()),
    ("bayesreg.sampling.run._Job.warm_up", lambda model: model.sample(2, chains=1)),
    ("bayesreg.fitting.modes.choose_solver", lambda model: model.map()),
    ("bayesreg.optimize.path.PathSolver.follow", lambda model: model.path(3)),
    ("bayesreg.optimize.path.PathSolver.follow", lambda model: model.cv(2, strengths=3, cores=1)),
    ("bayesreg.fitting.approximation.fit_approximation", lambda model: model.sample(method="approx")),
]


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
@pytest.mark.parametrize(("stage", "call"), STAGES)
def test_ctrl_c_does_not_wait_for_the_work_under_way(stage, call, monkeypatch, request, rng):
    released, threads = threading.Event(), []

    def deaf(*arguments, **options):
        threads.append(threading.current_thread())
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        released.wait(60)
        raise RuntimeError

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts deaf to it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    request.addfinalizer(released.set)
    monkeypatch.setattr(stage, (lambda *arguments: (deaf() for _ in "1")) if "warm_up" in stage else deaf)
    X = sparse.random_array((40, 1100), density=0.05, format="csr", rng=rng)
    with pytest.raises(KeyboardInterrupt):
        call(br.Model(X, np.arange(40.0), br.Laplace(1.0)))
    assert threads[0] is not threading.main_thread() and threads[0].is_alive()
