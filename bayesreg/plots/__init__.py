"""Figures. Each takes ``ax``, returns it, and imports matplotlib on first use.

The names here draw priors and models. The other modules draw records and arrays, for the results' ``plot`` methods.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bayesreg.plots.contours import loss_contours
    from bayesreg.plots.panels import compare_paths
    from bayesreg.plots.priors import penalty_and_density, unit_balls

__all__ = ["compare_paths", "loss_contours", "penalty_and_density", "unit_balls"]

_HOMES = {
    "compare_paths": "panels",
    "loss_contours": "contours",
    "penalty_and_density": "priors",
    "unit_balls": "priors",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
