"""The elastic net and its ends: the Laplace, Gaussian and flat priors. Each can be truncated by bounds."""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from bayesreg.core.blocks import Variables
from bayesreg.core.capabilities import Capability, PairingError
from bayesreg.core.changes import Centring, Whitening
from bayesreg.core.parameters import Parameter
from bayesreg.core.registry import PRIORS
from bayesreg.guards.alignment import column_labels
from bayesreg.guards.arguments import Array
from bayesreg.priors.base import Prior
from bayesreg.priors.carried import CarriedNormal, suits_dense
from bayesreg.priors.checks import checked_bound, checked_precision, checked_strength, strength_or_scale
from bayesreg.priors.density import Density
from bayesreg.priors.l1_l2 import ElasticNetDensity, NormalDensity
from bayesreg.priors.provenance import Features, Level
from bayesreg.priors.truncated import TruncatedDensity, is_cone
from bayesreg.priors.typeset import Latex


class _ElasticNetFamily(Prior):
    l1: Any
    l2: Any
    lower: Any
    upper: Any
    by_column = Prior.by_column | {"lower": -math.inf, "upper": math.inf}
    offers = frozenset(
        {Capability.CONVEX_PENALTY, Capability.ELASTIC_NET}
        | {Capability.SCALE_MIXTURE, Capability.INDEPENDENT, Capability.SCALE_FAMILY}
    )
    _box: tuple[Array, Array] | None = None  # The bounds of u, once the columns are known.

    def __init__(self, given: Mapping[str, Any], center: Any, factor: Any, units: str | None, **bounds: Any) -> None:
        checked = {name: checked_bound(name, value) for name, value in bounds.items()}
        finite = {name: value for name, value in checked.items() if not isinstance(value, float) or abs(value) < np.inf}
        self._set(**checked)
        super().__init__({**given, **finite}, center, factor, units)
        labels = {name: own for name, value in bounds.items() if (own := column_labels(value))}
        self._set(provenance=self.provenance._replace(labels={**self.provenance.labels, **labels}))
        if finite:
            self._set(offers=self.offers - {Capability.ELASTIC_NET, Capability.NORMAL})
        if finite and all(isinstance(value, float) for value in checked.values()):
            self.limits(1)

    @property
    def strengths(self) -> tuple[Parameter, ...]:
        return self._strength("l1", self.l1, 1.0), self._strength("l2", self.l2, 2.0)

    def density(self, **strengths: Any) -> Density:
        if self._box is not None:
            return TruncatedDensity(**strengths, lower=self._box[0], upper=self._box[1])
        return (NormalDensity if strengths.keys() == {"l2"} else ElasticNetDensity)(**strengths)

    def limits(self, count: int, names: tuple[str, ...] | None = None) -> tuple[Array, Array]:
        lower, upper = np.full(count, self.lower), np.full(count, self.upper)
        for j in np.flatnonzero(lower >= upper)[:1]:
            where = f" for the column {names[j]!r}" if names else f" for column {j}" * (count > 1)
            equal = "; to fix a coefficient, move its column into offset=" if lower[j] == upper[j] else "; swap them"
            raise ValueError(f"lower={lower[j]:g} must be below upper={upper[j]:g}{where}{equal}")
        return lower, upper

    def matched(self, columns: Features) -> Prior:
        prior: Any = super().matched(columns)
        if np.ndim(prior.lower) or np.ndim(prior.upper):  # Numbers were checked when they were given.
            prior.limits(columns.count, columns.names)
        return prior

    def variables(self, sd: Array, centrings: Sequence[Centring] = ()) -> Variables:
        center, factor = self.per_column(sd.size)
        lower, upper = self.limits(sd.size)
        return Variables(factor, (lower - center) * sd, (upper - center) * sd)

    def of_variables(self, variables: Variables, places: Array) -> Prior:
        if not variables.bounded[places].any():
            return self
        prior, box = copy.copy(self), (variables.lower[places], variables.upper[places])
        # Bounds that stay put while the prior widens change its shape, unless they lie at its centre.
        vars(prior).update(_box=box, offers=self.offers - (set() if is_cone(*box) else {Capability.SCALE_FAMILY}))
        return prior


