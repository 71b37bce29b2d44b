"""Random combinations of family, prior, structure, coding and roles, judged on the scale that a user reads."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import special

import bayesreg as br
from bayesreg.families import Gamma, NegativeBinomial, StudentT

DOSES, ROWS = ["none", "low", "medium", "high"], 160
# Given shapes keep a mode free of Monte Carlo error.
FAMILIES = ["gaussian", "binomial", "poisson", "cox", "multinomial", Gamma(3), NegativeBinomial(4), StudentT(8, 1.0)]
DOSE_PRIORS = {
    "isotonic": br.Differences(br.Flat(lower=0)),
    "rising": br.Differences(br.Laplace(0.5, lower=0)),
    "fused": br.Differences(br.Laplace(3)),
    "flat": br.Flat(),
    "no worse than none": br.Laplace(0.5, lower=0),
    "group": br.GroupLaplace(4),
}
X_PRIORS = [br.Flat(lower=0), br.Laplace(2, lower=0), br.Gaussian(3, lower=0), br.ElasticNet(1, 2, lower=0)]
TERMS = {
    "z": br.Flat(),
    "poly(z, 2)": br.Flat(),
    "s(z, k=8)": br.Differences(br.Gaussian(5), order=2),
    "(1 | site)": br.Gaussian(4),
}
# Polars keeps an order only in an Enum.
CONTAINERS = [pd.DataFrame, lambda rows: pl.from_pandas(rows).cast({"dose": pl.Enum(DOSES)}), pa.Table.from_pandas]


@dataclass(frozen=True)
class Case:
    rows: pd.DataFrame
    family: Any
    dose: str
    x_prior: Any
    terms: list
    roles: dict
    container: Any
    standardize: bool | None
    reference: str | None

    @classmethod
    def draw(cls, seed):
        def any_of(options):
            return options[rng.integers(len(options))]

        rng, family = np.random.default_rng(seed), FAMILIES[seed % len(FAMILIES)]
        unpenalised = int(family == "multinomial")  # These are left out: only a penalty says which class is bounded.
        dose = any_of(list(DOSE_PRIORS)[unpenalised:])
        roles = {role: role for role in ("weights", "frequency", "offset") if rng.random() < 0.5}
        if family == "multinomial":
            roles.pop("offset", None)
        if family == "cox" or (family == "binomial" and rng.random() < 0.5):
            role = "status" if family == "cox" else "trials"
            roles = {name: name for name in (*roles, role) if (name, role) != ("weights", "trials")}
        terms = [any_of(list(TERMS)[:3]), *(["(1 | site)"] if rng.random() < 0.5 else [])]
        reference = "none" if dose == "no worse than none" else any_of([None, *DOSES])
        options = any_of(X_PRIORS[unpenalised:]), terms, roles, any_of(CONTAINERS), any_of([None, True]), reference
        return cls(simulate(rng, getattr(family, "name", family), "trials" in roles), family, dose, *options)

    def model(self, rest=None):
        """With a prior for the ``rest``, the other terms' strengths are left to be learned."""
        named = {"dose": DOSE_PRIORS[self.dose], "x": self.x_prior}
        prior = br.Blocks(named | ({} if rest else {term: TERMS[term] for term in self.terms}), rest)
        options = {"standardize": self.standardize, "reference": self.reference and {"dose": self.reference}}
        formula = " + ".join(["y ~ dose + x", *self.terms])
        return br.Model.from_formula(formula, self.container(self.rows), prior, self.family, **options, **self.roles)

    def average(self, fit, **changes):
        """The mean prediction, with every row counted as often as it is in training."""
        weights = self.rows[[role for role in ("weights", "frequency", "trials") if role in self.roles]].prod(axis=1)
        return np.average(fit.predict(self.rows.assign(**changes)), axis=0, weights=weights)


