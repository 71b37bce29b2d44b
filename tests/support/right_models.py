"""Data that a model is right about, over the shapes, families and kinds of weight that the checks must bear."""

import numpy as np
import pandas as pd

import bayesreg as br

FAMILIES = ("gaussian", "binomial", "poisson")
KINDS = ("plain", "categories", "weights", "skewed", "wide", "crowded", "sized", "unpenalised")


def respond(rng, family, eta, size=1):
    if family == "gaussian":
        return eta + rng.standard_normal(eta.size) / np.sqrt(size)
    if family == "binomial":
        return rng.binomial(size, 1 / (1 + np.exp(-eta))) / size
    return rng.poisson(size * np.exp(eta)) / size


def right_model(seed, most_rows=100_000):
    """The family and the kind cycle with the seed. Rows are spread in the logarithm, with most fits small."""
    rng, family, kind = np.random.default_rng(seed), FAMILIES[seed % 3], KINDS[seed % 8]
    rows = int(50 * (most_rows / 50) ** (rng.random() ** 2.5)) if seed % 67 else most_rows
    columns = int(rng.integers(1, 11 if rows < 5000 else 4))
    if kind in ("wide", "crowded"):
        rows = int(rng.integers(50, 101))
        columns = int(rows * (rng.uniform(1.2, 3) if kind == "wide" else rng.uniform(0.3, 1)))
    X = rng.standard_normal((rows, columns)) + 0.5 * rng.standard_normal((rows, 1))
    if kind == "skewed":
        X = np.exp(0.7 * X)
    coef = rng.laplace(size=columns) * ((rng.random(columns) < 0.5) | (np.arange(columns) == 0))
    signal = (X - X.mean(axis=0)) @ coef
    signal *= rng.uniform(0, 3 if family == "gaussian" else 1.5) / max(signal.std(), np.abs(signal).max() / 4)
    eta = signal + (rng.uniform(-2, 0.5) if family == "binomial" else rng.uniform(-1, 3))
    options, size, prior = {}, 1, br.Laplace()
    if kind == "categories":
        levels = rng.integers(rng.integers(2, 25), size=rows)
        X = pd.DataFrame(X).rename(columns="x{}".format).assign(group=[f"g{level}" for level in levels])
        eta = eta + rng.normal(0, 0.5, 25)[levels]
    elif kind == "weights":
        options["weights"] = np.minimum(rng.integers(0, 4, rows), 1 if family == "gaussian" else 3)
    elif kind == "sized":  # Precisions, trials or exposures.
        size = rng.integers(1, 40, rows) if family == "binomial" else rng.gamma(3, 1 / 3, rows)
        options["weights"] = size
    elif kind == "skewed":
        options["offset"] = rng.normal(0, 0.5, rows)
    elif kind == "unpenalised":
        prior = br.Laplace(factor=np.arange(columns) > 0) if columns > 1 else br.Laplace(0)
    y = respond(rng, family, eta + options.get("offset", 0), size)
    return br.Model(X, y, prior, family, standardize=True, **options)


EVERY_FAMILY = (*FAMILIES, "student_t", "negative_binomial", "gamma", "multinomial", "cox")


def right_table_model(seed):
    """Under the default prior, with a text column that could be a cluster. In every third it is a random effect."""
    rng, family = np.random.default_rng(seed), EVERY_FAMILY[seed % 8]
    rows, has_groups = int(60 * 12 ** rng.random()), seed % 3 == 0
    frame, site = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc")), rng.integers(rows // 8, size=rows)
    eta = frame.to_numpy() @ rng.laplace(0, 0.3, 3) + has_groups * rng.normal(0, 0.5, rows)[site]
    times, ends = rng.exponential(np.exp(-eta)), rng.exponential(3, rows)
    others = {
        "student_t": eta + rng.standard_t(4, rows),
        "negative_binomial": rng.negative_binomial(2, 2 / (2 + np.exp(1 + eta))),
        "gamma": rng.gamma(3, np.exp(eta)),
        "multinomial": np.array(list("pqr"))[(np.outer(eta, [1, 0, -1]) + rng.gumbel(size=(rows, 3))).argmax(axis=1)],
        "cox": np.minimum(times, ends),
    }
    y = others[family] if family in others else respond(rng, family, eta)
    frame = frame.assign(y=y, site=[f"s{k}" for k in site], died=times < ends)
    left = "Surv(y, died)" if family == "cox" else "y"
    return br.Model.from_formula(f"{left} ~ a + b + c{' + (1 | site)' * has_groups}", frame, family=family)
