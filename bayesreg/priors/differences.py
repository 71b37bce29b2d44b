"""A prior on the differences of neighbouring coefficients: the fused lasso, trend filtering and P-splines."""

from typing import Any, Self

import numpy as np

from bayesreg import arguments
from bayesreg.arguments import Array
from bayesreg.core.blocks import Variables
from bayesreg.core.capabilities import Capability
from bayesreg.core.changes import Summing
from bayesreg.core.parameters import Parameter
from bayesreg.labels import listing
from bayesreg.limits import MOST_ORDER, require_at_most
from bayesreg.priors.base import Features, Prior
from bayesreg.priors.defaults import Signal
from bayesreg.priors.density import Density


class Differences(Prior):
    """A prior on the differences of neighbouring coefficients. What those leave free is flat.

    With ``Laplace`` it is the fused lasso (order 1) or trend filtering, and with ``Gaussian`` a P-spline. If the
    columns add up to the intercept's, as a category's levels do, their effect averages 0 over the training rows.

    Parameters
    ----------
    prior : Prior
        Of the differences, so any factor or bound that it has is theirs: ``Laplace(lower=0)`` makes the coefficients
        rise.
    order : int
        1 for u[j + 1] - u[j], 2 for the differences of those, and so on.
    center : float, (p,) array or dict
        As for every prior; u = coef - center.

    References
    ----------
    Tibshirani and others (2005). Sparsity and smoothness via the fused lasso. JRSS B 67, 91-108.

    Examples
    --------
    >>> import bayesreg as br
    >>> import numpy as np
    >>> X, y = np.eye(4), [3.0, 2.5, 0.5, -1.0]
    >>> br.Model(X, y, br.Differences(br.Laplace(1.0)), intercept=False).map().coef.round(2)
    array([ 2.25,  2.25,  0.5 , -0.  ])
    """

    prior: Prior
    order: int
    name, by_column = "differences", {"center": 0.0}

    def __init__(self, prior: Prior, *, order: int = 1, center: Any = 0) -> None:
        if not isinstance(prior, Prior) or prior.is_composite:
            raise TypeError(f"Differences takes one plain prior, as in Differences(Laplace()); got {prior!r}")
        if by_name := [name for name in prior.by_column if isinstance(getattr(prior, name), dict)]:
            raise ValueError(f"differences have no names, so give {by_name[0]} as a number, or one for each difference")
        if np.any(prior.center):
            raise ValueError("the differences are centred on 0; give center= to Differences, not to its prior")
        self._set(prior=prior, order=arguments.whole_number("order", order, 1))
        require_at_most(f"order={order}", self.order, MOST_ORDER, "use a lower one")
        self._set(offers=prior.offers - {Capability.ELASTIC_NET, Capability.INDEPENDENT})
        self._set(held_on_paths=prior.held_on_paths)
        super().__init__({"prior": prior, "order": self.order}, center, 1, prior.units)

    @property
    def is_composite(self) -> bool:
        return True

    def _default_units(self) -> str:
        return self.prior.units

    @property
    def strengths(self) -> tuple[Parameter, ...]:
        return self.prior.strengths

    def density(self, **strengths: Any) -> Density:
        return self.prior.density(**strengths)

    def require_density(self) -> None:
        self.prior.require_density()

    def completed(self, factor: Array, signal: Signal) -> Self:
        return self.replace(prior=self.prior.completed(factor, signal))

    def replace(self, **changes: Any) -> Self:
        """The same prior with its own arguments, or those of the prior within, changed."""
        own = self.given | {"center": self.center}
        own |= {name: changes.pop(name) for name in own.keys() & changes.keys()}
        own["prior"] = own["prior"].replace(**changes) if changes else own["prior"]
        return type(self)(**own).marked(own_units=self.provenance.own_units)

    def matched(self, columns: Features) -> Prior:
        if columns.count <= self.order:
            raise ValueError(
                f"differences of order {self.order} need more than {self.order} columns, but there are only "
                f"{listing(columns.names)}; use a lower order, or the prior itself"
            )
        return super().matched(columns)

    def variables(self, sd: Array, level: Array | None = None) -> Variables:
        if sd.size <= self.order:
            raise ValueError(f"differences of order {self.order} need more than {self.order} coefficients")
        if self.prior.size not in (None, sd.size - self.order):
            raise ValueError(
                f"{self.prior!r} has {self.prior.size} values for {sd.size - self.order} differences; give one, or one "
                "for each"
            )
        own, free = self.prior.variables(np.ones(sd.size - self.order)), Variables.unbounded(np.zeros(self.order))
        if not own.factor.any() and not own.bounded.any():
            return Variables.unbounded(np.zeros(sd.size))
        factor, lower, upper = map(np.append, free[:3], own[:3])
        return Variables(factor, lower, upper, Summing(sd.size, self.order, level))

    def of_variables(self, variables: Variables, places: Array) -> Prior:
        factor, lower, upper = (values[self.order :] for values in variables[:3])
        return self.prior.of_variables(Variables(factor, lower, upper), places - self.order)

    def __repr__(self) -> str:
        return super().__repr__().replace("(prior=", "(", 1)
