"""A prior on the differences of neighbouring coefficients: the fused lasso, trend filtering and P-splines."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from bayesreg.core.blocks import Variables
from bayesreg.core.capabilities import Capability
from bayesreg.core.changes import HELD, Centring, Chained
from bayesreg.core.parameters import Parameter
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.guards.limits import MOST_ORDER, require_at_most
from bayesreg.messages.labels import listing
from bayesreg.priors.base import Prior
from bayesreg.priors.defaults import DataScale
from bayesreg.priors.density import Density
from bayesreg.priors.provenance import Features, Scaling
from bayesreg.priors.typeset import Latex


class Differences(Prior):
    """A prior on the differences of neighbouring coefficients. What those leave free is flat.

    With ``Laplace`` it is the fused lasso (order 1) or trend filtering, and with ``Gaussian`` a P-spline. If the
    columns add up to the intercept's, as a category's levels do, their effect averages 0 over the training rows.

    Each category is a chain of its own, in its declared order and with any reference level in its place. The
    differences are always those of the coefficients themselves, whatever ``standardize`` is.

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
    chains: list[list[Array]] | None = None  # For each term, the runs of columns that are neighbours, once known.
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
    def latex(self) -> Latex:
        variable = r"\Delta w_j" if self.order == 1 else rf"\Delta^{self.order} w_j"
        remark = rf"$\Delta$ takes the difference of neighbours. {self.prior.latex.remark}"
        return self.prior.latex._replace(variable=variable, remark=remark.strip())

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

    def completed(self, factor: Array, signal: DataScale) -> Self:
        return self.replace(prior=self.prior.completed(factor, signal))

    def replace(self, **changes: Any) -> Self:
        """The same prior with its own arguments, or those of the prior within, changed."""
        own = self.given | {"center": self.center}
        own |= {name: changes.pop(name) for name in own.keys() & changes.keys()}
        own["prior"] = own["prior"].replace(**changes) if changes else own["prior"]
        return type(self)(**own).marked(**self.provenance.lasting()).with_chains(self.chains)

    def with_scaling(self, standardize: bool | None) -> Self:
        """Standardising would make these the differences of other numbers, so that ties and order would be lost."""
        return self.marked(scaling=Scaling.NONE)

    def with_chains(self, chains: Sequence[Sequence[Any]] | None) -> Self:
        prior = copy.copy(self)
        vars(prior).update(chains=chains and [[np.array(chain, dtype=int) for chain in term] for term in chains])
        return prior

    def _along(self, chains: list[list[Array]]) -> Self:
        if any(np.count_nonzero(chain == HELD) > 1 for term in chains for chain in term):
            raise ValueError(
                "the differences within one level of an interaction would be those of its reference level, so their "
                "meaning would depend on which that is; for a chain along dose in each level of g, write g + g:dose"
            )
        filled = ([chain for chain in term if (chain != HELD).any()] for term in chains)
        return self.with_chains([term for term in filled if term])

    def _chains_for(self, count: int) -> list[list[Array]]:
        """Outside the model that it was matched to, all the coefficients are one chain."""
        known = sum(np.count_nonzero(chain != HELD) for term in self.chains or () for chain in term)
        return self.chains if self.chains and known == count else [[np.arange(count)]]

    def _differences(self, count: int) -> Array:
        """The places of the variables that are differences, in their order. The others are flat."""
        chains = (chain for term in self._chains_for(count) for chain in term)
        return np.concatenate([chain[chain != HELD][self.order - (HELD in chain) :] for chain in chains])

    def as_lasso(self, strengths: Array | None = None) -> Prior:
        lasso = self.prior.as_lasso(None if strengths is None else strengths[self._differences(strengths.size)])
        return self if lasso is self.prior else self.replace(prior=lasso)

    def matched(self, columns: Features) -> Prior:
        prior: Any = Prior.matched(self.with_chains(None), columns)
        prior = prior._along(columns.chains())
        if not prior._differences(columns.count).size:
            raise ValueError(
                f"differences of order {self.order} need more than {self.order} columns, but there are only "
                f"{listing(columns.names)}; use a lower order, or the prior itself"
            )
        return prior

    def take(self, columns: Array) -> Self:
        """A column that is left out stays in its chain, with a coefficient of 0."""
        prior = super().take(columns)
        if self.chains is None:
            return prior
        place = np.full(max(chain.max() for term in self.chains for chain in term) + 2, HELD)
        place[columns] = np.arange(columns.size)
        return prior._along([[place[chain] for chain in term] for term in self.chains])

    def flat_shifts(self, count: int) -> list[list[Array]]:
        return [term for term in self._chains_for(count) if HELD not in np.concatenate(term)]

    def variables(self, sd: Array, centrings: Sequence[Centring] = ()) -> Variables:
        if not (places := self._differences(sd.size)).size:
            raise ValueError(f"differences of order {self.order} need more than {self.order} coefficients")
        if self.prior.size not in (None, places.size):
            raise ValueError(
                f"{self.prior!r} has {self.prior.size} values for {places.size} differences; give one, or one for each"
            )
        own, every = self.prior.variables(np.ones(places.size)), Variables.unbounded(np.zeros(sd.size))
        if not own.factor.any() and not own.bounded.any():
            return every
        every.factor[places], every.lower[places], every.upper[places] = own[:3]
        chains = [chain for term in self._chains_for(sd.size) for chain in term]
        return every._replace(change=Chained(chains, self.order, centrings))

    def of_variables(self, variables: Variables, places: Array) -> Prior:
        differences, rank = self._differences(variables.factor.size), np.zeros(variables.factor.size, dtype=int)
        rank[differences] = np.arange(differences.size)
        factor, lower, upper = (values[differences] for values in variables[:3])
        return self.prior.of_variables(Variables(factor, lower, upper), rank[places])

    def __repr__(self) -> str:
        return super().__repr__().replace("(prior=", "(", 1)
