"""Sparing a treatment's confounders, by double selection (Belloni, Chernozhukov and Hansen 2014).

Whatever a prior shrinks out of a column's effect passes to an unpenalised treatment that the column predicts. So a
lasso of the treatment on the other columns finds those that do, and they get a wide normal prior. The rest keep the
model's own. A confounder that the lasso misses is all but uncorrelated with what is left of the treatment.
"""

import warnings
from dataclasses import replace

import numpy as np

from bayesreg import families
from bayesreg.fitting.chains import DegeneratePosteriorError
from bayesreg.fitting.modes import find_mode
from bayesreg.fitting.specification import Specification
from bayesreg.guards.arguments import Array
from bayesreg.inputs.arrays import as_dense
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.encoding import Encoding, columns_of
from bayesreg.messages.front_end import option
from bayesreg.priors import Gaussian, Laplace
from bayesreg.priors.blocks import rest_of, set_apart
from bayesreg.priors.defaults import SLAB
from bayesreg.priors.provenance import Scaling


def with_confounders_spared(spec: Specification) -> Specification:
    data, encoding = spec.data.sample.weighted_rows(), spec.data.encoding
    treated = np.flatnonzero(np.isin(encoding.names, encoding.treatment))
    others = np.setdiff1d(np.flatnonzero(_may_confound(encoding, treated)), treated)
    shrunk = np.intersect1d(rest_of(spec.prior, encoding.count)[1], others)
    is_free = np.isinf(spec.prior.limits(encoding.count)).all(axis=0)  # A bound is the user's word, and stays.
    shrunk = shrunk[(is_free & (spec.prior.per_column(encoding.count)[1] > 0))[shrunk]]
    if not shrunk.size:
        return spec
    sizes = np.zeros(encoding.count)
    for column in treated.tolist():
        sizes[others] = np.maximum(sizes[others], _parts_in_predicting(data, column, others))
    # Half of the rows are left for the noise and for the treatment itself.
    most = min(np.count_nonzero(sizes[shrunk]), data.repeated_count // 2)
    if not (spared := np.sort(shrunk[np.argsort(-sizes[shrunk], kind="stable")[:most]])).size:
        return spec
    wide = Gaussian(scale=SLAB * (data.family.link.typical_sd or data.response_sd() or 1.0))
    key = tuple(encoding.names[j] if encoding.labels else int(j) for j in spared)
    return spec.replace(
        prior=set_apart(spec.prior, key, wide.marked(scaling=Scaling.MEASUREMENTS), spared, encoding.count)
    )


def _may_confound(encoding: Encoding, treated: Array) -> Array:
    """Not a random effect, a term of a further predictor, or one that reads the treatment, as an interaction does."""
    pairs, possible = list(zip(encoding.terms, encoding.spans, strict=True)), np.ones(encoding.count, dtype=bool)
    read = set(columns_of([term for term, span in pairs if ((span.start <= treated) & (treated < span.stop)).any()]))
    for term, span in pairs:
        possible[span] = not (term.pooled or term.predictor) and read.isdisjoint(columns_of([term]))
    return possible


def _parts_in_predicting(data: Dataset, column: int, others: Array) -> Array:
    """The sd of each other column's part in the lasso's prediction of this one, over the column's own sd."""
    variance = data.column_moments()[1]
    if not variance[column]:
        raise ValueError(f"{option('treatment')} names {data.encoding.names[column]!r}, which is the same in every row")
    rows = data.with_columns(Encoding(others.size, None), np.isin(np.arange(variance.size), others))
    rows = replace(rows, y=as_dense(data.X[:, [column]])[:, 0], family=families.Gaussian(), offset=None, classes=None)
    lasso = Specification(rows, Laplace().with_scaling(None), True, None, None, None)
    try:
        with warnings.catch_warnings(action="ignore"):  # They would seem to be about the user's own model.
            coef = find_mode(lasso, seed=0).coef
    except DegeneratePosteriorError:
        raise ValueError(
            f"the other columns determine the treatment {data.encoding.names[column]!r}, so the rows cannot show its "
            "effect apart from theirs; leave out the columns that it was computed from"
        ) from None
    return np.abs(coef) * np.sqrt(variance[others] / variance[column])
