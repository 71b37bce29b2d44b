"""The group lasso's prior (Yuan and Lin 2006; Kyung and others 2010).

With k the size of a group and rate = strength * factor * sqrt(k), its density is exp(-rate |u|) / Z, where |u| is the
Euclidean length and Z = 2 pi^(k/2) Gamma(k) / (Gamma(k/2) rate^k). It is normal with variance t / rate^2, where t is
chi-squared with k + 1 degrees of freedom.
"""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from bayesreg.compiled import Indices, Vector
from bayesreg.compiled.random import Random
from bayesreg.core.blocks import Variables
from bayesreg.core.capabilities import Capability
from bayesreg.core.changes import Centring
from bayesreg.core.parameters import Parameter
from bayesreg.core.registry import PRIORS
from bayesreg.guards.alignment import column_labels
from bayesreg.guards.arguments import Array
from bayesreg.messages.labels import level_name
from bayesreg.priors.base import Prior
from bayesreg.priors.checks import checked_strength
from bayesreg.priors.density import Density
from bayesreg.priors.interfaces import BlockArrays, Penalty, PriorState
from bayesreg.priors.l1_l2 import ElasticNetPenalty, draw_mixing
from bayesreg.priors.provenance import Features
from bayesreg.priors.typeset import Latex


class GroupState(PriorState):
    """Each coefficient's latent variable is its group's t."""

    strength: Vector
    group: Indices
    members: Indices  # Those of group g are
    starts: Indices  # members[starts[g] : starts[g + 1]].
    weights: Vector  # Each coefficient's rate at strength 1.
    total: float = 0.0

    def length(self, g: int) -> float:
        """Weighted."""
        square = 0.0
        for j in self.members[self.starts[g] : self.starts[g + 1]]:
            square += (self.weights[j] * self.u[j]) ** 2
        return math.sqrt(square)

    def summarise(self) -> None:
        self.total = 0.0
        for g in range(self.starts.size - 1):
            self.total += self.length(g)

    def log_density(self) -> float:
        return self.u.size * math.log(self.strength[0]) - self.strength[0] * self.total if self.u.size else 0.0

    def refresh(self, rng: Random) -> None:
        for g in range(self.starts.size - 1):
            t = draw_mixing(self.strength[0] * self.length(g), rng)
            for j in self.members[self.starts[g] : self.starts[g + 1]]:
                self.latent[j] = t

    def set_variances(self) -> float:
        for j in range(self.u.size):
            self.variance[j] = self.latent[j] / (self.strength[0] * self.weights[j]) ** 2
        return 0.0

    def draw(self, j: int, h: float, g: float, rng: Random) -> float:
        """Through a t that is drawn for this step alone."""
        t = draw_mixing(self.strength[0] * self.length(self.group[j]), rng)
        h += (self.strength[0] * self.weights[j]) ** 2 / t
        return g / h + rng.normal() / math.sqrt(h)


