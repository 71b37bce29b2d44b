"""Checks of what the public figures are given."""

from collections.abc import Mapping
from typing import Any

from bayesreg.messages.labels import printable
from bayesreg.priors import Prior


def labelled_priors(priors: Any) -> list[tuple[str, Prior]]:
    """From one prior, a list of them, or a dict from labels to them."""
    if isinstance(priors, Mapping):
        pairs = [(printable(str(label)), prior) for label, prior in priors.items()]
    else:
        pairs = [(repr(prior), prior) for prior in (priors if isinstance(priors, list | tuple) else [priors])]
    if not pairs:
        raise ValueError("priors is empty; give one or more, as in [Laplace(1.0), Gaussian(1.0)]")
    for _, prior in pairs:
        if not isinstance(prior, Prior):
            raise TypeError(f"priors must be a prior such as Laplace(1.0), or a list or dict of them; got {prior!r}")
    return pairs


def require_model(model: Any) -> None:
    """By what it can do, since this layer cannot import the class."""
    if not hasattr(type(model), "from_specification"):
        got = f"the class {model.__name__}" if isinstance(model, type) else type(model).__name__
        raise TypeError(f"model must be a bayesreg.Model(X, y, prior), got {got}")