@PRIORS.register
class ElasticNet(_ElasticNetFamily):
    r"""The product of a Laplace and a Gaussian prior.

    .. math:: \text{penalty} = \sum_j \text{factor}_j \, (l_1 |u_j| + l_2 u_j^2 / 2)

    Parameters
    ----------
    l1, l2 : float or hyperprior, optional
        The strengths. One that is left out, or given as a hyperprior, is learned.
    center, factor, units
        As for every prior; u = coef - center.
    lower, upper : float, (p,) array or dict, optional
        Bounds on the coefficients, in the units of X and given as ``center`` is. The prior is truncated to them.

    References
    ----------
    Zou and Hastie (2005). Regularization and variable selection via the elastic net. JRSS B 67, 301-320.

    Examples
    --------
    >>> import bayesreg as br
    >>> import numpy as np
    >>> X, y = np.eye(4), [3.0, 2.5, 0.5, -1.0]
    >>> br.Model(X, y, br.ElasticNet(1.5, 1.0), intercept=False).map().coef.round(2)
    array([0.75, 0.5 , 0.  , 0.  ])
    """

    name = "elastic-net"

    def __init__(
        self, l1: Any = None, l2: Any = None, *, center: Any = 0, factor: Any = 1, units: str | None = None,
        lower: Any = None, upper: Any = None,
    ) -> None:  # fmt: skip
        self._set(l1=checked_strength("l1", l1), l2=checked_strength("l2", l2))
        super().__init__({"l1": self.l1, "l2": self.l2}, center, factor, units, lower=lower, upper=upper)

    @property
    def latex(self) -> Latex:
        return Latex(
            r"\lambda_1 \sum_j |u_j| + \frac{\lambda_2}{2} \sum_j u_j^2",
            r"p(u_*) \propto \prod_j e^{-\lambda_1 |u_j|} \, e^{-\lambda_2 u_j^2 / 2}",
            {"l1": r"\lambda_1", "l2": r"\lambda_2"},
        )


@PRIORS.register
class Laplace(_ElasticNetFamily):
    r"""The lasso's prior.

    .. math:: \text{penalty} = l_1 \sum_j \text{factor}_j \, |u_j|

    Parameters
    ----------
    l1 : float or hyperprior, optional
        The strength. Left out, or given as a hyperprior, it is learned.
    scale : float or hyperprior, optional
        The Laplace scale b = 1 / l1 instead, in absolute units unless ``units="noise"``.
    center, factor, units
        As for every prior; u = coef - center.
    lower, upper : float, (p,) array or dict, optional
        As for ``ElasticNet``. ``lower=0`` gives the non-negative lasso.

    References
    ----------
    Tibshirani (1996). Regression shrinkage and selection via the lasso. JRSS B 58, 267-288.

    Park and Casella (2008). The Bayesian lasso. JASA 103, 681-686.

    Examples
    --------
    >>> import bayesreg as br
    >>> import numpy as np
    >>> X, y = np.eye(4), [3.0, 2.5, 0.5, -1.0]
    >>> br.Model(X, y, br.Laplace(1.5), intercept=False).map().coef.round(2)
    array([1.5, 1. , 0. , 0. ])
    """

    scale: Any
    name, aliases = "laplace", ("lasso", "l1")

    def __init__(
        self, l1: Any = None, *, scale: Any = None, center: Any = 0, factor: Any = 1, units: str | None = None,
        lower: Any = None, upper: Any = None,
    ) -> None:  # fmt: skip
        self._set(l1=strength_or_scale("l1", l1, scale, 1.0), l2=0.0, scale=scale)
        given = {"l1": self.l1} if scale is None else {"scale": scale}
        super().__init__(given, center, factor, units, lower=lower, upper=upper)

    @property
    def latex(self) -> Latex:
        density = r"p(u_*) = \prod_j \frac{\lambda_1}{2} e^{-\lambda_1 |u_j|}"
        return Latex(r"\lambda_1 \sum_j |u_j|", density, {"l1": r"\lambda_1"})

    @property
    def strengths(self) -> tuple[Parameter, ...]:
        return (self._strength("l1", self.l1, 1.0),)


