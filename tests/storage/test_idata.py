"""Posterior.idata under the installed ArviZ."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import bayesreg as br
from bayesreg.storage.idata import container


@pytest.fixture(scope="module")
def post():
    import pandas as pd

    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(40, 3)), columns=["a", "b/c", "d"])
    return br.Model(X, X["a"] + rng.normal(size=40), br.Laplace()).sample(seed=0)


def test_layout(post):
    draws = post.idata.posterior
    assert list(draws.data_vars) == ["coef", "intercept", "sigma", "l1"]
    assert draws["coef"].dims == ("chain", "draw", "feature")
    assert list(draws["feature"].values) == ["a", "b/c", "d"]
    assert np.shares_memory(draws["coef"].values, post.coef)
    assert post.idata.sample_stats["diverging"].dtype == bool
    assert post.idata.observed_data["y"].sizes == {"obs": 40}
    assert not hasattr(post.idata, "log_likelihood")


def test_arviz_agrees_with_the_summary(post):
    import arviz as az

    ours = post.summary().loc[["a", "b/c", "d"]]
    theirs = az.summary(post.idata, var_names=["coef"], round_to="none")
    np.testing.assert_allclose(theirs["mean"], ours["mean"])
    np.testing.assert_allclose(az.ess(post.idata)["coef"], ours["ess_bulk"], rtol=0.05)
    np.testing.assert_allclose(az.rhat(post.idata)["coef"], ours["r_hat"], atol=0.002)


def test_without_intercept_or_rows():
    rng = np.random.default_rng(0)
    model = br.Model(rng.normal(size=(20, 2)), rng.normal(size=20), br.Laplace(1.0), intercept=False, sigma=1.0)
    post = replace(model.sample(seed=0), specification=None)
    assert list(post.idata.posterior.data_vars) == ["coef"]
    assert not hasattr(post.idata, "observed_data")


@pytest.mark.filterwarnings("error")
def test_other_groups():
    groups = {name: {"y": np.zeros((4, 2, 5))} for name in ("prior_predictive", "log_likelihood")}
    setting = br.Model([[1], [2]], [0, 1], br.Laplace(1)).specification.training
    idata = container(groups | {"prior": {"coef": np.zeros((1, 2, 1))}}, setting)
    assert idata.log_likelihood["y"].dims == idata.prior_predictive["y"].dims == ("chain", "draw", "obs")
    assert idata.prior["coef"].dims == ("chain", "draw", "feature")


@pytest.mark.slow
@pytest.mark.parametrize(
    "code",
    [
        "import bayesreg.pymc",
        "import bayesreg as br; br.Model([[0], [1], [2]], [0, 2, 1]).sample(20).idata",
    ],
)
def test_importing_arviz_is_quiet(code, tmp_path):
    fresh = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}  # ArviZ 0.23 notes there that it has warned today.
    run = subprocess.run([sys.executable, "-c", code], env=fresh, capture_output=True, text=True, check=True)
    assert "FutureWarning" not in run.stderr
