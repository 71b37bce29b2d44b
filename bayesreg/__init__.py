"""A penalty is a prior: one model gives the exact penalised fit and its full posterior.

Names load on first use, so importing the package costs nothing until something is fitted.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "AdaptiveLaplace": "priors",
    "Blocks": "priors",
    "Bridge": "priors",
    "ConvergenceWarning": "alerts",
    "Correlated": "priors",
    "Differences": "priors",
    "ElasticNet": "priors",
    "Flat": "priors",
    "Gamma": "priors",
    "Gaussian": "priors",
    "GroupLaplace": "priors",
    "HalfStudentT": "priors",
    "Horseshoe": "priors",
    "Laplace": "priors",
    "LogNormal": "priors",
    "MaxNorm": "priors",
    "Mode": "results.mode",
    "Model": "model",
    "ModelWarning": "alerts",
    "Posterior": "results.posterior",
    "Prior": "priors",
    "SpikeSlab": "priors",
    "compare_models": "results.loo",
    "find_map": "results.point",
    "from_glmnet": "priors.conventions",
    "from_sklearn": "priors.conventions",
    "load": "results.storage",
}
_SUBMODULES = ("estimators", "families", "plots", "serving")

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_SUBMODULES, "__version__"])
