"""The mode of a user's own PyMC model."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg.analysis.comparison.variables import compare_point
from bayesreg.compiled.threads import single_threaded_blas
from bayesreg.guards.arguments import Array
from bayesreg.messages.labels import listing
from bayesreg.pymc.mode import PymcSolution, find_point
from bayesreg.results.comparison import Comparison

if TYPE_CHECKING:
    import xarray as xr


class Point(dict[str, Array]):
    """A dict of arrays, with each free variable and deterministic by name. It can be ``pm.sample``'s ``initvals``.

    Attributes
    ----------
    optimality : float
        The largest violation of the optimality conditions, as for ``Mode``.
    converged : bool
        Whether that is at most 1e-6.
    local : bool
        True unless the negative log density is known to be convex. A better mode may then lie elsewhere.
    held : tuple of str
        The variables that were not maximised.
    dims, coords : dict
        The model's, by variable and by dimension.
    """

    optimality: float
    converged: bool
    local: bool
    held: tuple[str, ...]
    dims: dict[str, tuple[Any, ...]]
    coords: dict[str, tuple[Any, ...]]

    def __init__(self, found: PymcSolution) -> None:
        super().__init__({name: value.copy() for name, value in found.values.items()})
        self._found = found
        self.optimality, self.converged, self.local = found.optimality, found.converged, found.local
        self.held, self.dims, self.coords = found.held, found.dims, found.coords

    def to_dataset(self) -> "xr.Dataset":
        """The values, labelled by the model's dims and coords.

        Returns
        -------
        xarray.Dataset

        Examples
        --------
        >>> import bayesreg as br
        >>> import pymc as pm
        >>> with pm.Model(coords={"k": ["a", "b"]}):
        ...     w = pm.Laplace("w", 0, 1, dims="k")
        ...     y = pm.Normal("y", w, 1, observed=[3.0, 0.5])
        ...     point = br.find_map()
        >>> float(point.to_dataset()["w"].sel(k="b"))
        0.0
        """
        import xarray as xr

        def dims(name: str) -> list[str]:
            named = self.dims.get(name, [None] * self[name].ndim)
            return [f"{name}_dim_{k}" if dim is None else dim for k, dim in enumerate(named)]

        variables = {name: (dims(name), value) for name, value in self.items() if not name.endswith("__")}
        used = {dim for own, _ in variables.values() for dim in own}
        return xr.Dataset(variables, {dim: list(labels) for dim, labels in self.coords.items() if dim in used})

    def compare(self, idata: Any, *, var_names: Any = None, prob: float = 0.95) -> Comparison:
        """The mode beside the posterior. It prints, and has ``.table`` and ``.plot()``.

        Parameters
        ----------
        idata
            Draws of the same model, from ``pm.sample``.
        var_names : name or list of names, optional
            Variables or deterministics; by default the penalised variables.
        prob : float
            Of the equal-tailed intervals.

        Returns
        -------
        Comparison

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> model = br.Model(X, y, br.Laplace(scale=300), sigma=55)
        >>> draws = model.sample(seed=0).idata  # Or from pm.sample.
        >>> len(br.find_map(model.to_pymc()).compare(draws).table)
        10
        """
        return Comparison(*compare_point(self._found, idata, var_names, prob))

    def __repr__(self) -> str:
        state = "converged" if self.converged else "NOT converged"
        lines = [f"Point({state} with optimality {self.optimality:.1e}{', a local mode' * self.local})"]
        for name in self._found.free:
            value, center = self._found.values[name], self._found.centers.get(name)
            shown = np.array2string(value.ravel() if value.ndim else value, 10**6, 4, threshold=12, separator=", ")
            zeros = 0 if center is None else np.sum(value == center)
            note = f"  ({zeros:,} of {value.size:,} exactly at {'the centre' if np.any(center) else 'zero'})" * bool(
                zeros
            )
            lines.append(f"  {listing([name])[1:-1]} = {shown}{note}{'  (held)' * (name in self.held)}")
        return "\n".join(lines)


def find_map(
    model: Any = None, *, given: Any = None, hold: Any = None, start: Any = None, starts: int | None = None
) -> Point:
    """The exact mode of a PyMC model, with the zeros that its Laplace priors give.

    It is the mode of the density of the variables themselves, with no Jacobian, as for ``pm.find_MAP``. Variables from
    ``pm.Laplace`` and from ``prior.to_pymc`` are penalised exactly. The model is left as it was.

    Parameters
    ----------
    model : pymc.Model or bambi.Model, optional
        By default the one that is open.
    given : dict or idata, optional
        A variable that sets the scale of a prior is never maximised. A dict holds any variables at its values. From
        an ``idata``, those that set scales are held at their posterior medians, as is each coefficient's strength
        under ``AdaptiveLaplace``. One of our posteriors serves as an ``idata``.
    hold : name, list of names or dict, optional
        Other variables to hold: at their posterior medians in ``given``, or at the dict's values.
    start : dict, optional
        Where the search begins, by variable. By default penalised variables start at their centres, and the others
        where PyMC would start them.
    starts : int, optional
        How many searches a model gets if it is not known to be convex. All but the first begin at seeded random points,
        and the highest mode is returned. By default there are 4, or 12 if those disagree, or 1 if ``start`` is given.

    Returns
    -------
    Point

    References
    ----------
    Lee, Sun and Saunders (2014). Proximal Newton-type methods for minimizing composite functions. SIAM Journal on
    Optimization 24, 1420-1443.

    Examples
    --------
    >>> import bayesreg as br
    >>> import pymc as pm
    >>> with pm.Model(coords={"k": ["a", "b"]}):
    ...     w = pm.Laplace("w", 0, 1, dims="k")
    ...     y = pm.Normal("y", w, 1, observed=[3.0, 0.5])
    ...     point = br.find_map()
    >>> point["w"].round(6)
    array([2., 0.])
    """
    with single_threaded_blas():
        return Point(find_point(model, given, hold, start, starts))
