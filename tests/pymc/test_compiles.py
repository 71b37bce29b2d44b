"""With sigma and the strengths learned, every PyMC graph compiles in finite time and gives draws.

PyTensor's rewrites differ between versions and can loop, so ``make test-pymc`` runs these on each stack.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import bayesreg.families  # noqa: F401  (Importing them registers them.)
from bayesreg.core import registry
from tests.support.pymc_cases import PRIORS
from tests.support.reference import PRIOR_LAWS

SECONDS = 600  # Not a test of speed: a loop never ends.


def run(*words, machine_code=False):
    flags = {} if machine_code else {"PYTENSOR_FLAGS": "cxx=,linker=py"}
    done = subprocess.run(
        [sys.executable, "-m", "tests.support.pymc_cases", *words],
        cwd=Path(__file__).parents[2],
        env=os.environ | flags,
        capture_output=True,
        text=True,
        timeout=SECONDS,
    )
    assert done.returncode == 0, done.stderr


def test_every_prior_has_a_case():
    assert set(registry.PRIORS.values()) == set(map(type, PRIORS.values())) == set(PRIOR_LAWS)


@pytest.mark.parametrize(
    "prior", [name if name == "Laplace" else pytest.param(name, marks=pytest.mark.pymc) for name in PRIORS]
)
def test_a_prior_in_a_users_model(prior):
    run("alone", prior)


@pytest.mark.pymc
@pytest.mark.parametrize("prior", PRIORS)
def test_a_prior_with_the_families(prior):
    """Laplace meets every family, and the default most. The others meet the commonest three, and the rest in turn."""
    common = ["gaussian", "binomial", "poisson"]
    rest = [name for name in registry.FAMILIES if name not in common]
    many = {"Laplace": rest, "AdaptiveLaplace": ["student_t", "gamma", "negative_binomial", "multinomial", "cox"]}
    others = many.get(prior, [rest[list(PRIORS).index(prior) % len(rest)]])
    run("graphs", prior, *common, *others)


@pytest.mark.pymc
@pytest.mark.parametrize(("prior", "family"), [("bounds", "poisson"), ("changes", "multinomial")])
def test_a_structured_prior(prior, family):
    run("alone", prior)
    run("graphs", prior, "gaussian", family)


@pytest.mark.pymc
def test_a_bounded_elastic_net():
    """The largest graph of any prior. It fuses more operands than a NumPy ufunc takes, so it needs machine code."""
    run("alone", "bounded net", machine_code=True)


@pytest.mark.pymc
@pytest.mark.parametrize(
    "case",
    [
        "nutpie Laplace gaussian",
        "nutpie Gaussian gaussian",
        "nutpie ElasticNet poisson",
        "nutpie Horseshoe binomial",
        "nutpie Laplace multinomial",
        "without_nutpie Laplace gaussian",
    ],
)
def test_nuts_in_machine_code(case):
    run(*case.split(), machine_code=True)
