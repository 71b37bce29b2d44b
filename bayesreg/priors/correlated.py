"""The prior of a correlated random effect, (x | g): each level's effects are jointly normal.

A hyperprior on the effects as they stand would depend on where x has its 0, which makes the intercept's variance and
its correlation with the slope anything at all. So it is put on the effects of orthonormal columns: the intercept at the
mean of x, and the slope for each standard deviation. Results are given for the columns as they stand.
"""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from bayesreg.core.blocks import Variables
from bayesreg.core.capabilities import Capability
from bayesreg.core.changes import ByLevel, Centring
from bayesreg.core.hyperpriors import LogNormal
from bayesreg.core.parameters import Parameter
from bayesreg.core.transforms import Covariance
from bayesreg.guards import arguments, limits
from bayesreg.guards.arguments import Array
from bayesreg.messages.labels import listing
from bayesreg.priors.base import Prior
from bayesreg.priors.covariance import CovarianceDensity
from bayesreg.priors.defaults import DEFAULT_LOG_SD, DataScale
from bayesreg.priors.density import Density
from bayesreg.priors.elastic_net import Gaussian
from bayesreg.priors.provenance import Features
from bayesreg.priors.typeset import Latex

_LKJ = 2.0
_LEARNED = frozenset({Capability.BY_LEVEL, Capability.COVARIANCE_PENALTY, Capability.GRADIENT})
_GIVEN = Gaussian.offers - {Capability.ELASTIC_NET, Capability.INDEPENDENT} | {Capability.BY_LEVEL}


class EffectLayout(NamedTuple):
    """The columns come term by term, and within a term level by level, with ``widths`` columns for each."""

    groups: str
    labels: tuple[str, ...]  # Of one level's effects.
    widths: tuple[int, ...]
    basis: tuple[tuple[float, ...], ...]  # From those effects to the ones of orthonormal columns.

    @classmethod
    def read(cls, stored: Mapping[str, Any]) -> "EffectLayout":
        basis = tuple(tuple(map(float, row)) for row in stored["basis"])
        return cls(str(stored["groups"]), tuple(map(str, stored["labels"])), tuple(map(int, stored["widths"])), basis)

    def grid(self, count: int) -> Array:
        """A row for each level, with the places of its effects."""
        levels, starts = count // len(self.labels), np.cumsum([0, *self.widths])
        each = zip(starts, self.widths, strict=False)
        return np.hstack([levels * start + np.arange(levels * width).reshape(levels, width) for start, width in each])


