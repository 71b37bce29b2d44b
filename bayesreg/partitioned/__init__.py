"""Rows on Dask, which are never gathered. The rest of the package knows them only as ``inputs.rows.TrainingRows``.

``passes`` runs a function on every partition. ``rows``, ``frames`` and ``summary`` read and describe the data.
``likelihood`` and ``loss`` register this side of ``restate_rows``, ``with_prior_rows`` and ``smooth_loss``.
"""

from bayesreg.partitioned import likelihood, loss
from bayesreg.partitioned.rows import PartitionedDataset

__all__ = ["PartitionedDataset", "likelihood", "loss"]
