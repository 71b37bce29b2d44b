"""The package's warnings."""

import sys
import warnings

from bayesreg.messages.front_end import set_aside


class ConvergenceWarning(UserWarning):
    """An optimiser did not converge, or chains did not mix."""


class ModelWarning(UserWarning):
    """The computation succeeded, but the model or its answer is doubtful."""


class DegeneratePosteriorError(ValueError):
    """The posterior collapses, or nearly, in some direction, as when the columns fit y exactly."""


def warn(message: str, category: type[Warning], *, misfit: bool = False) -> None:
    """Warn at the first caller outside the package, however deep the cause lies.

    ``misfit`` marks the finding of a fit's checks, for ``is_misfit``.
    """
    if set_aside(f"Warning: {message}"):
        return
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_globals.get("__name__", "").startswith(("bayesreg.", "functools")):
        frame, level = frame.f_back, level + 1
    warning = category(message)
    vars(warning)["misfit"] = misfit
    warnings.warn(warning, stacklevel=level)


def is_misfit(warning: Warning | str) -> bool:
    return getattr(warning, "misfit", False)