class Correlated(Prior):
    """The prior of a random effect such as ``(x | g)``: each level's intercept and slopes are jointly normal.

    A formula gives it to such a term unasked. It is named only to fix the covariance.

    Parameters
    ----------
    covariance : (k, k) array, optional
        Of one level's effects, in the order of the formula. Left out, it is learned, under an LKJ(2) prior on the
        correlations, and has rows such as ``g_sd[x]`` and ``g_cor[intercept,x]`` in a summary.
    l2 : float, optional
        With it, the covariance is rescaled so that the first effect has this strength, in ``units``.
    center, units
        As for every prior.

    References
    ----------
    Lewandowski, Kurowicka and Joe (2009). Generating random correlation matrices based on vines and extended onion
    method. Journal of Multivariate Analysis 100, 1989-2001.

    Examples
    --------
    >>> import bayesreg as br
    >>> import pandas as pd
    >>> rows = pd.DataFrame({"g": list("aabbcc"), "x": [0, 1, 0, 1, 0, 1], "y": [1, 3, 2, 6, 3, 9]})
    >>> prior = br.Blocks({"(x | g)": br.Correlated([[1, 0.5], [0.5, 1]])}, rest=br.Flat())
    >>> br.Model.from_formula("y ~ x + (x | g)", rows, prior, sigma=1).map().coef.round(2) + 0
    array([ 4.  , -1.09,  0.  ,  1.09, -1.13,  0.  ,  1.13])
    """

    covariance: Array | None
    l2: float | None
    layout: EffectLayout | None
    name, by_column = "correlated", {"center": 0.0}
    _grid = np.zeros((0, 0), dtype=np.int64)  # Of its variables, once they are known.

    def __init__(self, covariance: Any = None, *, l2: Any = None, center: Any = 0, units: str | None = None) -> None:
        if l2 is not None and covariance is None:
            raise ValueError("l2 rescales a covariance; give one, or leave both out to learn it")
        self._set(covariance=None if covariance is None else _checked_covariance(covariance))
        self._set(
            l2=None if l2 is None else arguments.non_negative("l2", l2),
            offers=_LEARNED if covariance is None else _GIVEN,
        )
        super().__init__({"covariance": self.covariance, "l2": self.l2}, center, 1, units)

    @property
    def latex(self) -> Latex:
        return Latex(
            r"\frac{1}{2} \sum_g u_g^\top \Sigma^{-1} u_g",
            r"u_g \sim \mathcal{N}(0, \Sigma)",
            remark=r"Level $g$ has the effects $u_g$, and $\Sigma$ is `covariance`, which is learned unless given.",
        )

    def _default_units(self) -> str:
        return "absolute" if self.l2 is None else "penalty"

    @property
    def is_composite(self) -> bool:
        return True

    @property
    def _layout(self) -> EffectLayout:
        if self.layout is None:
            raise ValueError(f"{self!r} is for a random effect; name one, as in Blocks({{'(x | g)': ...}}), in a Model")
        return self.layout

    def _learned(self, laws: Any = None) -> Parameter:
        labels, transform = [label.replace("/", "_") for label in self._layout.labels], Covariance(self._layout.basis)
        names = *(f"sd[{label}]" for label in labels), *(f"cor[{labels[j]},{labels[i]}]" for i, j in transform.pairs)
        return Parameter("covariance", None, laws, transform, len(names), is_shape=True, labels=names)

    @property
    def strengths(self) -> tuple[Parameter, ...]:
        if self.covariance is not None:
            return (self._strength("l2", 1 / float(self.covariance[0, 0]) if self.l2 is None else self.l2, 2.0),)
        return (Parameter("covariance", None),) if self.layout is None else tuple(self._learned().elements)

    @property
    def held_on_paths(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(row.name for row in self.strengths if row.learned)

    def completed_strengths(self, factor: Array, signal: DataScale) -> tuple[Parameter, ...]:
        """Each standard deviation gets the hyperprior that it would have as a term of its own."""
        explained = signal.shares[self._grid].sum(axis=0)
        sds = (LogNormal(-0.5 * math.log(each or 1.0), DEFAULT_LOG_SD).law() for each in explained)
        return (self._learned((*sds, *Covariance(self._layout.basis).lkj(_LKJ))),)

    def density(self, **strengths: Any) -> Density:
        return CovarianceDensity(strengths, self._grid) if self.covariance is None else Gaussian().density(**strengths)

    def covariances(self, values: Mapping[str, Array], sigma: Array) -> Array:
        if self.covariance is not None:
            (row,) = self.strengths
            return (sigma**row.sigma_power / row.value / self.covariance[0, 0])[:, None, None] * self.covariance
        k, elements = len(self._layout.labels), np.column_stack([np.ravel(values[row.name]) for row in self.strengths])
        matrix, (rows, columns) = np.ones((len(elements), k, k)), np.tril_indices(k, -1)
        matrix[:, rows, columns] = matrix[:, columns, rows] = elements[:, k:]
        return matrix * elements[:, :k, None] * elements[:, None, :k]

    def with_layout(self, layout: EffectLayout | None) -> Self:
        prior = copy.copy(self)
        vars(prior).update(layout=layout)
        return prior

    def replace(self, **changes: Any) -> Self:
        """The same prior with other arguments, or with numbers for all that it would learn."""
        given = self.given | {"center": self.center, "units": self.units}
        if values := {name: changes.pop(name) for name in self.held_on_paths if name in changes}:
            # The medians of several correlations need not make a covariance matrix, though they come near one.
            matrix = self.covariances(values, np.ones(1))[0]
            sds = np.sqrt(np.outer(np.diag(matrix), np.diag(matrix)))
            given["covariance"] = matrix + max(1e-13 - np.linalg.eigvalsh(matrix / sds)[0], 0) * np.diag(
                np.diag(matrix)
            )
        return type(self)(**given | changes).marked(**self.provenance.lasting()).with_layout(self.layout)

    def matched(self, columns: Features) -> Prior:
        groups, labels, widths = columns.random_effect()
        limits.require_at_most(f"{len(labels):,} correlated effects", len(labels), limits.MOST_CORRELATED, "use fewer")
        if self.covariance is not None and len(self.covariance) != len(labels):
            raise ValueError(
                f"covariance has {len(self.covariance)} rows; give it one for each of {listing(labels, 12)}"
            )
        prior: Any = super().matched(columns)
        return prior.with_layout(EffectLayout(groups, labels, widths, tuple(map(tuple, np.eye(len(labels)).tolist()))))

    def suited_to(self, X: Any, weights: Array) -> Self:
        layout = self._layout
        numbers = np.column_stack([X[:, places].sum(axis=1) for places in layout.grid(X.shape[1]).T])
        numbers *= np.sqrt(weights / weights.sum())[:, None]
        basis = np.linalg.qr(np.pad(numbers, [(0, len(layout.labels)), (0, 0)]), mode="r")
        for j in np.flatnonzero(np.abs(np.diag(basis)) <= 1e-10 * np.linalg.norm(numbers, axis=0))[:1]:
            raise ValueError(
                f"in the random effect of {layout.groups!r}, {layout.labels[j]!r} is constant, or a combination of the "
                "slopes before it; leave it out"
            )
        basis *= np.sign(np.diag(basis))[:, None]
        return self.with_layout(layout._replace(basis=tuple(map(tuple, basis.tolist()))))

    def variables(self, sd: Array, centrings: Sequence[Centring] = ()) -> Variables:
        factor, matrix = self.per_column(sd.size)[1], np.array(self._layout.basis)
        if self.covariance is not None:  # Then the variables are independent.
            matrix = np.linalg.inv(np.linalg.cholesky(self.covariance / self.covariance[0, 0]))
        return Variables.unbounded(factor, ByLevel(self._layout.grid(sd.size), matrix) if factor.any() else None)

    def of_variables(self, variables: Variables, places: Array) -> Prior:
        """A multinomial has all the places once for each class, and each class has its own levels."""
        if self.covariance is not None:
            return Gaussian(self.strengths[0].value, units=self.units)
        prior, size = copy.copy(self), variables.factor.size
        where = np.argsort(np.arange(places.size) // size * size + places).reshape(-1, size)
        vars(prior).update(_grid=where[:, self._layout.grid(size)].reshape(-1, len(self._layout.labels)))
        return prior


def _checked_covariance(covariance: Any) -> Array:
    matrix = np.array(arguments.finite_array("covariance", covariance))
    is_symmetric = matrix.ndim == 2 and matrix.shape == matrix.T.shape and np.allclose(matrix, matrix.T, atol=0)
    if not is_symmetric or not matrix.size or lapack.dpotrf(matrix)[1]:
        raise ValueError(f"covariance must be a symmetric, positive definite matrix; got {covariance!r:.80}")
    matrix.setflags(write=False)
    return matrix