def simulate(rng, family, has_trials):
    """The truth obeys neither the order nor the bounds, so that they bind."""
    dose, site = rng.integers(4, size=ROWS), rng.integers(6, size=ROWS)
    rows = pd.DataFrame({"dose": pd.Categorical.from_codes(dose, DOSES, ordered=True), "site": site})
    rows = rows.assign(x=rng.normal(3, 2, ROWS), z=rng.uniform(1, 4, ROWS), offset=rng.normal(0, 0.2, ROWS))
    rows = rows.assign(**{role: rng.integers(1, 4, ROWS) for role in ("weights", "frequency", "trials")})
    eta = rng.normal(0, 0.6, 4)[dose] + rng.normal(0, 0.2) * (rows["x"] - 3) + np.sin(2 * rows["z"]) / 2
    eta = eta.to_numpy() + rng.normal(0, 0.3, 6)[site]
    responses = {
        "binomial": rng.binomial(rows["trials"] if has_trials else 1, special.expit(eta)),
        "multinomial": np.digitize(eta + rng.logistic(size=ROWS), [-0.7, 0.7]),
        "gamma": rng.gamma(3, np.exp(eta) / 3),
        "cox": np.ceil(10 * rng.exponential(np.exp(-eta))),
    } | dict.fromkeys(["poisson", "negative_binomial"], rng.poisson(np.exp(1 + eta)))
    return rows.assign(y=responses.get(family, eta + rng.normal(size=ROWS)), status=rng.random(ROWS) < 0.8)


def assert_as_asked(case, fit, estimate):
    means = np.array([case.average(fit, dose=dose) for dose in DOSES])
    slope = (case.average(fit, x=case.rows["x"] + 1e-4) - case.average(fit, x=case.rows["x"] - 1e-4)) / 2e-4
    effects = fit.effects(scale="response", reference={"dose": "none"}, columns=["dose", "x"])[estimate]
    assert_allclose(effects, np.array([*(means[1:] - means[0]), slope]).T.ravel(), rtol=1e-5, atol=1e-7)
    if case.family == "multinomial":  # One class's probability can rise only as another's falls.
        return
    assert slope > -1e-9
    if case.dose in ("isotonic", "rising"):
        assert np.diff(means).min() > -1e-9
    if case.dose == "no worse than none":
        assert means.min() > means[0] - 1e-9
    if case.dose == "group":
        assert np.unique(means.round(9)).size in (1, 4)


def seeds(quick, all):
    return [pytest.param(seed, marks=() if seed < quick else pytest.mark.slow) for seed in range(all)]


@pytest.mark.parametrize("first", seeds(1, 5))
def test_a_mode_is_what_was_asked_for_in_any_coding(first):
    for seed in range(24 * first, 24 * (first + 1)):
        print("seed", seed)
        case, rng = Case.draw(seed), np.random.default_rng(seed)
        mode = case.model().map()
        assert_as_asked(case, mode, "mode")
        other = replace(case, rows=case.rows.sample(frac=1, random_state=seed), container=CONTAINERS[seed % 3])
        if case.dose not in ("no worse than none", "group"):  # Those are priors on differences from the reference.
            other = replace(other, reference=rng.choice(DOSES))
        # A strength that is given is in the column's own units, unless that is standardised.
        units = {"z": 1e3, "x": 1e-4 if case.standardize or case.x_prior.is_flat else 1}
        other = replace(other, rows=other.rows.assign(**{name: other.rows[name] * units[name] for name in units}))
        found, expected = other.model().map().predict(other.rows.sort_index()), mode.predict(case.rows)
        if case.family == "cox":  # A hazard is only known up to a factor.
            found, expected = found / found[0], expected / expected[0]
        assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
@pytest.mark.parametrize("seed", seeds(1, 16))
def test_a_posterior_is_what_was_asked_for(seed):
    case = Case.draw(seed)
    assert_as_asked(case, case.model(br.AdaptiveLaplace()).sample(50, chains=2, warmup=50, seed=0), "mean")
