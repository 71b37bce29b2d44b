"""Draws in the installed ArviZ's own container: an InferenceData before ArviZ 1, a DataTree since."""

import warnings
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from bayesreg.arguments import Array

if TYPE_CHECKING:
    from bayesreg.results.posterior import Posterior

_DIMS = {"coef": ["feature"], "y": ["obs"]}


def to_idata(posterior: "Posterior") -> Any:
    """The groups posterior, sample_stats and, if the rows are at hand, observed_data. No draws are copied."""
    return labelled(container(groups_of(posterior, slice(None)), posterior.feature_names), posterior)


def labelled(idata: Any, posterior: "Posterior") -> Any:
    """An approximation says so in the attributes of the container and of its posterior group."""
    if posterior._run.approximate:
        for holder in (idata, idata.posterior):
            holder.attrs["approximation"] = " ".join(posterior._troubles() + posterior._run.caveats())
    return idata


def groups_of(posterior: "Posterior", kept: Any) -> dict[str, dict[str, Array]]:
    """With the ``kept`` draws of each chain."""
    intercept = {"intercept": posterior._intercept} if posterior._setting.has_intercept else {}
    variables = {"coef": posterior._coef} | intercept | posterior._scales
    groups = {
        "posterior": {name: values[:, kept] for name, values in variables.items()},
        "sample_stats": {"diverging": posterior._run.diverging[:, kept]},
    }
    return groups if posterior._data is None else groups | {"observed_data": {"y": posterior._data.y}}


def container(groups: Mapping[str, Mapping[str, Array]], feature_names: Sequence[str]) -> Any:
    """From arrays by group and name. Outside observed_data their first two axes are chain and draw."""
    from arviz_base import from_dict, rc_context

    # The layout is known, so neither the user's ArviZ settings nor a run with more chains than draws may change it.
    with rc_context({"data.sample_dims": ("chain", "draw"), "data.index_origin": 0}):
        tree = from_dict(groups, coords={"feature": list(feature_names)}, dims=_DIMS, check_conventions=False)
    if not version("arviz").startswith("0."):
        return tree
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
        import arviz
    datasets: dict[str, Any] = {name: tree[name].to_dataset() for name in groups}
    return arviz.InferenceData(**datasets)
