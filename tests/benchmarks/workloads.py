"""The problems that the benchmarks time. Dense columns are standardised; strengths are in penalty units."""

from collections.abc import Callable
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_svmlight_file
from sklearn.preprocessing import OneHotEncoder

from tests.support.datasets import data_file, r_table, read_table, standardised


class Workload(NamedTuple):
    load: Callable
    family: str
    path: tuple[int, float] | None = None  # Points, and the smallest strength as a share of the largest.
    l1: float | None = None  # Of the Laplace posterior.
    shape: float | None = None  # A negative binomial's, on the path.
    groups: Callable | None = None  # Gives each column's, for a group lasso.


def diabetes():
    X, y = load_diabetes(return_X_y=True)
    return standardised(X), y


def diabetes64():
    X, y = diabetes()
    squares = [X[:, j] ** 2 for j in range(10) if j != 1]  # Sex has two values, so its square adds nothing.
    products = [X[:, i] * X[:, j] for i, j in combinations(range(10), 2)]
    return standardised(np.column_stack([X, *squares, *products])), y


def tall(rows=20_000, columns=300):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((rows, columns))
    for j in range(1, columns):
        X[:, j] = 0.5 * X[:, j - 1] + np.sqrt(0.75) * X[:, j]
    return standardised(X), 0.2 * X[:, rng.choice(columns, 20, replace=False)].sum(axis=1) + rng.standard_normal(rows)


def cancer():
    X, y = load_breast_cancer(return_X_y=True)
    return standardised(X), y.astype(float)


def table(name, response, drop=()):
    def load():
        X, y = read_table(name, response, drop)
        return standardised(X), y.astype(float)

    return load


def amazon():
    X, y = read_table("amazon_access", "ACTION")
    return sparse.csc_matrix(OneHotEncoder().fit_transform(X)), y.astype(float)


def ipinyou(part="train"):
    """Only the columns that vary in the training rows."""
    read = {
        name: load_svmlight_file(str(data_file(f"ipinyou_{name}.svm.gz")), n_features=133_465, zero_based=True)
        for name in {"train", part}
    }
    counts = read["train"][0].getnnz(axis=0)
    X, y = read[part]
    return sparse.csc_matrix(X[:, (counts > 0) & (counts < read["train"][1].size)]), y


def ipinyou_frame(part):
    """With a column of text for each field. A row has one level of each, in the order of the fields."""
    X, y = load_svmlight_file(str(data_file(f"ipinyou_{part}.svm.gz")), n_features=133_465, zero_based=True)
    return pd.DataFrame(X.indices.reshape(y.size, -1).astype(str)).add_prefix("field").assign(click=y)


def clicks(rows=1_000_000, fields=10, levels=10_000):
    rng = np.random.default_rng(2)
    popularity = 1 / np.arange(1, levels + 1) ** 1.1
    effects = rng.normal(0, 0.7, fields * levels) * (rng.random(fields * levels) < 0.1)
    chosen = np.searchsorted(np.cumsum(popularity / popularity.sum())[:-1], rng.random((rows, fields))).astype(np.int32)
    chosen += levels * np.arange(fields, dtype=np.int32)
    eta = effects[chosen].sum(axis=1)
    y = (rng.random(rows) < 1 / (1 + np.exp(4.5 - eta + eta.mean()))).astype(float)
    starts = np.arange(0, chosen.size + 1, fields)
    return sparse.csr_matrix((np.ones(chosen.size), chosen.ravel(), starts), (rows, fields * levels)).tocsc(), y


def from_r(package, name, response, drop=()):
    """Categories become columns of 0 and 1, without their first level."""

    def load():
        frame = r_table(package, name).drop(columns=list(drop)).dropna()
        X = pd.get_dummies(frame.drop(columns=response), drop_first=True)
        return standardised(X), frame[response].to_numpy(float)

    return load


def digits():
    """Three of the 64 pixels are always blank, and are left out."""
    X, y = load_digits(return_X_y=True)
    return standardised(X[:, X.std(axis=0) > 0]), y.astype(float)


visits = from_r("AER", "NMES1988", "visits", ["nvisits", "ovisits", "novisits", "emergency"])
# The cause of death is an outcome, creatinine has gaps, and glmnet takes no time of 0.
flchain = from_r("survival", "flchain", ["futime", "death"], ["chapter", "creatinine"])


def followed():
    X, y = flchain()
    return standardised(X[y[:, 0] > 0]), y[y[:, 0] > 0]


@cache
def _ames():
    """Numbers are standardised, and each level is a centred column. A gap is a level."""
    frame = r_table("modeldata", "ames")
    y = np.log(frame.pop("Sale_Price").to_numpy(float))
    terms = [
        standardised(frame[[name]]) if frame[name].dtype.kind in "if" else pd.get_dummies(frame[name].fillna("None"))
        for name in frame
    ]
    X = np.hstack(terms).astype(float)
    return X - X.mean(axis=0), y, np.repeat(np.arange(len(terms)), [term.shape[1] for term in terms])


WORKLOADS = {
    "diabetes": Workload(diabetes, "gaussian", (100, 0.001), 300),
    "small": Workload(lambda: tall(1000, 20), "gaussian", (100, 0.001)),
    "diabetes64": Workload(diabetes64, "gaussian", l1=1000),
    "tall": Workload(tall, "gaussian", (100, 0.001), 200),
    "riboflavin": Workload(table("riboflavin", "y"), "gaussian", (100, 0.01), 30),
    "leukemia": Workload(table("leukemia", "aml", ["train"]), "binomial", (100, 0.01), 2),
    "cancer": Workload(cancer, "binomial", l1=1),
    "spam": Workload(table("spam", "spam"), "binomial", (100, 0.001), 1),
    "amazon": Workload(amazon, "binomial", (20, 0.01), 2),
    "ipinyou": Workload(ipinyou, "binomial", l1=3),
    "clicks": Workload(clicks, "binomial", (20, 0.01)),
    "visits": Workload(visits, "negative_binomial", (100, 0.001), 10, shape=1.2),
    "boston": Workload(from_r("MASS", "Boston", "medv"), "student_t", l1=5),
    "digits": Workload(digits, "multinomial", (100, 0.001), 1),
    "flchain": Workload(followed, "cox", (100, 0.001), 5),
    "ames": Workload(lambda: _ames()[:2], "gaussian", (100, 0.001), groups=lambda: _ames()[2]),
}
