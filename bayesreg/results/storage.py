"""Loading a saved fit."""

import os

from bayesreg.records import ModeRecord
from bayesreg.results.mode import Mode
from bayesreg.results.posterior import Posterior
from bayesreg.storage.fits import read_fit


def load(path: str | os.PathLike[str]) -> Mode | Posterior:
    """The mode or posterior that ``fit.save(path)`` wrote. No code in the file is run, and the file is left closed.

    It predicts and summarises as the original did. ``loo``, ``select`` and ``sample_posterior_predictive`` need the
    training rows, which are not saved.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Mode or Posterior

    Raises
    ------
    ValueError
        If the file is damaged, is not a saved fit, or has a newer format.

    Examples
    --------
    >>> import bayesreg as br
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> mode = br.Model(X, y, br.Laplace(900), standardize=True).map()
    >>> mode.save("mode.nc")
    >>> br.load("mode.nc").predict(X[:3]).round()
    array([203.,  74., 175.])
    """
    fit = read_fit(path)
    return Mode(fit) if isinstance(fit, ModeRecord) else Posterior(fit)