@PRIORS.register
class Gaussian(_ElasticNetFamily):
    r"""Ridge regression's prior.

    .. math:: \text{penalty} = l_2 \sum_j \text{factor}_j \, u_j^2 / 2

    Parameters
    ----------
    l2 : float or hyperprior, optional
        The strength. Left out, or given as a hyperprior, it is learned.
    scale : float or hyperprior, optional
        The standard deviation 1 / sqrt(l2) instead, in absolute units unless ``units="noise"``.
    center, factor, units
        As for every prior; u = coef - center.
    lower, upper : float, (p,) array or dict, optional
        As for ``ElasticNet``.
    precision : (p, p) array or pandas data frame, optional
        A symmetric, positive definite P, for the penalty l2 * u' P u / 2. A frame is matched by its labels.

    References
    ----------
    Hoerl and Kennard (1970). Ridge regression: biased estimation for nonorthogonal problems. Technometrics 12, 55-67.

    Examples
    --------
    >>> import bayesreg as br
    >>> import numpy as np
    >>> X, y = np.eye(4), [3.0, 2.5, 0.5, -1.0]
    >>> br.Model(X, y, br.Gaussian(1.0), intercept=False).map().coef.round(2)
    array([ 1.5 ,  1.25,  0.25, -0.5 ])
    """

    scale: Any
    precision: Any  # An array, a CarriedNormal that stands for a sparse one, or None.
    name, aliases = "gaussian", ("ridge", "l2")
    offers = _ElasticNetFamily.offers | {Capability.NORMAL}

    def __init__(
        self, l2: Any = None, *, scale: Any = None, center: Any = 0, factor: Any = 1, units: str | None = None,
        lower: Any = None, upper: Any = None, precision: Any = None,
    ) -> None:  # fmt: skip
        carried = precision if isinstance(precision, CarriedNormal) else None
        matrix, labels = (carried, None) if precision is carried else checked_precision(precision)
        self._set(l1=0.0, l2=strength_or_scale("l2", l2, scale, 2.0), scale=scale, precision=matrix)
        given = ({"l2": self.l2} if scale is None else {"scale": scale}) | {"precision": matrix}
        super().__init__(given, center, factor, units, lower=lower, upper=upper)
        if matrix is None:
            return
        if self.given.keys() & {"lower", "upper"} or not isinstance(self.factor, float):
            raise ValueError(
                "precision cannot be combined with lower, upper or a factor for each column; use Blocks to give those "
                "columns a prior of their own"
            )
        self._set(offers=self.offers - {Capability.ELASTIC_NET, Capability.INDEPENDENT})
        self._set(provenance=self.provenance._replace(features=labels, carried=carried))

    @property
    def latex(self) -> Latex:
        if self.precision is not None:
            density = r"u_* \sim \mathcal{N}(0, (\lambda_2 P)^{-1})"
            return Latex(r"\frac{\lambda_2}{2} u_*^\top P u_*", density, {"l2": r"\lambda_2"}, "$P$ is `precision`.")
        density = r"p(u_*) = \prod_j \sqrt{\frac{\lambda_2}{2 \pi}} \, e^{-\lambda_2 u_j^2 / 2}"
        return Latex(r"\frac{\lambda_2}{2} \sum_j u_j^2", density, {"l2": r"\lambda_2"})

    @property
    def strengths(self) -> tuple[Parameter, ...]:
        return (self._strength("l2", self.l2, 2.0),)

    @property
    def is_composite(self) -> bool:
        return self.precision is not None

    @property
    def size(self) -> int | None:
        return super().size if self.precision is None else len(self.precision)

    def per_column(self, count: int) -> tuple[Array, Array]:
        if self.precision is not None and len(self.precision) != count:
            raise ValueError(
                f"precision has {len(self.precision)} rows for {count} coefficients; give it one for each, with one "
                "for each level of a category"
            )
        return super().per_column(count)

    def replace(self, **changes: Any) -> Self:
        prior, carried = super().replace(**changes), self.provenance.carried
        if carried is None or "precision" in changes:
            return prior
        if "center" not in changes:
            return prior.marked(carried=carried)
        if isinstance(prior.center, dict):  # It has yet to be matched to the columns.
            return prior
        moved = carried.centred_on(prior.per_column(len(carried))[0])
        return with_normal(prior, moved, isinstance(self.precision, CarriedNormal))

    def take(self, columns: Array) -> Self:
        """The other coefficients are integrated out, and so is their part in an earlier fit's intercept."""
        if self.precision is None:
            return super().take(columns)
        if self.provenance.carried is not None:
            return with_normal(self, self.provenance.carried.marginal(columns))
        precision = np.linalg.inv(np.linalg.inv(self.precision)[np.ix_(columns, columns)])
        center = self.center[columns] if np.ndim(self.center) and not self.provenance.labels else self.center
        return self.replace(precision=(precision + precision.T) / 2, center=center)

    def extended(self, source: Array, center: Array, factor: Array, columns: Features) -> Self:
        if self.precision is None:
            return super().extended(source, center, factor, columns)
        carried = self.provenance.carried or _as_normal(self)
        return with_normal(self, carried.extended(source, center, np.nan_to_num(factor)))

    def variables(self, sd: Array, centrings: Sequence[Centring] = ()) -> Variables:
        variables = super().variables(sd)
        if self.precision is None or not variables.factor.any():
            return variables
        return variables._replace(change=Whitening(np.asarray(self.precision)))

    def of_variables(self, variables: Variables, places: Array) -> Prior:
        return super().of_variables(variables, places) if self.precision is None else self.replace(precision=None)

    def moving(self, block: Any) -> tuple[Prior, int]:
        if isinstance(self.precision, CarriedNormal):
            raise PairingError(
                "a path cannot move the strength of a prior from a fit, where its precision is sparse or the rows are "
                "on Dask; use map() or sample(), or as_prior(correlated=False)"
            )
        return super().moving(block)


