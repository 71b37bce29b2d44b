"""Fitting a model, and reading what its checks found."""

import warnings

import bayesreg as br


def fit(model, draws=500, **options):
    """The posterior, and what ``sample`` said of its checks."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        post = model.sample(draws, seed=0, **options)
    assert not [w for w in caught if issubclass(w.category, RuntimeWarning)]
    return post, [str(w.message) for w in caught if w.category is br.ModelWarning and "check()" in str(w.message)]


def failed(check):
    return set(check.table.index[check.table["problem"]])
