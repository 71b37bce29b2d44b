"""One model's path under several priors, side by side."""

from typing import Any

import numpy as np

from bayesreg.guards.arguments import Array
from bayesreg.messages.labels import short_label
from bayesreg.plots.inputs import labelled_priors, require_model
from bayesreg.plots.paths import plot_path
from bayesreg.plots.style import PLAIN_TEXT, row_of_axes
from bayesreg.priors import ElasticNet, Gaussian, Laplace


def compare_paths(model: Any, priors: Any = None, *, strengths: Any = None, ax: Any = None) -> Array:
    """The path of modes under each prior, on one vertical scale and with one colour for each column.

    Parameters
    ----------
    model : Model
        Gives the data and options. Each of ``priors`` in turn takes the place of its prior.
    priors : list of priors or dict from labels to priors, optional
        By default the lasso, the elastic net and ridge, with the model's own ``center`` and ``factor``. The net's
        l1 / l2 is about a tenth of the largest coefficient, which keeps it unlike the other two in any units.
    strengths : array or int, optional
        As for ``Model.path``.
    ax : one matplotlib Axes for each prior, optional

    Returns
    -------
    array of Axes
        One for each prior.

    Examples
    --------
    >>> import bayesreg as br
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = br.Model(X, y, br.Laplace(900), standardize=True)
    >>> len(br.plots.compare_paths(model))
    3
    """
    require_model(model)
    pairs = labelled_priors(_three_priors(model) if priors is None else priors)
    paths = [_under(model, prior).path(strengths) for _, prior in pairs]
    # By the least over the panels, so that columns which some panel leaves out cannot shift the others' colours.
    effects = np.min([path.influence for path in paths], axis=0)
    low, high = min(path.coef.min() for path in paths), max(path.coef.max() for path in paths)
    margin = 0.05 * (high - low) or 1.0
    axes = row_of_axes(ax, len(pairs), 4.4, 4.2)
    for panel, (label, _), path in zip(axes, pairs, paths, strict=True):
        panel.set_ylim(low - margin, high + margin)
        plot_path(
            path.strengths,
            path.coef.reshape(len(path.coef), -1),
            path.training.for_each_class(path.feature_names),
            effects,
            title=label,
            ax=panel,
        )
    if (classes := model.specification.data.classes) is not None and paths[0].coef.ndim == 2:
        axes[0].set_ylabel(f"coefficient, event {short_label(repr(classes[1]), 40)}", **PLAIN_TEXT)
    for panel in axes[1:]:
        panel.set_ylabel("")
    return axes


def _three_priors(model: Any) -> dict[str, Any]:
    options = {"center": model.prior.center, "factor": model.prior.factor}
    lasso = _under(model, Laplace(**options))
    center, factor = lasso.prior.per_column(model.specification.data.encoding.count)
    sizes = np.abs(lasso.path(10).coef[-1] - center) * lasso.specification.problem.coordinates.sd
    ratio = float(f"{sizes[factor > 0].max() / 10 or 1:.0e}")
    return {
        "Lasso (L1)": lasso.prior,
        f"Elastic net (l1 / l2 = {ratio:g})": ElasticNet(ratio, 1.0, **options),
        "Ridge (L2)": Gaussian(**options),
    }


def _under(model: Any, prior: Any) -> Any:
    """Every panel scales the columns as the model's own prior does, so that they differ in the penalty alone."""
    spec = model.specification
    prior = prior.marked(scaling=spec.blocks[-1].prior.provenance.scaling)
    return model.from_specification(spec.replace(prior=prior).matched_to_columns())
