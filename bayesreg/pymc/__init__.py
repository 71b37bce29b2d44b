"""The only place that imports PyMC.

``priors`` puts a prior in any PyMC model, and ``families`` a likelihood. ``export`` restates a whole
model in the user's units. ``internal`` restates it in the coordinates that suit NUTS, and ``nuts`` samples that.
``mode`` finds the mode of a user's own model: ``inspection`` and ``scales`` read its graph, ``holding`` and
``adaptive`` fix what is not maximised, ``objective`` states the rest, and ``search`` and ``starts`` minimise it.
"""

import warnings

with warnings.catch_warnings():  # PyMC 5 imports ArviZ 0.23, which announces its successor.
    warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
    from bayesreg.pymc.priors import prior_variable

__all__ = ["prior_variable"]
