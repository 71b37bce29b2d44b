"""How a prior applies to the columns of a model."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from bayesreg.core.blocks import Block, Variables
from bayesreg.core.changes import Centring
from bayesreg.guards.arguments import Array
from bayesreg.messages.labels import listing
from bayesreg.priors.provenance import Features, Scaling
from bayesreg.priors.stated import StatedPrior


class PriorOnColumns(StatedPrior):
    """The defaults suit a prior on each coefficient alone. One that ties columns together replaces some of them."""

    def with_scaling(self, standardize: bool | None) -> Self:
        """With its scaling settled. Left out, that is standardising unless the user gave a number that has units."""
        if standardize is not None:
            return self.marked(scaling=Scaling.ALL if standardize else Scaling.NONE)
        literal = self.is_composite or any(
            row.degree and row.active and row.value is not None for row in self.strengths
        )
        unasked = Scaling.NONE if literal or not self.is_learned else Scaling.MEASUREMENTS
        return self.marked(scaling=self.provenance.scaling or unasked)

    @property
    def is_composite(self) -> bool:
        """Whether it is made of other priors, or of a change of variables and another."""
        return False

    def blocks(self, count: int) -> list[Block]:
        """Each column is in one."""
        return [Block("", np.arange(count), self)]

    def with_blocks(self, priors: Sequence[Any]) -> Any:
        """With these as the priors of its ``blocks``."""
        return priors[0]

    def moving(self, block: Any) -> tuple[Any, int]:
        """The prior whose paths move only this block's strength, and that block's place."""
        if block is not None:
            raise ValueError(f"block={block!r} chooses among the priors of Blocks, but {self!r} is one; leave it out")
        return self, 0

    def suited_to(self, X: Any, weights: Array) -> Any:
        """For a prior BY_LEVEL: with what it takes from the training rows of its columns."""
        return self

    def covariances(self, values: Mapping[str, Array], sigma: Array) -> Array:
        """For the same: that of a level's effects (draws, k, k), from draws of its learned strengths and of sigma."""
        raise NotImplementedError

    def variables(self, sd: Array, centrings: Sequence[Centring] = ()) -> Variables:
        """For columns with these sds. Each of its ``flat_shifts`` that would only move the intercept has a centring."""
        return Variables.unbounded(self.per_column(sd.size)[1])

    def flat_shifts(self, count: int) -> list[list[Array]]:
        """For each term, the runs of coefficients to which a number can be added without changing the prior."""
        return []

    def of_variables(self, variables: Variables, places: Array) -> Any:
        """The prior whose density is that of these among its variables."""
        return self

    def limits(self, count: int) -> tuple[Array, Array]:
        """The least and greatest value of each coefficient."""
        return np.full(count, -np.inf), np.full(count, np.inf)

    def matched(self, columns: Features) -> Any:
        """With what was given by name as one value for each of these columns."""
        prior, old, new = self, self.provenance.features, columns.labels
        if old and new and old != new:
            places = {name: j for j, name in enumerate(old)}
            source, (center, factor) = np.array([places.get(name, -1) for name in new]), columns.as_new_levels()
            if unknown := [new[j] for j in np.flatnonzero((source < 0) & np.isnan(factor))]:
                raise ValueError(
                    f"prior comes from a fit without the feature {listing(unknown)}, or its precision lacks it; use "
                    "the same columns, or give a new one its own prior with Blocks({name: ...}, rest=prior)"
                )
            prior = self.take(source) if source.min() >= 0 else self.extended(source, center, factor, columns)
        changes = {}
        for name, default in self.by_column.items():
            value = getattr(prior, name)
            if new and name in self.provenance.labels:
                value = dict(zip(self.provenance.labels[name], value.tolist(), strict=True))
            if isinstance(value, dict):
                changes[name] = columns.by_column(name, value, default)
        prior = prior.replace(**changes) if changes else prior
        prior.per_column(columns.count)
        return prior if self.provenance.earlier is None else prior.marked(features=new)

    def take(self, columns: Array) -> Self:
        """For these of its columns, in this order."""
        fewer = {name: values[columns] for name in self.by_column if np.ndim(values := getattr(self, name))}
        prior, names = self.replace(**fewer) if fewer else self, self.provenance.features
        return prior.marked(features=names and tuple(names[j] for j in columns))

    def extended(self, source: Array, center: Array, factor: Array, columns: Features) -> Self:
        """Column j is its old ``source[j]`` or, where that is -1, a new level with this center and factor.

        In all else, such as its bounds, a new level is like an old one of its term.
        """
        old, terms = source >= 0, columns.term_numbers
        sibling = np.zeros(terms.max() + 1, dtype=int)
        sibling[terms[old]] = source[old]
        prior = self.take(np.where(old, source, sibling[terms]))
        given = {"center": center, "factor": factor}
        names = given.keys() & self.by_column.keys()
        return prior.replace(**{name: np.where(old, getattr(prior, name), given[name]) for name in names})

    def per_column(self, count: int) -> tuple[Array, Array]:
        """center and factor, one value per column."""
        for name in self.by_column:
            if isinstance(value := getattr(self, name), dict):
                raise ValueError(f"{name} is given by column name, which only a Model can match; give an array")
            if np.ndim(value) and len(value) != count:
                raise ValueError(f"{name} has {len(value)} values for {count} coefficients; give one, or one each")
        factor = np.zeros(count) if self.is_flat else np.full(count, self.factor, dtype=float)
        return np.full(count, self.center, dtype=float), factor

    @property
    def size(self) -> int | None:
        """The number of coefficients, if an argument settles it."""
        return next((len(value) for name in self.by_column if np.ndim(value := getattr(self, name))), None)