@dataclass(frozen=True, eq=False)
class GroupDensity(Density):
    strength: Any
    group: Any = None  # Each coefficient's, numbered from 0.
    structure = ("group",)

    @property
    def _sizes(self) -> Array:
        return np.bincount(self.group)

    @property
    def _sums(self) -> Any:
        """(groups, coefficients)."""
        count = self.group.size
        return sparse.csr_array((np.ones(count), (self.group, np.arange(count))), shape=(self._sizes.size, count))

    def _weights(self, factor: Any) -> Any:
        return factor * np.sqrt(self._sizes)[self.group]

    def _log_volumes(self) -> Array:
        """Each coefficient's share of its group's log Z, at rate 1."""
        from scipy.special import gammaln  # It is slow to import, and most fits never need it.

        k = self._sizes[self.group]
        return (math.log(2) + k / 2 * math.log(math.pi) + gammaln(k) - gammaln(k / 2)) / k

    def penalty(self, u: Array, factor: Array) -> Array:
        squares = (self._weights(factor) * u).reshape(math.prod(u.shape[:-1]), factor.size) ** 2
        return self.strength * np.sqrt(self._sums @ squares.T).sum(axis=0).reshape(u.shape[:-1])[()]

    def log_normaliser(self, factor: Array) -> float:
        return float(np.sum(self._log_volumes() - np.log(self.strength * self._weights(factor))))

    def draw(self, rng: np.random.Generator, factor: Array) -> Array:
        t = rng.chisquare(self._sizes + 1, (*factor.shape[:-1], self._sizes.size))[..., self.group]
        return np.sqrt(t) * rng.standard_normal(factor.shape) / (self.strength * self._weights(factor))

    def variance(self, factor: Array) -> Array:
        return (self._sizes[self.group] + 1) / (self.strength * self._weights(factor)) ** 2

    def state(self, block: BlockArrays, strengths: Mapping[str, Array], resolution: Array) -> PriorState:
        members, starts = np.argsort(self.group, kind="stable"), np.append(0, np.cumsum(self._sizes))
        return GroupState(*block, strengths["strength"], self.group, members, starts, self._weights(block.factor))

    def widths(self, factor: float) -> dict[str, float]:
        return {"scale": 1 / (self.strength * factor)} if self.strength * factor else {}

    def solver_penalty(self) -> Penalty:
        """Of a group's length."""
        return ElasticNetPenalty(self.strength, 0.0)

    def zeroing_strength(self, score: Array, hessian_diagonal: Array, factor: Array) -> float:
        return math.sqrt(np.max(self._sums @ (score / self._weights(factor)) ** 2)) / self.strength

    def symbolic_log_density(self, u: Any, factor: Any, xp: Any) -> Any:
        kept, rate = xp.neq(factor, 0), self.strength * self._weights(factor)
        squares = xp.group_sums((rate * u) ** 2, self.group)
        lengths = xp.switch(squares > 0, xp.sqrt(xp.nonzero_or_one(squares)), 0.0)  # At 0 the gradient is then 0.
        normaliser = xp.switch(kept, self._log_volumes() - xp.log(xp.nonzero_or_one(rate)), 0.0)
        return -lengths.sum(axis=-1) - normaliser.sum(axis=-1)

    def symbolic_draw(self, factor: Any, shape: Any, xp: Any) -> Any:
        t = xp.ChiSquared.dist(xp.real(self._sizes + 1.0), size=(*shape[:-1], self._sizes.size))[..., self.group]
        return xp.sqrt(t) * xp.Normal.dist(xp.real(0), xp.real(1), size=shape) / (self.strength * self._weights(factor))


