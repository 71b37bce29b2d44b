"""What every prior is to a user. Its formulas are in its ``Density``."""

from abc import abstractmethod
from collections.abc import Iterator
from importlib import import_module
from typing import Any, Self

import numpy as np

from bayesreg.core.capabilities import PairingError
from bayesreg.core.hyperpriors import LogDensity
from bayesreg.core.parameters import Parameter
from bayesreg.guards import arguments, limits
from bayesreg.guards.arguments import Array
from bayesreg.priors.columns import PriorOnColumns
from bayesreg.priors.defaults import DataScale, log_normal_in_scale
from bayesreg.priors.density import Density
from bayesreg.priors.typeset import Latex, prior_markdown


class Prior(PriorOnColumns):
    """A penalty on the coefficients, and the density that it is the negative logarithm of.

    Attributes
    ----------
    center : float, (p,) array or dict
        The values that the coefficients are shrunk towards. A dict gives them by column name, for a Model: a
        categorical's name covers its levels, and columns left out keep the default.
    factor : float, (p,) array or dict
        Multiplies each coefficient's penalty; 0 leaves it unpenalised, with a flat prior.
    units : {"penalty", "absolute", "noise"}
        The density is exp(-penalty(coef) / sigma^2), exp(-penalty(coef)) or exp(-penalty(coef / sigma)).

    Examples
    --------
    >>> import bayesreg as br
    >>> prior = br.Laplace(2.0, center=[0, 1], factor=[1, 0.5])
    >>> float(prior.penalty([1, 4]))
    5.0
    """

    center: Any
    factor: Any
    units: str

    @property
    def latex(self) -> Latex:
        return Latex()

    def titled_parts(self) -> "list[tuple[str, Prior]]":
        """The priors that it is shown as, each under a line of text."""
        return [(repr(self), self)]

    def _repr_markdown_(self) -> str:
        return prior_markdown(self)

    @abstractmethod
    def density(self, **strengths: Any) -> Density:
        """At these strengths, in absolute units."""

    def default_hyperprior(self, strength: Parameter, factor: Array, signal: DataScale) -> LogDensity:
        alone = self.density(**{row.name: float(row.name == strength.name) for row in self.strengths})
        return log_normal_in_scale(alone.variance(factor), strength.degree, len(self.strengths), signal)

    def completed_strengths(self, factor: Array, signal: DataScale) -> tuple[Parameter, ...]:
        """With a default hyperprior for each that was left out."""
        return tuple(
            row._replace(default=self.default_hyperprior(row, factor, signal)) if row.value is None else row
            for row in self.strengths
        )

    def completed(self, factor: Array, signal: DataScale) -> Self:
        """With any fixed setting that defaults to something in the data filled in."""
        return self

    def require_density(self) -> None:  # noqa: B027
        """Raise if it has a penalty but no density."""

    def require_mode(self) -> None:
        if not self.has_mode:
            raise PairingError(
                f"{self!r} has no mode: its density is infinite at zero. So it has no map(), path() or cv(). Use "
                "post = model.sample(), and post.select() for a sparse fit"
            )

    def as_lasso(self, strengths: Array | None = None) -> "Prior":
        """For an ADAPTIVE_PENALTY: the Laplace prior with these strengths in penalty units, one for each column, or
        else with one strength for them all. Any other prior stays as it is."""
        return self

    def _at(self, w: Any) -> Iterator[tuple["Prior", Density, Array, Array, Any]]:
        """For each block: its prior, its density at sigma = 1, its penalised variables, their factors and their log
        Jacobian, which is minus infinity for a w that breaks a bound."""
        w = np.atleast_1d(arguments.real_array("w", w))
        center = self.per_column(w.shape[-1])[0]
        for block in self.blocks(w.shape[-1]):
            variables, u = block.prior.variables(np.ones(block.columns.size)), (w - center)[..., block.columns]
            change, kept = variables.change, np.flatnonzero(variables.factor)
            v, jacobian = (u, 0.0) if change is None else (change.backward(u), change.log_diagonal[kept].sum())
            density = block.prior.of_variables(variables, kept).density(**block.prior.absolute_strengths())
            outside = ((v < variables.lower) | (v > variables.upper)).any(axis=-1)
            yield block.prior, density, v[..., kept], variables.factor[kept], np.where(outside, -np.inf, jacobian)[()]

    def penalty(self, w: Any) -> Any:
        """The penalty of the coefficients ``w``, summed over the last axis. It is infinite outside any bounds.

        Parameters
        ----------
        w : (..., p) array

        Returns
        -------
        float or (...) array

        Examples
        --------
        >>> import bayesreg as br
        >>> float(br.Laplace(2.0).penalty([1, -3]))
        8.0
        """
        parts = self._at(w)
        return sum(np.where(np.isinf(log), np.inf, each.penalty(v, factor))[()] for _, each, v, factor, log in parts)

    def logpdf(self, w: Any) -> Any:
        """The normalised log density of ``w`` at sigma = 1, summed over the last axis. Flat coefficients add 0.

        Parameters
        ----------
        w : (..., p) array

        Returns
        -------
        float or (...) array

        Examples
        --------
        >>> import bayesreg as br
        >>> float(br.Laplace(2.0).logpdf([0.5]))
        -1.0
        """
        total = 0.0
        for prior, density, v, factor, jacobian in self._at(w):
            total += jacobian
            if factor.size:
                prior.require_density()
                total -= density.penalty(v, factor) + density.log_normaliser(factor)
        return total

    def sample(self, size: Any, seed: Any = None) -> Array:
        """Independent draws at sigma = 1, in an array of shape ``size`` whose last axis is the coefficients.

        When center or factor has one value per coefficient and ``size`` does not end in their number, that axis
        is appended.

        Parameters
        ----------
        size : int or tuple of int
        seed : int, optional

        Returns
        -------
        array

        Examples
        --------
        >>> import bayesreg as br
        >>> br.Laplace(2.0).sample((1000, 3), seed=0).shape
        (1000, 3)
        """
        shape = tuple(arguments.whole_number("size", length, 0) for length in np.atleast_1d(size).tolist())
        if self.size is not None and shape[-1:] != (self.size,):
            shape += (self.size,)
        limits.require_room_for_draws(shape)
        rng, w = np.random.default_rng(arguments.seed_sequence(seed)), np.zeros(shape)
        for block in self.blocks(shape[-1]):
            variables, prior = block.prior.variables(np.ones(block.columns.size)), block.prior
            if not variables.factor.all():
                raise ValueError("a flat prior (factor 0 or strength 0) cannot be sampled; make them positive")
            density = prior.of_variables(variables, np.arange(block.columns.size)).density(**prior.absolute_strengths())
            prior.require_density()
            v = density.draw(rng, np.broadcast_to(variables.factor, (*shape[:-1], block.columns.size)))
            w[..., block.columns] = v if variables.change is None else variables.change.forward(v)
        return np.clip(self.per_column(shape[-1])[0] + w, *self.limits(shape[-1]))

    def to_pymc(self, name: str, *, dims: Any = None, shape: Any = None, sigma: Any = 1.0) -> Any:
        """This prior as a random variable in the PyMC model that is open.

        Strengths, ``center`` and ``factor`` may be PyMC variables. ``sigma``, a number or a variable, is the noise
        level that penalty and noise units refer to.

        Parameters
        ----------
        name : str
        dims, shape : optional
            As for PyMC's distributions.
        sigma : float or PyMC variable

        Returns
        -------
        PyMC variable

        Examples
        --------
        >>> import bayesreg as br
        >>> import pymc as pm
        >>> with pm.Model() as model:
        ...     w = br.ElasticNet(pm.HalfNormal("l1"), 1.0).to_pymc("w", shape=3)
        >>> model.free_RVs
        [l1, w]
        """
        if named := [name for name in self.by_column if isinstance(getattr(self, name), dict)]:
            raise ValueError(f"{named[0]} is given by column name, which only a Model can match; give an array")
        # The one call to a later layer: users ask the prior, and PyMC loads only then.
        return import_module("bayesreg.pymc").prior_variable(self, name, dims=dims, shape=shape, sigma=sigma)