def with_normal(prior: Any, normal: CarriedNormal, sparse: bool = False) -> Any:
    """The Gaussian ``prior`` with this center and precision. The precision is dense where that is cheap, unless it must
    be ``sparse``. A sparse one holds what is known of the intercept, and beside a dense one that is the ``Level``."""
    precision: Any = normal
    level = None
    if not sparse and suits_dense(len(normal), normal.entries):
        root = normal.total.root()  # Its first row is the intercept's equation, given the coefficients.
        precision = root[1:, 1:].T @ root[1:, 1:] if len(normal) else None
        if normal.has_intercept:
            slopes = root[0, 1:] / root[0, 0]
            level = Level(float(normal.mean[0] + slopes @ normal.mean[1:]), float(1 / abs(root[0, 0])), slopes)
    return prior.replace(center=normal.mean[1:], precision=precision).marked(carried=normal, level=level)


def _as_normal(prior: Gaussian) -> CarriedNormal:
    """Of its precision alone."""
    root = np.pad(np.linalg.cholesky(prior.precision).T, [(0, 0), (1, 0)])
    return CarriedNormal.of_root(np.append(0.0, prior.per_column(len(root))[0]), root)


class Flat(_ElasticNetFamily):
    """No penalty: a flat prior, as for a treatment among penalised confounders.

    Parameters
    ----------
    lower, upper : float, (p,) array or dict, optional
        As for ``ElasticNet``. ``lower=0`` gives non-negative least squares.

    Examples
    --------
    >>> import bayesreg as br
    >>> import numpy as np
    >>> X, y = np.eye(4), [3.0, 2.5, 0.5, -1.0]
    >>> br.Model(X, y, br.Flat(lower=0), intercept=False).map().coef.round(2)
    array([3. , 2.5, 0.5, 0. ])
    """

    name = "flat"
    offers = Gaussian.offers

    def __init__(self, *, lower: Any = None, upper: Any = None) -> None:
        self._set(l1=0.0, l2=0.0)
        super().__init__({}, 0, 1, None, lower=lower, upper=upper)

    @property
    def strengths(self) -> tuple[Parameter, ...]:
        return ()

    def replace(self, **changes: Any) -> Self:
        """Only its bounds can change: it has no centre, and is the same in all units."""
        return type(self)(**self.given | {name: changes[name] for name in changes.keys() & {"lower", "upper"}})