@PRIORS.register
class GroupLaplace(Prior):
    r"""The group lasso's prior.

    .. math:: \text{penalty} = \text{strength} \sum_g \text{factor}_g \sqrt{\text{size}_g} \, \lVert u_g \rVert

    That is each group's Euclidean length, so at the mode a group is all zero or all nonzero. For "multinomial", a group
    holds its columns' coefficients for every class.

    Parameters
    ----------
    strength : float or hyperprior, optional
        Left out, or given as a hyperprior, it is learned.
    groups : sequence or dict, optional
        A label for each column. For a frame the default is the terms, so that a category or a spline enters whole;
        a dict or series labels some of them by name, and leaves each of the others a group of its own.
    center, factor, units
        As for every prior; u = coef - center. A group's penalised columns must share one factor.

    References
    ----------
    Yuan and Lin (2006). Model selection and estimation in regression with grouped variables. JRSS B 68, 49-67.

    Examples
    --------
    >>> import bayesreg as br
    >>> import numpy as np
    >>> X, y = np.eye(4), [3.0, 2.5, 0.5, -1.0]
    >>> br.Model(X, y, br.GroupLaplace(1.0, groups=["a", "a", "b", "b"]), intercept=False).map().coef.round(2)
    array([1.91, 1.59, 0.  , 0.  ])
    """

    strength: Any
    groups: Any
    name, aliases = "group-laplace", ("group-lasso",)
    offers = frozenset({Capability.GROUP_PENALTY, Capability.SCALE_MIXTURE, Capability.SCALE_FAMILY})

    def __init__(
        self, strength: Any = None, *, groups: Any = None, center: Any = 0, factor: Any = 1, units: str | None = None
    ) -> None:
        self._set(strength=checked_strength("strength", strength), groups=_checked_groups(groups))
        super().__init__({"strength": self.strength, "groups": self.groups}, center, factor, units)
        if isinstance(self.groups, np.ndarray):
            self._set(numbers=_numbered(self.groups))

    @property
    def latex(self) -> Latex:
        return Latex(
            r"\lambda \sum_g \sqrt{k_g} \, \lVert u_g \rVert_2",
            r"p(u_*) \propto \prod_g e^{-\lambda \sqrt{k_g} \, \lVert u_g \rVert_2}",
            {"strength": r"\lambda"},
            "Group $g$ has the $k_g$ coefficients $u_g$.",
        )

    @property
    def strengths(self) -> tuple[Parameter, ...]:
        return (self._strength("strength", self.strength, 1.0),)

    @property
    def size(self) -> int | None:
        return super().size if self.numbers is None else self.numbers.size

    def density(self, **strengths: Any) -> Density:
        return GroupDensity(**strengths, group=self.numbers)

    def with_numbers(self, numbers: Any) -> Self:
        prior = copy.copy(self)
        vars(prior).update(numbers=None if numbers is None else _numbered(np.asarray(numbers)))
        return prior

    def replace(self, **changes: Any) -> Self:
        prior = super().replace(**changes)
        return prior if "groups" in changes else prior.with_numbers(self.numbers)

    def take(self, columns: Array) -> Self:
        return super().take(columns).with_numbers(None if self.numbers is None else self.numbers[columns])

    def matched(self, columns: Features) -> Prior:
        prior: Any = super().matched(columns)
        terms = numbers = _numbered(columns.term_numbers)
        if isinstance(self.groups, dict):
            numbers = terms.copy()
            for name, number in zip(self.groups, _numbered(np.array([*self.groups.values()])), strict=True):
                numbers[columns.places_of("groups", name)] = columns.count + number
        elif self.groups is not None:
            numbers = self.groups[terms] if self.groups.size == terms.max() + 1 else self.groups
        elif columns.labels is None:
            raise ValueError(f"{self!r} needs groups=, a label for each of the {columns.count} columns of an array")
        prior = prior.with_numbers(numbers)
        prior.variables(np.ones(columns.count), names=columns.names)
        return prior

    def variables(
        self, sd: Array, centrings: Sequence[Centring] = (), names: tuple[str, ...] | None = None
    ) -> Variables:
        if self.numbers is None:
            raise ValueError(f"outside a Model, {self!r} needs groups=, a label for each coefficient")
        if self.numbers.size != sd.size:
            raise ValueError(f"groups has {self.numbers.size} labels for {sd.size} columns; give one for each")
        factor, largest = self.per_column(sd.size)[1], np.zeros(sd.size)
        np.maximum.at(largest, self.numbers, factor)
        for j in np.flatnonzero((factor > 0) & (factor != largest[self.numbers]))[:1]:
            raise ValueError(
                f"column {names[j] if names else int(j)!r} has factor {factor[j]:g}, and another in its group has "
                f"{largest[self.numbers[j]]:g}; give a group one factor, or 0 to leave a column out of it"
            )
        return Variables.unbounded(factor)

    def of_variables(self, variables: Variables, places: Array) -> Prior:
        assert self.numbers is not None
        # An unpenalised column does not count in its group's size.
        return self.with_numbers(np.where(variables.factor[places] > 0, self.numbers[places], -1 - places))


def _numbered(labels: Array) -> Array:
    return np.unique(labels, return_inverse=True)[1].astype(np.int64)


def _checked_groups(groups: Any) -> Any:
    """None, a dict of labels as text, or an array of them."""
    if names := column_labels(groups):
        groups = dict(zip(names, groups, strict=True))
    if groups is None or isinstance(groups, Mapping):
        return groups and {str(name): level_name(label) for name, label in groups.items()} or None
    labels = np.array(groups, dtype=object)
    if labels.ndim != 1 or not labels.size or any(isinstance(label, list | tuple | np.ndarray) for label in labels):
        raise ValueError(f"groups must have one label for each column, as in [0, 0, 1, 1, 1]; got {groups!r:.60}")
    for j in (j for j, label in enumerate(labels) if label is None or str(label) in ("nan", "<NA>")):
        raise ValueError(f"groups has no label for column {j}; give it one of its own")
    whole = all(isinstance(label, int | np.integer) for label in labels)
    return labels.astype(np.int64) if whole else np.array([level_name(label) for label in labels])
