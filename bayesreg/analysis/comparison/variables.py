"""The mode of a user's own model beside its draws."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayesreg.analysis.comparison.compare import Compared, disagreements
from bayesreg.analysis.comparison.estimates import Estimates
from bayesreg.analysis.draws import describe, in_blocks
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.messages.labels import listing, printable
from bayesreg.pymc.holding import posterior_of
from bayesreg.pymc.mode import PymcSolution
from bayesreg.records.run import Run
from bayesreg.sampling.diagnostics import mixing

_MOST_OTHERS = 12  # A larger variable is left out, unless it is asked for.


def compare_point(point: PymcSolution, idata: Any, var_names: Any, prob: float) -> Compared:
    if (posterior := posterior_of(idata)) is None:
        raise TypeError(f"idata must be the result of pm.sample(), with a posterior group; got {type(idata).__name__}")
    prob, sought = arguments.probability("prob", prob), [name for name in point.free if name not in point.held]
    names = [var_names] if isinstance(var_names, str) else list(var_names or point.centers or sought)
    if absent := [name for name in names if name not in point.values or name not in posterior]:
        shared = [name for name in point.values if name in posterior]
        raise ValueError(
            f"{listing(absent)} is not in both the point and idata; give var_names among {listing(shared, 12)}"
        )
    others = [name for name in point.free if name not in names and name in posterior]
    others = [name for name in others if point.values[name].size <= _MOST_OTHERS]
    labels, draws, mode = _flattened(point, posterior, names + others)
    count, series = sum(point.values[name].size for name in names), draws.reshape(-1, mode.size).T
    statistics = describe(in_blocks(series), prob)
    centers = [np.ravel(point.centers.get(name, 0 * point.values[name])) for name in names]
    center = np.concatenate(centers)
    columns = {"mode": mode[:count], "exact_zero": (mode[:count] == center) & bool(point.centers)}
    estimates = Estimates(
        tuple(labels[:count]),
        columns | {name: values[:count] for name, values in statistics.items()},
        [
            (labels[k], {"mode": mode[k]} | {name: x[k] for name, x in statistics.items()})
            for k in range(count, mode.size)
        ],
        center,
        (series[:count] > center[:, None]).mean(axis=1),
        prob,
    )
    notes = _doubts(idata, draws, labels) + disagreements(estimates, point.optimality, point.local)
    notes += [f"The mode is taken with {listing(point.held)} held; the posterior averages over it."] * bool(point.held)
    return (f"The mode and posterior of {listing(names)}", estimates, estimates, tuple(map(printable, notes)))


def _flattened(point: PymcSolution, posterior: Any, names: Sequence[str]) -> tuple[list[str], Array, Array]:
    """A label for each element, the draws (chains, draws, elements) and the mode."""
    labels, parts = [], []
    for name in names:
        shape, dims, draws = point.values[name].shape, point.dims.get(name, ()), posterior[name]
        coords: Mapping[str, Any] = {dim: list(point.coords[dim]) for dim in dims if dim in point.coords}
        try:
            draws = draws.sel({dim: own for dim, own in coords.items() if dim in draws.coords})
        except KeyError:
            raise ValueError(f"idata has other labels for {name!r} than the model; give draws of this model") from None
        draws = draws.transpose("chain", "draw", *(dims if dims and set(dims) <= set(draws.dims) else [...])).to_numpy()
        if draws.shape[2:] != shape:
            raise ValueError(
                f"{name!r} has shape {draws.shape[2:]} in idata and {shape} here; give draws of this model"
            )
        axes = [coords.get(dim, range(size)) for dim, size in itertools.zip_longest(dims, shape)]
        labels += [f"{name}[{', '.join(map(str, cell))}]" if cell else name for cell in itertools.product(*axes)]
        parts.append(draws.reshape(*draws.shape[:2], -1))
    return (
        labels,
        np.concatenate(parts, axis=2, dtype=float),
        np.concatenate([point.values[name].ravel() for name in names]),
    )


def _doubts(idata: Any, draws: Array, labels: Sequence[str]) -> list[str]:
    statistics = getattr(getattr(idata, "idata", idata), "sample_stats", {})
    diverging = np.asarray(statistics["diverging"]) if "diverging" in statistics else np.zeros(draws.shape[:2], bool)
    rhat, ess, ess_tail = mixing(np.ascontiguousarray(draws))
    return Run("", diverging, rhat, ess, ess_tail=ess_tail).troubles(labels)
