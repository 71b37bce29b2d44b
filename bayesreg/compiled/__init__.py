"""Building blocks of the numba code.

Likelihoods, priors and matrices enter compiled code as NamedTuples with methods (``with_methods``), so an
algorithm is written once, specialised for what it is given, and cached on disk. Python allocates; compiled code
fills in.
"""

from bayesreg.compiled.decorators import inline, inner, kernel, with_methods

__all__ = ["inline", "inner", "kernel", "with_methods"]
